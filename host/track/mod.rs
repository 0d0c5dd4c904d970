//! What each index is known to hold, and how its project differs from that now.
//!
//! A `IndexDir` is the folder that we keep for one index, with its `Baseline`. `Tracker::diff` compares
//! a baseline with the files on disk, helped by a watcher if one runs. Only a `LockedIndexDir` can change what is stored.

pub mod absent;
mod amendment;
mod baseline;
mod baseline_file;
mod bookmark;
mod diff;
mod file_state;
mod file_table;
mod format_1;
mod headway;
mod journal_1_0;
mod index_files;
pub mod inventory;
mod journal;
pub mod location;
mod locked_slot;
mod scan;
mod sealed;
mod slot;
mod snapshot;
#[cfg(test)]
mod tests;
mod tracker;
// Other systems have no watcher, and so no use for its side of the protocol.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub mod watch;

pub use amendment::Amendment;
pub use baseline::{Baseline, IndexConfig, LastJob, StoredBaseline};
pub use diff::{Diff, WorkingTree};
pub use file_state::FileState;
pub use file_table::again_if_damaged;
pub use headway::JobProgress;
pub use index_files::IndexFiles;
pub use journal::Journal;
pub use locked_slot::{LockedIndexDir, delete_slots_of};
pub use scan::Depth;
pub use slot::{FailedRemoval, IndexDir, Record, Source};
pub use snapshot::Snapshot;
pub use tracker::{Reliance, Tracker};
