//! Measures a plugin's data folder. Only the plugin knows what the files in it mean.

use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use walkdir::{DirEntry, WalkDir};

/// Every entry counts as at least this, so that a flood of empty files is bounded too.
const BLOCK_BYTES: u64 = 4096;

pub fn entries(dir: &Utf8Path) -> impl Iterator<Item = DirEntry> {
    WalkDir::new(dir)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten()
}

pub fn files(dir: &Utf8Path) -> impl Iterator<Item = DirEntry> {
    entries(dir).filter(|entry| entry.file_type().is_file())
}

pub fn size(dir: &Utf8Path) -> u64 {
    let sizes = entries(dir).filter_map(|entry| entry.metadata().ok());
    sizes.fold(0, |total, meta| {
        total.saturating_add(meta.len().max(BLOCK_BYTES))
    })
}

/// A hash of the names, sizes and modification times of the folder's files.
pub fn fingerprint(dir: &Utf8Path) -> u64 {
    let mut hasher = twox_hash::XxHash3_64::new();
    for entry in files(dir) {
        hasher.write(entry.file_name().as_encoded_bytes());
        let meta = entry
            .metadata()
            .map(|meta| (meta.len(), meta.mtime(), meta.mtime_nsec()));
        meta.unwrap_or_default().hash(&mut hasher);
    }
    hasher.finish()
}
