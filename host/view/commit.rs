//! Turns a view of the working tree into a view of a commit, and gives it a base to compare with.
//!
//! The index still answers for every file that the commit shares with it. The commit's other files
//! count as changed, and are read from git.

use std::sync::Arc;

use anyhow::Result;

use super::View;
use crate::app::{App, Audience};
use crate::gap::{Gap, GapCause};
use crate::git::revision::Versions;
use crate::model::Change;
use crate::paths;
use crate::track::CommitFiles;

/// The project before a change.
pub struct Base {
    pub files: Arc<CommitFiles>,
    /// What differs between the base and the view, sorted by path.
    pub changes: Vec<Change>,
}

impl View {
    /// The view must be a checked view of the working tree. If it stays one, it gets an editor's buffers.
    pub fn select_versions(&mut self, app: &App, versions: &Versions) -> Result<()> {
        // Both commits are compared with the working tree, so the view changes only afterwards.
        let base_files = self.load_commit(app, versions.base.as_deref())?;
        self.commit_files = self.load_commit(app, versions.commit.as_deref())?;

        if let Some(files) = &self.commit_files {
            let changes = std::mem::take(&mut self.diff.changes);
            self.diff.changes = files.changes_from_index(changes)?;
            let working_tree = &mut self.diff.working_tree;
            working_tree.snapshot = files.snapshot.clone();
            // A commit has neither untracked files nor untracked repositories.
            working_tree.nested.clear();
            working_tree.left_out.clear();
            self.left_out_reason = None;
        } else {
            self.add_buffers(&app.buffers)?;
        }
        if let Some(files) = base_files {
            let snapshot = &self.diff.working_tree.snapshot;
            let changes = files.changes_to(self.commit_files.as_deref(), snapshot)?;
            self.base = Some(Base { files, changes });
        }
        Ok(())
    }

    fn load_commit(&self, app: &App, commit: Option<&str>) -> Result<Option<Arc<CommitFiles>>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        let project = &self.target.project;
        let entry = app.config.require_provider(&self.target.provider)?;
        let ignore = entry.ignored_files(project, app.state.dir())?;
        // A secret may once have been committed, and must not reach an agent, a host or a server.
        let can_send_files = app.loader.record(&entry.plugin)?.is_open_world();
        let hides_ignored_files = can_send_files || matches!(app.audience, Audience::Agent(_));
        let snapshot = &self.diff.working_tree.snapshot;
        let files = CommitFiles::load(project, commit, snapshot, &ignore, hides_ignored_files)?;
        Ok(Some(Arc::new(files)))
    }

    /// Returns a gap for the folders in `requested_paths` that are hidden at the view's commit or base.
    pub fn hidden_folders_gap(&self, requested_paths: &[String]) -> Option<Gap> {
        let mut folders = Vec::new();
        if let Some(files) = &self.commit_files {
            folders.extend_from_slice(&files.hidden_folders);
        }
        if let Some(base) = &self.base {
            folders.extend_from_slice(&base.files.hidden_folders);
        }
        self.gap_for_folders(folders, requested_paths, GapCause::SymlinksToday)
    }

    /// Returns a gap for the submodules in `requested_paths` whose files are unknown at the view's
    /// commit, or that have changed since its base and are unknown there.
    pub fn missing_submodules_gap(&self, requested_paths: &[String]) -> Option<Gap> {
        let mut folders = Vec::new();
        if let Some(files) = &self.commit_files {
            folders.extend_from_slice(&files.missing_submodules);
        }
        if let Some(base) = &self.base {
            for change in &base.changes {
                if base.files.missing_submodules.contains(&change.path) {
                    folders.push(change.path.clone());
                }
            }
        }
        self.gap_for_folders(folders, requested_paths, GapCause::SubmodulesWithoutCommit)
    }

    fn gap_for_folders(
        &self,
        mut folders: Vec<String>,
        requested_paths: &[String],
        cause: GapCause,
    ) -> Option<Gap> {
        folders.retain(|folder| paths::overlaps_any(folder, requested_paths));
        folders.sort();
        folders.dedup();

        if folders.is_empty() {
            return None;
        }
        Some(Gap::new(&self.target.project, folders, cause))
    }
}
