//! Whether two processes see the same checkout. A sandbox or a container may mount something else over a
//! folder in it, or over git's config.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::protocol::FileId;
use crate::checkout::names;
use crate::track::file_state::stamp;

pub const MOUNT_TABLE: &str = "/proc/self/mountinfo";
/// How much of a file's end goes into its fingerprint. Git's index ends in a checksum.
const SAMPLED_BYTES: u64 = 4096;

/// A process's mount namespace and root. Two processes that share both see the same files.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Namespace([Option<FileId>; 2]);

impl Namespace {
    pub fn own() -> Self {
        Self([FileId::of("/proc/self/ns/mnt"), FileId::of("/")])
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    /// Relative to the checkout.
    pub point: String,
    /// The device, and the folder or file on it that is mounted.
    source: Vec<u8>,
}

/// What a watcher sees, for an asker in another namespace to compare.
#[derive(Serialize, Deserialize)]
pub struct Surroundings {
    mounts: Vec<Mount>,
    rule_files: Vec<OsString>,
    rules: u64,
}

impl Surroundings {
    pub fn new(mounts: Vec<Mount>, rule_files: Vec<PathBuf>) -> Self {
        let rules = fingerprint(&rule_files);
        Self {
            mounts,
            rules,
            rule_files: rule_files
                .into_iter()
                .map(PathBuf::into_os_string)
                .collect(),
        }
    }

    pub fn are_ours(&self, top: &Utf8Path) -> bool {
        let rule_files: Vec<PathBuf> = self.rule_files.iter().map(PathBuf::from).collect();
        mounts_under(top).is_ok_and(|ours| ours == self.mounts)
            && fingerprint(&rule_files) == self.rules
    }
}

/// The mounts below `top` in this process's namespace, by path.
pub fn mounts_under(top: &Utf8Path) -> Result<Vec<Mount>> {
    let table = std::fs::read(MOUNT_TABLE).context("cannot read the list of mounts")?;
    let prefix = format!("{top}/");
    let mut mounts = Vec::new();
    for line in table.lines() {
        let fields: Vec<&[u8]> = line.split_str(" ").collect();
        let [_, _, device, root, point, ..] = fields[..] else {
            continue;
        };
        // The table writes these four characters in octal.
        let point = point
            .replace("\\040", " ")
            .replace("\\011", "\t")
            .replace("\\012", "\n")
            .replace("\\134", "\\");
        if let Some(inside) = point.strip_prefix(prefix.as_bytes()) {
            mounts.push(Mount {
                point: names::to_text(inside),
                source: [device, root].concat(),
            });
        }
    }
    mounts.sort_by(|a, b| a.point.cmp(&b.point));
    Ok(mounts)
}

/// Covers the end of each file as well as its stamp, which two quick writes may share.
pub fn fingerprint(files: &[PathBuf]) -> u64 {
    let mut hasher = twox_hash::XxHash3_64::new();
    for file in files {
        let stat = rustix::fs::stat(file)
            .ok()
            .filter(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file());
        let sample = stat.map(|stat| {
            let size = stat.st_size.cast_unsigned();
            let mut end = vec![0; size.min(SAMPLED_BYTES) as usize];
            let _ = File::open(file)
                .and_then(|file| file.read_at(&mut end, size.saturating_sub(SAMPLED_BYTES)));
            (stamp(&stat), end)
        });
        sample.hash(&mut hasher);
    }
    hasher.finish()
}
