//! Removes indexes, and keeps each removal that fails on record until it is done.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;

use super::followed::FollowRecord;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::Target;
use crate::provider::Removal;
use crate::provider::removal;
use crate::track::inventory;
use crate::{error, log};

/// Bounds the removal of a deleted worktree's index, since some unrelated `sync` is waiting for it.
const UNASKED_TIMEOUT: Duration = Duration::from_secs(120);

/// Removes the index and its jobs. Of a team's index, only our own records go.
pub fn drop_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> Result<Removal> {
    match entry.backend.is_http() {
        true => {
            drop_own_records(app, &Target::new(project, &entry.name)).map(|()| Removal::LeftToTeam)
        }
        false => drop_even_if_shared(app, entry, project),
    }
}

/// Only for a user who has named the provider in `remove`.
pub fn drop_even_if_shared(
    app: &App,
    entry: &ProviderEntry,
    project: &Utf8Path,
) -> Result<Removal> {
    let target = Target::new(project, &entry.name);
    app.queue().cancel(&target)?;
    let removal = app
        .loader
        .load(entry)
        .and_then(|provider| removal::remove_index(&provider, project));
    // The note would have `cleanup` try again, which it must not do on a team's server.
    if let Some(failure) = removal.as_ref().err().filter(|_| !entry.backend.is_http()) {
        // A failure to write the note is ignored, so that the removal's own error is reported.
        let _ = app
            .slot(&target)
            .store_failed_removal(log::clean(&error::format_with_remedy(failure)));
    }
    removal
}

/// Deletes the target's slot and jobs without telling any backend.
pub fn drop_own_records(app: &App, target: &Target) -> Result<()> {
    app.queue().cancel(target)?;
    if app.slot(target).exists() {
        app.lock_slot(target)?.delete()
    } else {
        Ok(())
    }
}

/// Drops the indexes of linked worktrees that git no longer lists: those of one repository, or
/// of all. Returns what failed, which the next call tries again.
pub fn drop_unlisted_worktrees(app: &App, only: Option<&Repository>) -> Result<Vec<String>> {
    let state = &app.state;
    let is_wanted = |worktree: &FollowRecord| {
        only.is_none_or(|repository| repository.common_dir == worktree.common_dir)
    };
    let mut failures = Vec::new();
    for worktree in FollowRecord::worktrees(state)?
        .into_iter()
        .filter(is_wanted)
        .filter(FollowRecord::is_unlisted)
    {
        // A clone now stands at this path, and the indexes have become its own.
        if Repository::open(&worktree.top).is_some() {
            worktree.forget_worktree(state)?;
            continue;
        }
        let mut targets = BTreeSet::from_iter(inventory::all_targets(state)?);
        targets.extend(
            app.config
                .providers
                .iter()
                .map(|provider| Target::new(&worktree.top, &provider.name)),
        );
        let went_with_it =
            |project: &Utf8Path| project.starts_with(&worktree.top) && !project.exists();
        targets.retain(|Target { project, .. }| {
            *project == worktree.top
                || worktree.synced_projects.contains(project)
                || went_with_it(project)
        });
        let must_wait = |target: &Target| {
            app.slot(target).is_locked() || app.config.why_unconfigured(&target.provider).is_some()
        };
        if targets.iter().any(must_wait) {
            continue;
        }
        let failed_before = failures.len();
        for target in &targets {
            failures.extend(drop_with_worktree(app, target)?);
        }
        if failures.len() == failed_before {
            let folders = targets
                .iter()
                .map(|target| &target.project)
                .chain([&worktree.top]);
            BTreeSet::from_iter(folders)
                .into_iter()
                .try_for_each(|folder| FollowRecord::forget(state, folder))?;
        }
    }
    Ok(failures)
}

/// Drops one index of a deleted worktree, and logs the result. Returns the logged line if the removal failed.
fn drop_with_worktree(app: &App, target: &Target) -> Result<Option<String>> {
    let slot = app.slot(target);
    let Some(entry) = app
        .config
        .provider(&target.provider)
        .filter(|_| slot.exists())
    else {
        return drop_own_records(app, target).map(|()| None);
    };
    let deadline = entry
        .limits
        .timeout
        .map_or(UNASKED_TIMEOUT, |timeout| timeout.min(UNASKED_TIMEOUT));
    let mut entry = entry.clone();
    entry.limits.timeout = Some(deadline);
    let removal = drop_index(app, &entry, &target.project);
    let ending = match &removal {
        // The index's record stays, for `cleanup` to show.
        Ok(Removal::Impossible) => format!(", but {} cannot remove its index", entry.name),
        Ok(Removal::SharedWith(sharer)) => format!(
            "; {sharer} uses the same index in {}, which stays",
            entry.name
        ),
        Ok(Removal::LeftToTeam) => {
            format!("; its index in {} is the team's, and stays", entry.name)
        }
        Ok(_) => format!("; dropped its index in {}", entry.name),
        Err(failure) => format!(
            ", but its index in {} is still there: {}",
            entry.name,
            error::format_with_remedy(failure)
        ),
    };
    let line = format!(
        "{} — git no longer lists this worktree{ending}",
        target.project
    );
    log::event("remove", &line);
    Ok(removal.is_err().then_some(line))
}
