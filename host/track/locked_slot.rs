//! Changing a slot. Holding a `LockedIndexDir` is the only way to write a baseline, a journal or a
//! plugin's data folder, so two writers can never meet.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8Path;
use jiff::Timestamp;

use super::location::Location;
use super::slot::{FAILED_REMOVAL, JOURNAL, RECORD, SNAPSHOT};
use super::{
    Baseline, Diff, IndexDir, Journal, Record, Source, StoredBaseline, baseline_file, inventory,
};
use crate::events::Events;
use crate::log;
use crate::model::Target;
use crate::state::lock::Lock;
use crate::state::{State, data_folder, files};

pub struct LockedIndexDir {
    slot: IndexDir,
    lock: Arc<Lock>,
}

impl IndexDir {
    /// If someone else has the slot, this waits for them, and tells `events` why it is waiting.
    pub fn lock(self, events: &dyn Events) -> Result<LockedIndexDir> {
        let Target { project, provider } = self.target();
        let job = format!("the running job of {provider} in {project}");
        if self.is_locked() {
            events.waiting(&format!("waiting for {job}"));
        }
        let lock = Lock::acquire_with_label(&self.lock_file, &job)?;
        Ok(LockedIndexDir::new(self, lock))
    }

    /// Locks the slot without waiting. None if someone else holds the lock.
    pub fn try_lock(self) -> Result<Option<LockedIndexDir>> {
        Ok(Lock::try_acquire(&self.lock_file)?.map(|lock| LockedIndexDir::new(self, lock)))
    }
}

impl Deref for LockedIndexDir {
    type Target = IndexDir;

    fn deref(&self) -> &IndexDir {
        &self.slot
    }
}

impl LockedIndexDir {
    fn new(slot: IndexDir, lock: Lock) -> Self {
        Self {
            lock: lock.into(),
            slot,
        }
    }

    /// The lock, for a server's supervisor, which keeps the slot locked until the server is gone.
    pub fn share_lock(&self) -> Arc<Lock> {
        self.lock.clone()
    }

    /// Moves the files that a job has found into a table in this slot, unless few of them differ from
    /// the one there, and stores a bookmark for them.
    pub fn keep(&self, diff: &mut Diff) -> Result<()> {
        diff.now.snapshot = diff.now.snapshot.kept_in(&self.dir)?;
        diff.store_bookmark(&self.bookmark_file());
        Ok(())
    }

    /// Makes sure that the baseline is on the disk before a job changes the index.
    pub fn begin_job(&self, baseline: &Baseline) -> Result<Journal> {
        baseline_file::begin_job(self, baseline)
    }

    pub fn store_baseline(&self, baseline: &Baseline) -> Result<()> {
        baseline_file::store(self, baseline)
    }

    /// Makes the next job index these paths again, whether or not they have changed.
    pub fn mark_dirty(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        // Without a usable baseline, the next job indexes every path anyway.
        let StoredBaseline::Usable(mut baseline) = self.baseline()? else {
            return Ok(());
        };
        baseline.dirty.extend(paths);
        self.store_baseline(&baseline)
    }

    /// Makes the next job start over.
    pub fn forget_baseline(&self) -> Result<()> {
        forget_baseline_in(&self.dir)
    }

    /// The record of a job that has just succeeded with this baseline. The caller adds what else it knows.
    pub fn new_record(&self, baseline: &Baseline, summary: &str) -> Record {
        Record {
            target: self.target().clone(),
            head: baseline.snapshot.head.clone(),
            indexed_at: Timestamp::now(),
            summary: log::clean(summary),
            files: baseline.snapshot.count(),
            location: Location::of(&self.target().project),
            unread: baseline.unread.iter().cloned().collect(),
            nested: Vec::new(),
            source: Source::default(),
            state_id: None,
            lineage: None,
        }
    }

    pub fn store_record(&self, record: &Record) -> Result<()> {
        files::write_json(&self.dir.join(RECORD), record)?;
        files::remove_damaged_copy(&self.dir.join(RECORD))
    }

    /// Deletes the note of a failed removal. Call this when the index is wanted again.
    pub fn forget_failed_removal(&self) -> Result<()> {
        files::remove(&self.dir.join(FAILED_REMOVAL))
    }

    /// Replaces the data folder with hard links to the files in the data folder of `source`.
    pub fn link_data_from(&self, source: &LockedIndexDir) -> Result<()> {
        let (from, to) = (source.data_dir(), self.data_dir());
        files::remove_dir(&to)?;
        files::create_dir(&to)?;
        for entry in data_folder::entries(&from) {
            let link = to.as_std_path().join(entry.path().strip_prefix(&from)?);
            let linked = match entry.file_type() {
                kind if kind.is_dir() => std::fs::create_dir(&link),
                kind if kind.is_file() => std::fs::hard_link(entry.path(), &link),
                _ => Ok(()),
            };
            linked.with_context(|| format!("cannot link {}", link.display()))?;
        }
        Ok(())
    }

    pub fn delete(&self) -> Result<()> {
        delete(&self.dir)
    }
}

/// Deletes every slot of one provider, after any job that is running there.
pub fn delete_slots_of(state: &State, provider: &str) -> Result<()> {
    for dir in inventory::dirs_of(state, provider)? {
        let _lock = Lock::acquire(&state.lock_file(dir.file_name().unwrap_or_default()))?;
        delete(&dir)?;
    }
    Ok(())
}

fn forget_baseline_in(dir: &Utf8Path) -> Result<()> {
    [SNAPSHOT, JOURNAL]
        .into_iter()
        .try_for_each(|name| files::remove(&dir.join(name)))
}

fn delete(dir: &Utf8Path) -> Result<()> {
    // The baseline goes first, so that a crash cannot leave one that describes deleted data.
    forget_baseline_in(dir)?;
    files::remove_dir(dir)
}
