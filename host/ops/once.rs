//! Runs one job.

use anyhow::Result;

use crate::app::App;
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, intake};

/// Runs the oldest job whose backend is not busy, and returns its outcome. That is `Busy` if every
/// backend was, and None if the queue is empty.
pub fn run(app: &App) -> Result<Option<Outcome>> {
    intake::enqueue_wakeups(app, None)?;
    let mut outcome = None;
    for job in app.queue().jobs()? {
        outcome = Some(foreground::run(app, &job.target, Attempts::All)?);
        if outcome != Some(Outcome::Busy) {
            break;
        }
    }
    Ok(outcome)
}
