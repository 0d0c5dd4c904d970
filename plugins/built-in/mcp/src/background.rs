//! Waits for an index that the server builds in the background, by polling its status.
//!
//! A *marker* is a phrase that shows the server's state, such as "in progress".

use std::time::{Duration, Instant};

use crate::recipe::Recipe;
use crate::reply::Reply;
use crate::runner::{PathArgument, RecipeRunner};
use crate::settings::PollBackoff;
use crate::{RecipeError, text};

/// How many poll intervals to wait for the work to start, or for a failing status tool to recover.
const GRACE_PERIOD_INTERVALS: u32 = 8;

/// Runs `status_recipe`, the tool calls in `tools.status`, until the index is built, and returns
/// the last status.
///
/// `was_announced` says that the server announced background work. A status that looks finished may
/// then describe the old index, so it is accepted only after some sign of the new work.
///
/// There is no time limit here while the status says that the work is running. If it is not running
/// and the grace period has passed, a missing index or a missing sign of work is an error.
pub fn wait_for_index(
    runner: &mut RecipeRunner,
    status_recipe: &Recipe,
    was_announced: bool,
) -> Result<Reply, RecipeError> {
    let settings = runner.settings;
    let grace_period = settings.poll_interval() * GRACE_PERIOD_INTERVALS;
    let started_at = Instant::now();
    let mut backoff = settings.poll_backoff();
    let mut first_status_text: Option<String> = None;
    let mut needs_sign_of_work = was_announced;

    loop {
        let status = read_status_with_retries(runner, status_recipe, &mut backoff, grace_period)?;

        // Work that finishes between two polls is never seen running, but it changes the status. So
        // a changed status is a sign of work too.
        let first_text = first_status_text.get_or_insert_with(|| status.text.clone());
        let has_changed = status.text != *first_text;
        let is_running = status.has_any_marker(&settings.progress_markers);
        let says_completed = status.has_any_marker(&settings.completion_markers);
        if is_running || has_changed || says_completed {
            needs_sign_of_work = false;
        }

        if !is_running {
            let is_indexed = text::says_indexed(&status.text_without_path);
            if is_indexed && !needs_sign_of_work {
                return check_final_status(runner, status);
            }
            if started_at.elapsed() >= grace_period {
                let problem = if is_indexed {
                    "was never seen to start"
                } else {
                    "left no index"
                };
                return Err(RecipeError::ToolFailed(format!(
                    "the background work {problem}; the last status was: {}",
                    status.text
                )));
            }
        }
        std::thread::sleep(backoff.next_delay());
    }
}

/// Runs `status_recipe`. While a tool reports a failure, runs the recipe again, until
/// `grace_period` has passed since the first failure.
fn read_status_with_retries(
    runner: &mut RecipeRunner,
    status_recipe: &Recipe,
    backoff: &mut PollBackoff,
    grace_period: Duration,
) -> Result<Reply, RecipeError> {
    let mut failing_since: Option<Instant> = None;
    loop {
        // A status that mentions the awaited work must not be taken for a busy server.
        let result = runner.run_ignoring_busy_markers(status_recipe, PathArgument::Send);
        if !matches!(result, Err(RecipeError::ToolFailed(_))) {
            return result;
        }
        let first_failure = failing_since.get_or_insert_with(Instant::now);
        if first_failure.elapsed() >= grace_period {
            return result;
        }
        std::thread::sleep(backoff.next_delay());
    }
}

/// Fails if `status` says that the server is busy or that the index is incomplete, and otherwise
/// returns `status`.
fn check_final_status(runner: &RecipeRunner, status: Reply) -> Result<Reply, RecipeError> {
    if let Some(line) = runner.classifier.find_busy_line(&status) {
        return Err(RecipeError::Busy(line));
    }
    if text::says_incomplete(&status.text_without_path) {
        return Err(RecipeError::ToolFailed(format!(
            "the index is incomplete: {}",
            status.text
        )));
    }
    Ok(status)
}
