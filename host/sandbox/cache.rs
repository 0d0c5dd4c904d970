//! Compiled components on disk. A file holds the code, the plugin's manifest as JSON, the code's length
//! and a checksum. The code is native, so damage could otherwise crash us, or change an answer.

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

pub const EXTENSION: &str = ".cwasm";
const NOTE_EXTENSION: &str = "checked";
/// Code that no installed plugin has is an author's trial, or an older release's. This many such files are kept, this long.
const SPARE_FILES: usize = 4;
const SPARE_FOR: Duration = Duration::from_secs(7 * 86_400);

const NUMBER_BYTES: u64 = 8;
/// Reading all of a larger file would take longer than most answers do.
const ALWAYS_CHECKED_BYTES: u64 = 8 << 20;
/// A file that changed less long ago could change again and keep its times.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// Loads a compiled component. None unless its file exists, only we can write it, and its checksum is right.
pub fn load(engine: &Engine, path: &Utf8Path) -> Option<(Component, Manifest)> {
    let file = File::open(path).ok()?;
    let meta = file.metadata().ok().filter(is_private)?;
    path.parent()?.metadata().ok().filter(is_private)?;
    let checksum_offset = meta.len().checked_sub(NUMBER_BYTES)?;
    let has_right_checksum = || {
        Some(
            checksum::from_reader((&file).take(checksum_offset)).ok()?
                == number_at(&file, checksum_offset)?,
        )
    };
    if !is_sound(path, &meta, SystemTime::now(), || {
        has_right_checksum() == Some(true)
    }) {
        return None;
    }
    let manifest_end = checksum_offset.checked_sub(NUMBER_BYTES)?;
    let manifest_start = number_at(&file, manifest_end)?;
    let mut json = vec![0; manifest_end.checked_sub(manifest_start)? as usize];
    file.read_exact_at(&mut json, manifest_start).ok()?;
    let manifest = serde_json::from_slice(&json).ok()?;
    // SAFETY: only we can have written the file. Other users cannot write to it or its folder, no
    // guest can reach them, and we never modify such a file in place.
    Some((
        unsafe { Component::deserialize_file(engine, path) }.ok()?,
        manifest,
    ))
}

/// A large file that has passed the `check` is noted with its inode, size and time of change, and trusted while
/// those stay.
fn is_sound(
    path: &Utf8Path,
    meta: &Metadata,
    now: SystemTime,
    check: impl FnOnce() -> bool,
) -> bool {
    if meta.len() <= ALWAYS_CHECKED_BYTES {
        return check();
    }
    let changed = UNIX_EPOCH + Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32);
    let (note, stamp) = (
        path.with_extension(NOTE_EXTENSION),
        format!("{} {} {changed:?}", meta.ino(), meta.len()),
    );
    if std::fs::read(&note).is_ok_and(|noted| noted == stamp.as_bytes()) {
        return true;
    }
    let is_sound = check();
    if is_sound && changed + SETTLED_AFTER < now {
        // A failure is ignored, since it only makes the next start slower.
        let _ = files::write(&note, stamp);
    }
    is_sound
}

pub fn store(path: &Utf8Path, component: &Component, manifest: &Manifest) -> Result<()> {
    let mut bytes = component.serialize()?;
    let code_length = bytes.len() as u64;
    serde_json::to_writer(&mut bytes, manifest)?;
    bytes.extend(code_length.to_le_bytes());
    bytes.extend(checksum::from_reader(&bytes[..])?.to_le_bytes());
    files::replace(path, |file| {
        file.write_all(&bytes).and_then(|()| file.sync_all())
    })
}

