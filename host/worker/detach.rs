//! Starts detached processes: a [`drain`], which runs the queued jobs, and a file watcher. Such a
//! process outlives its parent, and inherits neither the parent's file descriptors nor the
//! variables that git sets for a hook.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::drain;
use crate::mcp::launch;
use crate::state::State;
use crate::{git, locations, program};

/// A drain gets a low priority, so that it does not slow git or the user's other work.
const DRAIN_NICE_INCREMENT: i32 = 5;
/// A watcher keeps its parent's priority.
const WATCHER_NICE_INCREMENT: i32 = 0;

/// Starts a drain in the background. Returns `None` if a drain is already running, since that drain
/// reads the queue again before it exits.
///
/// The drain runs the jobs of every project. `checkout` is used only to keep that checkout's
/// `node_modules/.bin` out of the drain's `PATH`.
pub fn start_drain(state: &State, checkout: &Utf8Path) -> Result<Option<Child>> {
    if drain::is_running(state) {
        return Ok(None);
    }

    let mut command = program::command()?;
    configure_detached(&mut command, state, checkout, DRAIN_NICE_INCREMENT);
    command.args(["drain", "--detached"]);
    let child = command.spawn().context("cannot start a drain")?;
    Ok(Some(child))
}

/// Starts one watcher in the background for the checkouts at `tops`, of which there is at least one. It
/// exits at once if the first already has a watcher.
pub fn start_watcher(state: &State, tops: &[Utf8PathBuf]) -> Result<Child> {
    // After an upgrade, this process may still be the old version. Start the new version, since a
    // watcher exits at once if its executable has been replaced.
    let mut command = program::installed_command()?;
    configure_detached(&mut command, state, &tops[0], WATCHER_NICE_INCREMENT);

    // Run in `/`. With its working directory inside the checkout, the watcher would get no event
    // for the checkout's deletion.
    command.current_dir("/");
    // A relative path in one of our variables would have another meaning in `/`.
    command.envs(locations::absolute_variables()?);
    // A search by a job's server may start the watcher. The watcher outlives that job, so the git
    // commands under it must not count as the server's.
    command.env_remove(launch::SERVED_PROJECT_VARIABLE);
    command.args(["watch", "run"]).args(tops);
    command.spawn().context("cannot start a watcher")
}

/// Waits for `child` on a new thread, so that it does not become a zombie if this process outlives
/// it.
pub fn reap_in_background(mut child: Child) {
    // If the thread cannot start, the only harm is that zombie.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
}

/// Makes `command` run in its own session, with no standard streams and no inherited descriptors.
/// Also sets its `PATH` and priority, and removes the variables that git sets for a hook.
///
/// As a side effect, this process's open descriptors become close-on-exec.
fn configure_detached(
    command: &mut Command,
    state: &State,
    checkout: &Utf8Path,
    nice_increment: i32,
) {
    command.env("PATH", launch::search_path(state, Some(checkout)));
    command.stdin(Stdio::null());
    command.stdout(Stdio::null());
    command.stderr(Stdio::null());
    git::remove_hook_variables(command);
    set_close_on_exec_for_open_descriptors();

    // SAFETY: `enter_new_session` makes only system calls, which are allowed between fork and exec.
    unsafe { command.pre_exec(move || enter_new_session(nice_increment)) };
}

/// Lowers this process's priority if it can, and detaches the process from its terminal and process
/// group.
fn enter_new_session(nice_increment: i32) -> std::io::Result<()> {
    let _ = rustix::process::nice(nice_increment);
    rustix::process::setsid()?;
    Ok(())
}

/// Marks every open descriptor but the standard streams as close-on-exec. This process may have
/// inherited a pipe, and its parent may be waiting for that pipe to close. Does nothing if the
/// descriptors cannot be listed.
fn set_close_on_exec_for_open_descriptors() {
    let Ok(entries) = std::fs::read_dir("/dev/fd") else {
        return;
    };
    for entry in entries.flatten() {
        let Ok(descriptor) = entry.file_name().to_string_lossy().parse::<RawFd>() else {
            continue;
        };
        if descriptor > libc::STDERR_FILENO {
            // SAFETY: this only sets `FD_CLOEXEC`, which every descriptor that we opened already
            // has. The call fails harmlessly if the descriptor has been closed meanwhile.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}
