//! The `remove` operation, which drops a project's indexes and stops following the project, so that
//! hooks and the timer of `schedule` do not index it again. `claim`, `unclaim` and `cleanup` also
//! drop indexes through this module.

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::{Folder, StepRecorder};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::{problem, shell_quote};
use crate::model::Target;
use crate::paths;
use crate::provider::Removal;
use crate::track::inventory;
use crate::worker::follow::{self, FollowScope};
use crate::worker::removal;

/// A step that `run` reports.
pub enum RemoveStep {
    /// An index was removed.
    Dropped(DroppedIndex),
    /// An index could not be removed. The other providers' indexes are still tried.
    Failed(anyhow::Error),
    /// The project is still on disk, and hooks no longer follow it.
    Unfollowed,
}

/// An index that has been removed.
pub struct DroppedIndex {
    pub target: Target,
    pub certainty: RemovalCertainty,
}

/// How sure we are that a backend no longer has an index.
pub enum RemovalCertainty {
    Confirmed,
    /// The backend accepted the removal. The text says why no listing confirms it.
    Unverified(String),
    /// The index's provider is no longer configured, so we could delete only our own files.
    ProviderNotConfigured,
    /// The index is on a server that other users share, so we left it there and deleted only our
    /// own files.
    LeftOnSharedServer,
}

/// Drops the indexes of the project at `path`, which need not exist any more, and stops following
/// the project. If `provider` is `None`, every provider's index is dropped. Fails if there is no
/// index to drop.
pub fn run(
    app: &App,
    path: &Utf8Path,
    provider: Option<&str>,
    on_step: impl FnMut(&RemoveStep),
) -> Result<Vec<RemoveStep>> {
    let mut steps = StepRecorder::new(on_step);
    let config = &app.config;
    let providers_to_unfollow = FollowScope::for_provider_option(provider);
    let is_provider_named = provider.is_some();

    let real_path = paths::resolve_symlinks(&paths::absolute(path)?);
    // There is no `Folder` if the project has been deleted, or is not in a checkout. `real_path`
    // then serves as both the checkout's top folder and the project.
    let folder = Folder::from_path(path).ok();
    let top = match &folder {
        Some(folder) => &folder.checkout.top,
        None => &real_path,
    };
    // A target is a project and a provider. These are the targets that the config has for `folder`.
    let configured_targets = match &folder {
        Some(folder) => folder.targets(config),
        None => Vec::new(),
    };

    let mut still_followed_targets = Vec::new();
    for entry in providers_to_try(config, provider)? {
        let project = match &folder {
            Some(folder) => folder.project_for(config, entry),
            None => real_path.clone(),
        };
        // In a linked worktree, most providers' project is the main worktree. The user did not name
        // the main worktree, so its index must stay.
        let is_in_named_checkout = project.starts_with(top);
        if !is_in_named_checkout {
            continue;
        }

        let target = Target::new(&project, &entry.name);
        let is_known_target =
            configured_targets.contains(&target) || app.index_dir(&target).exists();
        // A provider that the user named may have an index that the state folder does not know of,
        // so ask that provider.
        let should_drop =
            is_known_target || (is_provider_named && may_have_index(app, entry, &project));
        if !should_drop {
            continue;
        }

        // On a full disk, `follow::stop` fails until an index has been deleted. So after an error,
        // try again once the loop has ended.
        if follow::stop(&app.state, &target, providers_to_unfollow).is_err() {
            still_followed_targets.push(target.clone());
        }
        steps.record(drop_target(app, entry, target, is_provider_named)?);
    }

    if !is_provider_named {
        drop_indexes_of_unconfigured_providers(app, top, &mut steps)?;
    }
    for target in &still_followed_targets {
        follow::stop(&app.state, target, providers_to_unfollow)?;
    }

    if steps.recorded().is_empty() {
        return Err(problem(
            format!("no index of {real_path} is known"),
            "find the index in `codeindex-sync list --all`, and pass its provider with --provider",
        ));
    }
    let is_still_on_disk = folder.is_some();
    if is_still_on_disk {
        steps.record(RemoveStep::Unfollowed);
    }
    Ok(steps.into_vec())
}

