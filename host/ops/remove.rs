//! Drops a project's indexes, and stops following it.

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::{Folder, Steps};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{problem, shell_quote};
use crate::model::Target;
use crate::paths;
use crate::provider::Removal;
use crate::track::inventory;
use crate::worker::follow::{self, FollowScope};
use crate::worker::removal;

pub enum Step {
    Dropped(Dropped),
    /// This index is still there. The other providers are tried all the same.
    Failed(anyhow::Error),
    /// The project is still on the disk, and hooks now leave it alone.
    Unfollowed,
}

pub struct Dropped {
    pub target: Target,
    pub certainty: Certainty,
}

/// How sure we are that an index is gone.
pub enum Certainty {
    Confirmed,
    /// The backend accepted the removal. The text says why no listing confirms it.
    Unverified(String),
    /// The index's provider is no longer configured, so we could delete only our own files.
    BackendNotTold,
    /// The index is on a shared server, so we deleted only our own files.
    LeftToTeam,
}

/// `path` need not exist any more. With None for `provider`, every provider's index goes.
pub fn run(
    app: &App,
    path: &Utf8Path,
    provider: Option<&str>,
    on_step: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let App { state, config, .. } = app;
        let (real, folder) = (
            paths::resolve_symlinks(&paths::absolute(path)?),
            Folder::at(path).ok(),
        );
        let top = folder.as_ref().map_or(&real, |folder| &folder.checkout.top);
        let routed = Vec::from_iter(folder.iter().flat_map(|folder| folder.targets(config)));
        let mut still_followed = Vec::new();
        let on_demand = config.on_demand.iter().filter(|_| provider.is_none());
        for entry in config
            .select_providers(provider)?
            .into_iter()
            .chain(on_demand)
        {
            let project = folder
                .as_ref()
                .map_or(real.clone(), |folder| folder.project_for(config, entry));
            let target = Target::new(&project, &entry.name);
            let is_known = routed.contains(&target) || app.index_dir(&target).exists();
            let may_be_listed = || {
                !matches!(
                    app.loader
                        .ask(entry, |provider| provider.find_project(&project)),
                    Ok(None)
                )
            };
            // In a linked worktree, most providers' project is the main checkout, which was not named.
            if project.starts_with(top) && (is_known || (provider.is_some() && may_be_listed())) {
                // On a full disk this fails until an index is gone, and is then tried again below.
                if follow::stop(state, &target, FollowScope::for_flag(provider)).is_err() {
                    still_followed.push(target.clone());
                }
                let drop = if provider.is_some() {
                    removal::remove_index_even_if_shared
                } else {
                    removal::remove_index
                };
                let removal = drop(app, entry, &project);
                // An index that can never be removed stays on record until the user names its project here.
                if let Ok(Removal::Impossible) = removal {
                    removal::delete_local_state(app, &target)?;
                }
                done.push(require_gone(target, removal).map_or_else(Step::Failed, Step::Dropped));
            }
        }
        for target in inventory::all_targets(state)? {
            if target.project == *top
                && provider.is_none()
                && config.provider(&target.provider).is_none()
            {
                done.push(Step::Dropped(drop_unconfigured(app, target)?));
            }
        }
        for target in &still_followed {
            follow::stop(state, target, FollowScope::for_flag(provider))?;
        }
        if done.is_empty() {
            return Err(problem(
                format!("no index of {real} is known"),
                "see `codeindex-sync list --all`, and name its --provider",
            ));
        }
        done.extend(folder.is_some().then_some(Step::Unfollowed));
        Ok(())
    })
}

/// Removes the index and its jobs, and fails if the index is still there.
pub(super) fn drop_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> Result<Dropped> {
    require_gone(
        Target::new(project, &entry.name),
        removal::remove_index(app, entry, project),
    )
}

pub(super) fn drop_unconfigured(app: &App, target: Target) -> Result<Dropped> {
    removal::delete_local_state(app, &target).map(|()| Dropped {
        target,
        certainty: Certainty::BackendNotTold,
    })
}

/// Turns each way of leaving the index in place into an error with a remedy.
pub(super) fn require_gone(target: Target, removal: Result<Removal>) -> Result<Dropped> {
    let Target { project, provider } = &target;
    match removal.with_context(|| format!("cannot remove the index of {project}"))? {
        Removal::Confirmed => Ok(Dropped {
            target,
            certainty: Certainty::Confirmed,
        }),
        Removal::Unverified(why) => Ok(Dropped {
            target,
            certainty: Certainty::Unverified(why),
        }),
        Removal::LeftToTeam => Ok(Dropped {
            target,
            certainty: Certainty::LeftToTeam,
        }),
        Removal::Impossible => Err(problem(
            format!("{provider} has no way to remove the index of {project}"),
            "give its entry a tools.remove, or use the backend's own means; `codeindex-sync remove` forgets it",
        )),
        Removal::SharedWith(sharer) => Err(problem(
            format!("cannot remove the index of {project}: {sharer} uses the same index"),
            format!(
                "to drop it for both: codeindex-sync remove {}",
                shell_quote(&sharer)
            ),
        )),
    }
}
