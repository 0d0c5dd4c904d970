//! What we keep for one provider and one project.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{self, Keyed};
use super::whereabouts::Whereabouts;
use super::{State, baseline, key};
use crate::git::Repository;
use crate::model::Target;

/// The last success, small enough to read on every search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub target: Target,
    pub head: Option<String>,
    pub indexed_at: Timestamp,
    pub summary: String,
    pub files: usize,
    pub whereabouts: Option<Whereabouts>,
    /// See `Baseline::unread`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// See `Scanned::nested`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<String>,
}

/// The index was to be removed, and is still there.
#[derive(Serialize, Deserialize)]
pub struct FailedRemoval {
    target: Target,
    pub error: String,
}

impl Keyed for FailedRemoval {
    fn key(&self) -> String {
        crate::state::target_key(&self.target)
    }
}

impl Keyed for Record {
    fn key(&self) -> String {
        crate::state::target_key(&self.target)
    }
}

const SNAPSHOT: &str = "snapshot";
const JOURNAL: &str = "journal";
const RECORD: &str = "record.json";
const FAILED_REMOVAL: &str = "removal.json";

pub struct Slot {
    target: Target,
    dir: Utf8PathBuf,
    lock_file: Utf8PathBuf,
}

impl Slot {
    pub fn of(state: &State, target: &Target) -> Self {
        let key = crate::state::target_key(target);
        Self { target: target.clone(), dir: state.indexes_dir().join(&key), lock_file: state.lock_file(&key) }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether a job has ever begun here.
    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    /// Held by whoever changes this slot or its backend's index.
    pub fn lock_file(&self) -> &Utf8Path {
        &self.lock_file
    }

    pub fn data_dir(&self) -> Utf8PathBuf {
        self.dir.join("data")
    }

    pub(super) fn snapshot_file(&self) -> Utf8PathBuf {
        self.dir.join(SNAPSHOT)
    }

    pub(super) fn members_file(&self) -> Utf8PathBuf {
        self.dir.join("members")
    }

    pub(super) fn journal_file(&self) -> Utf8PathBuf {
        self.dir.join(JOURNAL)
    }

    /// Whether a job or a removal has begun since the last success.
    pub fn is_unfinished(&self) -> bool {
        self.journal_file().exists() || !self.snapshot_file().exists()
    }

    pub fn record(&self) -> Result<Option<Record>> {
        files::read_keyed(&self.dir.join(RECORD))
    }

    pub fn failed_removal(&self) -> Result<Option<FailedRemoval>> {
        files::read_keyed(&self.dir.join(FAILED_REMOVAL))
    }

    pub fn store_failed_removal(&self, error: String) -> Result<()> {
        files::write_json(&self.dir.join(FAILED_REMOVAL), &FailedRemoval { target: self.target.clone(), error })
    }

    /// The index is wanted again.
    pub fn forget_failed_removal(&self) -> Result<()> {
        files::remove(&self.dir.join(FAILED_REMOVAL))
    }

    pub fn store_record(&self, record: &Record) -> Result<()> {
        files::write_json(&self.dir.join(RECORD), record)?;
        files::remove_set_aside(&self.dir.join(RECORD))
    }

    /// Makes the next job start over.
    pub fn forget_snapshot(&self) -> Result<()> {
        forget_snapshot_in(&self.dir)
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.dir)
    }
}

fn forget_snapshot_in(dir: &Utf8Path) -> Result<()> {
    [SNAPSHOT, JOURNAL].into_iter().try_for_each(|name| files::remove(&dir.join(name)))
}

fn delete(dir: &Utf8Path) -> Result<()> {
    // First, so that a crash cannot leave a snapshot that vouches for missing data.
    forget_snapshot_in(dir)?;
    files::remove_dir(dir)
}

/// Waits for each one's running job.
pub fn delete_all_of(state: &State, provider: &str) -> Result<()> {
    for dir in files::list(&state.indexes_dir(), &format!(".{}", key(provider, provider)))? {
        let _lock = super::lock::Lock::wait(&state.lock_file(dir.file_name().unwrap_or_default()))?;
        delete(&dir)?;
    }
    Ok(())
}

/// The indexes that we keep.
#[derive(Default)]
pub struct Census {
    /// Those whose first job has not succeeded too.
    pub targets: Vec<Target>,
    /// Index folders so damaged that they no longer say whose they are.
    pub nameless: Vec<Utf8PathBuf>,
}

pub fn census(state: &State) -> Result<Census> {
    let mut census = Census::default();
    for dir in files::list(&state.indexes_dir(), "")?.into_iter().filter(|dir| dir.is_dir()) {
        if let Some(record) = files::read_keyed::<Record>(&dir.join(RECORD))? {
            census.targets.push(record.target);
        } else if let Some(removal) = files::read_keyed::<FailedRemoval>(&dir.join(FAILED_REMOVAL))? {
            census.targets.push(removal.target);
        } else if let Some(snapshot) = files::read(&dir.join(SNAPSHOT))? {
            match baseline::target_in(&snapshot) {
                Some(target) => census.targets.push(target),
                None => census.nameless.push(dir),
            }
        }
    }
    Ok(census)
}

pub fn all_targets(state: &State) -> Result<Vec<Target>> {
    Ok(census(state)?.targets)
}

/// Those whose project is in this checkout, and not in another inside it.
pub fn targets_in(state: &State, checkout: &Repository) -> Result<Vec<Target>> {
    let is_its = |target: &Target| Repository::find(&target.project).is_some_and(|own| own.top == checkout.top);
    Ok(all_targets(state)?.into_iter().filter(is_its).collect())
}
