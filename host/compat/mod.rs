//! Reads what earlier releases stored: 0.5, the Node tool that this one replaces, and 1.0.0.
//!
//! The state folder is migrated once, by `migrate`. The config, the hooks and the timer that runs
//! `sync --all` belong to the user, so they are never rewritten unasked. Their old forms are
//! recognised instead. `docs/changelog.md` describes the upgrade for users.

mod baselines;
pub mod config;
pub mod hooks;
mod jobs;

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::config::Config;
use crate::queue::Queue;
use crate::state::lock::Lock;
use crate::state::{State, files};

/// Converts the jobs of 0.5 and the baselines (the records of what each index holds) of 1.0.0,
/// unless that has been done in this state folder.
pub fn migrate(state: &State, config: &Config, queue: Queue) -> Result<()> {
    let migrated_file = state.dir().join("migrated");
    if migrated_file.exists() {
        return Ok(());
    }
    state.prepare()?;
    let _lock = Lock::acquire(&state.lock_file("migration"))?;
    // Another process may have migrated the folder while this one waited for the lock.
    if migrated_file.exists() {
        return Ok(());
    }

    jobs::migrate(state, config, queue)?;
    let is_complete = baselines::migrate(state, queue)?;
    // The baseline of a locked index is skipped. Without `migrated_file`, the next call retries it.
    if is_complete {
        files::write(&migrated_file, "")?;
    }
    Ok(())
}

/// Returns the folder that 0.5 used as its worker lock. This version ignores that lock, and
/// `unlock` deletes it.
pub fn worker_lock_of_0_5(state: &State) -> Utf8PathBuf {
    state.dir().join("worker.lock")
}

/// Returns whether a timer's unit file was written by 0.5. That timer runs `drain`, and ours runs
/// `sync --all`.
pub fn is_timer_of_0_5(unit_text: &str) -> bool {
    !unit_text.contains("--all")
}
