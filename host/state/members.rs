//! The paths of the last snapshot, as sorted hashes. A cached search tests a plugin's candidates
//! against these, since loading the snapshot itself would take longer than the search.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use twox_hash::XxHash3_64;

use super::files;
use super::slot::Slot;
use crate::checkout::Snapshot;

fn hash(path: &str) -> u64 {
    XxHash3_64::oneshot(path.as_bytes())
}

pub fn store(slot: &Slot, snapshot: &Snapshot) -> Result<()> {
    let mut hashes: Vec<_> = snapshot.files.iter().map(|file| hash(&file.path)).collect();
    hashes.sort_unstable();
    files::write(&slot.members_file(), hashes.into_iter().flat_map(u64::to_be_bytes).collect::<Vec<_>>())
}

/// A rare false "no" only sends the caller to git.
pub fn include_all(slot: &Slot, paths: &[String]) -> io::Result<bool> {
    let file = File::open(slot.members_file())?;
    let count = file.metadata()?.len() / 8;
    // Hashes are spread evenly, so each one is within a few deviations of its share of the way.
    let reach = 3 * count.isqrt() + 8;
    let mut window = Vec::new();
    let mut hashes: Vec<_> = paths.iter().map(|path| hash(path)).collect();
    hashes.sort_unstable();
    for hash in hashes {
        let holds = |window: &[u8]| window.as_chunks().0.binary_search(&hash.to_be_bytes()).is_ok();
        if !holds(&window) {
            let expected = ((u128::from(hash) * u128::from(count)) >> 64) as u64;
            let (start, end) = (expected.saturating_sub(reach), count.min(expected + reach));
            window.resize((end - start) as usize * 8, 0);
            file.read_exact_at(&mut window, start * 8)?;
            if !holds(&window) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
