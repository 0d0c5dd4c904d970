//! Which projects are followed: kept up to date by hooks and the timer.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::followed::FollowRecord;
use crate::checkout::names;
use crate::config::{Config, ProviderEntry};
use crate::git::files::{FileListing, ListedPath};
use crate::git::{Git, Repository};
use crate::model::Target;
use crate::state::State;
use crate::track::inventory;

/// Which providers the user has asked to index a project.
#[derive(Clone, Copy)]
pub enum Following {
    /// Every provider that claims the project, including those configured later.
    EveryProvider,
    OneProvider,
}

impl Following {
    /// `OneProvider` if the command was given a `--provider`, and otherwise `EveryProvider`.
    pub fn for_flag(provider: Option<&str>) -> Self {
        if provider.is_some() {
            Self::OneProvider
        } else {
            Self::EveryProvider
        }
    }
}

/// Makes hooks and timers keep the target up to date.
pub fn start(state: &State, target: &Target, following: Following) -> Result<()> {
    let Some(repository) = Repository::find(&target.project) else {
        return Ok(());
    };
    FollowRecord::update(state, &repository, |followed| {
        match following {
            Following::EveryProvider => {
                followed.synced_projects.insert(target.project.clone());
                followed.removed_projects.remove(&target.project);
            }
            Following::OneProvider => drop(followed.synced_targets.insert(target.clone())),
        }
        followed.removed_targets.remove(target);
    })
}

/// Keeps hooks and timers from indexing the target again, even under `root`.
pub fn stop(state: &State, target: &Target, following: Following) -> Result<()> {
    let Some(repository) = Repository::find(&target.project).filter(|_| target.project.is_dir())
    else {
        return Ok(());
    };
    FollowRecord::update(state, &repository, |followed| {
        followed.removed_targets.insert(target.clone());
        if let Following::EveryProvider = following {
            followed.removed_projects.insert(target.project.clone());
        }
    })
}

pub fn was_stopped(state: &State, target: &Target) -> Result<bool> {
    let Some(repository) = Repository::find(&target.project) else {
        return Ok(false);
    };
    Ok(FollowRecord::find(state, &repository)?
        .is_some_and(|followed| followed.removed_targets.contains(target)))
}

pub fn is_followed(state: &State, config: &Config, repository: &Repository) -> Result<bool> {
    let was_asked =
        |known: FollowRecord| !known.synced_projects.is_empty() || !known.synced_targets.is_empty();
    Ok(
        FollowRecord::find(state, repository)?.is_some_and(was_asked)
            || is_followed_unasked(config, repository)
            || named_by_shared(config, repository).next().is_some(),
    )
}

/// The shared indexes whose entry names this checkout in its `projects`, wherever it lies.
fn named_by_shared(config: &Config, repository: &Repository) -> impl Iterator<Item = Target> {
    let names_projects =
        |entry: &ProviderEntry| entry.backend.is_http() && !entry.projects.is_empty();
    let is_possible = config.providers.iter().any(names_projects)
        && !repository.is_linked()
        && !config.is_excluded(&repository.top);
    let routed = if is_possible {
        config.route(repository, &repository.top)
    } else {
        Vec::new()
    };
    routed.into_iter().filter(move |target| {
        config
            .provider(&target.provider)
            .is_some_and(names_projects)
    })
}

/// Whether the checkout is followed just because it lies under `root`. A linked worktree is not: it
/// needs a sync or a search first.
fn is_followed_unasked(config: &Config, repository: &Repository) -> bool {
    !repository.is_linked() && config.is_under_root(&repository.top)
}

