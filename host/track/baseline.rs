//! What an index is known to hold.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file_state::{FileState, pair_up};
use super::index_files::IndexFiles;
use super::{Amendment, Snapshot};
use crate::model::{Change, ChangeKind};

/// Whatever makes two indexes of the same files differ. Settings and variables are kept as digests,
/// since they may hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexConfig {
    pub plugin: String,
    pub index_version: u32,
    pub settings: String,
    /// A digest of the variables that only look like credentials, such as `TOKENIZER`. 1.0.0 left
    /// those out, so this is None in what it stored.
    #[serde(skip)]
    pub variables: Option<String>,
}

impl IndexConfig {
    /// Why an index that was built with this config is of no use under the config `now`. None if it
    /// is still good.
    pub fn difference_from(&self, now: &Self) -> Option<&'static str> {
        if self.plugin != now.plugin {
            Some("the provider uses another plugin, or a new build of a linked one")
        } else if self.index_version != now.index_version {
            Some("the plugin's index version changed")
        } else if self.settings != now.settings
            || (self.variables.is_some() && self.variables != now.variables)
        {
            Some("the provider's settings changed")
        } else {
            None
        }
    }
}

/// How far the latest job came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum LastJob {
    #[default]
    Succeeded,
    /// The job is running, or it failed. Only the baseline's `dirty` paths are in doubt.
    Unfinished,
    /// The job was to build the index from nothing, and has acknowledged no file yet, so the index
    /// may hold anything.
    StartingOver,
}

/// A baseline is stored before each job and after each success. The journal records the
/// progress in between, so losing the journal only makes the next job do more.
#[derive(Default)]
pub struct Baseline {
    pub index_config: IndexConfig,
    pub snapshot: Snapshot,
    /// Paths that the index may hold in any version, or not at all. The next job gets them as changes.
    pub dirty: BTreeSet<String>,
    /// Files that the plugin asked for and did not get, being too large or unreadable.
    pub unread: BTreeSet<String>,
    pub index_files: IndexFiles,
    pub last_job: LastJob,
}

/// The result of loading a slot's baseline.
pub enum StoredBaseline {
    Usable(Baseline),
    /// The project has never been indexed.
    Missing,
    /// The next job must start over. `outdated` still tells which files a backend may hold.
    Unusable {
        reason: &'static str,
        outdated: Baseline,
    },
}

impl Baseline {
    /// What a job must apply to make the index hold the files `now`, where it has the files `held`.
    /// The two lists cover the same part of the project, with every dirty path in it.
    pub(super) fn changes(&self, held: &[FileState], now: &[FileState]) -> Vec<Change> {
        // A job that did not finish may have read an edit that has since been undone. The content is
        // then the same again, and only the stamp shows that anything happened.
        let heeds_stamps = self.last_job != LastJob::Succeeded;
        let differ = |old: &FileState, new: &FileState| {
            old.content != new.content
                || (heeds_stamps && old.stamp != new.stamp)
                || self.dirty.contains(&new.path)
        };
        let listed = pair_up(held, now).filter_map(|pair| match pair {
            (Some(old), Some(new)) => differ(old, new).then_some((&new.path, ChangeKind::Modified)),
            (None, Some(new)) => Some((&new.path, ChangeKind::Added)),
            (old, None) => Some((&old?.path, ChangeKind::Deleted)),
        });
        let came_and_went = |path: &&String| {
            FileState::find(held, path)
                .or(FileState::find(now, path))
                .is_none()
        };
        let all = listed.chain(
            self.dirty
                .iter()
                .filter(came_and_went)
                .map(|path| (path, ChangeKind::Deleted)),
        );
        let mut changes = Vec::from_iter(all.map(|(path, kind)| Change {
            path: path.clone(),
            kind,
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    /// Marks the `changes` dirty, before a job applies them. The other files take their stamps from `now`.
    pub fn expect(&mut self, changes: &[Change], now: &Snapshot) -> Result<()> {
        self.dirty
            .extend(changes.iter().map(|change| change.path.clone()));
        if self.snapshot.count() > 0 {
            let held = changes
                .iter()
                .map(|Change { path, .. }| Ok((path.clone(), self.snapshot.get(path)?)));
            let mut snapshot = now.amended(held.collect::<Result<_>>()?)?;
            snapshot.head = self.snapshot.head.take();
            self.snapshot = snapshot;
        }
        Ok(())
    }

    /// Replays a journal's lines: the files that they name are in the index, and no longer dirty.
    pub(super) fn apply(
        &mut self,
        acknowledged: impl IntoIterator<Item = Amendment>,
    ) -> Result<()> {
        let updates = acknowledged
            .into_iter()
            .flat_map(|Amendment { files, deleted }| {
                self.last_job = LastJob::Unfinished;
                let deleted = deleted.into_iter().map(|path| (path, None));
                deleted.chain(
                    files
                        .into_iter()
                        .map(|file| (file.path.clone(), Some(file))),
                )
            });
        let amendment = Amendment::from_iter(updates);
        if amendment.len() > 0 {
            self.dirty.retain(|path| amendment.get(path).is_none());
            self.unread.retain(|path| amendment.get(path).is_none());
            self.snapshot = self.snapshot.amended(amendment)?;
        }
        Ok(())
    }
}
