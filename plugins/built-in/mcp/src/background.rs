//! Waits for an index that the server builds in the background, by polling its status.

use std::time::Instant;

use crate::recipe::Recipe;
use crate::{Reply, Runner, Setback, text};

/// How many poll intervals to wait for the work to show up, or for a failing status tool to recover.
const SETTLE_INTERVALS: u32 = 8;

/// Polls `status` until the index is built. `announced` says that the server promised background
/// work, so an index that merely looks finished may be the old one.
pub fn wait(runner: &mut Runner, status: &Recipe, announced: bool) -> Result<Reply, Setback> {
    let settings = runner.settings;
    let settle_window = settings.poll_interval() * SETTLE_INTERVALS;
    let began = Instant::now();
    let mut failing_since = None;
    let mut first_status = None;
    let mut saw_work = !announced;
    let mut gaps = settings.poll_gaps();
    loop {
        match runner.read(status, true) {
            Err(Setback::Failed(reason)) => {
                if failing_since.get_or_insert_with(Instant::now).elapsed() >= settle_window {
                    return Err(Setback::Failed(reason));
                }
            }
            Err(setback) => return Err(setback),
            Ok(reply) => {
                failing_since = None;
                let running = text::has_any(&reply.prose, &settings.progress_markers);
                // Work too quick to be caught running still leaves a trace in the status.
                saw_work |= running
                    || *first_status.get_or_insert_with(|| reply.text.clone()) != reply.text
                    || text::has_any(&reply.prose, &settings.completion_markers);
                let indexed = text::looks_indexed(&reply.prose);
                if !running && indexed && saw_work {
                    return finish(runner, reply);
                }
                if !running && began.elapsed() >= settle_window {
                    let what = if indexed {
                        "was never seen to start"
                    } else {
                        "left no index"
                    };
                    return Err(Setback::Failed(format!(
                        "the background work {what}; the last status was: {}",
                        reply.text
                    )));
                }
            }
        }
        std::thread::sleep(gaps.next().unwrap_or(settings.poll_interval()));
    }
}

fn finish(runner: &Runner, reply: Reply) -> Result<Reply, Setback> {
    if let Some(line) = runner.judge.busy_line(&reply) {
        Err(Setback::Busy(line))
    } else if text::affirms(&reply.prose, "incomplete") {
        Err(Setback::Failed(format!(
            "the index is incomplete: {}",
            reply.text
        )))
    } else {
        Ok(reply)
    }
}
