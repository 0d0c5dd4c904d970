//! A few changes to a long list of files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file_state::{FileState, pair_up};

/// The list now has `files`, and no longer has the `deleted` paths. Both are sorted, except in the
/// lines of a journal.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub files: Vec<FileState>,
    pub deleted: Vec<String>,
}

impl Amendment {
    /// What turns the sorted list `before` into the sorted list `after`.
    pub(super) fn between(before: &[FileState], after: Vec<FileState>) -> Self {
        if before.is_empty() {
            return Self {
                files: after,
                deleted: Vec::new(),
            };
        }
        let mut amendment = Self::default();
        for pair in pair_up(before, after) {
            match pair {
                (Some(old), None) => amendment.deleted.push(old.path.clone()),
                (old, new) => amendment.files.extend(new.filter(|new| old != Some(new))),
            }
        }
        amendment
    }

    /// None if the amendment says nothing of the path, and `Some(None)` if it deletes it.
    pub(super) fn get(&self, path: &str) -> Option<Option<&FileState>> {
        let is_deleted = || {
            self.deleted
                .binary_search_by(|deleted| deleted.as_str().cmp(path))
                .is_ok()
        };
        FileState::find(&self.files, path)
            .map(Some)
            .or_else(|| is_deleted().then_some(None))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .map(|file| &file.path)
            .chain(&self.deleted)
    }

    pub(super) fn len(&self) -> usize {
        self.files.len() + self.deleted.len()
    }

    /// This amendment followed by `newer`, as one.
    pub(super) fn followed_by(&self, mut newer: Self) -> Self {
        let files = Vec::from_iter(
            self.files
                .iter()
                .filter(|file| newer.get(&file.path).is_none())
                .cloned(),
        );
        let deleted = Vec::from_iter(
            self.deleted
                .iter()
                .filter(|path| newer.get(path).is_none())
                .cloned(),
        );
        newer.files.extend(files);
        newer.files.sort_by(|a, b| a.path.cmp(&b.path));
        newer.deleted.extend(deleted);
        newer.deleted.sort();
        newer
    }
}

/// From each path's new state, in any order. The last one for a path counts.
impl FromIterator<(String, Option<FileState>)> for Amendment {
    fn from_iter<I: IntoIterator<Item = (String, Option<FileState>)>>(updates: I) -> Self {
        let mut amendment = Self::default();
        for (path, file) in BTreeMap::from_iter(updates) {
            match file {
                Some(file) => amendment.files.push(file),
                None => amendment.deleted.push(path),
            }
        }
        amendment
    }
}
