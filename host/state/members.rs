//! The paths of the last snapshot, as sorted hashes. A cached search tests a plugin's candidates
//! against these, since loading the snapshot itself would take longer than the search.

use anyhow::Result;
use twox_hash::XxHash3_64;

use super::files;
use super::slot::Slot;
use crate::checkout::Snapshot;

pub struct Members(Vec<u8>);

fn hash(path: &str) -> u64 {
    XxHash3_64::oneshot(path.as_bytes())
}

impl Members {
    pub fn store(slot: &Slot, snapshot: &Snapshot) -> Result<()> {
        let mut hashes: Vec<_> = snapshot.files.iter().map(|file| hash(&file.path)).collect();
        hashes.sort_unstable();
        files::write(&slot.members_file(), hashes.into_iter().flat_map(u64::to_be_bytes).collect::<Vec<_>>())
    }

    pub fn load(slot: &Slot) -> Result<Self> {
        Ok(Self(files::read(&slot.members_file())?.unwrap_or_default()))
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.as_chunks().0.binary_search(&hash(path).to_be_bytes()).is_ok()
    }
}
