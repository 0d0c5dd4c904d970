//! The state of a working tree at one moment, and the difference between two of them.

use std::collections::BTreeSet;

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use crate::model::{Change, ChangeKind};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// None before the first commit.
    pub head: Option<String>,
    /// Sorted by path.
    pub files: Vec<FileState>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub path: String,
    /// A hash of the size, times and inode. While it stays the same, so does the content.
    pub stamp: u64,
    /// The file was written so shortly before the scan that a second write could leave the same
    /// timestamps. The next scan must hash it again.
    pub racy: bool,
    /// A hash of the bytes. If the file was not read, this is a copy of `stamp`.
    pub content: u64,
}

#[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between platforms")]
pub(super) fn stamp(stat: &Stat) -> u64 {
    let fields = [
        stat.st_size as u64,
        stat.st_ino as u64,
        stat.st_mtime as u64,
        stat.st_mtime_nsec as u64,
        stat.st_ctime as u64,
        stat.st_ctime_nsec as u64,
    ];
    twox_hash::XxHash3_64::oneshot(fields.map(u64::to_le_bytes).as_flattened())
}

impl FileState {
    /// Whether this open file is still as the snapshot saw it.
    pub fn describes(&self, file: &std::fs::File) -> bool {
        rustix::fs::fstat(file).is_ok_and(|stat| stamp(&stat) == self.stamp)
    }
}

impl Snapshot {
    pub fn get(&self, path: &str) -> Option<&FileState> {
        let at = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        Some(&self.files[at])
    }

    /// Takes the stamps that `now` has for the files whose content is the same.
    pub fn restamp(&mut self, now: &Snapshot) {
        let mut newer = now.files.iter().peekable();
        for file in &mut self.files {
            while newer.next_if(|new| new.path < file.path).is_some() {}
            if let Some(new) = newer.next_if(|new| new.path == file.path && new.content == file.content) {
                (file.stamp, file.racy) = (new.stamp, new.racy);
            }
        }
    }

    /// The changes that turn `before` into this snapshot, sorted by path. The `dirty` paths are
    /// listed even if they are the same.
    pub(super) fn changes_since(
        &self,
        before: &Snapshot,
        dirty: &BTreeSet<String>,
        differ: impl Fn(&FileState, &FileState) -> bool,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut note = |path: &str, kind| changes.push(Change { path: path.into(), kind });
        let mut old_files = before.files.iter().peekable();
        for new in &self.files {
            while let Some(old) = old_files.next_if(|old| old.path < new.path) {
                note(&old.path, ChangeKind::Deleted);
            }
            match old_files.next_if(|old| old.path == new.path) {
                None => note(&new.path, ChangeKind::Added),
                Some(old) if differ(old, new) || dirty.contains(&new.path) => {
                    note(&new.path, ChangeKind::Modified);
                }
                Some(_) => {}
            }
        }
        let came_and_went = dirty.iter().filter(|path| self.get(path).is_none() && before.get(path).is_none());
        for path in old_files.map(|old| &old.path).chain(came_and_went) {
            note(path, ChangeKind::Deleted);
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}
