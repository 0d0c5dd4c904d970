//! Gives an indexing job, in any process, priority over the same provider's pooled servers, which
//! `SessionPool` keeps running between calls. A pooled server must stop for a job: some servers
//! lock their database, and others would go on answering from old data.
//!
//! Each provider has a folder under `warm/` in the state folder:
//!
//! - The supervisor of each pooled server holds a shared lock on the file `occupied`.
//! - A job creates a locked file of its own, and then waits until `occupied` is unlocked.
//! - Each supervisor polls for a job's locked file, and stops its server when it finds one. This
//!   works even while the `serve` process is suspended.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::state::lock::{self, Lock};
use crate::state::{self, State, files};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The file on which the supervisor of each pooled server holds a shared lock.
const POOLED_SERVERS_FILE: &str = "occupied";

/// The lock that jobs and pooled servers of one provider share. Creating this value locks nothing.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobPriorityLock {
    dir: Utf8PathBuf,
}

/// A job's hold on a `JobPriorityLock`. Until it is dropped, no server of the provider is pooled.
pub struct JobPriorityGuard {
    _job_file: NamedTempFile,
}

impl JobPriorityLock {
    pub fn for_provider(state: &State, provider: &str) -> Self {
        // This gives `<provider>-<hash of provider>`, which is a safe and unique folder name.
        let dir_name = state::hashed_key(provider, provider);
        Self {
            dir: state.job_priority_locks_dir().join(dir_name),
        }
    }

    /// Takes the lock for a job, and waits until all of the provider's pooled servers are gone.
    pub async fn lock_for_job(&self) -> Result<JobPriorityGuard> {
        let pooled_servers_file = lock::open_lock_file(&self.dir.join(POOLED_SERVERS_FILE))?;
        let job_file = files::create_locked_temp_file(&self.dir)
            .with_context(|| format!("cannot write in {}", self.dir))?;
        // The exclusive lock only shows that no supervisor holds the shared lock. It is released on
        // return, and from then on `job_file` alone keeps servers from being pooled.
        // Any other error ends the wait too, so that a file system without locks still runs jobs.
        while let Err(TryLockError::WouldBlock) = pooled_servers_file.try_lock() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(JobPriorityGuard {
            _job_file: job_file,
        })
    }

    /// Takes the shared lock for a pooled server. Jobs wait until the returned file is closed.
    pub fn lock_for_pooled_server(&self) -> Result<File> {
        let file = lock::open_lock_file(&self.dir.join(POOLED_SERVERS_FILE))?;
        file.lock_shared()?;
        Ok(file)
    }

    /// Returns whether a job is using the provider's server, or is waiting to. Returns false if the
    /// lock's folder cannot be listed.
    pub fn is_held_by_job(&self) -> bool {
        let paths = files::list_all(&self.dir).unwrap_or_default();
        for path in &paths {
            let is_job_file = !path.ends_with(POOLED_SERVERS_FILE);
            if is_job_file && Lock::is_held(path) {
                return true;
            }
        }
        false
    }

    pub fn wait_until_held_by_job(&self) {
        while !self.is_held_by_job() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
