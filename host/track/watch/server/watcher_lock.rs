//! A watcher's lock on one checkout, and the *record* that says that it runs, or why it gave up.

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;

use crate::state::files;
use crate::state::lock::Lock;
use crate::track::watch::protocol::FileId;
use crate::track::watch::watcher_paths::WatcherRecord;
use crate::track::watch::{ScanReason, WatcherPaths};
use crate::{error, log, program};

/// While this is held, other processes take the checkout to have a watcher.
pub struct WatcherLock {
    pub paths: WatcherPaths,
    pub record_file: RequiredFile,
    lock: Lock,
}

impl WatcherLock {
    /// Returns `None` if the checkout has a watcher already.
    pub fn try_acquire(paths: WatcherPaths) -> Result<Option<Self>> {
        let Some(lock) = Lock::try_acquire(&paths.lock_file())? else {
            return Ok(None);
        };
        files::remove(&paths.socket_file())?;
        let no_failure = None;
        write_record(&paths, no_failure)?;
        Ok(Some(Self {
            record_file: RequiredFile::new(paths.record_file()),
            paths,
            lock,
        }))
    }

    /// Removes the watcher's files. After a `failure`, the record stays, and has the reason.
    pub fn release(self, failure: Option<&anyhow::Error>) {
        if !self.record_file.is_in_place() {
            // The state folder was deleted or replaced, so the watcher must not write there.
            return;
        }
        let result = match failure {
            Some(failure) => record_failure(&self.paths, failure),
            None => self.paths.remove_files(self.lock),
        };
        if let Err(failure) = result {
            log_error(&self.paths, &failure);
        }
    }
}

/// Logs an error that concerns one checkout, so that the watcher can go on with the others.
pub fn log_error(paths: &WatcherPaths, failure: &anyhow::Error) {
    let description = error::format_with_remedy(failure);
    log::event("error", format!("{} — {description}", paths.top));
}

/// Logs why the watcher gave up, removes its socket, and stores the reason in its record.
fn record_failure(watcher_paths: &WatcherPaths, failure: &anyhow::Error) -> Result<()> {
    let message = format!(
        "{} — scanned instead of watched: {}",
        watcher_paths.top,
        error::format_with_remedy(failure)
    );
    log::event("watch", message);
    files::remove(&watcher_paths.socket_file())?;
    write_record(watcher_paths, Some(ScanReason::from(failure)))
}

fn write_record(watcher_paths: &WatcherPaths, gave_up: Option<ScanReason>) -> Result<()> {
    let record = WatcherRecord {
        checkout: watcher_paths.top.clone(),
        since: Timestamp::now(),
        gave_up,
        version: program::VERSION.into(),
    };
    files::write_json(&watcher_paths.record_file(), &record)
}

/// A file or folder that the watcher depends on. The watcher exits when `path` no longer leads to
/// the file with this `id`.
pub struct RequiredFile {
    pub path: Utf8PathBuf,
    pub id: Option<FileId>,
}

impl RequiredFile {
    pub fn new(path: Utf8PathBuf) -> Self {
        let id = FileId::for_path(&path);
        Self { path, id }
    }

    pub fn is_in_place(&self) -> bool {
        FileId::for_path(&self.path) == self.id
    }
}
