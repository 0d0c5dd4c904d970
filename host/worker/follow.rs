//! Which projects are followed, and turning their wake-ups into jobs.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::checkout::names;
use crate::config::Config;
use crate::git::{self, Repository};
use crate::provider::{Loader, Removal};
use crate::queue::{Queue, Request, wakeup};
use crate::state::State;
use crate::state::followed::Followed;
use crate::state::lock::Lock;
use crate::state::slot::{self, Slot, Target};
use crate::{error, log};

/// How far below `root` repositories are looked for.
const ROOT_DEPTH: usize = 4;

/// Makes hooks follow a project that the user has asked to index.
pub fn by_hand(state: &State, target: &Target) -> Result<()> {
    let Some(repository) = Repository::find(&target.project) else { return Ok(()) };
    Followed::update(state, &repository, |followed| {
        followed.by_hand.insert(target.project.clone());
        followed.dropped.remove(target);
    })
}

/// Keeps hooks and timers from indexing it again, even under `root`.
pub fn stop(state: &State, target: &Target) -> Result<()> {
    let Some(repository) = Repository::find(&target.project).filter(|_| target.project.is_dir()) else { return Ok(()) };
    Followed::update(state, &repository, |followed| followed.dropped.extend([target.clone()]))
}

/// A linked worktree is followed only from its first sync or search.
pub fn is_followed(state: &State, config: &Config, repository: &Repository) -> Result<bool> {
    let by_hand = Followed::find(state, repository)?.is_some_and(|known| !known.by_hand.is_empty());
    Ok(by_hand || (!repository.is_linked() && config.is_under_root(&repository.top)))
}

/// The jobs that activity in a followed checkout calls for, nested projects included.
pub fn targets(state: &State, config: &Config, repository: &Repository) -> Result<BTreeSet<Target>> {
    let (mut folders, dropped) =
        Followed::find(state, repository)?.map(|known| (known.by_hand, known.dropped)).unwrap_or_default();
    if folders.contains(&repository.top) || config.is_under_root(&repository.top) {
        folders.insert(repository.top.clone());
        folders.extend(marked_folders(config, repository));
    }
    let is_here = |target: &Target| {
        let is_own = |provider: &crate::config::ProviderEntry| {
            provider.indexes_worktrees() || repository.main().top == repository.top
        };
        config.provider(&target.provider).is_some_and(is_own) && !dropped.contains(target)
    };
    Ok(folders.iter().flat_map(|folder| config.route(repository, folder)).filter(is_here).collect())
}

/// Folders below the top level that hold a provider's marker.
fn marked_folders(config: &Config, repository: &Repository) -> Vec<Utf8PathBuf> {
    let markers: Vec<_> = config.providers.iter().flat_map(|provider| &provider.detect_files).collect();
    let pathspecs: Vec<_> = markers.iter().map(|marker| format!(":(glob)*/**/{marker}")).collect();
    let pathspecs: Vec<_> = pathspecs.iter().map(String::as_str).collect();
    // If git fails here it fails in the job too, which reports it.
    let listing =
        (!markers.is_empty()).then(|| git::list_files(&repository.top, &pathspecs).ok()).flatten().unwrap_or_default();
    let folder = |path: String| {
        markers.iter().find_map(|marker| Some(repository.top.join(path.strip_suffix(&format!("/{marker}"))?)))
    };
    let folders = listing.split(|&byte| byte == 0).map(names::to_text).filter_map(folder);
    folders.filter(|folder| !config.is_excluded(folder)).collect()
}

/// Returns how many wake-ups came to nothing.
pub fn absorb_wakeups(state: &State, config: &Config, only: Option<&Utf8Path>) -> Result<usize> {
    let mut skipped = 0;
    wakeup::consume(state, only, |wakeup| {
        let mut skip = |reason: &str| {
            log::event("skip", format!("{} — {reason}", wakeup.checkout));
            skipped += 1;
            Ok(())
        };
        let Some(repository) = Repository::at(&wakeup.checkout) else { return skip("directory missing") };
        if !is_followed(state, config, &repository)? {
            return skip("not followed");
        }
        let targets = targets(state, config, &repository)?;
        if targets.is_empty() {
            return skip("unclaimed: no provider follows it");
        }
        Followed::update(state, &repository, |_| {})?;
        let request = Request { trigger: wakeup.hook.clone(), full: false, at: wakeup.at };
        targets.iter().try_for_each(|target| Queue(state).enqueue(target, request.clone()))
    })?;
    Ok(skipped)
}

/// Every checkout that hooks follow: those we know, and those found under `root`.
pub fn all(state: &State, config: &Config) -> Result<Vec<Repository>> {
    let mut tops: BTreeSet<_> = Followed::all(state)?.into_iter().map(|known| known.top).collect();
    let mut level = Vec::from_iter(config.root());
    for depth in 0..=ROOT_DEPTH {
        let (checkouts, mut others): (Vec<_>, Vec<_>) =
            level.into_iter().partition(|dir| Repository::at(dir).is_some());
        // Only `root` is looked into even if it is a repository.
        others.extend(checkouts.iter().filter(|_| depth == 0).cloned());
        tops.extend(checkouts);
        let entries = others.iter().flat_map(|dir| dir.read_dir_utf8()).flatten().flatten();
        let folders = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()) && !entry.file_name().starts_with('.'));
        level = folders.map(|entry| entry.into_path()).filter(|dir| !config.is_excluded(dir)).collect();
    }
    let mut followed = Vec::new();
    for repository in tops.iter().filter_map(|top| Repository::at(top)) {
        if is_followed(state, config, &repository)? {
            followed.push(repository);
        }
    }
    Ok(followed)
}

/// Drops the indexes of linked worktrees that git no longer lists.
pub fn drop_unlisted_worktrees(loader: &Loader, config: &Config) -> Result<()> {
    let state = &loader.state;
    for worktree in Followed::worktrees(state)?.into_iter().filter(Followed::is_unlisted) {
        let mut targets: BTreeSet<_> = slot::all_records(state)?.into_iter().map(|record| record.target).collect();
        targets.extend(config.providers.iter().map(|provider| Target::new(&worktree.top, &provider.name)));
        let went_with_it = |project: &Utf8Path| project.starts_with(&worktree.top) && !project.exists();
        targets.retain(|Target { project, .. }| {
            *project == worktree.top || worktree.by_hand.contains(project) || went_with_it(project)
        });
        if targets.iter().any(|target| Lock::is_held(Slot::of(state, target).lock_file())) {
            continue;
        }
        for target in targets {
            Queue(state).cancel(&target)?;
            let slot = Slot::of(state, &target);
            if let Some(entry) = config.provider(&target.provider).filter(|_| matches!(slot.record(), Ok(Some(_)))) {
                let text = match loader.load(entry).and_then(|provider| provider.remove(&target.project)) {
                    Ok(Removal::Impossible) => {
                        format!("git no longer lists this worktree, but {} cannot remove its index", entry.name)
                    }
                    Ok(_) => format!("git no longer lists this worktree; dropped its index in {}", entry.name),
                    Err(failure) => format!("git no longer lists this worktree, but {}", error::with_remedy(&failure)),
                };
                log::event("remove", format!("{} — {text}", target.project));
            }
            slot.delete()?;
            Followed::forget(state, &target.project)?;
        }
        Followed::forget(state, &worktree.top)?;
    }
    Ok(())
}
