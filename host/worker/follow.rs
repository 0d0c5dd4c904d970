//! Which projects are followed, and turning their wake-ups into jobs.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::checkout::names;
use crate::config::{Config, ProviderEntry};
use crate::git::files::{Listed, Listing};
use crate::git::{Git, Repository};
use crate::log;
use crate::model::Target;
use crate::queue::{Queue, wakeup};
use crate::state::followed::Followed;
use crate::state::{State, slot};

/// How far below `root` repositories are looked for.
const ROOT_DEPTH: usize = 4;

/// Which providers the user has asked to index a project.
#[derive(Clone, Copy)]
pub enum Following {
    /// All that claim it, now or later.
    EveryProvider,
    OneProvider,
}

impl Following {
    /// For a command whose `--provider` is this.
    pub fn for_flag(provider: Option<&str>) -> Self {
        if provider.is_some() { Self::OneProvider } else { Self::EveryProvider }
    }
}

/// Makes hooks and timers keep the target up to date.
pub fn start(state: &State, target: &Target, following: Following) -> Result<()> {
    let Some(repository) = Repository::find(&target.project) else { return Ok(()) };
    Followed::update(state, &repository, |followed| {
        match following {
            Following::EveryProvider => {
                followed.by_hand.insert(target.project.clone());
                followed.removed.remove(&target.project);
            }
            Following::OneProvider => drop(followed.chosen.insert(target.clone())),
        }
        followed.dropped.remove(target);
    })
}

/// Keeps hooks and timers from indexing it again, even under `root`.
pub fn stop(state: &State, target: &Target, following: Following) -> Result<()> {
    let Some(repository) = Repository::find(&target.project).filter(|_| target.project.is_dir()) else { return Ok(()) };
    Followed::update(state, &repository, |followed| {
        followed.dropped.insert(target.clone());
        if let Following::EveryProvider = following {
            followed.removed.insert(target.project.clone());
        }
    })
}

pub fn was_stopped(state: &State, target: &Target) -> Result<bool> {
    let Some(repository) = Repository::find(&target.project) else { return Ok(false) };
    Ok(Followed::find(state, &repository)?.is_some_and(|followed| followed.dropped.contains(target)))
}

pub fn is_followed(state: &State, config: &Config, repository: &Repository) -> Result<bool> {
    let was_asked = |known: Followed| !known.by_hand.is_empty() || !known.chosen.is_empty();
    Ok(Followed::find(state, repository)?.is_some_and(was_asked) || is_followed_unasked(config, repository))
}

/// A linked worktree is followed only from its first sync or search, even under `root`.
fn is_followed_unasked(config: &Config, repository: &Repository) -> bool {
    !repository.is_linked() && config.is_under_root(&repository.top)
}

/// The jobs that activity in a followed checkout calls for, nested projects included.
pub fn targets(state: &State, config: &Config, repository: &Repository) -> Result<BTreeSet<Target>> {
    let Followed { by_hand: mut folders, chosen, dropped, removed, is_recovered, .. } =
        Followed::find(state, repository)?.unwrap_or_else(|| Followed::new(repository));
    if folders.contains(&repository.top) || (is_followed_unasked(config, repository) && !is_recovered) {
        folders.insert(repository.top.clone());
        match marked_folders(config, repository) {
            Ok(marked) => folders.extend(marked),
            // The jobs of the projects that we know will meet the same failure, and report it.
            Err(_) => folders.extend(slot::targets_in(state, repository)?.into_iter().map(|target| target.project)),
        }
    }
    let is_wanted = |target: &Target| {
        let is_its = |entry: &ProviderEntry| {
            entry.claims(&target.project) && (entry.indexes_worktrees() || repository.main().top == repository.top)
        };
        config.provider(&target.provider).is_some_and(is_its) && !dropped.contains(target)
    };
    let routed = folders.iter().flat_map(|folder| config.route(repository, folder));
    Ok(routed.filter(|target| !removed.contains(&target.project)).chain(chosen).filter(is_wanted).collect())
}

/// Folders below the top level that hold a provider's marker.
fn marked_folders(config: &Config, repository: &Repository) -> Result<Vec<Utf8PathBuf>> {
    let markers: Vec<_> = config.providers.iter().flat_map(|provider| &provider.detect_files).collect();
    if markers.is_empty() {
        return Ok(Vec::new());
    }
    let pathspecs: Vec<_> = markers.iter().map(|marker| format!(":(glob)*/**/{marker}")).collect();
    let listing = Listing::of(Git::at(&repository.top), "", &Vec::from_iter(pathspecs.iter().map(String::as_str)))?;
    let folder = |listed| {
        let (Listed::Tracked(path) | Listed::Untracked(path)) = listed else { return None };
        let path = names::to_text(path);
        markers.iter().find_map(|marker| Some(repository.top.join(path.strip_suffix(&format!("/{marker}"))?)))
    };
    Ok(listing.iter().filter_map(folder).filter(|folder| !config.is_excluded(folder)).collect())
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
        targets.iter().try_for_each(|target| Queue(state).enqueue(target, wakeup.request()))
    })?;
    Ok(skipped)
}

/// Every checkout that hooks follow.
pub fn all(state: &State, config: &Config) -> Result<Vec<Repository>> {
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
    let mut tops: BTreeSet<_> = Followed::all(state)?.into_iter().map(|known| known.top).collect();
    // A checkout whose record is damaged shows only by its indexes.
    let indexed = slot::all_targets(state)?.into_iter().filter_map(|target| Repository::find(&target.project));
    tops.extend(indexed.map(|repository| repository.top));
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
    Ok(tops.iter().filter_map(|top| Repository::at(top)).collect())
}
