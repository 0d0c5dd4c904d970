//! The baseline: the files that an index is known to hold, and the config that it was built with.
//! `baseline_file` stores and loads it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file_state::{FilePair, FileState, pair_by_path};
use super::index_files::IndexFiles;
use super::{Amendment, Snapshot};
use crate::model::{Change, ChangeKind};

/// The configuration that can make two indexes of the same files differ. Settings and environment
/// variables are stored as digests, since they may hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexConfig {
    pub plugin: String,
    pub index_version: u32,
    /// A digest of the provider's settings and of its ordinary environment variables.
    pub settings: String,
    /// A digest of the variables that are named like secrets but hold none, such as `TOKENIZER`. It
    /// is `None` in a baseline from version 1.0.0, which left those variables out. The baseline
    /// file stores this digest in a field of its own.
    #[serde(skip)]
    pub variables: Option<String>,
}

impl IndexConfig {
    /// Returns why an index that was built with this config cannot be used with the `current`
    /// config. Returns `None` if the index is still valid.
    pub fn difference_from(&self, current: &Self) -> Option<&'static str> {
        // A baseline from version 1.0.0 has no `variables` to compare.
        let variables_changed = self.variables.is_some() && self.variables != current.variables;
        if self.plugin != current.plugin {
            Some("the provider uses another plugin, or a new build of its linked plugin")
        } else if self.index_version != current.index_version {
            Some("the plugin's index version changed")
        } else if self.settings != current.settings || variables_changed {
            Some("the provider's settings changed")
        } else {
            None
        }
    }
}

/// How far the most recent job got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum LastJob {
    #[default]
    Succeeded,
    /// The job is running, or it failed. Only the baseline's `dirty` paths are in doubt.
    Unfinished,
    /// The job set out to build the index from scratch, and its plugin has not *acknowledged*
    /// (reported as stored) any file yet. So the index may hold anything.
    StartingOver,
}

/// What an index is known to hold.
///
/// A baseline is stored before each job and after each successful job. The journal records the
/// progress in between, so losing the journal only makes the next job do more work.
#[derive(Default)]
pub struct Baseline {
    pub index_config: IndexConfig,
    pub snapshot: Snapshot,
    /// The *dirty* paths, which the index may hold in any version or not at all. The next job
    /// receives them as changes.
    pub dirty: BTreeSet<String>,
    /// The files that the plugin requested but did not get, because they were too large or
    /// unreadable.
    pub unread: BTreeSet<String>,
    pub index_files: IndexFiles,
    pub last_job: LastJob,
}

/// The result of loading a baseline from an index directory.
pub enum StoredBaseline {
    Usable(Baseline),
    /// The project has never been indexed.
    Missing,
    /// The next job must start over.
    Unusable {
        reason: &'static str,
        /// The old baseline, which still says which files a backend may hold.
        outdated: Baseline,
    },
}

impl Baseline {
    /// Returns the changes, sorted by path, that take the index from `indexed_files` to
    /// `current_files`.
    ///
    /// Both lists must be sorted and cover the same part of the project. That part must include
    /// every dirty path.
    pub(super) fn changes(
        &self,
        indexed_files: &[FileState],
        current_files: &[FileState],
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        for pair in pair_by_path(indexed_files, current_files) {
            let (path, kind) = match pair {
                FilePair::OnlyOld(old) => (&old.path, ChangeKind::Deleted),
                FilePair::OnlyNew(new) => (&new.path, ChangeKind::Added),
                FilePair::Both(old, new) => {
                    if !self.is_modified(old, new) {
                        continue;
                    }
                    (&new.path, ChangeKind::Modified)
                }
            };
            changes.push(Change {
                path: path.clone(),
                kind,
            });
        }

        // A dirty path that is in neither list was created and then deleted. The index may still
        // hold it.
        for path in &self.dirty {
            if FileState::find(indexed_files, path).is_none()
                && FileState::find(current_files, path).is_none()
            {
                changes.push(Change {
                    path: path.clone(),
                    kind: ChangeKind::Deleted,
                });
            }
        }

        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    /// Returns whether a file that is both indexed and on disk must be indexed again.
    fn is_modified(&self, indexed: &FileState, current: &FileState) -> bool {
        if indexed.content_hash != current.content_hash {
            return true;
        }
        // A job that did not finish may have read an edit that has since been undone. The content
        // is then the same again, and only the stamp (a hash of the file's size, times and inode)
        // shows that the file was edited.
        if self.last_job != LastJob::Succeeded && indexed.stamp != current.stamp {
            return true;
        }
        self.dirty.contains(&current.path)
    }

    /// Marks the paths in `changes` as dirty, before a job applies the changes. Those paths keep
    /// their old state in the snapshot. All other files take their stamps from `current`, so that a
    /// new stamp after a failed job means an edit since that job's scan.
    pub fn mark_changes_dirty(&mut self, changes: &[Change], current: &Snapshot) -> Result<()> {
        for change in changes {
            self.dirty.insert(change.path.clone());
        }
        // An empty snapshot has no stamps to update.
        if self.snapshot.file_count() == 0 {
            return Ok(());
        }

        let mut old_states = Vec::new();
        for change in changes {
            let old_state = self.snapshot.get(&change.path)?;
            old_states.push((change.path.clone(), old_state));
        }
        // Take `current`, and put back the old state of the changed paths and the old HEAD.
        let undo_changes: Amendment = old_states.into_iter().collect();
        let mut snapshot = current.amended(undo_changes)?;
        snapshot.head = self.snapshot.head.take();
        self.snapshot = snapshot;
        Ok(())
    }

    /// Replays the lines of a journal. The paths in those lines are up to date in the index, and so
    /// are no longer dirty.
    pub fn apply_acknowledgements(
        &mut self,
        acknowledgements: impl IntoIterator<Item = Amendment>,
    ) -> Result<()> {
        let mut new_states = Vec::new();
        for acknowledgement in acknowledgements {
            // Even a job that was starting over can be resumed once it has acknowledged something.
            self.last_job = LastJob::Unfinished;
            for path in acknowledgement.deleted {
                new_states.push((path, None));
            }
            for file in acknowledgement.files {
                new_states.push((file.path.clone(), Some(file)));
            }
        }

        let amendment: Amendment = new_states.into_iter().collect();
        if amendment.is_empty() {
            return Ok(());
        }
        self.dirty.retain(|path| !amendment.has_path(path));
        self.unread.retain(|path| !amendment.has_path(path));
        self.snapshot = self.snapshot.amended(amendment)?;
        Ok(())
    }
}
