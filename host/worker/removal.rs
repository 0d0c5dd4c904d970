//! Removes indexes together with their jobs, on request or because their worktree has been deleted.
//! A removal that fails is recorded in the index directory, so that it can be tried again.
//!
//! A backend that is reached over HTTP counts as a *shared server*, whose indexes other people use
//! too.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;

use super::follow_record::FollowRecord;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::Target;
use crate::provider::Removal;
use crate::track::inventory;
use crate::{error, log};

/// The time limit for removing a deleted worktree's index. It is short because the removal runs as
/// part of a `sync`, whose user has not asked for it.
const WORKTREE_REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);

/// Removes the index and its jobs. An index on a shared server stays, and only its local state is
/// deleted.
pub fn remove_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> Result<Removal> {
    if entry.backend.is_shared() {
        delete_local_state(app, &Target::new(project, &entry.name))?;
        return Ok(Removal::LeftOnSharedServer);
    }
    remove_index_even_if_shared(app, entry, project)
}

/// Removes the index and its jobs, even from a shared server. Call this directly only if the user
/// has named the provider in `remove`.
pub fn remove_index_even_if_shared(
    app: &App,
    entry: &ProviderEntry,
    project: &Utf8Path,
) -> Result<Removal> {
    let target = Target::new(project, &entry.name);
    app.queue().cancel(&target)?;
    let result = match app.loader.load(entry) {
        Ok(provider) => crate::provider::removal::remove_index(&provider, project),
        Err(failure) => Err(failure),
    };

    // A failure on a shared server is not recorded, because `cleanup` retries every recorded
    // removal, and must not remove a shared index.
    if let Err(failure) = &result
        && !entry.backend.is_shared()
    {
        let message = log::clean(&error::format_with_remedy(failure));
        // An error here is ignored, so that the removal's own error is reported.
        let _ = app.index_dir(&target).store_failed_removal(message);
    }
    result
}

/// Deletes the target's jobs and index directory, without telling any backend.
pub fn delete_local_state(app: &App, target: &Target) -> Result<()> {
    app.queue().cancel(target)?;
    if app.index_dir(target).exists() {
        app.lock_index_dir(target)?.delete()?;
    }
    Ok(())
}

/// Removes the indexes of the linked worktrees that git no longer lists. If `only_repository` is
/// `None`, this covers every repository. Returns a message for each removal that failed. The next
/// call tries those removals again.
pub fn remove_indexes_of_deleted_worktrees(
    app: &App,
    only_repository: Option<&Repository>,
) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    for worktree in FollowRecord::load_worktrees(&app.state)? {
        if let Some(repository) = only_repository
            && repository.common_dir != worktree.common_dir
        {
            continue;
        }
        if worktree.is_deleted_worktree() {
            failures.extend(clean_up_worktree(app, &worktree)?);
        }
    }
    Ok(failures)
}

/// Removes a deleted worktree's indexes and, if that succeeds, the `FollowRecord`s that make hooks
/// keep them up to date. Returns a message for each removal that failed.
fn clean_up_worktree(app: &App, worktree: &FollowRecord) -> Result<Vec<String>> {
    // The indexes at this path then belong to the new repository, and stay.
    let has_new_repository_at_path = Repository::open(&worktree.top).is_some();
    if has_new_repository_at_path {
        worktree.delete_worktree_record(&app.state)?;
        return Ok(Vec::new());
    }

    let targets = targets_of_deleted_worktree(app, worktree)?;
    for target in &targets {
        let has_running_job = app.index_dir(target).is_locked();
        // While a config file is missing, its providers only look unconfigured.
        let provider_may_be_in_missing_config_file = app
            .config
            .missing_file_warning_for(&target.provider)
            .is_some();
        if has_running_job || provider_may_be_in_missing_config_file {
            // The worktree's record stays, so the next call tries again.
            return Ok(Vec::new());
        }
    }

    let mut failures = Vec::new();
    for target in &targets {
        if let Some(failure) = remove_worktree_index(app, target)? {
            failures.push(failure);
        }
    }

    if failures.is_empty() {
        let mut folders: BTreeSet<_> = targets.iter().map(|target| &target.project).collect();
        folders.insert(&worktree.top);
        for folder in folders {
            FollowRecord::delete(&app.state, folder)?;
        }
    }
    Ok(failures)
}

/// Returns the targets in a deleted worktree that may have an index or a job.
fn targets_of_deleted_worktree(app: &App, worktree: &FollowRecord) -> Result<BTreeSet<Target>> {
    let mut targets = BTreeSet::new();
    for target in inventory::all_targets(&app.state)? {
        let project = &target.project;
        let is_deleted_subfolder = project.starts_with(&worktree.top) && !project.exists();
        let belongs_to_worktree = *project == worktree.top
            || worktree.synced_projects.contains(project)
            || is_deleted_subfolder;
        if belongs_to_worktree {
            targets.insert(target);
        }
    }
    // A provider may have a queued job, but no index directory yet.
    for entry in &app.config.providers {
        targets.insert(Target::new(&worktree.top, &entry.name));
    }
    Ok(targets)
}

/// Removes one index of a deleted worktree, and logs the result. Returns the logged message if the
/// removal failed, and `None` otherwise.
fn remove_worktree_index(app: &App, target: &Target) -> Result<Option<String>> {
    let mut entry = match app.config.provider(&target.provider) {
        Some(entry) if app.index_dir(target).exists() => entry.clone(),
        // The provider is not configured, or has no index here, so there is no backend to tell.
        _ => {
            delete_local_state(app, target)?;
            return Ok(None);
        }
    };
    let timeout = match entry.limits.timeout {
        Some(configured_timeout) => configured_timeout.min(WORKTREE_REMOVAL_TIMEOUT),
        None => WORKTREE_REMOVAL_TIMEOUT,
    };
    entry.limits.timeout = Some(timeout);
    let result = remove_index(app, &entry, &target.project);

    let prefix = format!("{} — git no longer lists this worktree", target.project);
    let name = &entry.name;
    let message = match &result {
        Ok(Removal::Confirmed | Removal::Unverified(_)) => {
            format!("{prefix}; dropped its index in {name}")
        }
        // The MCP server has no tool that removes an index. Our index directory stays, so `cleanup`
        // can show it.
        Ok(Removal::Impossible) => format!("{prefix}, but {name} cannot remove its index"),
        Ok(Removal::SharedWith(other_project)) => {
            format!("{prefix}; {other_project} uses the same index in {name}, which stays")
        }
        Ok(Removal::LeftOnSharedServer) => {
            format!("{prefix}; its index in {name} is the team's, and stays")
        }
        Err(failure) => {
            let reason = error::format_with_remedy(failure);
            format!("{prefix}, but its index in {name} is still there: {reason}")
        }
    };
    log::event("remove", &message);

    match result {
        Ok(_) => Ok(None),
        Err(_) => Ok(Some(message)),
    }
}
