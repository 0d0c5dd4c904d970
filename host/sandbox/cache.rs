//! The cache of compiled components on disk. Every file in it is safe to delete.
//!
//! A *code file* is named `<component key>-<engine hash>.cwasm`. The key is the component's
//! SHA-256, or starts with `built-in-`. The file holds, in this order:
//!
//! 1. the native code, as wasmtime serializes it;
//! 2. the plugin's manifest, as JSON;
//! 3. the length of the code, as a little-endian `u64`;
//! 4. a checksum of everything before it, as a little-endian `u64`.
//!
//! Damaged native code could crash the host or change an answer, so a file with a wrong checksum is
//! not loaded, and the component is compiled again.
//!
//! A code file is verified only once, because reading all of it often takes longer than the call
//! into the plugin. A *stamp file* of the same name, with the extension `.checked`, then records
//! the code file's inode, size and ctime. The code is trusted until one of those changes.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::Manifest;
use crate::checksum;
use crate::state::files;

pub const CODE_SUFFIX: &str = ".cwasm";
const STAMP_EXTENSION: &str = "checked";
const ENGINE_HASH_DIGITS: usize = 16;
const SHA256_DIGITS: usize = 64;
const U64_BYTES: u64 = 8;

/// How many code files are kept that belong to no installed plugin. Such files come from a plugin
/// author's test builds, or from an older release.
const MAX_UNUSED_FILES: usize = 4;
/// How long a code file that belongs to no installed plugin is kept after its last use.
const MAX_UNUSED_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A file that changed more recently than this could change again and keep the same ctime, so it
/// gets no stamp file yet.
const MIN_AGE_FOR_STAMP: Duration = Duration::from_secs(2);

/// Loads a code file. Returns `None` if the file is missing or damaged, or if another user could
/// have written it. May write the code file's stamp file.
pub fn load(engine: &Engine, path: &Utf8Path) -> Option<(Component, Manifest)> {
    let file = File::open(path).ok()?;
    let metadata = file.metadata().ok()?;
    if !is_writable_only_by_us(&metadata) {
        return None;
    }
    let dir_metadata = path.parent()?.metadata().ok()?;
    if !is_writable_only_by_us(&dir_metadata) {
        return None;
    }

    let checksum_offset = metadata.len().checked_sub(U64_BYTES)?;
    let is_intact = verify_unless_stamped(path, &metadata, SystemTime::now(), || {
        has_valid_checksum(&file, checksum_offset)
    });
    if !is_intact {
        return None;
    }

    let manifest = read_manifest(&file, checksum_offset)?;
    // SAFETY: only we can have written the file. Neither other users nor plugins can write to the
    // file or its folder, and we never modify a code file in place.
    let component = unsafe { Component::deserialize_file(engine, path) }.ok()?;
    Some((component, manifest))
}

fn is_writable_only_by_us(metadata: &Metadata) -> bool {
    const GROUP_OR_OTHER_WRITE: u32 = 0o022;
    let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
    is_ours && metadata.mode() & GROUP_OR_OTHER_WRITE == 0
}

/// Returns whether the code file is intact. Calls `verify` to find out, unless the file matches
/// its stamp file. If the file passes `verify` and is older than `MIN_AGE_FOR_STAMP`, writes its
/// stamp file.
fn verify_unless_stamped(
    path: &Utf8Path,
    metadata: &Metadata,
    now: SystemTime,
    verify: impl FnOnce() -> bool,
) -> bool {
    let ctime_seconds = metadata.ctime().max(0) as u64;
    let ctime = UNIX_EPOCH + Duration::new(ctime_seconds, metadata.ctime_nsec() as u32);
    let stamp = format!("{} {} {ctime:?}", metadata.ino(), metadata.len());
    let stamp_file = path.with_extension(STAMP_EXTENSION);
    if std::fs::read(&stamp_file).is_ok_and(|stored| stored == stamp.as_bytes()) {
        return true;
    }

    let is_intact = verify();
    if is_intact && ctime + MIN_AGE_FOR_STAMP < now {
        // A failure is ignored, since it only makes the next start slower.
        let _ = files::write(&stamp_file, stamp);
    }
    is_intact
}

/// Returns whether the checksum stored at `checksum_offset` matches all the bytes before it.
fn has_valid_checksum(file: &File, checksum_offset: u64) -> bool {
    let Ok(actual) = checksum::from_reader(file.take(checksum_offset)) else {
        return false;
    };
    read_u64_at(file, checksum_offset) == Some(actual)
}

/// Reads the manifest, which lies between the code and the code's length.
fn read_manifest(file: &File, checksum_offset: u64) -> Option<Manifest> {
    let code_length_offset = checksum_offset.checked_sub(U64_BYTES)?;
    let code_length = read_u64_at(file, code_length_offset)?;
    let manifest_offset = code_length;
    let manifest_length = code_length_offset.checked_sub(manifest_offset)?;

    let mut json = vec![0; manifest_length as usize];
    file.read_exact_at(&mut json, manifest_offset).ok()?;
    serde_json::from_slice(&json).ok()
}

fn read_u64_at(file: &File, offset: u64) -> Option<u64> {
    let mut bytes = [0; U64_BYTES as usize];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Some(u64::from_le_bytes(bytes))
}

/// Writes a code file atomically.
pub fn store(path: &Utf8Path, component: &Component, manifest: &Manifest) -> Result<()> {
    let mut bytes = component.serialize()?;
    let code_length = bytes.len() as u64;
    serde_json::to_writer(&mut bytes, manifest)?;
    bytes.extend(code_length.to_le_bytes());
    let checksum = checksum::from_reader(bytes.as_slice())?;
    bytes.extend(checksum.to_le_bytes());

    files::replace(path, |file| {
        file.write_all(&bytes)?;
        file.sync_all()
    })
}

