//! Signs that a git command is still changing a checkout.

use std::time::SystemTime;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::{Git, Repository};

/// Files that exist while git writes its index or moves HEAD.
const LOCKS: [&str; 3] = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"];
/// Files that a rebase touches at each step.
const REBASE_PROGRESS: [&str; 4] = [
    "rebase-merge",
    "rebase-merge/done",
    "rebase-apply",
    "rebase-apply/next",
];
/// Files that a rebase leaves when it stops for the user.
const REBASE_STOPS: [&str; 3] = [
    "rebase-merge/stopped-sha",
    "rebase-merge/amend",
    "rebase-apply/original-commit",
];

impl Repository {
    /// When an unfinished git command last showed progress. A rebase that has stopped for the
    /// user counts as finished. Git has no command that tells this, so we look at its files.
    pub fn last_activity(&self) -> Option<SystemTime> {
        let modified = |name: &str| {
            self.git_dir
                .join(name)
                .metadata()
                .and_then(|meta| meta.modified())
                .ok()
        };
        // Git is asked, since in a repository that uses reftable, REBASE_HEAD is not a file.
        let has_rebase_head = || {
            Git::at(&self.top)
                .run(&["rev-parse", "--quiet", "--verify", "REBASE_HEAD"])
                .is_ok()
        };
        let has_stopped = REBASE_STOPS
            .into_iter()
            .any(|name| modified(name).is_some())
            && has_rebase_head();
        REBASE_PROGRESS
            .into_iter()
            .filter(|_| !has_stopped)
            .chain(LOCKS)
            .filter_map(modified)
            .max()
    }
}

/// The git process that ran a hook, by its id.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct GitProcess(pub i32);

impl GitProcess {
    pub fn is_running(self) -> bool {
        Pid::from_raw(self.0.max(0))
            .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    }

    /// Whether this word, such as a subcommand's name, is on the process's command line.
    pub fn has_argument(self, word: &str) -> bool {
        let arguments = if cfg!(target_os = "linux") {
            std::fs::read(format!("/proc/{}/cmdline", self.0))
        } else {
            std::process::Command::new("ps")
                .args(["-o", "args=", "-p", &self.0.to_string()])
                .output()
                .map(|ps| ps.stdout)
        };
        arguments.is_ok_and(|line| {
            line.split(|byte| b"\0 \n".contains(byte))
                .any(|given| given == word.as_bytes())
        })
    }
}
