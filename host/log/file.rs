//! Appends to `sync.log` and rotates it, beside other processes doing the same.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use camino::Utf8PathBuf;
use rustix::fs::OFlags;

pub struct LogFile {
    pub max_bytes: u64,
    path: Utf8PathBuf,
    /// The open file and its inode. The inode shows when another process has rotated the log.
    open: Option<(File, u64)>,
}

impl LogFile {
    pub fn new(path: Utf8PathBuf) -> Self {
        Self {
            max_bytes: super::DEFAULT_MAX_BYTES,
            path,
            open: None,
        }
    }

    /// One `write` in append mode, so lines of several processes never mix.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        let on_disk = fs::metadata(&self.path).ok();
        let current = match on_disk {
            Some(meta) if self.is_full(&meta) && self.rotate().is_ok() => None,
            other => other.map(|meta| meta.ino()),
        };
        let (file, _) = match self
            .open
            .take()
            .filter(|(_, inode)| Some(*inode) == current)
        {
            Some(open) => self.open.insert(open),
            None => {
                let file = open(self.path.as_str())?;
                let inode = file.metadata()?.ino();
                self.open.insert((file, inode))
            }
        };
        file.write_all(line.as_bytes())
    }

    fn is_full(&self, meta: &fs::Metadata) -> bool {
        meta.is_file() && meta.len() > self.max_bytes
    }

    /// Renames a full log to `sync.log.1`. This never waits, since a process that holds the lock is
    /// rotating the log already.
    fn rotate(&self) -> io::Result<()> {
        let lock = open(&format!("{}.lock", self.path))?;
        lock.try_lock()?;
        let renamed = match fs::metadata(&self.path) {
            Ok(meta) if self.is_full(&meta) => fs::rename(&self.path, format!("{}.1", self.path)),
            _ => Ok(()),
        };
        lock.unlock().and(renamed)
    }
}

/// Opens a file for appending. It is non-blocking, in case the log is a pipe that nobody reads.
fn open(path: &str) -> io::Result<File> {
    let non_blocking = OFlags::NONBLOCK.bits().cast_signed();
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(non_blocking)
        .open(path)
}
