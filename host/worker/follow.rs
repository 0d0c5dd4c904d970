//! Decides which targets are *followed*, which means that git hooks and the timer (a scheduled
//! `sync --all`) keep them up to date. Also turns each [`Wakeup`], the record that a hook ran, into
//! jobs for those targets. A [`Target`] is one provider's index of one project.
//!
//! A project is followed if the user has synced it, if its checkout lies under the config's `root`,
//! or if a *shared* provider (a team's server, reached over HTTP) names it in `projects`. A
//! [`FollowRecord`] stores what the user has synced and removed.
//!
//! A record with `is_recovered` replaces a damaged one, and so does not say which indexes the user
//! has removed. `root` and `projects` then add no target, as that could bring such an index back.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::follow_record::FollowRecord;
use crate::app::App;
use crate::checkout::names;
use crate::config::{Config, ProviderEntry};
use crate::git::files::{FileListing, ListedPath};
use crate::git::{Git, Repository};
use crate::log;
use crate::model::Target;
use crate::queue::wakeup::{self, Wakeup};
use crate::state::State;
use crate::track::inventory;

/// Which providers start or stop following a project.
#[derive(Clone, Copy, PartialEq)]
pub enum FollowScope {
    /// Every provider that claims the project, including providers that are configured later.
    EveryProvider,
    /// Only the target's own provider.
    OneProvider,
}

impl FollowScope {
    /// Returns `OneProvider` if the command was given a `--provider`, and otherwise
    /// `EveryProvider`.
    pub fn for_provider_option(provider: Option<&str>) -> Self {
        if provider.is_some() {
            Self::OneProvider
        } else {
            Self::EveryProvider
        }
    }
}

/// Makes hooks and the timer keep the target up to date. Does nothing if the project is not in a
/// checkout.
pub fn start(state: &State, target: &Target, scope: FollowScope) -> Result<()> {
    let Some(checkout) = Repository::find(&target.project) else {
        return Ok(());
    };
    FollowRecord::update(state, &checkout, |record| {
        match scope {
            FollowScope::EveryProvider => {
                record.synced_projects.insert(target.project.clone());
                record.removed_projects.remove(&target.project);
            }
            FollowScope::OneProvider => {
                record.synced_targets.insert(target.clone());
            }
        }
        record.removed_targets.remove(target);
    })
}

/// Stops hooks and the timer from indexing the target again, even if it lies under `root`. Does
/// nothing if the project is gone, or is not in a checkout.
pub fn stop(state: &State, target: &Target, scope: FollowScope) -> Result<()> {
    let Some(checkout) = Repository::find(&target.project) else {
        return Ok(());
    };
    if !target.project.is_dir() {
        return Ok(());
    }
    FollowRecord::update(state, &checkout, |record| {
        record.removed_targets.insert(target.clone());
        if scope == FollowScope::EveryProvider {
            record.removed_projects.insert(target.project.clone());
        }
    })
}

/// Returns whether `stop` was called for the target, with no later `start`.
pub fn was_stopped(state: &State, target: &Target) -> Result<bool> {
    let Some(checkout) = Repository::find(&target.project) else {
        return Ok(false);
    };
    let Some(record) = FollowRecord::load(state, &checkout)? else {
        return Ok(false);
    };
    Ok(record.removed_targets.contains(target))
}

/// Returns whether hooks and the timer act on the checkout. Even if they do, `followed_targets` may
/// be empty.
pub fn is_followed(state: &State, config: &Config, checkout: &Repository) -> Result<bool> {
    if let Some(record) = FollowRecord::load(state, checkout)?
        && record.has_been_synced()
    {
        return Ok(true);
    }
    if is_followed_through_root(config, checkout) {
        return Ok(true);
    }
    let shared_targets = configured_shared_targets(config, checkout);
    Ok(!shared_targets.is_empty())
}

/// Returns whether the checkout is followed just because it lies under `root`. A linked worktree
/// never is: it needs a sync or a search first.
fn is_followed_through_root(config: &Config, checkout: &Repository) -> bool {
    if checkout.is_linked() {
        return false;
    }
    // True for a folder under `root` that `excludePaths` does not match.
    config.is_followed_by_hooks(&checkout.top)
}

