//! Starts a drain or a watcher that outlives its parent, and holds nothing of git's or the parent's.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::drain;
use crate::mcp::launch;
use crate::state::State;
use crate::{git, locations, program};

/// A drain gets a low priority, so that it does not slow git or the user's other work.
const DRAIN_NICENESS: i32 = 5;

/// Starts a drain in the background. Does nothing if one is running, since that one reads the queue
/// again before it ends.
pub fn start_drain(state: &State, checkout: &Utf8Path) -> Result<Option<Child>> {
    if drain::is_running(state) {
        return Ok(None);
    }
    let started = detached(program::command()?, state, checkout, DRAIN_NICENESS)
        .args(["drain", "--detached"])
        .spawn();
    started.map(Some).context("cannot start a drain")
}

/// Starts a watcher in the background, which ends at once if the checkout has one.
pub fn start_watcher(state: &State, checkout: &Utf8Path) -> Result<Child> {
    // A watcher of a replaced program would end at once.
    let mut command = detached(program::installed_command()?, state, checkout, 0);
    // A process that stands in the checkout would keep the news of its deletion from coming.
    command
        .current_dir("/")
        .envs(locations::absolute_variables()?)
        .env_remove(launch::SERVED_PROJECT_VARIABLE);
    command
        .args(["watch", "run", checkout.as_str()])
        .spawn()
        .context("cannot start a watcher")
}

/// Keeps a child from staying as a zombie, for a parent that may outlive it.
pub fn reap_in_background(mut child: Child) {
    let _ = std::thread::Builder::new().spawn(move || child.wait());
}

fn detached(mut command: Command, state: &State, checkout: &Utf8Path, niceness: i32) -> Command {
    command.env("PATH", launch::search_path(state, Some(checkout)));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    git::remove_hook_variables(&mut command);
    keep_descriptors_to_ourselves();
    let leave = move || {
        let _ = rustix::process::nice(niceness);
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: `leave` makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(leave) };
    command
}

/// Marks the inherited descriptors close-on-exec. Whoever runs us may be waiting for one of those
/// pipes to close.
fn keep_descriptors_to_ourselves() {
    for entry in std::fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        if let Some(number @ 3..) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
        {
            // SAFETY: this only sets a flag that all of our own descriptors have, and fails if the
            // descriptor has been closed meanwhile.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}
