//! The directory that stores one index's state, and the lock that guards it.
//!
//! The directory is `indexes/<project>.<provider>/` in the state folder. It contains:
//!
//! | Name               | Content                                 | Described in    |
//! |--------------------|-----------------------------------------|-----------------|
//! | `snapshot`         | The baseline: what the index holds      | `baseline_file` |
//! | `<checksum>.files` | The baseline's file table               | `file_table`    |
//! | `journal`          | The files that a job has finished       | `journal`       |
//! | `bookmark`         | A saved scan, to speed up later scans   | `saved_scan`    |
//! | `listing`          | Git's list of files, and folder stamps  | `listing`       |
//! | `languages.json`   | The languages that parsed the files     | `provider`      |
//! | `record.json`      | A summary of the last successful job    | `index_record`  |
//! | `removal.json`     | The error of a failed removal           | `index_record`  |
//! | `headway`          | The progress of the running job         | `job_progress`  |
//! | `data/`            | The plugin's own files                  |                 |

use std::io::Write;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::job_progress::ProgressRecorder;
use super::location::Location;
use super::{
    Baseline, Diff, FailedRemoval, IndexRecord, IndexSource, JobProgress, Journal, StoredBaseline,
    baseline_file, inventory,
};
use crate::events::{Events, Progress};
use crate::language_table::LanguageTable;
use crate::log;
use crate::model::Target;
use crate::state::lock::Lock;
use crate::state::{State, data_folder, files, target_key};

pub(super) const SNAPSHOT_FILE: &str = "snapshot";
pub(super) const RECORD_FILE: &str = "record.json";
pub(super) const FAILED_REMOVAL_FILE: &str = "removal.json";
const LANGUAGES_FILE: &str = "languages.json";
const JOURNAL_FILE: &str = "journal";
const SAVED_SCAN_FILE: &str = "bookmark";
const SAVED_LISTING_FILE: &str = "listing";
const JOB_PROGRESS_FILE: &str = "headway";

/// The index directory of one [`Target`], which is a project and a provider. The directory may not
/// exist yet. Reading from it needs no lock.
pub struct IndexDir {
    target: Target,
    pub(super) state: State,
    pub(super) path: Utf8PathBuf,
    lock_file: Utf8PathBuf,
}