/// Returns the targets of the shared providers that name the checkout in `projects`. The checkout
/// need not lie under `root`.
fn configured_shared_targets(config: &Config, checkout: &Repository) -> Vec<Target> {
    // A shortcut: no target would pass the filter below.
    if !config.providers.iter().any(is_shared_with_project_list) {
        return Vec::new();
    }
    // As under `root`, a linked worktree or an excluded checkout is followed only after a sync.
    if checkout.is_linked() || config.is_excluded(&checkout.top) {
        return Vec::new();
    }

    let mut targets = config.route(checkout, &checkout.top);
    targets.retain(|target| {
        config
            .provider(&target.provider)
            .is_some_and(is_shared_with_project_list)
    });
    targets
}

fn is_shared_with_project_list(entry: &ProviderEntry) -> bool {
    entry.backend.is_shared() && !entry.projects.is_empty()
}

/// Returns the targets that get a job after activity in a followed checkout, including the targets
/// of nested projects.
pub fn followed_targets(
    state: &State,
    config: &Config,
    checkout: &Repository,
) -> Result<BTreeSet<Target>> {
    let record = match FollowRecord::load(state, checkout)? {
        Some(record) => record,
        None => FollowRecord::new(checkout),
    };

    let mut targets = BTreeSet::new();
    for project in followed_projects(state, config, checkout, &record)? {
        for target in config.route(checkout, &project) {
            if can_follow_implicitly(config, &target) {
                targets.insert(target);
            }
        }
    }
    // A recovered record has lost the user's removals, so the config could undo one of them.
    if !record.is_recovered {
        targets.extend(configured_shared_targets(config, checkout));
    }
    targets.retain(|target| !record.removed_projects.contains(&target.project));

    // A target that the user has synced by name is followed even if its project is in
    // `removed_projects`.
    targets.extend(record.synced_targets);
    targets.retain(|target| is_indexable(config, checkout, target));
    targets.retain(|target| !record.removed_targets.contains(target));
    Ok(targets)
}

/// Returns the projects in the checkout that are followed with every provider. The result may
/// include projects that the user has removed.
fn followed_projects(
    state: &State,
    config: &Config,
    checkout: &Repository,
    record: &FollowRecord,
) -> Result<BTreeSet<Utf8PathBuf>> {
    let mut projects = record.synced_projects.clone();
    let is_whole_checkout_followed = projects.contains(&checkout.top)
        || (is_followed_through_root(config, checkout) && !record.is_recovered);
    if !is_whole_checkout_followed {
        return Ok(projects);
    }

    projects.insert(checkout.top.clone());
    match find_nested_projects(config, checkout) {
        Ok(nested_projects) => projects.extend(nested_projects),
        // Git could not list the marker files, so use the projects that have an index. Their jobs
        // will hit the same failure, and report it.
        Err(_) => {
            for target in inventory::targets_in(state, checkout)? {
                projects.insert(target.project);
            }
        }
    }
    Ok(projects)
}

/// Returns whether the target's provider may follow a project that the user has not given to it by
/// name.
///
/// A shared provider may do so only if it has a `projects` list. A team's server must not get a
/// project merely because the project lies under `root`, or was once synced with another provider.
fn can_follow_implicitly(config: &Config, target: &Target) -> bool {
    let Some(entry) = config.provider(&target.provider) else {
        return false;
    };
    !entry.backend.is_shared() || is_shared_with_project_list(entry)
}

/// Returns whether the target's provider is configured, claims the project, and indexes this kind
/// of checkout.
fn is_indexable(config: &Config, checkout: &Repository, target: &Target) -> bool {
    let Some(entry) = config.provider(&target.provider) else {
        return false;
    };
    if !entry.claims(&target.project) {
        return false;
    }
    if entry.indexes_worktrees() {
        return true;
    }
    // This provider indexes only the main worktree. A bare repository has none, so each of its
    // linked worktrees counts as one, which is why `is_linked` is not the test.
    checkout.main_worktree().top == checkout.top
}

