//! Opens files under a root without following a symlink in any part of their path.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8Path;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};

use super::names;

const READ: OFlags = OFlags::RDONLY
    .union(OFlags::CLOEXEC)
    .union(OFlags::NOFOLLOW);

/// The flag that keeps a read from updating the file's access time, which would cost a disk write.
/// Only the file's owner may use it.
#[cfg(target_os = "linux")]
const NO_ATIME: OFlags = OFlags::NOATIME;
#[cfg(not(target_os = "linux"))]
const NO_ATIME: OFlags = OFlags::empty();

pub struct Tree {
    root: Arc<OwnedFd>,
    /// The open folders that lead to the last path used. Sorted paths mostly share them.
    descent: Vec<(Vec<u8>, OwnedFd)>,
}

pub struct OpenFile {
    pub file: File,
    pub size: u64,
}

impl Clone for Tree {
    fn clone(&self) -> Self {
        Self {
            root: self.root.clone(),
            descent: Vec::new(),
        }
    }
}

impl Tree {
    pub fn new(root: &Utf8Path) -> Result<Self> {
        let root = File::open(root).with_context(|| format!("cannot open {root}"))?;
        Ok(Self {
            root: Arc::new(root.into()),
            descent: Vec::new(),
        })
    }

    pub fn stat(&mut self, path: &str) -> io::Result<Stat> {
        refuse_git_folder(path)?;
        let path = names::to_bytes(path);
        let (dir, name) = self.descend(&path)?;
        Ok(rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Anything but a regular file outside `.git` is "not found".
    pub fn open(&mut self, path: &str) -> io::Result<OpenFile> {
        refuse_git_folder(path)?;
        self.open_even_in_git_folder(path)
    }

    /// Like `open`, but also inside `.git`, where a user may ask to search.
    pub fn open_even_in_git_folder(&mut self, path: &str) -> io::Result<OpenFile> {
        let path = names::to_bytes(path);
        let (dir, name) = self.descend(&path)?;
        // The open is non-blocking, or a FIFO would hang it before we could check the file's type.
        let flags = READ | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = match rustix::fs::openat(dir, name, flags | NO_ATIME, Mode::empty()) {
            Err(rustix::io::Errno::PERM) => rustix::fs::openat(dir, name, flags, Mode::empty()),
            opened => opened,
        };
        let file = file.map_err(absent_if_link)?;
        let stat = rustix::fs::fstat(&file)?;
        if !FileType::from_raw_mode(stat.st_mode).is_file() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(OpenFile {
            file: file.into(),
            size: stat.st_size.cast_unsigned(),
        })
    }

    /// The folder that holds `path`, and the name in it.
    fn descend<'a>(&mut self, path: &'a [u8]) -> io::Result<(BorrowedFd<'_>, &'a [u8])> {
        let mut parts = path.split(|&byte| byte == b'/');
        if parts.clone().any(|part| matches!(part, b"" | b"." | b"..")) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let name = parts.next_back().unwrap_or_default();
        let mut depth = 0;
        for part in parts {
            if self.descent.get(depth).is_none_or(|(open, _)| open != part) {
                self.descent.truncate(depth);
                let dir = rustix::fs::openat(
                    self.deepest(),
                    part,
                    READ | OFlags::DIRECTORY,
                    Mode::empty(),
                );
                self.descent
                    .push((part.to_vec(), dir.map_err(absent_if_link)?));
            }
            depth += 1;
        }
        self.descent.truncate(depth);
        Ok((self.deepest(), name))
    }

    fn deepest(&self) -> BorrowedFd<'_> {
        self.descent
            .last()
            .map_or(self.root.as_fd(), |(_, dir)| dir.as_fd())
    }
}

pub fn is_in_git_folder(path: &str) -> bool {
    path.as_bytes()
        .split(|&byte| byte == b'/')
        .any(|part| part.eq_ignore_ascii_case(b".git"))
}

fn refuse_git_folder(path: &str) -> io::Result<()> {
    if is_in_git_folder(path) {
        Err(io::ErrorKind::NotFound.into())
    } else {
        Ok(())
    }
}

fn absent_if_link(error: rustix::io::Errno) -> io::Error {
    match error {
        rustix::io::Errno::LOOP | rustix::io::Errno::NOTDIR => io::ErrorKind::NotFound.into(),
        other => other.into(),
    }
}