impl IndexDir {
    pub fn new(state: &State, target: &Target) -> Self {
        let key = target_key(target);
        Self {
            target: target.clone(),
            state: state.clone(),
            path: state.indexes_dir().join(&key),
            lock_file: state.lock_file(&key),
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Returns whether the directory exists, which it does once a job has begun for the target.
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Returns whether a job, a removal or a repair holds the lock at this moment.
    pub fn is_locked(&self) -> bool {
        Lock::is_held(&self.lock_file)
    }

    /// Locks the directory. If the lock is taken, reports the wait to `events` and blocks.
    pub fn lock(self, events: &dyn Events) -> Result<LockedIndexDir> {
        let provider = &self.target.provider;
        let project = &self.target.project;
        let lock_holder = format!("the running job of {provider} in {project}");
        if self.is_locked() {
            events.waiting(&format!("waiting for {lock_holder}"));
        }
        let lock = Lock::acquire_with_label(&self.lock_file, &lock_holder)?;
        Ok(LockedIndexDir::new(self, lock))
    }

    /// Locks the directory without waiting. Returns `None` if the lock is taken.
    pub fn try_lock(self) -> Result<Option<LockedIndexDir>> {
        let lock = Lock::try_acquire(&self.lock_file)?;
        Ok(lock.map(|lock| LockedIndexDir::new(self, lock)))
    }

    /// Returns whether a job or a removal has begun since the last successful job. Also returns
    /// true if no job has succeeded yet.
    pub fn is_unfinished(&self) -> bool {
        // A job creates the journal, and deletes it on success.
        let has_unfinished_job = self.journal_file().exists();
        // A removal begins by deleting the baseline.
        let has_baseline = self.snapshot_file().exists();
        has_unfinished_job || !has_baseline
    }

    /// Loads the baseline as it is stored. To also check it against the provider's config and the
    /// index's files, use `provider::validity::load_baseline`.
    pub fn load_baseline(&self) -> Result<StoredBaseline> {
        baseline_file::load(self)
    }

    /// Loads the languages with which the baseline's files were parsed. If they are missing or
    /// damaged, the table is empty, so that every file that has a language is parsed again.
    pub fn load_languages(&self) -> Result<LanguageTable> {
        let bytes = files::read(&self.path.join(LANGUAGES_FILE))?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// Loads the summary of the last successful job. Returns `None` if it is missing or damaged.
    pub fn load_record(&self) -> Result<Option<IndexRecord>> {
        files::read_keyed(&self.path.join(RECORD_FILE))
    }

    /// Loads the error of the last attempt to remove the index. Returns `None` if none is recorded.
    pub fn load_failed_removal(&self) -> Result<Option<FailedRemoval>> {
        files::read_keyed(&self.path.join(FAILED_REMOVAL_FILE))
    }

    /// Records that the index could not be removed. This needs no lock, because failing to get the
    /// lock is one way for a removal to fail.
    pub fn store_failed_removal(&self, error: String) -> Result<()> {
        let failed_removal = FailedRemoval {
            target: self.target.clone(),
            error,
        };
        files::write_json(&self.path.join(FAILED_REMOVAL_FILE), &failed_removal)
    }

    /// Returns the running job's progress. Returns `None` if no job is running, or if the job has
    /// not written its progress yet, as when its plugin reports no total.
    pub fn job_progress(&self) -> Option<JobProgress> {
        let progress = JobProgress::load(&self.path.join(JOB_PROGRESS_FILE))?;
        // A job that was killed leaves its progress file behind.
        if !self.is_locked() {
            return None;
        }
        Some(progress)
    }

    /// Returns the folder that the plugin sees as `/data`.
    pub fn data_dir(&self) -> Utf8PathBuf {
        self.path.join("data")
    }

    /// Returns the file that holds the baseline.
    pub fn snapshot_file(&self) -> Utf8PathBuf {
        self.path.join(SNAPSHOT_FILE)
    }

    pub(super) fn saved_scan_file(&self) -> Utf8PathBuf {
        self.path.join(SAVED_SCAN_FILE)
    }

    pub(super) fn saved_listing_file(&self) -> Utf8PathBuf {
        self.path.join(SAVED_LISTING_FILE)
    }

    pub fn journal_file(&self) -> Utf8PathBuf {
        self.path.join(JOURNAL_FILE)
    }
}

/// An [`IndexDir`] together with its lock. This is the only way to write a baseline, a journal or a
/// plugin's data folder, so there is never more than one writer.
pub struct LockedIndexDir {
    index_dir: IndexDir,
    lock: Arc<Lock>,
}

impl Deref for LockedIndexDir {
    type Target = IndexDir;

    fn deref(&self) -> &IndexDir {
        &self.index_dir
    }
}

impl LockedIndexDir {
    fn new(index_dir: IndexDir, lock: Lock) -> Self {
        Self {
            index_dir,
            lock: Arc::new(lock),
        }
    }

    /// Returns the lock, to be passed to the process that supervises a job's server. That process
    /// keeps the directory locked until the server has exited.
    pub fn share_lock(&self) -> Arc<Lock> {
        Arc::clone(&self.lock)
    }

    /// Stores the languages that a job is about to use, unless they are stored already. The stored
    /// baseline must already have the files that they affect as dirty.
    pub fn store_languages(&self, table: &LanguageTable) -> Result<()> {
        if self.load_languages()? == *table {
            return Ok(());
        }
        let bytes = serde_json::to_vec(table)?;
        // Without the flush, a power cut could bring back the old table beside newer facts.
        files::replace(&self.path.join(LANGUAGES_FILE), |file| {
            file.write_all(&bytes)?;
            file.sync_data()
        })
    }

    /// Stores the result of a job's scan, in two steps:
    ///
    /// 1. If the files differ much from this directory's file table, or there is no table yet,
    ///    writes a new table and makes `diff` use it.
    /// 2. If a watcher can later tell what has changed since this scan, stores the files as the
    ///    saved scan.
    pub fn store_scan(&self, diff: &mut Diff) -> Result<()> {
        diff.working_tree.snapshot = diff.working_tree.snapshot.with_table_in(&self.path)?;
        diff.save_scan(&self.saved_scan_file());
        Ok(())
    }

    /// Flushes `baseline` to disk and starts an empty journal. Call this before a job changes the
    /// index.
    pub fn begin_job(&self, baseline: &Baseline) -> Result<Journal> {
        baseline_file::begin_job(self, baseline)
    }

    /// Replaces the stored baseline, and discards the old baseline's journal.
    pub fn store_baseline(&self, baseline: &Baseline) -> Result<()> {
        baseline_file::store(self, baseline)
    }

    /// Makes the next job index these paths again, whether or not they have changed.
    pub fn mark_dirty(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let StoredBaseline::Usable(mut baseline) = self.load_baseline()? else {
            // Without a usable baseline, the next job indexes every path anyway.
            return Ok(());
        };
        baseline.dirty.extend(paths);
        self.store_baseline(&baseline)
    }

    /// Deletes the baseline and the journal, which makes the next job start over.
    pub fn delete_baseline(&self) -> Result<()> {
        delete_baseline_in(&self.path)
    }

    /// Builds the record of a job that has just succeeded with `baseline`. The caller fills in
    /// `nested`, `source`, `state_id` and `lineage`.
    pub fn new_record(&self, baseline: &Baseline, summary: &str) -> IndexRecord {
        IndexRecord {
            target: self.target().clone(),
            head: baseline.snapshot.head.clone(),
            indexed_at: Timestamp::now(),
            summary: log::clean(summary),
            file_count: baseline.snapshot.file_count(),
            location: Location::for_project(&self.target().project),
            unread: baseline.unread.iter().cloned().collect(),
            nested: Vec::new(),
            source: IndexSource::default(),
            state_id: None,
            lineage: None,
        }
    }

    /// Writes `record.json`, and deletes any earlier record that was renamed to `record.damaged`.
    pub fn store_record(&self, record: &IndexRecord) -> Result<()> {
        let record_file = self.path.join(RECORD_FILE);
        files::write_json(&record_file, record)?;
        files::remove_damaged_copy(&record_file)
    }

    /// Deletes the record of a failed removal. Call this when the index is in use again.
    pub fn clear_failed_removal(&self) -> Result<()> {
        files::remove(&self.path.join(FAILED_REMOVAL_FILE))
    }

    /// Wraps `progress` so that the job's progress is also written to this directory, where other
    /// processes can read it with [`IndexDir::job_progress`].
    pub fn record_job_progress(&self, progress: Progress) -> Progress {
        let progress_file = self.path.join(JOB_PROGRESS_FILE);
        Arc::new(ProgressRecorder::start(progress, progress_file))
    }

    /// Replaces the data folder with hard links to the files in the data folder of `source`.
    /// Symlinks and special files are left out.
    pub fn link_data_from(&self, source: &LockedIndexDir) -> Result<()> {
        let source_data_dir = source.data_dir();
        let data_dir = self.data_dir();
        files::remove_dir(&data_dir)?;
        files::create_dir(&data_dir)?;

        for entry in data_folder::entries(&source_data_dir) {
            let relative_path = entry.path().strip_prefix(&source_data_dir)?;
            let destination = data_dir.as_std_path().join(relative_path);
            let context = || format!("cannot link {}", destination.display());
            if entry.file_type().is_dir() {
                std::fs::create_dir(&destination).with_context(context)?;
            } else if entry.file_type().is_file() {
                std::fs::hard_link(entry.path(), &destination).with_context(context)?;
            }
        }
        Ok(())
    }

    /// Deletes the whole directory, including the plugin's data.
    pub fn delete(&self) -> Result<()> {
        delete_index_dir(&self.path)
    }
}

/// Deletes every index directory of one provider. Waits for any job that is running in one of them.
pub fn delete_index_dirs_for_provider(state: &State, provider: &str) -> Result<()> {
    for dir in inventory::dirs_for_provider(state, provider)? {
        // The directory and its lock file are both named after the target's key.
        let key = dir.file_name().unwrap_or_default();
        let _lock = Lock::acquire(&state.lock_file(key))?;
        delete_index_dir(&dir)?;
    }
    Ok(())
}

fn delete_index_dir(dir: &Utf8Path) -> Result<()> {
    // Delete the baseline first, so that a crash cannot leave a baseline that describes deleted
    // data.
    delete_baseline_in(dir)?;
    files::remove_dir(dir)
}

fn delete_baseline_in(dir: &Utf8Path) -> Result<()> {
    files::remove(&dir.join(SNAPSHOT_FILE))?;
    files::remove(&dir.join(JOURNAL_FILE))
}