/// Returns the folders below the checkout's top level that hold a marker file, by which a provider
/// claims a folder as a project.
fn find_nested_projects(config: &Config, checkout: &Repository) -> Result<Vec<Utf8PathBuf>> {
    let mut marker_suffixes = Vec::new();
    let mut pathspecs = Vec::new();
    for entry in &config.providers {
        for marker in &entry.marker.files {
            marker_suffixes.push(format!("/{marker}"));
            // The leading `*/` leaves out a marker in the top level.
            pathspecs.push(format!(":(glob)*/**/{marker}"));
        }
    }
    if pathspecs.is_empty() {
        return Ok(Vec::new());
    }

    let pathspecs: Vec<&str> = pathspecs.iter().map(String::as_str).collect();
    let git = Git::in_dir(&checkout.top);
    let no_subfolder = "";
    let listing = FileListing::tracked_and_untracked(git, no_subfolder, &pathspecs)?;

    let mut projects = Vec::new();
    for listed_path in listing.iter() {
        let marker_path = match listed_path {
            ListedPath::Tracked(path) | ListedPath::Untracked(path) => names::to_text(path),
            ListedPath::Repository(_) => continue,
        };
        let relative_folder = marker_suffixes
            .iter()
            .find_map(|suffix| marker_path.strip_suffix(suffix.as_str()));
        if let Some(relative_folder) = relative_folder {
            let project = checkout.top.join(relative_folder);
            if !config.is_excluded(&project) {
                projects.push(project);
            }
        }
    }
    Ok(projects)
}

/// Turns wake-ups into jobs, and deletes the wake-ups. If `only_checkout` is `None`, this covers
/// every checkout. Returns how many wake-ups led to no job.
pub fn enqueue_wakeups(app: &App, only_checkout: Option<&Utf8Path>) -> Result<usize> {
    let mut skipped_count = 0;
    wakeup::consume(&app.state, only_checkout, |wakeup| {
        if let WakeupResult::Skipped(reason) = enqueue_wakeup(app, &wakeup)? {
            log::event("skip", format!("{} — {reason}", wakeup.checkout));
            skipped_count += 1;
        }
        Ok(())
    })?;
    Ok(skipped_count)
}

/// Whether a wake-up led to any jobs.
enum WakeupResult {
    Enqueued,
    /// No job was enqueued, for the given reason.
    Skipped(&'static str),
}

/// Enqueues a job for each followed target in the wake-up's checkout. If there is such a target,
/// also makes sure that the checkout has a `FollowRecord`.
fn enqueue_wakeup(app: &App, wakeup: &Wakeup) -> Result<WakeupResult> {
    let Some(checkout) = Repository::open(&wakeup.checkout) else {
        return Ok(WakeupResult::Skipped("directory missing"));
    };
    if !is_followed(&app.state, &app.config, &checkout)? {
        return Ok(WakeupResult::Skipped("not followed"));
    }
    let targets = followed_targets(&app.state, &app.config, &checkout)?;
    if targets.is_empty() {
        return Ok(WakeupResult::Skipped("unclaimed: no provider follows it"));
    }

    FollowRecord::create_if_missing(&app.state, &checkout)?;
    for target in &targets {
        app.queue().enqueue(target, wakeup.to_request())?;
    }
    Ok(WakeupResult::Enqueued)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    fn app_with_two_providers(scratch: &Scratch) -> App {
        scratch.app(json!({
            "providers": [
                {"name": "a", "plugin": "p"},
                {"name": "b", "plugin": "p", "alongside": true},
            ],
        }))
    }

    fn providers_following(app: &App, checkout: &Repository) -> Vec<String> {
        let targets = followed_targets(&app.state, &app.config, checkout).unwrap();
        targets.into_iter().map(|target| target.provider).collect()
    }

    #[test]
    fn asking_one_provider_gives_the_project_to_no_other() {
        let scratch = Scratch::new();
        let app = app_with_two_providers(&scratch);
        let checkout = scratch.checkout("elsewhere");
        let target = Target::new(&checkout.top, "b");
        assert!(providers_following(&app, &checkout).is_empty());

        start(&app.state, &target, FollowScope::OneProvider).unwrap();
        assert_eq!(providers_following(&app, &checkout), ["b"]);

        start(&app.state, &target, FollowScope::EveryProvider).unwrap();
        assert_eq!(providers_following(&app, &checkout), ["a", "b"]);
    }

    #[test]
    fn a_project_under_root_is_followed_until_it_is_removed() {
        let scratch = Scratch::new();
        let app = app_with_two_providers(&scratch);
        let checkout = scratch.checkout("root/project");
        let target = Target::new(&checkout.top, "a");
        assert_eq!(providers_following(&app, &checkout), ["a", "b"]);

        let linked_worktree = scratch.linked_worktree("root/project", "root/linked");
        assert!(providers_following(&app, &linked_worktree).is_empty());

        stop(&app.state, &target, FollowScope::OneProvider).unwrap();
        assert_eq!(providers_following(&app, &checkout), ["b"]);

        stop(&app.state, &target, FollowScope::EveryProvider).unwrap();
        assert!(providers_following(&app, &checkout).is_empty());
    }
}
