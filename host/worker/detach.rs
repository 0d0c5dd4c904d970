//! Starts a drain that outlives the hook, and holds nothing of git's.

use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use anyhow::{Context, Result};
use camino::Utf8Path;
use rustix::io::FdFlags;

use super::drain;
use crate::mcp::launch;
use crate::state::State;
use crate::{git, program};

const NICENESS: i32 = 5;

/// Starts a drain in the background. Does nothing if one is running, since that one reads the queue
/// again before it ends.
pub fn start_drain(state: &State, checkout: &Utf8Path) -> Result<()> {
    if drain::is_running(state) {
        return Ok(());
    }
    let mut command = program::command()?;
    command.args(["drain", "--detached"]).env("PATH", launch::search_path(state, Some(checkout)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    git::forget_hook_variables(&mut command);
    keep_descriptors_to_ourselves();
    let leave = || {
        // The drain gets a low priority, so that it does not slow git or the user's other work.
        let _ = rustix::process::nice(NICENESS);
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: `leave` makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(leave) };
    command.spawn().map(drop).context("cannot start a drain")
}

/// Marks the inherited descriptors close-on-exec. Whoever runs git may be waiting for one of those
/// pipes to close.
fn keep_descriptors_to_ourselves() {
    for entry in std::fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        if let Some(number @ 3..) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            // SAFETY: the descriptor is open, since it is listed and this process has no other thread.
            let _ = rustix::io::fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC);
        }
    }
}