/// Returns the provider with this name. If `name` is `None`, returns all configured and on-demand
/// providers.
fn providers_to_try<'a>(config: &'a Config, name: Option<&str>) -> Result<Vec<&'a ProviderEntry>> {
    match name {
        Some(name) => Ok(vec![config.require_provider(name)?]),
        None => Ok(config.every_provider().collect()),
    }
}

/// Drops one index for `run`, and returns the step to report. An index on a shared server is
/// dropped there only if `is_provider_named` is set.
fn drop_target(
    app: &App,
    entry: &ProviderEntry,
    target: Target,
    is_provider_named: bool,
) -> Result<RemoveStep> {
    let removal_result = if is_provider_named {
        removal::remove_index_even_if_shared(app, entry, &target.project)
    } else {
        removal::remove_index(app, entry, &target.project)
    };

    // Delete our own files even if the server has no way to remove the index, since the user asked
    // for this project's removal. Other operations keep them, so that `cleanup` can show the index.
    if let Ok(Removal::Impossible) = removal_result {
        removal::delete_local_state(app, &target)?;
    }

    match require_removed(target, removal_result) {
        Ok(dropped_index) => Ok(RemoveStep::Dropped(dropped_index)),
        Err(failure) => Ok(RemoveStep::Failed(failure)),
    }
}

/// Drops the indexes of `project` whose providers are no longer configured.
fn drop_indexes_of_unconfigured_providers(
    app: &App,
    project: &Utf8Path,
    steps: &mut StepRecorder<RemoveStep>,
) -> Result<()> {
    for target in inventory::all_targets(&app.state)? {
        if target.project == project && app.config.provider(&target.provider).is_none() {
            let dropped_index = drop_index_of_unconfigured_provider(app, target)?;
            steps.record(RemoveStep::Dropped(dropped_index));
        }
    }
    Ok(())
}

/// Deletes our own files and jobs for a target whose provider is no longer configured. Without the
/// provider's entry, its backend cannot be reached.
pub(super) fn drop_index_of_unconfigured_provider(
    app: &App,
    target: Target,
) -> Result<DroppedIndex> {
    removal::delete_local_state(app, &target)?;
    Ok(DroppedIndex {
        target,
        certainty: RemovalCertainty::ProviderNotConfigured,
    })
}

/// Returns whether the provider may have an index of `project`. Returns `true` also if the provider
/// has no listing, or if its listing fails.
pub(super) fn may_have_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> bool {
    let lookup = app
        .loader
        .ask(entry, |provider| provider.find_project(project));
    match lookup {
        Ok(listed_project) => listed_project.is_some(),
        Err(_) => true,
    }
}

/// Removes the provider's index of `project`, and its jobs. Fails if the index could not be
/// removed. An index on a shared server stays there, and only our own files are deleted.
pub(super) fn drop_index(
    app: &App,
    entry: &ProviderEntry,
    project: &Utf8Path,
) -> Result<DroppedIndex> {
    let target = Target::new(project, &entry.name);
    let removal_result = removal::remove_index(app, entry, project);
    require_removed(target, removal_result)
}

/// Converts the result of a removal to a `DroppedIndex`. Returns an error if the removal failed,
/// was impossible, or was skipped because another project uses the index.
pub(super) fn require_removed(
    target: Target,
    removal_result: Result<Removal>,
) -> Result<DroppedIndex> {
    let project = &target.project;
    let provider = &target.provider;
    let removal =
        removal_result.with_context(|| format!("cannot remove the index of {project}"))?;

    let certainty = match removal {
        Removal::Confirmed => RemovalCertainty::Confirmed,
        Removal::Unverified(reason) => RemovalCertainty::Unverified(reason),
        Removal::LeftOnSharedServer => RemovalCertainty::LeftOnSharedServer,
        Removal::Impossible => {
            return Err(problem(
                format!("{provider} has no way to remove the index of {project}"),
                "add tools.remove to the provider's entry, or delete the index in the backend itself; `codeindex-sync remove` deletes only the local record of the index",
            ));
        }
        Removal::SharedWith(other_project) => {
            let message = format!(
                "cannot remove the index of {project}: {other_project} uses the same index"
            );
            let remedy = format!(
                "to drop it for both: codeindex-sync remove {}",
                shell_quote(&other_project)
            );
            return Err(problem(message, remedy));
        }
    };
    Ok(DroppedIndex { target, certainty })
}
