//! Deletes the worker lock of 0.5. Our own locks are the kernel's, and end with their process.

use anyhow::Result;

use crate::compat;
use crate::error::problem;
use crate::state::{State, files};
use crate::worker::drain;

/// What to do if one of our own drains is running.
#[derive(Clone, Copy, PartialEq)]
pub enum IfHeld {
    Refuse,
    Delete,
}

pub enum Report {
    Deleted,
    /// There is no lock of 0.5, only that of our own drain with this process id.
    HeldByDrain {
        pid: u32,
    },
    NoLock,
}

pub fn run(state: &State, if_held: IfHeld) -> Result<Report> {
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
        return Ok(Report::Deleted);
    }
    match drain_pid {
        Some(pid) => Ok(Report::HeldByDrain { pid }),
        None => Ok(Report::NoLock),
    }
}
