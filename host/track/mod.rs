//! Tracks which files each index holds, and how the project has changed since they were indexed.
//!
//! - An [`IndexDir`] is the directory that stores one index's state. Reading it needs no lock.
//!   Changing the baseline, the journal or the plugin's data needs a [`LockedIndexDir`].
//! - A [`Snapshot`] is the state of a project's files at one moment.
//! - A [`Baseline`] says what an index is known to hold: a snapshot, plus the paths whose state in
//!   the index is unknown.
//! - A [`Journal`] records the files that a running job has finished, so that the job can resume.
//! - A [`Tracker`] compares a baseline with the files on disk, and returns a [`Diff`]. It asks the
//!   checkout's watcher (see [`watch`]) if one is running, and scans the project otherwise.
//!
//! Any stored file may turn out to be empty, truncated or altered. A damaged file always means
//! "unknown", and never "nothing changed".

pub mod absent;
mod amendment;
mod baseline;
mod baseline_file;
pub mod checksummed;
mod commit_files;
mod comparison;
mod diff;
mod file_state;
mod file_system;
mod file_table;
pub mod ignored;
mod index_dir;
mod index_files;
mod index_record;
pub mod inventory;
mod job_progress;
mod journal;
mod listing;
pub mod location;
mod saved_scan;
mod scan;
mod snapshot;
#[cfg(test)]
mod tests;
mod tracker;
// Only Linux has a watcher, so the watcher's side of the protocol is unused on other systems.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub mod watch;

pub use amendment::Amendment;
pub use baseline::{Baseline, IndexConfig, LastJob, StoredBaseline};
pub use commit_files::CommitFiles;
pub use diff::{Diff, WorkingTree};
pub use file_state::FileState;
pub use file_table::retry_if_damaged;
pub use index_dir::{IndexDir, LockedIndexDir, delete_index_dirs_for_provider};
pub use index_files::IndexFiles;
pub use index_record::{FailedRemoval, IndexRecord, IndexSource};
pub use job_progress::JobProgress;
pub use journal::Journal;
pub use scan::ScanDepth;
pub use snapshot::Snapshot;
pub use tracker::{Tracker, WatcherReliance};
