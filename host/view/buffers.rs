//! Adds an editor's unsaved buffers to a view. They count as changed files, so they never reach an index.

use anyhow::Result;
use camino::Utf8Path;

use super::View;
use crate::checkout::names;
use crate::git::{Repository, spelling};
use crate::model::Buffers;
use crate::paths;
use crate::track::{FileState, Snapshot, WorkingTree};

impl View {
    /// A buffer counts even if its file is new or ignored, since the user may ask about a name in it.
    pub(super) fn add_buffers(&mut self, buffers: &Buffers) -> Result<()> {
        for (file, text) in buffers {
            let Ok(relative_path) = file.strip_prefix(&self.target.project) else {
                continue;
            };
            let snapshot = &self.diff.working_tree.snapshot;
            let mut path = names::to_text(relative_path.as_str().as_bytes());
            if !snapshot.contains(&path)? {
                let listed_path = spelling::as_listed(&self.target.project, relative_path);
                path = names::to_text(listed_path.as_str().as_bytes());
            }
            let is_needed = if snapshot.contains(&path)? {
                !is_saved(file, text)
            } else {
                self.is_in_own_checkout(file)
            };
            if is_needed {
                self.unsaved_files.insert(path, text.clone());
            }
        }
        if self.unsaved_files.is_empty() {
            return Ok(());
        }

        let unsaved_paths = self.unsaved_files.keys().cloned();
        let files = unsaved_paths.map(FileState::not_on_disk).collect();
        let no_head = None;
        self.diff.add_files(WorkingTree {
            snapshot: Snapshot::from_files(no_head, files),
            nested: Vec::new(),
            left_out: Vec::new(),
        })
    }

    /// Returns false for a file of a nested repository, and for one of git's own, such as `COMMIT_EDITMSG`.
    fn is_in_own_checkout(&self, file: &Utf8Path) -> bool {
        if file.iter().any(|name| name == ".git") {
            return false;
        }
        let own_top = Repository::find(&self.target.project).map(|checkout| checkout.top);
        let file_top = Repository::find(paths::nearest_folder(file)).map(|checkout| checkout.top);
        own_top == file_top
    }
}

fn is_saved(file: &Utf8Path, text: &str) -> bool {
    std::fs::read(file).is_ok_and(|bytes| bytes == text.as_bytes())
}
