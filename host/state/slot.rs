//! What we keep for one provider and one project.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::whereabouts::Whereabouts;
use super::{State, files, key, path_key};

/// A project and a provider: the unit that is queued, locked and indexed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub project: Utf8PathBuf,
    pub provider: String,
}

impl Target {
    pub fn new(project: &Utf8Path, provider: &str) -> Self {
        Self { project: project.into(), provider: provider.into() }
    }

    pub fn key(&self) -> String {
        format!("{}.{}", path_key(&self.project), key(&self.provider, &self.provider))
    }
}

/// The last success, small enough to read on every search.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub target: Target,
    pub head: Option<String>,
    pub indexed_at: Timestamp,
    pub summary: String,
    pub files: usize,
    pub whereabouts: Option<Whereabouts>,
}

pub struct Slot {
    dir: Utf8PathBuf,
    lock_file: Utf8PathBuf,
}

impl Slot {
    pub fn of(state: &State, target: &Target) -> Self {
        let key = target.key();
        Self { dir: state.dir().join("indexes").join(&key), lock_file: state.lock_file(&key) }
    }

    /// Held by whoever changes this slot or its backend's index.
    pub fn lock_file(&self) -> &Utf8Path {
        &self.lock_file
    }

    pub fn data_dir(&self) -> Utf8PathBuf {
        self.dir.join("data")
    }

    pub(super) fn snapshot_file(&self) -> Utf8PathBuf {
        self.dir.join("snapshot")
    }

    pub(super) fn members_file(&self) -> Utf8PathBuf {
        self.dir.join("members")
    }

    pub(super) fn journal_file(&self) -> Utf8PathBuf {
        self.dir.join("journal")
    }

    /// Whether a job has begun since the last success.
    pub fn is_unfinished(&self) -> bool {
        self.journal_file().exists()
    }

    pub fn record(&self) -> Result<Option<Record>> {
        files::read_json(&self.dir.join("record.json"))
    }

    pub fn store_record(&self, record: &Record) -> Result<()> {
        files::write_json(&self.dir.join("record.json"), record)
    }

    /// Makes the next job start over.
    pub fn forget_snapshot(&self) -> Result<()> {
        files::remove(&self.snapshot_file())?;
        files::remove(&self.journal_file())
    }

    pub fn delete(&self) -> Result<()> {
        // First, so that a crash cannot leave a snapshot that vouches for missing data.
        self.forget_snapshot()?;
        files::remove_dir(&self.dir)
    }
}

/// Waits for each one's running job.
pub fn delete_all_of(state: &State, provider: &str) -> Result<()> {
    for dir in files::list(&state.dir().join("indexes"), &format!(".{}", key(provider, provider)))? {
        let lock_file = state.lock_file(dir.file_name().unwrap_or_default());
        let _lock = super::lock::Lock::wait(&lock_file)?;
        Slot { dir, lock_file }.delete()?;
    }
    Ok(())
}

pub fn all_records(state: &State) -> Result<Vec<Record>> {
    let slots = files::list(&state.dir().join("indexes"), "")?;
    let slots = slots.iter().filter(|dir| dir.is_dir());
    slots.filter_map(|dir| files::read_json(&dir.join("record.json")).transpose()).collect()
}
