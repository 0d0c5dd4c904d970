//! Detects whether a git command is still changing a checkout.

use std::process::Command;
use std::time::SystemTime;

use camino::Utf8Path;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::Git;

/// The files that exist while git writes its index, or moves HEAD or ORIG_HEAD.
const LOCK_FILES: [&str; 3] = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"];
/// The files and folders that a rebase modifies at each step.
const REBASE_PROGRESS_FILES: [&str; 4] = [
    "rebase-merge",
    "rebase-merge/done",
    "rebase-apply",
    "rebase-apply/next",
];
/// The files that a rebase creates when it stops to wait for the user.
const REBASE_STOP_FILES: [&str; 3] = [
    "rebase-merge/stopped-sha",
    "rebase-merge/amend",
    "rebase-apply/original-commit",
];

/// Returns when an unfinished git command last made progress in the checkout, or `None` if there is
/// no such command. No git command reports this, so it is inferred from the files in `git_dir`.
pub(super) fn last_progress_time(top: &Utf8Path, git_dir: &Utf8Path) -> Option<SystemTime> {
    let mut file_names: Vec<&str> = Vec::new();
    // A rebase that waits for the user is not changing the checkout, so it counts as finished.
    if !is_rebase_waiting_for_user(top, git_dir) {
        file_names.extend(REBASE_PROGRESS_FILES);
    }
    file_names.extend(LOCK_FILES);

    file_names
        .into_iter()
        .filter_map(|name| modified_time(&git_dir.join(name)))
        .max()
}

fn is_rebase_waiting_for_user(top: &Utf8Path, git_dir: &Utf8Path) -> bool {
    let has_stop_file = REBASE_STOP_FILES
        .into_iter()
        .any(|name| git_dir.join(name).exists());
    if !has_stop_file {
        return false;
    }

    // A rebase that is waiting also has the ref REBASE_HEAD. That ref is not a file in a repository
    // that uses reftable, so git has to look it up.
    Git::in_dir(top)
        .run(&["rev-parse", "--quiet", "--verify", "REBASE_HEAD"])
        .is_ok()
}

fn modified_time(path: &Utf8Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    metadata.modified().ok()
}

/// The process id of the git command that ran a hook.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct GitProcess(pub i32);

impl GitProcess {
    pub fn is_running(self) -> bool {
        // `Pid::from_raw` must not be given a negative number, and returns `None` for 0.
        let Some(pid) = Pid::from_raw(self.0.max(0)) else {
            return false;
        };
        // This sends no signal. It only checks that the process exists and may be signalled.
        rustix::process::test_kill_process(pid).is_ok()
    }

    /// Returns whether `argument`, such as a subcommand's name, is on the process's command line.
    /// Returns false if the process has ended.
    pub fn has_argument(self, argument: &str) -> bool {
        let Ok(command_line) = self.read_command_line() else {
            return false;
        };
        command_line
            .split(|&byte| matches!(byte, b'\0' | b' ' | b'\n'))
            .any(|word| word == argument.as_bytes())
    }

    /// Returns the process's arguments, separated by NULs on Linux and by spaces on other systems.
    fn read_command_line(self) -> std::io::Result<Vec<u8>> {
        let pid = self.0;
        if cfg!(target_os = "linux") {
            return std::fs::read(format!("/proc/{pid}/cmdline"));
        }
        let output = Command::new("ps")
            .args(["-o", "args=", "-p", &pid.to_string()])
            .output()?;
        Ok(output.stdout)
    }
}
