//! Whether a folder that a variable names can become the state folder. It may be the user's home, or `/tmp`.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use camino::Utf8Path;

use super::files;
use crate::error::problem;

const OWN_NAMES: &str = "cache checkouts format handshake id indexes jobs links.json locks no-handshake parked path \
    plugins repo-hooks run sync.log sync.log.1 sync.log.lock tools wakeups warm watchers worker.json worktrees";
const NAMES_OF_0_5: [&str; 4] = ["failed", "processing", "queue", "worker.lock"];

#[derive(PartialEq)]
pub(super) enum Contents {
    /// An earlier release has made the folder, or we have.
    OnlyOurs,
    /// The user has made it. Its mode stays, and what we put into it is private by itself.
    MayBeShared,
}

/// Whether we make an entry of this name at the top of the state folder.
pub fn is_own_entry(name: &str) -> bool {
    OWN_NAMES.split_whitespace().any(|own| own == name)
}

/// For a folder without a valid `format`. It fails if one of our names is taken by someone else's file.
pub(super) fn check(dir: &Utf8Path) -> Result<Contents> {
    let entries = files::list(dir, "")?;
    let names: Vec<&str> = entries
        .iter()
        .filter_map(|entry| entry.file_name())
        .collect();
    if has_signs_of_us(dir) {
        let is_all_ours = names
            .iter()
            .all(|name| is_own_entry(name) || NAMES_OF_0_5.contains(name));
        return Ok(if is_all_ours {
            Contents::OnlyOurs
        } else {
            Contents::MayBeShared
        });
    }
    for name in names {
        // In `cache` we touch only files with names of our own. An empty file holds nothing to lose.
        let is_harmless = name == "cache"
            || dir
                .join(name)
                .metadata()
                .is_ok_and(|meta| meta.is_file() && meta.len() == 0);
        // Another process may have begun to set the folder up since our caller looked.
        if is_own_entry(name) && !is_harmless && !has_valid_format(dir) {
            return Err(problem(
                format!("{dir} cannot be the state folder, since its \"{name}\" is not ours"),
                format!(
                    "set CODEINDEX_SYNC_STATE to a folder of its own, such as {dir}/codeindex-sync"
                ),
            ));
        }
    }
    Ok(Contents::MayBeShared)
}

fn has_valid_format(dir: &Utf8Path) -> bool {
    std::fs::read_to_string(dir.join("format")).is_ok_and(|text| text.trim().parse::<u32>().is_ok())
}

/// A state folder whose `format` is damaged, one that holds restored indexes, or 0.5's.
fn has_signs_of_us(dir: &Utf8Path) -> bool {
    let has_lock = ["followed", "queue", "drain"]
        .iter()
        .any(|name| dir.join("locks").join(name).exists());
    let slots = files::list(&dir.join("indexes"), "").unwrap_or_default();
    let has_slot = slots
        .iter()
        .any(|slot| slot.join("record.json").exists() && slot.join("snapshot").exists());
    has_lock || has_slot || starts_like_our_log(&dir.join("sync.log"))
}

fn starts_like_our_log(path: &Utf8Path) -> bool {
    let Ok(file) = std::fs::File::open(path) else {
        return false;
    };
    let line = BufReader::new(file.take(100))
        .lines()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    line.split_once(" [")
        .is_some_and(|(time, _)| time.parse::<jiff::Timestamp>().is_ok())
}
