//! The paths of the last snapshot, as sorted hashes. A cached search tests a plugin's candidates
//! against these, since loading the snapshot itself would take longer than the search.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use twox_hash::XxHash3_64;

use super::Snapshot;
use super::slot::Slot;
use crate::state::files;

fn hash(path: &str) -> u64 {
    XxHash3_64::oneshot(path.as_bytes())
}

pub(super) fn store(slot: &Slot, snapshot: &Snapshot) -> Result<()> {
    let mut hashes: Vec<_> = snapshot.files.iter().map(|file| hash(&file.path)).collect();
    hashes.sort_unstable();
    files::write(&slot.path_set_file(), hashes.into_iter().flat_map(u64::to_be_bytes).collect::<Vec<_>>())
}

/// Whether the stored set has all of `paths`. In rare cases it wrongly says no; the caller then asks
/// git, which is only slower.
pub(super) fn contains_all(slot: &Slot, paths: &[String]) -> io::Result<bool> {
    let file = File::open(slot.path_set_file())?;
    let count = file.metadata()?.len() / 8;
    // Hashes are spread evenly, so a hash's value predicts its place in the sorted file, to within
    // a few standard deviations. Only that window is read.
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
