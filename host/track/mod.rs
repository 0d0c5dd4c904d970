//! What each index is known to hold, and how its project differs from that now.
//!
//! A `Slot` is the folder that we keep for one index, with its `Baseline`. `Tracker::diff` compares
//! a baseline with the files on disk. Only a `LockedSlot` can change what is stored.

mod baseline;
mod baseline_file;
mod journal_1_0;
mod index_files;
pub mod inventory;
mod journal;
pub mod location;
mod locked_slot;
mod path_set;
mod scan;
mod slot;
mod snapshot;
#[cfg(test)]
mod tests;
mod tracker;

pub use baseline::{Baseline, IndexConfig, LastJob, StoredBaseline};
pub use index_files::IndexFiles;
pub use journal::{Acknowledgement, Journal};
pub use locked_slot::{LockedSlot, delete_slots_of};
pub use scan::{Depth, WorkingTree};
pub use slot::{FailedRemoval, Record, Slot};
#[cfg(test)]
pub use snapshot::FileState;
pub use snapshot::Snapshot;
pub use tracker::{Diff, Tracker};
