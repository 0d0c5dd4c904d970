//! Opens and reads files under a root folder, without following a symlink in any part of their
//! paths.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8Path;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::names;

/// The flags with which every file and folder is opened.
const READ_FLAGS: OFlags = OFlags::RDONLY
    .union(OFlags::CLOEXEC)
    .union(OFlags::NOFOLLOW);

/// The flag that keeps a read from updating the file's access time, which would cost a disk write.
/// Only the file's owner may use the flag.
#[cfg(target_os = "linux")]
const NO_ATIME: OFlags = OFlags::NOATIME;
#[cfg(not(target_os = "linux"))]
const NO_ATIME: OFlags = OFlags::empty();

/// Gives access to the files under a root folder.
///
/// The paths that its methods take are relative to the root. Bytes that are not UTF-8 are encoded
/// as by `names::to_text`. A path that goes through a symlink, or has an empty, `.` or `..`
/// component, is reported as not found.
pub struct Tree {
    root: Arc<OwnedFd>,
    /// The chain of folders from the root to the most recently used path. The folders stay open
    /// because consecutive paths in sorted order mostly share them.
    open_folders: Vec<OpenFolder>,
}

struct OpenFolder {
    /// Relative to the root.
    path: Vec<u8>,
    fd: OwnedFd,
}

impl Clone for Tree {
    /// Returns a tree that shares the root, but opens the folders below the root again.
    fn clone(&self) -> Self {
        Self {
            root: self.root.clone(),
            open_folders: Vec::new(),
        }
    }
}

impl Tree {
    pub fn new(root: &Utf8Path) -> Result<Self> {
        let root_folder = File::open(root).with_context(|| format!("cannot open {root}"))?;
        Ok(Self {
            root: Arc::new(root_folder.into()),
            open_folders: Vec::new(),
        })
    }

    /// Returns the metadata of a path outside `.git`. For a symlink, it describes the symlink
    /// itself.
    pub fn stat(&mut self, path: &str) -> io::Result<Stat> {
        if is_in_git_folder(path) {
            return Err(not_found());
        }
        let path_bytes = names::to_bytes(path);
        let (folder, name) = self.open_parent_folder(&path_bytes)?;
        Ok(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Opens a regular file outside `.git`. Any other path is reported as not found.
    pub fn open(&mut self, path: &str) -> io::Result<OpenFile> {
        if is_in_git_folder(path) {
            return Err(not_found());
        }
        self.open_even_in_git_folder(path)
    }

    /// Works like `open`, but also opens files inside `.git`, which a user may explicitly search.
    pub fn open_even_in_git_folder(&mut self, path: &str) -> io::Result<OpenFile> {
        let path_bytes = names::to_bytes(path);
        let (folder, name) = self.open_parent_folder(&path_bytes)?;

        // Without `NONBLOCK`, opening a FIFO would hang before the file's type could be checked.
        let flags = READ_FLAGS | OFlags::NONBLOCK | OFlags::NOCTTY;
        let mut open_result = rustix::fs::openat(folder, name, flags | NO_ATIME, Mode::empty());
        if matches!(open_result, Err(Errno::PERM)) {
            // `NO_ATIME` is refused for a file that belongs to another user.
            open_result = rustix::fs::openat(folder, name, flags, Mode::empty());
        }
        let fd = open_result.map_err(symlink_error_to_not_found)?;

        let stat = rustix::fs::fstat(&fd)?;
        if !FileType::from_raw_mode(stat.st_mode).is_file() {
            return Err(not_found());
        }
        Ok(OpenFile {
            file: fd.into(),
            size: stat.st_size.cast_unsigned(),
        })
    }

    /// Opens a folder. The empty path is the root.
    pub fn open_folder(&mut self, path: &str) -> io::Result<BorrowedFd<'_>> {
        self.open_folder_chain(&names::to_bytes(path))
    }

    /// Opens the folder that contains `path`. Returns that folder and the last component of `path`.
    fn open_parent_folder<'a>(&mut self, path: &'a [u8]) -> io::Result<(BorrowedFd<'_>, &'a [u8])> {
        let (folder, file_name) = match memchr::memrchr(b'/', path) {
            Some(0) => return Err(not_found()),
            Some(slash) => (&path[..slash], &path[slash + 1..]),
            None => (&[][..], path),
        };
        if !is_valid_component(file_name) {
            return Err(not_found());
        }
        Ok((self.open_folder_chain(folder)?, file_name))
    }

    /// Opens `folder` one component at a time, and makes it the innermost of `open_folders`.
    fn open_folder_chain(&mut self, folder: &[u8]) -> io::Result<BorrowedFd<'_>> {
        // Close the folders of the previous path, from where the two paths differ.
        while !contains(self.innermost_path(), folder) {
            self.open_folders.pop();
        }
        while self.innermost_path().len() < folder.len() {
            let name_start = match self.open_folders.last() {
                Some(innermost) => innermost.path.len() + "/".len(),
                None => 0,
            };
            let name_end = match memchr::memchr(b'/', &folder[name_start..]) {
                Some(name_length) => name_start + name_length,
                None => folder.len(),
            };
            self.open_subfolder(&folder[..name_end], &folder[name_start..name_end])?;
        }
        Ok(self.innermost_folder())
    }

    /// Opens the folder `name` inside the innermost open folder, and adds it to `open_folders`.
    fn open_subfolder(&mut self, path: &[u8], name: &[u8]) -> io::Result<()> {
        if !is_valid_component(name) {
            return Err(not_found());
        }
        let flags = READ_FLAGS | OFlags::DIRECTORY;
        let fd = rustix::fs::openat(self.innermost_folder(), name, flags, Mode::empty())
            .map_err(symlink_error_to_not_found)?;
        self.open_folders.push(OpenFolder {
            path: path.to_vec(),
            fd,
        });
        Ok(())
    }

    fn innermost_path(&self) -> &[u8] {
        match self.open_folders.last() {
            Some(folder) => &folder.path,
            None => &[],
        }
    }

    fn innermost_folder(&self) -> BorrowedFd<'_> {
        match self.open_folders.last() {
            Some(folder) => folder.fd.as_fd(),
            None => self.root.as_fd(),
        }
    }
}

/// A regular file that a `Tree` has opened.
pub struct OpenFile {
    pub file: File,
    /// The file's size in bytes when it was opened.
    pub size: u64,
}

/// Returns whether any component of the path is `.git`, in upper or lower case.
pub fn is_in_git_folder(path: &str) -> bool {
    // This runs for every file of a scan, and few paths have a component that starts with a dot.
    let bytes = path.as_bytes();
    for dot in memchr::memchr_iter(b'.', bytes) {
        let starts_component = dot == 0 || bytes[dot - 1] == b'/';
        if starts_component
            && let Some(component) = path[dot..].split('/').next()
            && component.eq_ignore_ascii_case(".git")
        {
            return true;
        }
    }
    false
}

fn is_valid_component(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
}

/// Returns whether `path` is `folder` or lies in it. The empty folder is the root.
fn contains(folder: &[u8], path: &[u8]) -> bool {
    if folder.is_empty() {
        return true;
    }
    matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
}

fn not_found() -> io::Error {
    io::ErrorKind::NotFound.into()
}

/// Converts the errors that opening a symlink with `NOFOLLOW` causes into "not found".
fn symlink_error_to_not_found(errno: Errno) -> io::Error {
    match errno {
        Errno::LOOP | Errno::NOTDIR => not_found(),
        _ => errno.into(),
    }
}
