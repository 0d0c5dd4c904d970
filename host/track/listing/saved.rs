//! [`SavedListing`]: git's lists of a project's paths, with the stamps that show whether they still hold.
//!
//! # Format
//!
//! The file `listing` in the index directory is a [`SavedListing`] in the encoding of `checksummed`, with
//! [`FORMAT_VERSION`] as the seed.

use anyhow::Result;
use camino::Utf8Path;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::ROOT;
use super::folders::FolderStamp;
use super::rules::RuleStamps;
use crate::checkout::Tree;
use crate::paths;
use crate::state::files;
use crate::track::checksummed;

const FORMAT_VERSION: u64 = 1;
/// Git compares each path with each pathspec, so with more changed folders a full listing is quicker.
const MAX_CHANGED_FOLDERS: usize = 64;

/// The paths of a project, and what they depend on.
#[derive(Serialize, Deserialize)]
pub struct SavedListing {
    pub tracked: TrackedList,
    pub untracked: UntrackedList,
}

#[derive(Serialize, Deserialize)]
pub struct TrackedList {
    /// `None` if git's index was too new for its stamp to show another write.
    pub git_index_stamp: Option<u64>,
    /// The sorted paths, each followed by a NUL. One long text is quicker to load than a list.
    text: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UntrackedList {
    pub rules: RuleStamps,
    /// Every folder in which git looks for untracked files. A folder comes before those inside it.
    pub folders: Vec<FolderStamp>,
    pub files: Vec<String>,
    pub nested: Vec<String>,
}

impl SavedListing {
    /// Returns `None` if the file is missing or damaged.
    pub fn load(file: &Utf8Path) -> Option<Self> {
        let bytes = std::fs::read(file).ok()?;
        let (saved, _checksum) = checksummed::decode(&bytes, FORMAT_VERSION)?;
        Some(saved)
    }

    pub fn store(&self, file: &Utf8Path) -> Result<()> {
        // `files::write` would create the folder of an index that has just been removed.
        if !is_in_writable_folder(file) {
            return Ok(());
        }
        let (bytes, _checksum) = checksummed::encode(self, FORMAT_VERSION)?;
        files::write(file, bytes)
    }
}

impl TrackedList {
    pub fn new(git_index_stamp: Option<u64>, sorted_paths: &[String]) -> Self {
        let mut text = String::new();
        for path in sorted_paths {
            text += path;
            text.push('\0');
        }
        Self {
            git_index_stamp,
            text,
        }
    }

    pub fn paths(&self) -> Vec<String> {
        self.text.split_terminator('\0').map(String::from).collect()
    }

    pub fn has_same_paths_as(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl UntrackedList {
    /// Returns the folders that git must list again, with all that is in them. None is inside another.
    pub fn changed_folders(&self, tree: &mut Tree) -> Vec<String> {
        let mut changed: Vec<String> = Vec::new();
        for folder in &self.folders {
            if is_within_any(&folder.path, &changed) || folder.is_current(tree) {
                continue;
            }
            let path = nearest_ascii_folder(&folder.path);
            if path == ROOT || changed.len() == MAX_CHANGED_FOLDERS {
                return vec![ROOT.into()];
            }
            changed.retain(|other| !paths::is_within(other, path));
            changed.push(path.into());
        }
        changed
    }

    /// Returns a copy that has nothing at or under these folders.
    pub fn without(&self, folders: &[String]) -> Self {
        let mut copy = self.clone();
        copy.folders
            .retain(|folder| !is_within_any(&folder.path, folders));
        copy.files.retain(|path| !is_within_any(path, folders));
        copy.nested.retain(|path| !is_within_any(path, folders));
        copy
    }

    pub fn sort(&mut self) {
        self.folders.sort_by(|a, b| a.path.cmp(&b.path));
        self.files.sort();
        self.nested.sort();
    }
}

/// Returns `folder`, or the innermost folder around it whose path is ASCII. On macOS, git may spell an
/// accented name differently from the disk, so its paths could not be matched with such a folder.
fn nearest_ascii_folder(mut folder: &str) -> &str {
    while !folder.is_ascii() {
        folder = match folder.rsplit_once('/') {
            Some((parent, _name)) => parent,
            None => ROOT,
        };
    }
    folder
}

fn is_within_any(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| paths::is_within(path, folder))
}

pub fn is_in_writable_folder(file: &Utf8Path) -> bool {
    file.parent()
        .is_some_and(|folder| rustix::fs::access(folder.as_str(), Access::WRITE_OK).is_ok())
}
