//! [`Amendment`]: a few changes to a long list of files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file_state::{FilePair, FileState, pair_by_path};

/// The changes to a list of files. The methods that look up a path need both fields to be sorted by
/// path. Only the amendments in a job's journal file (see `Journal`) may be unsorted.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    /// The files to add to the list, or to replace in it.
    pub files: Vec<FileState>,
    /// The paths to remove from the list.
    pub deleted: Vec<String>,
}

/// What an [`Amendment`] does to one path.
#[derive(PartialEq)]
pub(super) enum PathUpdate<'a> {
    /// The file is added or replaced.
    Set(&'a FileState),
    Deleted,
}

impl Amendment {
    /// Returns an amendment that adds or replaces the sorted `files`, and deletes nothing.
    pub(super) fn from_files(files: Vec<FileState>) -> Self {
        Self {
            files,
            deleted: Vec::new(),
        }
    }

    /// Returns the amendment that turns the sorted list `old_files` into the sorted list
    /// `new_files`.
    pub(super) fn between(old_files: &[FileState], new_files: Vec<FileState>) -> Self {
        // Every file is new, so there is nothing to compare.
        if old_files.is_empty() {
            return Self::from_files(new_files);
        }

        let mut amendment = Self::default();
        for pair in pair_by_path(old_files, new_files) {
            match pair {
                FilePair::OnlyOld(old) => amendment.deleted.push(old.path.clone()),
                FilePair::OnlyNew(new) => amendment.files.push(new),
                FilePair::Both(old, new) if *old != new => amendment.files.push(new),
                FilePair::Both(..) => {}
            }
        }
        amendment
    }

    /// Returns what the amendment does to `path`, or `None` if it does not mention the path.
    pub(super) fn get(&self, path: &str) -> Option<PathUpdate<'_>> {
        if let Some(file) = FileState::find(&self.files, path) {
            return Some(PathUpdate::Set(file));
        }
        if self.deletes(path) {
            return Some(PathUpdate::Deleted);
        }
        None
    }

    /// Returns whether the amendment adds, replaces or deletes `path`.
    pub(super) fn has_path(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    pub(super) fn deletes(&self, path: &str) -> bool {
        self.deleted
            .binary_search_by(|deleted_path| deleted_path.as_str().cmp(path))
            .is_ok()
    }

    /// Returns every path that the amendment adds, replaces or deletes.
    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        let file_paths = self.files.iter().map(|file| &file.path);
        file_paths.chain(&self.deleted)
    }

    pub(super) fn len(&self) -> usize {
        self.files.len() + self.deleted.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.deleted.is_empty()
    }

    /// Returns one amendment that has the effect of this amendment followed by `newer`.
    pub(super) fn followed_by(&self, newer: Self) -> Self {
        let kept_files: Vec<FileState> = self
            .files
            .iter()
            .filter(|file| !newer.has_path(&file.path))
            .cloned()
            .collect();
        let kept_deletions: Vec<String> = self
            .deleted
            .iter()
            .filter(|path| !newer.has_path(path))
            .cloned()
            .collect();

        let mut combined = newer;
        combined.files.extend(kept_files);
        combined.files.sort_by(|a, b| a.path.cmp(&b.path));
        combined.deleted.extend(kept_deletions);
        combined.deleted.sort();
        combined
    }
}

/// Builds an amendment from pairs of a path and its new state, where `None` deletes the path. The
/// pairs may come in any order. If a path occurs more than once, its last state wins.
impl FromIterator<(String, Option<FileState>)> for Amendment {
    fn from_iter<I: IntoIterator<Item = (String, Option<FileState>)>>(updates: I) -> Self {
        let state_by_path: BTreeMap<String, Option<FileState>> = updates.into_iter().collect();

        let mut amendment = Self::default();
        for (path, state) in state_by_path {
            match state {
                Some(file) => amendment.files.push(file),
                None => amendment.deleted.push(path),
            }
        }
        amendment
    }
}
