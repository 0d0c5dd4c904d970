//! Lets a job in any process have a backend that warm servers are using. Some servers lock their
//! database, and others would go on answering from before the job.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::state::lock::{self, Lock};
use crate::state::{self, State, files};

const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// Each warm server's supervisor has a shared lock on this file.
const OCCUPIED: &str = "occupied";

/// One provider's folder. Each running job has a locked file there.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobPriorityLock {
    dir: Utf8PathBuf,
}

/// While this lives, no server of the provider is kept warm.
pub struct Claim {
    _locked_file: NamedTempFile,
}

impl JobPriorityLock {
    pub fn of(state: &State, provider: &str) -> Self {
        Self {
            dir: state
                .job_priority_locks_dir()
                .join(state::hashed_key(provider, provider)),
        }
    }

    /// Returns once every warm server is gone.
    pub async fn claim(&self) -> Result<Claim> {
        let occupied = lock::open_lock_file(&self.dir.join(OCCUPIED))?;
        let file = files::create_locked_temp_file(&self.dir)
            .with_context(|| format!("cannot write in {}", self.dir))?;
        while matches!(occupied.try_lock(), Err(TryLockError::WouldBlock)) {
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
        Ok(Claim { _locked_file: file })
    }

    pub fn is_claimed(&self) -> bool {
        let all = files::list(&self.dir, "").unwrap_or_default();
        all.iter()
            .any(|file| !file.ends_with(OCCUPIED) && Lock::is_held(file))
    }

    pub fn wait_for_claim(&self) {
        while !self.is_claimed() {
            std::thread::sleep(CHECK_INTERVAL);
        }
    }

    /// Keeps jobs waiting until the file is closed.
    pub fn occupy(&self) -> Result<File> {
        let file = lock::open_lock_file(&self.dir.join(OCCUPIED))?;
        file.lock_shared()?;
        Ok(file)
    }
}
