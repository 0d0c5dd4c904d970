//! Checks whether a client and a watcher see the same checkout. A sandbox or a container may mount
//! something else over a folder in the checkout, or over git's config.
//!
//! The types here are sent on the socket, so the order of their fields must not change.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use camino::Utf8Path;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::protocol::FileId;
use crate::checkout::names;
use crate::track::file_state::stamp;

/// The file in which Linux lists the mounts that this process sees.
pub const MOUNT_TABLE: &str = "/proc/self/mountinfo";
/// How much of the end of a file goes into a fingerprint. The end is enough for git's index,
/// which ends in a checksum of its content.
const FINGERPRINT_TAIL_BYTES: u64 = 4096;

/// Identifies a process's mount namespace and root folder. Two processes with equal ids see the
/// same files.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct NamespaceId {
    mount_namespace: Option<FileId>,
    root_folder: Option<FileId>,
}

impl NamespaceId {
    pub fn for_this_process() -> Self {
        Self {
            mount_namespace: FileId::for_path("/proc/self/ns/mnt"),
            root_folder: FileId::for_path("/"),
        }
    }
}

/// A mount inside the checkout.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    /// The mount point, relative to the checkout.
    pub mount_point: String,
    /// The device number, followed by the path on that device that is mounted.
    source: Vec<u8>,
}

/// The mounts and git files that a watcher sees. A client in another namespace compares the summary
/// with what it sees itself.
#[derive(Serialize, Deserialize)]
pub struct FileSystemSummary {
    mounts: Vec<Mount>,
    /// The paths of git's index, config and ignore files outside the working tree.
    git_files: Vec<OsString>,
    git_files_fingerprint: u64,
}

impl FileSystemSummary {
    pub fn new(mounts: Vec<Mount>, git_files: Vec<PathBuf>) -> Self {
        let git_files_fingerprint = fingerprint_files(&git_files);
        Self {
            mounts,
            git_files: git_files.into_iter().map(PathBuf::into_os_string).collect(),
            git_files_fingerprint,
        }
    }

    /// Returns whether this process sees the same mounts under `top`, and the same git files.
    pub fn matches_this_process(&self, top: &Utf8Path) -> bool {
        let Ok(own_mounts) = read_mounts_under(top) else {
            // Without its own mounts, this process cannot confirm that it sees the same files.
            return false;
        };
        let git_files: Vec<PathBuf> = self.git_files.iter().map(PathBuf::from).collect();
        own_mounts == self.mounts && fingerprint_files(&git_files) == self.git_files_fingerprint
    }
}

/// Returns the mounts below `top` in this process's namespace, sorted by mount point.
pub fn read_mounts_under(top: &Utf8Path) -> Result<Vec<Mount>> {
    let mount_table = std::fs::read(MOUNT_TABLE).context("cannot read the list of mounts")?;
    let prefix = format!("{top}/");

    let mut mounts = Vec::new();
    for line in mount_table.lines() {
        let fields: Vec<&[u8]> = line.split_str(" ").collect();
        let [_id, _parent_id, device, root, escaped_mount_point, ..] = fields[..] else {
            continue;
        };
        let mount_point = unescape_mount_point(escaped_mount_point);
        if let Some(relative_path) = mount_point.strip_prefix(prefix.as_bytes()) {
            mounts.push(Mount {
                mount_point: names::to_text(relative_path),
                source: [device, root].concat(),
            });
        }
    }

    // Two namespaces may list the same mounts in different orders, and must still compare equal.
    mounts.sort_by(|a, b| a.mount_point.cmp(&b.mount_point));
    Ok(mounts)
}

/// Decodes the four characters that the mount table writes as octal escapes. The backslash comes
/// last, so that a decoded backslash cannot start another escape.
fn unescape_mount_point(escaped: &[u8]) -> Vec<u8> {
    escaped
        .replace("\\040", " ")
        .replace("\\011", "\t")
        .replace("\\012", "\n")
        .replace("\\134", "\\")
}

/// Returns a hash that changes when any of `files` is written, created or deleted.
///
/// The hash covers the end of each file as well as its [`stamp`] (size, times and inode), because
/// two writes in quick succession may leave the same stamp.
pub fn fingerprint_files(files: &[PathBuf]) -> u64 {
    let mut hasher = twox_hash::XxHash3_64::new();
    for file in files {
        read_stamp_and_tail(file).hash(&mut hasher);
    }
    hasher.finish()
}

/// Returns the stamp and the last bytes of a file, or `None` if `path` leads to no regular file.
/// Bytes that cannot be read are returned as zeros.
fn read_stamp_and_tail(path: &Path) -> Option<(u64, Vec<u8>)> {
    let stat = rustix::fs::stat(path).ok()?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return None;
    }

    let size = stat.st_size.cast_unsigned();
    let tail_length = size.min(FINGERPRINT_TAIL_BYTES);
    let mut tail = vec![0; tail_length as usize];
    if let Ok(file) = File::open(path) {
        let _ = file.read_at(&mut tail, size - tail_length);
    }
    Some((stamp(&stat), tail))
}
