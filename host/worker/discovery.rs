//! Finds the checkouts that the timer and the diagnostic commands look at.

use std::collections::BTreeSet;

use anyhow::Result;

use super::follow::is_followed;
use super::followed::FollowRecord;
use crate::config::Config;
use crate::git::Repository;
use crate::state::State;
use crate::track::inventory;

/// How far below `root` repositories are looked for.
const ROOT_DEPTH: usize = 4;

/// Every checkout that hooks follow.
pub fn followed(state: &State, config: &Config) -> Result<Vec<Repository>> {
    let mut followed = Vec::new();
    for repository in known(state, config)? {
        if is_followed(state, config, &repository)? {
            followed.push(repository);
        }
    }
    Ok(followed)
}

/// The checkouts that we have a record of, and those found under `root`.
pub fn known(state: &State, config: &Config) -> Result<Vec<Repository>> {
    let mut tops: BTreeSet<_> = FollowRecord::all(state)?
        .into_iter()
        .map(|known| known.top)
        .collect();
    // A checkout whose record is damaged shows only by its indexes.
    let indexed = inventory::all_targets(state)?
        .into_iter()
        .filter_map(|target| Repository::find(&target.project));
    tops.extend(indexed.map(|repository| repository.top));
    let mut level = Vec::from_iter(config.root());
    for depth in 0..=ROOT_DEPTH {
        let (checkouts, mut others): (Vec<_>, Vec<_>) = level
            .into_iter()
            .partition(|dir| Repository::open(dir).is_some());
        // We do not look for repositories inside a repository, except inside `root` itself.
        others.extend(checkouts.iter().filter(|_| depth == 0).cloned());
        tops.extend(checkouts);
        let entries = others
            .iter()
            .flat_map(|dir| dir.read_dir_utf8())
            .flatten()
            .flatten();
        let folders = entries.filter(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir()) && !entry.file_name().starts_with('.')
        });
        level = folders
            .map(|entry| entry.into_path())
            .filter(|dir| !config.is_excluded(dir))
            .collect();
    }
    Ok(tops
        .iter()
        .filter_map(|top| Repository::open(top))
        .collect())
}
