//! The lock of a 0.5 drain: a folder that holds its process id. Such a drain may still be running
//! after an upgrade, and one that was killed leaves the folder behind.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use camino::Utf8PathBuf;
use rustix::process::Pid;

use crate::state::{State, files};

/// `ps` gives ages in whole seconds, and 0.5 takes the lock a moment after it starts.
const AGE_TOLERANCE: Duration = Duration::from_secs(5);

fn dir(state: &State) -> Utf8PathBuf {
    state.dir().join("worker.lock")
}

/// When the lock was taken, whether it is live or stale. None if there is no lock.
pub fn taken_at(state: &State) -> Option<SystemTime> {
    dir(state).metadata().and_then(|meta| meta.modified()).ok()
}

pub fn delete(state: &State) -> Result<()> {
    files::remove_dir(&dir(state))
}

/// The process id of the 0.5 drain that holds the lock, if that drain is alive.
pub fn holder(state: &State) -> Option<u32> {
    let pid_file = dir(state).join("pid");
    let pid: i32 = std::fs::read_to_string(&pid_file)
        .ok()?
        .trim()
        .parse()
        .ok()
        .filter(|pid| *pid > 0)?;
    let is_alive =
        rustix::process::test_kill_process(Pid::from_raw(pid)?) != Err(rustix::io::Errno::SRCH);
    // A process younger than the lock is another one, which was given the same id.
    let lock_age = SystemTime::now()
        .duration_since(pid_file.metadata().ok()?.modified().ok()?)
        .unwrap_or_default();
    (is_alive && process_age(pid).is_none_or(|age| age + AGE_TOLERANCE >= lock_age))
        .then_some(pid.cast_unsigned())
}

/// Why our job must not start an MCP server now: 0.5 may be driving the same one.
pub fn reason_to_wait(state: &State) -> Option<String> {
    holder(state).map(|pid| format!("a codeindex-sync 0.5 drain (pid {pid}) holds the worker lock"))
}

fn process_age(pid: i32) -> Option<Duration> {
    let output = std::process::Command::new("ps")
        .args(["-o", "etime=", "-p", &pid.to_string()])
        .output()
        .ok()?;
    // The format is [[days-]hours:]minutes:seconds.
    let elapsed = String::from_utf8(output.stdout).ok()?;
    let parts = elapsed.trim().rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    parts
        .map(|(count, unit)| Some(Duration::from_secs(count.parse::<u64>().ok()? * unit)))
        .sum()
}
