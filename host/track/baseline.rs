//! The baseline: the files that an index is known to hold, and the config that it was built with.
//! `baseline_file` stores and loads it.
//!
//! A file's *stamp* is a hash of its size, times and inode. A plugin *acknowledges* a file by
//! reporting that the index holds it. The *journal* is a file with a line for each batch that the
//! running job has acknowledged.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file_state::{FilePair, FileState, pair_by_path};
use super::index_files::IndexFiles;
use super::{Amendment, Snapshot};
use crate::model::{Change, ChangeKind};

/// The configuration that can make two indexes of the same files differ. Settings and environment
/// variables are stored as digests, since they may hold secrets.
///
/// A variable that `provider::validity` takes for a credential, such as `API_KEY`, is in neither
/// digest, since a new key still reaches the same index.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexConfig {
    pub plugin: String,
    pub index_version: u32,
    /// A digest of the provider's settings, and of the environment variables whose names contain no
    /// word like `KEY` or `TOKEN`.
    pub settings: String,
    /// A digest of the variables whose names contain such a word but are not credentials, such as
    /// `TOKENIZER`. Version 1.0.0 ignored those variables, so this is `None` in its baselines.
    ///
    /// Serde skips the field so that those baselines still decode. `baseline_file` stores it
    /// separately.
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
    /// The job is running, or ended without success. The index still matches the baseline, except
    /// for the paths in `Baseline::dirty` and any files that were edited after the job's scan.
    Unfinished,
    /// The job set out to build the index from scratch, and its plugin has not acknowledged any
    /// file yet. So the index may hold anything.
    StartingOver,
}

/// What an index is known to hold.
///
/// A baseline is stored before each job and after each successful job. The journal records the
/// progress in between, so losing the journal only makes the next job do more work.
#[derive(Default)]
pub struct Baseline {
    pub index_config: IndexConfig,
    /// The project's HEAD and the state of each of its files, as they were indexed.
    pub snapshot: Snapshot,
    /// The *dirty* paths, which the index may hold in any version or not at all. The next job
    /// receives them as changes.
    pub dirty: BTreeSet<String>,
    /// The files that the plugin requested but did not get, because they were too large or
    /// unreadable.
    pub unread: BTreeSet<String>,
    /// The files in which the index itself is stored, to notice if they are deleted or replaced.
    pub index_files: IndexFiles,
    pub last_job: LastJob,
    /// Whether the index was built with other language plugins than today's. This is not stored, but
    /// is set by `provider::validity`.
    pub has_outdated_languages: bool,
}

/// The result of loading a baseline from an index directory.
pub enum StoredBaseline {
    Usable(Baseline),
    /// The project has never been indexed, or its baseline was deleted.
    Missing,
    /// The next job must start over.
    Unusable {
        reason: &'static str,
        /// The old baseline, which still says which files a backend may hold. It is empty if the
        /// stored baseline is damaged.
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
        // is then the same again, and only the stamp shows that the file was edited.
        if self.last_job != LastJob::Succeeded && indexed.stamp != current.stamp {
            return true;
        }
        self.dirty.contains(&current.path)
    }

    /// Prepares the baseline for a job that is about to apply `changes`: marks their paths as
    /// dirty, and gives all other files the stamps that they have in `current`, the job's scan.
    ///
    /// If the job fails, a stamp that differs then means an edit since that scan, which
    /// `is_modified` relies on.
    pub fn mark_changes_dirty(&mut self, changes: &[Change], current: &Snapshot) -> Result<()> {
        for change in changes {
            self.dirty.insert(change.path.clone());
        }
        self.update_stamps_of_unchanged_files(changes, current)
    }

    /// Gives each file that is not in `changes` its state in `current`.
    fn update_stamps_of_unchanged_files(
        &mut self,
        changes: &[Change],
        current: &Snapshot,
    ) -> Result<()> {
        // An empty snapshot has no stamps to update.
        if self.snapshot.file_count() == 0 {
            return Ok(());
        }

        // The result differs from `current` only in the changed paths. So start from `current` and
        // undo the changes, which avoids visiting every unchanged file.
        let mut old_states = Vec::new();
        for change in changes {
            let old_state = self.snapshot.get(&change.path)?;
            old_states.push((change.path.clone(), old_state));
        }
        let undo_changes: Amendment = old_states.into_iter().collect();
        let mut snapshot = current.amended(undo_changes)?;

        // The index reaches the new HEAD only if the job succeeds, so keep the old HEAD.
        snapshot.head = self.snapshot.head.take();
        self.snapshot = snapshot;
        Ok(())
    }

    /// Applies the `acknowledgements` from a journal. The index is up to date for their paths, so
    /// the paths' states go into the snapshot, and the paths stop being dirty or unread. If there
    /// is any acknowledgement, `last_job` becomes `Unfinished`.
    pub fn apply_acknowledgements(
        &mut self,
        acknowledgements: impl IntoIterator<Item = Amendment>,
    ) -> Result<()> {
        // The state of a deleted file is `None`.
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
        // A file that the plugin fails to read is kept out of the journal. So a path in the journal
        // has since been indexed or deleted, even if an earlier job could not read it.
        self.unread.retain(|path| !amendment.has_path(path));
        self.snapshot = self.snapshot.amended(amendment)?;
        Ok(())
    }
}
