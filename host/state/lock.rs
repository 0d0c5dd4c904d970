//! Locks between processes, implemented with the kernel's file locks.
//!
//! A lock lasts until every copy of its file descriptor is closed. So a crash leaves no lock
//! behind, and the process that supervises a server can keep holding a job's lock after the job's
//! worker has died.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::{events, program};

/// After waiting this long for a lock, the user is told what the wait is for.
const WAIT_MESSAGE_DELAY: Duration = Duration::from_secs(3);

/// An exclusive lock on a file. Dropping it releases the lock, unless another process has been
/// given a copy of the file descriptor.
pub struct Lock(File);

impl Lock {
    /// Takes the lock, and waits for as long as another process holds it.
    pub fn acquire(path: &Utf8Path) -> Result<Self> {
        Self::acquire_with_label(path, path.as_str())
    }

    /// Works like `acquire`. If the wait is long, the user sees "waiting for `label`".
    pub fn acquire_with_label(path: &Utf8Path, label: &str) -> Result<Self> {
        loop {
            let file = open_lock_file(path)?;
            // Try without waiting first, since `explain_if_slow` may start a thread.
            if file.try_lock().is_err() {
                let lock_result = events::explain_if_slow(
                    WAIT_MESSAGE_DELAY,
                    || format_wait_message(&file, label),
                    || file.lock(),
                );
                lock_result.with_context(|| format!("cannot lock {path}"))?;
            }

            // A lock on a deleted file excludes nobody, so in that case lock a new file.
            if !is_deleted(&file) {
                return Ok(Self(file));
            }
        }
    }

    /// Takes the lock without waiting. Returns `None` if the lock is already held.
    pub fn try_acquire(path: &Utf8Path) -> Result<Option<Self>> {
        loop {
            let file = open_lock_file(path)?;
            match file.try_lock() {
                // A lock on a deleted file excludes nobody, so lock a new file.
                Ok(()) if is_deleted(&file) => {}
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) if Self::is_held(path) => return Ok(None),
                // Nobody holds the exclusive lock. Another process's `is_held` may have had its
                // brief shared lock, which also makes `try_lock` fail, so try again.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {path}"));
                }
            }
        }
    }

    /// Returns whether any process holds the lock. The test briefly takes a shared lock on the
    /// file. Returns false if the file cannot be opened, as when the lock has never been taken.
    pub fn is_held(path: &Utf8Path) -> bool {
        let Ok(file) = File::open(path) else {
            return false;
        };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Opens a lock file without locking it. Creates the file and its folder if they are missing.
pub fn open_lock_file(path: &Utf8Path) -> Result<File> {
    if let Some(dir) = path.parent() {
        super::files::create_dir(dir)?;
    }
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .with_context(|| format!("cannot open {path}"))
}

/// Returns whether the lock file was deleted after it was opened. A lock's holder may delete the
/// file.
fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

/// Returns the message for a long wait, which names the process that holds the lock if possible.
fn format_wait_message(file: &File, label: &str) -> String {
    match find_holder_pid(file) {
        Some(pid) if program::is_suspended(pid) => format!(
            "waiting for {label}: process {pid} is suspended; resume it with `kill -CONT {pid}`, or end it"
        ),
        Some(pid) => format!("waiting for {label}, held by process {pid}"),
        None => format!("waiting for {label}"),
    }
}

/// Returns the id of the process that has locked the file, or `None` if `/proc/locks` does not say.
fn find_holder_pid(file: &File) -> Option<i32> {
    let inode_suffix = format!(":{}", file.metadata().ok()?.ino());
    let lock_table = std::fs::read_to_string("/proc/locks").ok()?;

    // A line looks like `1: FLOCK ADVISORY WRITE <pid> <major>:<minor>:<inode> 0 EOF`.
    for line in lock_table.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [_, "FLOCK", _, "WRITE", pid, file_id, ..] = fields[..]
            && file_id.ends_with(&inode_suffix)
        {
            return pid.parse().ok();
        }
    }
    None
}
