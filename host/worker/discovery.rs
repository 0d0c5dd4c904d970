//! Finds the checkouts that the timer (a scheduled `sync --all`) and the diagnostic commands look
//! at.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::follow;
use super::follow_record::FollowRecord;
use crate::config::Config;
use crate::git::Repository;
use crate::state::State;
use crate::track::inventory;

/// How many levels of folders below the config's `root` are searched for checkouts.
const MAX_DEPTH_BELOW_ROOT: usize = 4;

/// Returns every checkout that hooks and the timer keep up to date.
pub fn followed_checkouts(state: &State, config: &Config) -> Result<Vec<Repository>> {
    let mut followed = Vec::new();
    for checkout in known_checkouts(state, config)? {
        if follow::is_followed(state, config, &checkout)? {
            followed.push(checkout);
        }
    }
    Ok(followed)
}

/// Returns the checkouts that have a `FollowRecord` (the user's choice of what to keep up to date
/// there) or an index, or lie under the config's `root`.
pub fn known_checkouts(state: &State, config: &Config) -> Result<Vec<Repository>> {
    let mut top_folders = BTreeSet::new();
    for record in FollowRecord::load_all(state)? {
        top_folders.insert(record.top);
    }
    // A checkout whose `FollowRecord` is damaged can be found only through its indexes.
    for target in inventory::all_targets(state)? {
        if let Some(checkout) = Repository::find(&target.project) {
            top_folders.insert(checkout.top);
        }
    }
    if let Some(root) = config.root() {
        top_folders.extend(find_checkouts_under(root, config));
    }

    // A recorded checkout may have been deleted since, and is then left out.
    let checkouts: Vec<Repository> = top_folders
        .iter()
        .filter_map(|top| Repository::open(top))
        .collect();
    Ok(checkouts)
}

/// Searches `root` breadth first, down to `MAX_DEPTH_BELOW_ROOT`, and returns the top folder of
/// each checkout.
fn find_checkouts_under(root: Utf8PathBuf, config: &Config) -> Vec<Utf8PathBuf> {
    let mut top_folders = Vec::new();
    let mut current_level = vec![root];
    for depth in 0..=MAX_DEPTH_BELOW_ROOT {
        let mut next_level = Vec::new();
        for folder in current_level {
            let is_checkout = Repository::open(&folder).is_some();
            let is_root = depth == 0;
            // Checkouts inside a checkout are not looked for, but `root` is always searched.
            if is_root || !is_checkout {
                next_level.extend(searchable_subfolders(&folder, config));
            }
            if is_checkout {
                top_folders.push(folder);
            }
        }
        current_level = next_level;
    }
    top_folders
}

/// Returns the subfolders that are neither hidden nor excluded. An unreadable folder has none.
fn searchable_subfolders(folder: &Utf8Path, config: &Config) -> Vec<Utf8PathBuf> {
    let Ok(entries) = folder.read_dir_utf8() else {
        return Vec::new();
    };

    let mut subfolders = Vec::new();
    for entry in entries.flatten() {
        let is_folder = entry.file_type().is_ok_and(|file_type| file_type.is_dir());
        let is_hidden = entry.file_name().starts_with('.');
        if is_folder && !is_hidden && !config.is_excluded(entry.path()) {
            subfolders.push(entry.into_path());
        }
    }
    subfolders
}
