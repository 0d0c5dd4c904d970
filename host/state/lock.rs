//! Kernel file locks. A lock lasts until every copy of its descriptor is closed, so a crash leaves
//! none behind, and a supervisor can keep one after its worker has died.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use camino::Utf8Path;

pub struct Lock(File);

impl Lock {
    pub fn wait(path: &Utf8Path) -> Result<Self> {
        loop {
            let file = open(path)?;
            file.lock().with_context(|| format!("cannot lock {path}"))?;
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
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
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
