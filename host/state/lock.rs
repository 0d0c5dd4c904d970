//! Kernel file locks. A lock lasts until every copy of its descriptor is closed, so a crash leaves
//! none behind, and a supervisor can keep one after its worker has died.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::{events, program};

const EXPLAIN_AFTER: Duration = Duration::from_secs(3);

pub struct Lock(File);

impl Lock {
    pub fn wait(path: &Utf8Path) -> Result<Self> {
        Self::wait_for(path, path.as_str())
    }

    /// Like `wait`. If the wait is long, the user is told that it is for `what`.
    pub fn wait_for(path: &Utf8Path, what: &str) -> Result<Self> {
        loop {
            let file = open(path)?;
            if file.try_lock().is_err() {
                let describe = || {
                    format!(
                        "waiting for {what}{}",
                        describe_holder(&file).unwrap_or_default()
                    )
                };
                let locked = events::explain_if_slow(EXPLAIN_AFTER, describe, || file.lock());
                locked.with_context(|| format!("cannot lock {path}"))?;
            }
            if is_in_place(&file) {
                return Ok(Self(file));
            }
        }
    }

    /// Takes the lock without waiting. None if someone else holds it.
    pub fn take(path: &Utf8Path) -> Result<Option<Self>> {
        loop {
            let file = open(path)?;
            match file.try_lock() {
                Ok(()) if is_in_place(&file) => return Ok(Some(Self(file))),
                Ok(()) => {}
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {path}"));
                }
                Err(TryLockError::WouldBlock) if Self::is_held(path) => return Ok(None),
                // Another process's `is_held` had a shared lock for a moment, so try again.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
            }
        }
    }

    pub fn is_held(path: &Utf8Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Names the process that has locked the file. None where the system does not tell.
fn describe_holder(file: &File) -> Option<String> {
    let inode = format!(":{}", file.metadata().ok()?.ino());
    for line in std::fs::read_to_string("/proc/locks").ok()?.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [_, "FLOCK", _, "WRITE", pid, file_id, ..] = fields[..]
            && file_id.ends_with(&inode)
        {
            if program::is_suspended(pid.parse().ok()?) {
                return Some(format!(
                    ": process {pid} is suspended; resume it with `kill -CONT {pid}`, or end it"
                ));
            }
            return Some(format!(", held by process {pid}"));
        }
    }
    None
}

/// Whether the lock file still exists. Its holder may delete it, and a lock on a deleted file guards nothing.
fn is_in_place(file: &File) -> bool {
    file.metadata().map_or(true, |meta| meta.nlink() > 0)
}

pub fn open(path: &Utf8Path) -> Result<File> {
    if let Some(dir) = path.parent() {
        super::files::create_dir(dir)?;
    }
    let file = File::options().append(true).create(true).open(path);
    file.with_context(|| format!("cannot open {path}"))
}
