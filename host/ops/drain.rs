//! Works through the whole queue.

use std::time::Duration;

use anyhow::Result;

use crate::app::App;
use crate::worker::drain::{self, Drained};
use crate::{compat, log, places};

/// How long a drain that a hook started keeps trying a busy backend. Without a timer, nothing else
/// would retry the job.
const PATIENCE_AFTER_HOOK: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub enum StartedBy {
    User,
    Hook,
}

pub enum Report {
    Drained(Drained),
    LeftToOtherDrain,
    /// The only jobs are those of a 0.5 drain, which is still running as this process.
    LeftToOldDrain {
        pid: u32,
    },
}

pub fn run(app: &App, started_by: StartedBy) -> Result<Report> {
    // A hook may have started us in a worktree or on a volume that is about to go.
    places::leave_current_dir()?;
    if let Some(warning) = &app.config.missing_file {
        log::event("error", warning.to_string());
    }
    let patience = if started_by == StartedBy::Hook { PATIENCE_AFTER_HOOK } else { Duration::ZERO };
    Ok(match (drain::run(app, patience)?, compat::worker_lock::holder(&app.state)) {
        (None, _) => Report::LeftToOtherDrain,
        (Some(drained), Some(pid)) if drained.tally.is_empty() && drained.errors.is_empty() => {
            Report::LeftToOldDrain { pid }
        }
        (Some(drained), _) => Report::Drained(drained),
    })
}
