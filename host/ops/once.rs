//! The `once` operation, which runs a single queued job.

use anyhow::Result;

use crate::app::App;
use crate::log;
use crate::worker::foreground::{self, Attempts};
use crate::worker::{AttemptOutcome, follow};

/// Runs the oldest job whose backend (the server or plugin that holds the index) is not busy, and
/// returns the job's outcome. A job that fails is retried until it succeeds or has no attempts
/// left.
///
/// Returns `AttemptOutcome::Busy` if the backend of every job is busy, and `None` if the queue is
/// empty.
pub fn run(app: &App) -> Result<Option<AttemptOutcome>> {
    // A git hook queues no job. It only writes a wake-up, a file that names its checkout.
    let every_checkout = None;
    follow::enqueue_wakeups(app, every_checkout)?;

    let jobs = app.queue().jobs()?;
    if jobs.is_empty() {
        return Ok(None);
    }

    for job in jobs {
        let retry_after_left = job.busy_pause_left(app.clock.now());
        if !retry_after_left.is_zero() {
            let project = &job.target.project;
            let provider = &job.target.provider;
            log::event(
                "busy",
                format!("{project} — {provider} sent a Retry-After that has not passed yet"),
            );
            continue;
        }

        let outcome = foreground::run(app, &job.target, Attempts::All)?;
        if outcome != AttemptOutcome::Busy {
            return Ok(Some(outcome));
        }
    }
    Ok(Some(AttemptOutcome::Busy))
}
