//! The `unlock` operation, which deletes the worker lock of version 0.5. This version's locks need
//! no deleting, because the kernel releases them when their process exits.
//!
//! A *drain* is this version's process that runs the queued jobs. It holds the new worker lock.

use anyhow::Result;

use crate::compat;
use crate::error::problem;
use crate::state::{State, files};
use crate::worker::drain;

/// What to do if a running drain holds the new worker lock.
#[derive(Clone, Copy, PartialEq)]
pub enum IfHeld {
    /// Fail, and delete nothing.
    Refuse,
    /// Delete the lock of version 0.5 anyway.
    Delete,
}

/// The result of `run`.
pub enum UnlockOutcome {
    /// The lock of version 0.5 was deleted.
    Deleted,
    /// Version 0.5 left no lock. The only lock is held by a running drain with this process id.
    HeldByDrain { pid: u32 },
    /// Version 0.5 left no lock, and no drain is running.
    NoLock,
}

/// Deletes the worker lock of version 0.5, if there is one.
pub fn run(state: &State, if_held: IfHeld) -> Result<UnlockOutcome> {
    let drain_pid = drain::running_process(state)?.map(|worker| worker.pid);
    if let Some(pid) = drain_pid
        && if_held == IfHeld::Refuse
    {
        return Err(problem(
            format!("a running drain (pid {pid}) holds the lock"),
            "wait for it, or add --force",
        ));
    }

    let old_lock = compat::worker_lock_of_0_5(state);
    if old_lock.exists() {
        files::remove_dir(&old_lock)?;
        return Ok(UnlockOutcome::Deleted);
    }
    match drain_pid {
        Some(pid) => Ok(UnlockOutcome::HeldByDrain { pid }),
        None => Ok(UnlockOutcome::NoLock),
    }
}
