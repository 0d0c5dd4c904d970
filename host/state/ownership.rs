//! Checks whether the folder in `CODEINDEX_SYNC_STATE` can safely become the state folder. The user
//! may have named a folder that holds other files, such as the home folder or `/tmp`.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use camino::Utf8Path;

use super::files;
use crate::error::problem;

/// The names of the entries that this program creates at the top of the state folder.
const OWN_ENTRY_NAMES: &[&str] = &[
    "cache",
    "checkouts",
    "format",
    "handshake",
    "id",
    "indexes",
    "jobs",
    "links.json",
    "locks",
    "migrated",
    "no-handshake",
    "parked",
    "path",
    "plugins",
    "repo-hooks",
    "run",
    "setup.json",
    "sync.log",
    "sync.log.1",
    "sync.log.lock",
    "tools",
    "wakeups",
    "warm",
    "watchers",
    "worker.json",
    "worktrees",
];
/// The names that version 0.5 created there, besides those in `OWN_ENTRY_NAMES`.
const VERSION_0_5_ENTRY_NAMES: &[&str] = &["failed", "processing", "queue", "worker.lock"];

/// Files in `locks/` that this program creates in ordinary use, and so identify a state folder.
const COMMON_LOCK_NAMES: [&str; 3] = ["followed", "queue", "drain"];

/// How much of a log file is read to find the timestamp at its start.
const LOG_PREFIX_BYTES: u64 = 100;

/// Whether a state folder belongs to this program alone.
#[derive(PartialEq)]
pub(super) enum FolderOwnership {
    /// Some release of this program created the folder, and it holds nothing else.
    Exclusive,
    /// The user may keep other files in the folder, so its mode must not change. The entries that
    /// this program creates in it are private anyway.
    MayBeShared,
}

/// Returns whether this program creates an entry with this name at the top of the state folder.
pub fn is_own_entry(name: &str) -> bool {
    OWN_ENTRY_NAMES.contains(&name)
}

/// Determines who owns a folder that lacks the valid `format` file of a state folder. Fails
/// if the folder holds someone else's file under a name that this program needs. An empty or
/// missing folder is `MayBeShared`, since nothing shows that it is this program's alone.
pub(super) fn check(dir: &Utf8Path) -> Result<FolderOwnership> {
    let entries = files::list_all(dir)?;
    let names: Vec<&str> = entries
        .iter()
        .filter_map(|entry| entry.file_name())
        .collect();

    if looks_like_state_folder(dir) {
        let has_only_own_entries = names
            .iter()
            .all(|name| is_own_entry(name) || VERSION_0_5_ENTRY_NAMES.contains(name));
        if has_only_own_entries {
            return Ok(FolderOwnership::Exclusive);
        }
        return Ok(FolderOwnership::MayBeShared);
    }

    ensure_no_name_clash(dir, &names)?;
    Ok(FolderOwnership::MayBeShared)
}

/// Fails if any of `names`, the entries of a folder that is not a state folder yet, is a name that
/// this program needs.
fn ensure_no_name_clash(dir: &Utf8Path, names: &[&str]) -> Result<()> {
    for &name in names {
        if !is_own_entry(name) {
            continue;
        }
        // Someone else's `cache` can be shared, since this program touches only its own files
        // there. An empty file can be replaced, since it has no content to lose.
        let is_harmless = name == "cache" || is_empty_file(&dir.join(name));
        if is_harmless {
            continue;
        }
        // If there is a valid `format` file by now, the entry is this program's after all: another
        // process has set up the folder since `State::prepare` read `format`.
        if has_valid_format_file(dir) {
            continue;
        }

        return Err(problem(
            format!(
                "{dir} cannot be the state folder: codeindex-sync needs the name \"{name}\" in it, \
                 but the existing \"{name}\" is not ours"
            ),
            format!(
                "set CODEINDEX_SYNC_STATE to a folder of its own, such as {dir}/codeindex-sync"
            ),
        ));
    }
    Ok(())
}

fn is_empty_file(path: &Utf8Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
}

fn has_valid_format_file(dir: &Utf8Path) -> bool {
    std::fs::read_to_string(dir.join("format")).is_ok_and(|text| text.trim().parse::<u32>().is_ok())
}

/// Recognises a state folder that has no valid `format` file: because that file is damaged, because
/// only the indexes were restored, or because version 0.5 created the folder.
fn looks_like_state_folder(dir: &Utf8Path) -> bool {
    let has_lock_file = COMMON_LOCK_NAMES
        .iter()
        .any(|name| dir.join("locks").join(name).exists());

    // An unreadable `indexes` is no sign of a state folder, so the error is ignored.
    let index_dirs = files::list_all(&dir.join("indexes")).unwrap_or_default();
    let has_index = index_dirs.iter().any(|index_dir| {
        index_dir.join("record.json").exists() && index_dir.join("snapshot").exists()
    });

    has_lock_file || has_index || looks_like_own_log(&dir.join("sync.log"))
}

/// Returns whether the file starts as this program's log does: with a timestamp, and then ` [`.
fn looks_like_own_log(path: &Utf8Path) -> bool {
    let Ok(file) = std::fs::File::open(path) else {
        return false;
    };
    let reader = BufReader::new(file.take(LOG_PREFIX_BYTES));
    let Some(Ok(first_line)) = reader.lines().next() else {
        return false;
    };
    let Some((timestamp, _)) = first_line.split_once(" [") else {
        return false;
    };
    timestamp.parse::<jiff::Timestamp>().is_ok()
}