/// Whether the cache makes files of this name. Its folder may hold other programs' compiled code too.
pub fn is_cache_file(name: &str) -> bool {
    let is_hex = |text: &str, length| {
        text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let stem = name
        .strip_suffix(EXTENSION)
        .or_else(|| name.strip_suffix(&format!(".{NOTE_EXTENSION}")));
    let Some((component, engine)) = stem.and_then(|stem| stem.rsplit_once('-')) else {
        return false;
    };
    is_hex(engine, 16) && (component.starts_with("built-in-") || is_hex(component, 64))
}

/// A failure is ignored, since the file is then only dropped sooner.
pub fn mark_as_used(path: &Utf8Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Keeps the files that are `in_use`, and of the others those that were used last.
pub fn prune(dir: &Utf8Path, in_use: &[Utf8PathBuf], now: SystemTime) -> Result<()> {
    let age = |path: &Utf8Path| {
        Some(
            now.duration_since(path.metadata().ok()?.modified().ok()?)
                .unwrap_or_default(),
        )
    };
    let is_spare =
        |path: &Utf8PathBuf| path.file_name().is_some_and(is_cache_file) && !in_use.contains(path);
    let others = files::list(dir, EXTENSION)?.into_iter().filter(is_spare);
    let mut others = Vec::from_iter(others.filter_map(|path| Some((age(&path)?, path))));
    others.sort();
    for (_, (_, path)) in others
        .iter()
        .enumerate()
        .filter(|(rank, (age, _))| *rank >= SPARE_FILES || *age > SPARE_FOR)
    {
        files::remove(&path.with_extension(NOTE_EXTENSION))?;
        files::remove(path)?;
    }
    Ok(())
}

fn number_at(file: &File, offset: u64) -> Option<u64> {
    let mut bytes = [0; NUMBER_BYTES as usize];
    file.read_exact_at(&mut bytes, offset)
        .ok()
        .map(|()| u64::from_le_bytes(bytes))
}

fn is_private(meta: &Metadata) -> bool {
    meta.uid() == rustix::process::geteuid().as_raw() && meta.mode() & 0o022 == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn what_is_in_use_stays_and_so_do_the_last_few_others_for_a_week() {
        let (scratch, start) = (Scratch::new(), SystemTime::now());
        let path = |name: &str| {
            scratch
                .dir
                .join(format!("built-in-{name}-0123456789abcdef.cwasm"))
        };
        for (hours, name) in (0..).zip(["used", "a", "b", "c", "d", "e", "f"]) {
            File::create(path(name))
                .unwrap()
                .set_modified(start - Duration::from_secs(3600 * (10 - hours)))
                .unwrap();
        }
        scratch.write("built-in-b-0123456789abcdef.checked", "");
        mark_as_used(&path("a"));
        let left_after = |time| {
            prune(&scratch.dir, &[path("used")], start + time).unwrap();
            let names = [EXTENSION, NOTE_EXTENSION]
                .into_iter()
                .flat_map(|end| files::list(&scratch.dir, end).unwrap());
            Vec::from_iter(names.map(|path| {
                path.file_stem()
                    .unwrap()
                    .split('-')
                    .nth(2)
                    .unwrap()
                    .to_owned()
            }))
        };
        assert_eq!(left_after(Duration::ZERO), ["a", "d", "e", "f", "used"]);
        assert_eq!(
            left_after(SPARE_FOR - Duration::from_secs(60)),
            ["a", "used"]
        );
    }

    #[test]
    fn only_a_large_settled_and_unchanged_file_is_spared_its_check() {
        let scratch = Scratch::new();
        let (path, later) = (
            scratch.dir.join("a.cwasm"),
            SystemTime::now() + 100 * SETTLED_AFTER,
        );
        let is_spared = |size, now, passes| {
            File::create(&path).unwrap().set_len(size).unwrap();
            assert_eq!(
                is_sound(&path, &path.metadata().unwrap(), now, || passes),
                passes
            );
            is_sound(&path, &path.metadata().unwrap(), now, || false)
        };
        assert!(!is_spared(ALWAYS_CHECKED_BYTES, later, true));
        assert!(!is_spared(
            ALWAYS_CHECKED_BYTES + 1,
            SystemTime::now(),
            true
        ));
        assert!(is_spared(ALWAYS_CHECKED_BYTES + 2, later, true));
        assert!(!is_spared(ALWAYS_CHECKED_BYTES + 3, later, false));
    }
}
