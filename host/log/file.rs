//! Appends to `sync.log` and rotates it, while other processes may be doing the same.
//!
//! A full log is renamed to `sync.log.1`, under a lock on `sync.log.lock`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use camino::Utf8PathBuf;
use rustix::fs::OFlags;

/// The log file, which is opened on the first write and reopened after each rotation.
pub struct LogFile {
    /// The size above which the log is rotated.
    pub max_bytes: u64,
    path: Utf8PathBuf,
    open_file: Option<OpenFile>,
}

struct OpenFile {
    file: File,
    /// The inode of `file`. If the log's path has another inode, some process has rotated the log.
    inode: u64,
}

impl LogFile {
    pub fn new(path: Utf8PathBuf) -> Self {
        Self {
            max_bytes: super::DEFAULT_MAX_BYTES,
            path,
            open_file: None,
        }
    }

    /// Appends a line with one `write` in append mode, so that lines of several processes never
    /// mix. First rotates the log if it is full, and reopens it if any process has rotated it.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        let inode_at_path = self.rotate_if_full();
        // Reuse the open file, unless it has been rotated away from the log's path.
        if let Some(open_file) = &mut self.open_file
            && inode_at_path == Some(open_file.inode)
        {
            return open_file.file.write_all(line.as_bytes());
        }

        // Close the old file first, so that it is not kept open if the new file cannot be opened.
        self.open_file = None;
        let file = open_for_append(self.path.as_str())?;
        let inode = file.metadata()?.ino();
        let open_file = self.open_file.insert(OpenFile { file, inode });
        open_file.file.write_all(line.as_bytes())
    }

    /// Rotates the log if it is full. Returns the inode of the file at the log's path, or `None` if
    /// there is no such file or it was just rotated.
    fn rotate_if_full(&self) -> Option<u64> {
        let metadata = fs::metadata(&self.path).ok()?;
        if !self.is_full(&metadata) {
            return Some(metadata.ino());
        }
        match self.rotate() {
            Ok(()) => None,
            // Keep appending to the full log. The next line tries to rotate it again.
            Err(_) => Some(metadata.ino()),
        }
    }

    fn is_full(&self, metadata: &fs::Metadata) -> bool {
        metadata.is_file() && metadata.len() > self.max_bytes
    }

    /// Renames a full log to `sync.log.1`. Fails rather than wait for the lock, because a process
    /// that holds the lock is already rotating the log.
    fn rotate(&self) -> io::Result<()> {
        let lock_file = open_for_append(&format!("{}.lock", self.path))?;
        lock_file.try_lock()?;

        // Another process may have rotated the log just before we took the lock.
        let is_still_full = fs::metadata(&self.path).is_ok_and(|metadata| self.is_full(&metadata));
        let rename_result = if is_still_full {
            fs::rename(&self.path, format!("{}.1", self.path))
        } else {
            Ok(())
        };

        lock_file.unlock()?;
        rename_result
    }
}

/// Opens a file for appending. It is non-blocking, in case the log is a pipe that nobody reads.
fn open_for_append(path: &str) -> io::Result<File> {
    let non_blocking = OFlags::NONBLOCK.bits().cast_signed();
    File::options()
        .append(true)
        .create(true)
        // Only the owner may read or write the file.
        .mode(0o600)
        .custom_flags(non_blocking)
        .open(path)
}
