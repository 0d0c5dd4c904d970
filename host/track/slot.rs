//! The folder that we keep for one index, and what anyone may read from it without a lock.

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::location::Location;
use super::{StoredBaseline, baseline_file};
use crate::git::Lineage;
use crate::model::Target;
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, target_key};

pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const JOURNAL: &str = "journal";
pub(super) const RECORD: &str = "record.json";
pub(super) const FAILED_REMOVAL: &str = "removal.json";

/// A summary of the last job that succeeded. Unlike the baseline, it is small enough to read on
/// every search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub target: Target,
    pub head: Option<String>,
    pub indexed_at: Timestamp,
    pub summary: String,
    pub files: usize,
    #[serde(rename = "whereabouts")]
    pub location: Option<Location>,
    /// A copy of `Baseline::unread`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// A copy of `WorkingTree::nested`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<String>,
    #[serde(flatten)]
    pub source: Source,
    /// The state folder's id, if a server on this machine has the index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_id: Option<String>,
    /// Set if another clone could start from this index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
}

/// What a server was told to index, where its recipe names more than the files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_url: Option<String>,
    /// What the remote had for the server to fetch, as far as this checkout knew.
    #[serde(rename = "remote_commit", skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Source {
    pub fn difference_from(&self, indexed: &Self) -> Option<String> {
        let differences = [
            (
                self.remote_url != indexed.remote_url,
                "it was synced from another remote",
            ),
            (
                self.branch != indexed.branch,
                "it was synced on another branch",
            ),
            (
                self.commit != indexed.commit,
                "the remote has moved since the last sync",
            ),
        ];
        differences
            .into_iter()
            .find(|(differs, _)| *differs)
            .map(|(_, reason)| reason.into())
    }
}

/// A note that the index was to be removed, and is still there.
#[derive(Serialize, Deserialize)]
pub struct FailedRemoval {
    pub(super) target: Target,
    pub error: String,
}

impl Keyed for Record {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

impl Keyed for FailedRemoval {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

pub struct IndexDir {
    target: Target,
    pub(super) state: State,
    pub(super) dir: Utf8PathBuf,
    pub(super) lock_file: Utf8PathBuf,
}

impl IndexDir {
    pub fn of(state: &State, target: &Target) -> Self {
        let key = target_key(target);
        Self {
            target: target.clone(),
            state: state.clone(),
            dir: state.indexes_dir().join(&key),
            lock_file: state.lock_file(&key),
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether a job has ever begun here.
    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    /// Whether a job, a removal or a repair is at work on the slot now.
    pub fn is_locked(&self) -> bool {
        Lock::is_held(&self.lock_file)
    }

    /// Whether a job or a removal has begun since the last success.
    pub fn is_unfinished(&self) -> bool {
        self.journal_file().exists() || !self.snapshot_file().exists()
    }

    /// The baseline as it is stored. `Provider::baseline` also checks that it still applies.
    pub fn baseline(&self) -> Result<StoredBaseline> {
        baseline_file::load(self)
    }

    pub fn record(&self) -> Result<Option<Record>> {
        files::read_keyed(&self.dir.join(RECORD))
    }

    pub fn failed_removal(&self) -> Result<Option<FailedRemoval>> {
        files::read_keyed(&self.dir.join(FAILED_REMOVAL))
    }

    /// This needs no lock, since failing to get the lock is one way for a removal to fail.
    pub fn note_failed_removal(&self, error: String) -> Result<()> {
        files::write_json(
            &self.dir.join(FAILED_REMOVAL),
            &FailedRemoval {
                target: self.target.clone(),
                error,
            },
        )
    }

    /// The folder that the plugin sees as `/data`.
    pub fn data_dir(&self) -> Utf8PathBuf {
        self.dir.join("data")
    }

    pub(super) fn snapshot_file(&self) -> Utf8PathBuf {
        self.dir.join(SNAPSHOT)
    }

    pub(super) fn bookmark_file(&self) -> Utf8PathBuf {
        self.dir.join("bookmark")
    }

    pub(super) fn journal_file(&self) -> Utf8PathBuf {
        self.dir.join(JOURNAL)
    }
}
