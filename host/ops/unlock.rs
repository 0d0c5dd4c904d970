//! Deletes the worker lock of 0.5. Our own locks are the kernel's, and end with their process.

use anyhow::Result;

use crate::compat::worker_lock;
use crate::error::problem;
use crate::state::State;
use crate::worker::drain;

/// What to do if the drain that holds the lock is alive.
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
    let ours = drain::worker(state)?.map(|worker| worker.pid);
    if let Some(pid) = worker_lock::holder(state)
        .or(ours)
        .filter(|_| if_held == IfHeld::Refuse)
    {
        return Err(problem(
            format!("a running drain (pid {pid}) holds the lock"),
            "wait for it, or add --force",
        ));
    }
    if worker_lock::taken_at(state).is_some() {
        return worker_lock::delete(state).map(|()| Report::Deleted);
    }
    Ok(ours.map_or(Report::NoLock, |pid| Report::HeldByDrain { pid }))
}
