//! [`ListedPaths`]: git's list of a project's files, as sorted text.

use std::collections::HashMap;

use crate::checkout::names;
use crate::git::files::{FileListing, ListedPath};
use crate::git::spelling;

/// The paths that git lists, relative to the scan's root.
#[derive(Default)]
pub struct ListedPaths {
    /// The tracked and untracked paths, sorted. Any of them may turn out to be a submodule, a
    /// symlink, or missing.
    pub files: Vec<String>,
    /// The paths in `files` that are untracked, sorted.
    pub untracked: Vec<String>,
    /// The folders that git does not look into. See `WorkingTree::nested`.
    pub nested: Vec<String>,
}

impl ListedPaths {
    pub fn from_listing(listing: &FileListing) -> Self {
        let mut listed = Self::default();
        let no_prefix = "";
        listed.add_listing(listing, no_prefix);
        listed
    }

    /// Adds the paths in `listing`. `prefix` is the folder that git listed, relative to the scan's
    /// root. It is empty or ends in a slash.
    pub fn add_listing(&mut self, listing: &FileListing, prefix: &str) {
        for entry in listing.iter() {
            match entry {
                ListedPath::Tracked(name) => self.files.push(prefixed_path(prefix, name)),
                ListedPath::Untracked(name) => {
                    let path = prefixed_path(prefix, name);
                    self.files.push(path.clone());
                    self.untracked.push(path);
                }
                ListedPath::Repository(name) => self.nested.push(prefixed_path(prefix, name)),
            }
        }
        self.sort();
    }

    /// Sorts `files` and `untracked`, and removes duplicates from `files`. Call this after adding
    /// paths.
    pub fn sort(&mut self) {
        self.files.sort();
        self.files.dedup();
        self.untracked.sort();
    }

    /// Spells the folders of each untracked path as the tracked paths do, which is how `git add` would record
    /// it. After `mv src Src` on a file system that ignores case, git lists files under both names.
    pub fn respell_untracked(&mut self) {
        if self.untracked.is_empty() {
            return;
        }
        let mut tracked_paths = std::mem::take(&mut self.files);
        tracked_paths.retain(|path| !self.is_untracked(path));

        let mut spelling_by_folder: HashMap<String, String> = HashMap::new();
        for path in &mut self.untracked {
            if let Some((folder, name)) = path.rsplit_once('/') {
                let tracked_folder = spelling_by_folder
                    .entry(folder.into())
                    .or_insert_with(|| spelling::respell(folder, &tracked_paths));
                *path = format!("{tracked_folder}/{name}");
            }
        }
        self.files = tracked_paths;
        self.files.extend_from_slice(&self.untracked);
        self.sort();
    }

    pub fn is_untracked(&self, path: &str) -> bool {
        self.untracked
            .binary_search_by(|untracked_path| untracked_path.as_str().cmp(path))
            .is_ok()
    }
}

/// Converts a name from git's output to text, and puts `prefix` in front.
fn prefixed_path(prefix: &str, name: &[u8]) -> String {
    let path = names::to_text(name);
    if prefix.is_empty() {
        return path;
    }
    format!("{prefix}{path}")
}