/// The jobs that activity in a followed checkout calls for, nested projects included.
pub fn targets(
    state: &State,
    config: &Config,
    repository: &Repository,
) -> Result<BTreeSet<Target>> {
    let FollowRecord {
        synced_projects: mut folders,
        synced_targets,
        removed_targets,
        removed_projects,
        is_recovered,
        ..
    } = FollowRecord::find(state, repository)?.unwrap_or_else(|| FollowRecord::new(repository));
    if folders.contains(&repository.top)
        || (is_followed_unasked(config, repository) && !is_recovered)
    {
        folders.insert(repository.top.clone());
        match marked_folders(config, repository) {
            Ok(marked) => folders.extend(marked),
            // Git could not list the markers, so use the projects that have an index. Their jobs will
            // meet the same failure, and report it.
            Err(_) => folders.extend(
                inventory::targets_in(state, repository)?
                    .into_iter()
                    .map(|target| target.project),
            ),
        }
    }
    let is_wanted = |target: &Target| {
        let is_its = |entry: &ProviderEntry| {
            entry.claims(&target.project)
                && (entry.indexes_worktrees() || repository.main_worktree().top == repository.top)
        };
        config.provider(&target.provider).is_some_and(is_its) && !removed_targets.contains(target)
    };
    // A team's server gets no project merely because it lies under `root`, or was once synced with another provider.
    let needs_no_asking = |target: &Target| {
        config
            .provider(&target.provider)
            .is_some_and(|entry| !entry.backend.is_http() || !entry.projects.is_empty())
    };
    let routed = folders
        .iter()
        .flat_map(|folder| config.route(repository, folder))
        .filter(needs_no_asking);
    Ok(routed
        .chain(named_by_shared(config, repository).filter(|_| !is_recovered))
        .filter(|target| !removed_projects.contains(&target.project))
        .chain(synced_targets)
        .filter(is_wanted)
        .collect())
}

/// Folders below the top level that hold a provider's marker.
fn marked_folders(config: &Config, repository: &Repository) -> Result<Vec<Utf8PathBuf>> {
    let markers: Vec<_> = config
        .providers
        .iter()
        .flat_map(|provider| &provider.marker.files)
        .collect();
    if markers.is_empty() {
        return Ok(Vec::new());
    }
    let pathspecs: Vec<_> = markers
        .iter()
        .map(|marker| format!(":(glob)*/**/{marker}"))
        .collect();
    let listing = FileListing::tracked_and_untracked(
        Git::in_dir(&repository.top),
        "",
        &Vec::from_iter(pathspecs.iter().map(String::as_str)),
    )?;
    let folder = |listed| {
        let (ListedPath::Tracked(path) | ListedPath::Untracked(path)) = listed else {
            return None;
        };
        let path = names::to_text(path);
        markers.iter().find_map(|marker| {
            Some(
                repository
                    .top
                    .join(path.strip_suffix(&format!("/{marker}"))?),
            )
        })
    };
    Ok(listing
        .iter()
        .filter_map(folder)
        .filter(|folder| !config.is_excluded(folder))
        .collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::app::App;
    use crate::testing::Scratch;

    fn two_providers(scratch: &Scratch) -> App {
        scratch
            .app(json!({"providers": [{"name": "a", "plugin": "p"}, {"name": "b", "plugin": "p", "alongside": true}]}))
    }

    fn following(app: &App, checkout: &Repository) -> Vec<String> {
        targets(&app.state, &app.config, checkout)
            .unwrap()
            .into_iter()
            .map(|target| target.provider)
            .collect()
    }

    #[test]
    fn asking_one_provider_gives_the_project_to_no_other() {
        let scratch = Scratch::new();
        let (app, checkout) = (two_providers(&scratch), scratch.checkout("elsewhere"));
        assert_eq!(following(&app, &checkout), [""; 0]);
        start(
            &app.state,
            &Target::new(&checkout.top, "b"),
            Following::OneProvider,
        )
        .unwrap();
        assert_eq!(following(&app, &checkout), ["b"]);
        start(
            &app.state,
            &Target::new(&checkout.top, "b"),
            Following::EveryProvider,
        )
        .unwrap();
        assert_eq!(following(&app, &checkout), ["a", "b"]);
    }

    #[test]
    fn a_project_under_root_is_followed_until_it_is_removed() {
        let scratch = Scratch::new();
        let (app, checkout) = (two_providers(&scratch), scratch.checkout("root/project"));
        assert_eq!(following(&app, &checkout), ["a", "b"]);
        assert_eq!(
            following(
                &app,
                &scratch.linked_worktree("root/project", "root/linked")
            ),
            [""; 0]
        );
        stop(
            &app.state,
            &Target::new(&checkout.top, "a"),
            Following::OneProvider,
        )
        .unwrap();
        assert_eq!(following(&app, &checkout), ["b"]);
        stop(
            &app.state,
            &Target::new(&checkout.top, "a"),
            Following::EveryProvider,
        )
        .unwrap();
        assert_eq!(following(&app, &checkout), [""; 0]);
    }
}
