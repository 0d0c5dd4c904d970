//! Runs one job.

use anyhow::Result;

use crate::app::App;
use crate::log;
use crate::worker::foreground::{self, Attempts};
use crate::worker::{AttemptOutcome, follow};

/// Runs the oldest job whose backend is not busy, and returns its outcome. That is `Busy` if every
/// backend was, and None if the queue is empty.
pub fn run(app: &App) -> Result<Option<AttemptOutcome>> {
    follow::enqueue_wakeups(app, None)?;
    let mut outcome = None;
    for job in app.queue().jobs()? {
        let is_put_off = !job.busy_pause_left(app.clock.now()).is_zero();
        if is_put_off {
            log::event(
                "busy",
                format!(
                    "{} — {} has asked to be left alone",
                    job.target.project, job.target.provider
                ),
            );
        }
        outcome = Some(if is_put_off {
            AttemptOutcome::Busy
        } else {
            foreground::run(app, &job.target, Attempts::All)?
        });
        if outcome != Some(AttemptOutcome::Busy) {
            break;
        }
    }
    Ok(outcome)
}
