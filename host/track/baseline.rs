//! What an index is known to hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::index_files::IndexFiles;
use super::journal::Acknowledgement;
use crate::model::Change;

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
            Some("the provider uses another plugin")
        } else if self.index_version != now.index_version {
            Some("the plugin's index version changed")
        } else if self.settings != now.settings || (self.variables.is_some() && self.variables != now.variables) {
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

/// A baseline is stored whole before each job and after each success. The journal records the
/// progress in between, so losing the journal only makes the next job do more.
#[derive(Default)]
pub struct Baseline {
    pub index_config: IndexConfig,
    pub snapshot: Arc<Snapshot>,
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
    /// What a job must apply to make the index hold `now`.
    pub(super) fn changes_to(&self, now: &Snapshot) -> Vec<Change> {
        // A job that did not finish may have read an edit that has since been undone. The content is
        // then the same again, and only the stamp shows that anything happened.
        let heeds_stamps = self.last_job != LastJob::Succeeded;
        now.changes_since(&self.snapshot, &self.dirty, |old, new| {
            old.content != new.content || (heeds_stamps && old.stamp != new.stamp)
        })
    }

    /// Replays a journal's lines: the files that they name are in the index, and no longer dirty.
    pub(super) fn apply(&mut self, acknowledgements: impl IntoIterator<Item = Acknowledgement>) {
        let mut updates = BTreeMap::new();
        for Acknowledgement { files, deleted } in acknowledgements {
            self.last_job = LastJob::Unfinished;
            updates.extend(deleted.into_iter().map(|path| (path, None)));
            updates.extend(files.into_iter().map(|file| (file.path.clone(), Some(file))));
        }
        if updates.is_empty() {
            return;
        }
        self.dirty.retain(|path| !updates.contains_key(path));
        self.unread.retain(|path| !updates.contains_key(path));
        let held = &mut Arc::make_mut(&mut self.snapshot).files;
        held.retain(|file| !updates.contains_key(&file.path));
        held.extend(updates.into_values().flatten());
        held.sort_by(|a, b| a.path.cmp(&b.path));
    }
}