/// Returns whether `name` is the name of a code file or a stamp file. The cache's folder may hold
/// other programs' compiled code too.
pub fn is_cache_file(name: &str) -> bool {
    let stamp_suffix = format!(".{STAMP_EXTENSION}");
    let Some(stem) = name
        .strip_suffix(CODE_SUFFIX)
        .or_else(|| name.strip_suffix(&stamp_suffix))
    else {
        return false;
    };
    let Some((component_key, engine_hash)) = stem.rsplit_once('-') else {
        return false;
    };

    let is_valid_key =
        component_key.starts_with("built-in-") || is_hex(component_key, SHA256_DIGITS);
    is_valid_key && is_hex(engine_hash, ENGINE_HASH_DIGITS)
}

/// Returns whether `text` is exactly `digit_count` hexadecimal digits.
fn is_hex(text: &str, digit_count: usize) -> bool {
    text.len() == digit_count && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Updates the code file's modification time, which `prune` takes as the time of its last use. A
/// failure is ignored, since the file is then only pruned sooner.
pub fn mark_as_used(path: &Utf8Path) {
    if let Ok(file) = File::open(path) {
        let _ = file.set_modified(SystemTime::now());
    }
}

/// Deletes old code files and their stamp files. Keeps the `files_in_use`, which belong to the
/// installed plugins, and up to `MAX_UNUSED_FILES` others that were used within `MAX_UNUSED_AGE`.
pub fn prune(dir: &Utf8Path, files_in_use: &[Utf8PathBuf], now: SystemTime) -> Result<()> {
    let mut unused_files = Vec::new();
    for path in files::list(dir, CODE_SUFFIX)? {
        if path.file_name().is_some_and(is_cache_file)
            && !files_in_use.contains(&path)
            && let Some(time_since_use) = time_since_modified(&path, now)
        {
            unused_files.push((time_since_use, path));
        }
    }

    // The most recently used file comes first.
    unused_files.sort();
    for (position, (time_since_use, path)) in unused_files.into_iter().enumerate() {
        if position >= MAX_UNUSED_FILES || time_since_use > MAX_UNUSED_AGE {
            files::remove(&path.with_extension(STAMP_EXTENSION))?;
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// Returns `None` if the file's modification time cannot be read, and zero if it is in the future.
fn time_since_modified(path: &Utf8Path, now: SystemTime) -> Option<Duration> {
    let metadata = path.metadata().ok()?;
    let modified = metadata.modified().ok()?;
    Some(now.duration_since(modified).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    fn code_file(dir: &Utf8Path, plugin_name: &str) -> Utf8PathBuf {
        dir.join(format!("built-in-{plugin_name}-0123456789abcdef.cwasm"))
    }

    /// Returns the plugin name of each code file in `dir`, and then of each stamp file.
    fn cached_plugin_names(dir: &Utf8Path) -> Vec<String> {
        let mut names = Vec::new();
        for suffix in [CODE_SUFFIX, STAMP_EXTENSION] {
            for path in files::list(dir, suffix).unwrap() {
                let stem = path.file_stem().unwrap();
                names.push(stem.split('-').nth(2).unwrap().to_owned());
            }
        }
        names
    }

    #[test]
    fn prune_keeps_files_in_use_and_a_few_recent_files_for_a_week() {
        let scratch = Scratch::new();
        let dir = &scratch.dir;
        let start = SystemTime::now();
        let ages_in_hours = [
            ("used", 10),
            ("a", 9),
            ("b", 8),
            ("c", 7),
            ("d", 6),
            ("e", 5),
            ("f", 4),
        ];
        for (name, hours) in ages_in_hours {
            let file = File::create(code_file(dir, name)).unwrap();
            file.set_modified(start - Duration::from_secs(3600 * hours))
                .unwrap();
        }
        scratch.write("built-in-b-0123456789abcdef.checked", "");
        mark_as_used(&code_file(dir, "a"));
        let files_in_use = [code_file(dir, "used")];

        prune(dir, &files_in_use, start).unwrap();
        assert_eq!(cached_plugin_names(dir), ["a", "d", "e", "f", "used"]);

        let almost_a_week_later = start + MAX_UNUSED_AGE - Duration::from_secs(60);
        prune(dir, &files_in_use, almost_a_week_later).unwrap();
        assert_eq!(cached_plugin_names(dir), ["a", "used"]);
    }

    /// Writes a file of this size and verifies it once, with the result `is_valid`. Returns whether
    /// the next load trusts the file without verifying it.
    fn is_trusted_next_time(path: &Utf8Path, size: u64, now: SystemTime, is_valid: bool) -> bool {
        File::create(path).unwrap().set_len(size).unwrap();
        let first_result = verify_unless_stamped(path, &path.metadata().unwrap(), now, || is_valid);
        assert_eq!(first_result, is_valid);
        verify_unless_stamped(path, &path.metadata().unwrap(), now, || false)
    }

    #[test]
    fn only_an_old_and_unchanged_file_skips_verification() {
        const VALID: bool = true;
        const DAMAGED: bool = false;
        let scratch = Scratch::new();
        let path = scratch.dir.join("a.cwasm");
        let later = SystemTime::now() + 100 * MIN_AGE_FOR_STAMP;

        assert!(!is_trusted_next_time(&path, 1, SystemTime::now(), VALID));
        assert!(is_trusted_next_time(&path, 2, later, VALID));
        assert!(!is_trusted_next_time(&path, 3, later, DAMAGED));
    }
}
