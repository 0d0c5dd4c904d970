//! Everything we ask of git. What a job asks never writes git's index or runs a repository's programs.

mod head;
mod repository;
mod settings;
pub mod worktrees;

use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};
use camino::Utf8Path;

use crate::error::problem;
pub use repository::Repository;
pub use settings::{Settings, version};

const TIMEOUT: Duration = Duration::from_secs(120);

/// What `git rev-parse --local-env-vars` lists, and the rest of what git gives a hook.
/// Inherited, they would point git at the repository whose hook started us.
const HOOK_VARIABLES: [&str; 22] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_AUTHOR_DATE",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_EDITOR",
    "GIT_EXEC_PATH",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REFLOG_ACTION",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

pub fn forget_hook_variables(command: &mut Command) {
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
}

/// Runs git in `dir`, and returns how it ended.
pub fn attempt(dir: impl AsRef<std::path::Path>, args: &[&str]) -> Result<Output> {
    let mut command = Command::new("git");
    forget_hook_variables(&mut command);
    command
        .arg("-C")
        .arg(dir.as_ref())
        .args(["-c", "core.fsmonitor=false"])
        .args(args)
        .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = command
        .spawn()
        .map_err(|error| problem(format!("cannot run git: {error}"), "install git, or add it to PATH"))?;
    let pid = rustix::process::Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(TIMEOUT) else {
        rustix::process::kill_process(pid, rustix::process::Signal::KILL)?;
        bail!("git {} gave no answer in {} s", args.join(" "), TIMEOUT.as_secs());
    };
    Ok(output?)
}

/// Git's output, or its own words if it fails.
pub fn run(dir: impl AsRef<std::path::Path>, args: &[&str]) -> Result<Vec<u8>> {
    succeeded(&dir, args, attempt(&dir, args)?)
}

fn succeeded(dir: impl AsRef<std::path::Path>, args: &[&str], output: Output) -> Result<Vec<u8>> {
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let command = args.first().unwrap_or(&"");
        bail!("git {command} failed in {} ({}): {}", dir.as_ref().display(), output.status, complaint.trim());
    }
    Ok(output.stdout)
}

pub fn text(dir: &Utf8Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(dir, args)?).trim_end_matches('\n').into())
}

/// The tracked and the untracked but not ignored paths under `dir`, each ended by a NUL.
/// A folder that cannot be read is listed as `folder/*`, so that whoever reads that reports it.
pub fn list_files(dir: impl AsRef<std::path::Path>, pathspecs: &[&str]) -> Result<Vec<u8>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
    let args = [&list, pathspecs].concat();
    let mut output = attempt(&dir, &args)?;
    for warning in output.stderr.split(|&byte| byte == b'\n') {
        let folder = warning.strip_prefix(b"warning: could not open directory '");
        if let Some(folder) = folder.and_then(|rest| rest.strip_suffix(b"': Permission denied")) {
            output.stdout.extend([folder, b"*\0"].concat());
        }
    }
    succeeded(dir, &args, output)
}
