//! Lists, measures and fingerprints a plugin's data folder. Only the plugin knows its files'
//! format.

use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use walkdir::{DirEntry, WalkDir};

/// Every entry counts as at least this size, so that a size limit also bounds the number of empty
/// files.
const MIN_ENTRY_BYTES: u64 = 4096;

/// Returns all entries under `dir`, recursively and in order of name. Unreadable entries are
/// skipped.
pub fn entries(dir: &Utf8Path) -> impl Iterator<Item = DirEntry> {
    WalkDir::new(dir)
        .min_depth(1) // Leaves out `dir` itself.
        .sort_by_file_name()
        .into_iter()
        .filter_map(Result::ok)
}

/// Returns the regular files under `dir`, recursively and in order of name.
pub fn files(dir: &Utf8Path) -> impl Iterator<Item = DirEntry> {
    entries(dir).filter(|entry| entry.file_type().is_file())
}

/// Returns the total size in bytes of everything under `dir`. Each file and folder counts as at
/// least `MIN_ENTRY_BYTES`.
pub fn size(dir: &Utf8Path) -> u64 {
    let mut total_bytes: u64 = 0;
    for entry in entries(dir) {
        if let Ok(metadata) = entry.metadata() {
            let entry_bytes = metadata.len().max(MIN_ENTRY_BYTES);
            total_bytes = total_bytes.saturating_add(entry_bytes);
        }
    }
    total_bytes
}

/// Returns a hash of the name (without its folder), size and modification time of each file under
/// `dir`. A file whose metadata cannot be read counts as having size 0 and time 0.
pub fn fingerprint(dir: &Utf8Path) -> u64 {
    let mut hasher = twox_hash::XxHash3_64::new();
    for entry in files(dir) {
        hasher.write(entry.file_name().as_encoded_bytes());

        let size_and_mtime = match entry.metadata() {
            Ok(metadata) => (metadata.len(), metadata.mtime(), metadata.mtime_nsec()),
            Err(_) => (0, 0, 0),
        };
        size_and_mtime.hash(&mut hasher);
    }
    hasher.finish()
}
