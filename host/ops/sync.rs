//! The `sync` operations, which bring the indexes of one project, or of every followed project, up
//! to date. A project is *followed* if it is kept indexed by git hooks, and by the *timer*: the
//! periodic `sync --all` that the `schedule` command sets up.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::{Area, Folder, clones, watch};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::gap::Gap;
use crate::git::Repository;
use crate::model::{Extent, Target, Trigger};
use crate::state::leftovers;
use crate::worker::drain::{self, DrainSummary};
use crate::worker::follow::{self, FollowScope};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{AttemptOutcome, discovery, removal, watching};
use crate::{log, search};

/// The options of `run`.
pub struct SyncRequest<'a> {
    /// The provider to run, or `None` for every provider that claims the project.
    pub provider: Option<&'a str>,
    pub extent: Extent,
    pub attempts: Attempts,
    /// Whether a person asked for the sync, and not an agent. Only a person's sync adds a new
    /// project to a shared server, and drops the indexes of worktrees that git no longer lists.
    pub is_from_user: bool,
}

/// The result of `run`.
#[derive(Default)]
pub struct SyncReport {
    pub jobs: Vec<JobResult>,
    /// The repositories for which no job could be run, where the area has several.
    pub gaps: Vec<Gap>,
    /// The logged message for each index of a deleted worktree that could not be dropped.
    pub failed_removals: Vec<String>,
}

/// The result of the job for one target.
pub struct JobResult {
    pub target: Target,
    pub outcome: AttemptOutcome,
    /// Why the index is still out of date, or `None` if it is up to date.
    pub out_of_date_reason: Option<String>,
}

impl SyncReport {
    /// Returns whether no job and no removal failed. A busy backend is not a failure, because its
    /// job stays in the queue.
    pub fn is_success(&self) -> bool {
        let has_failed_job = self.jobs.iter().any(|job| {
            matches!(
                job.outcome,
                AttemptOutcome::Failed | AttemptOutcome::Retrying
            )
        });
        !has_failed_job
            && self.failed_removals.is_empty()
            && !self.gaps.iter().any(Gap::is_for_unusable_repository)
    }
}

/// Returns the targets that a sync of `folder` updates.
///
/// If `provider` is `None`, these are the targets of the configured providers that index the
/// folder, and of the built-in providers that are not configured, but have been used there.
pub fn select_targets(app: &App, folder: &Folder, provider: Option<&str>) -> Result<Vec<Target>> {
    if let Some(name) = provider {
        let entry = app.config.require_provider(name)?;
        let project = folder.project_for(&app.config, entry);
        return Ok(vec![Target::new(&project, name)]);
    }

    let mut targets = folder.targets(&app.config);
    for (_entry, target) in folder.on_demand_providers_in_use(app) {
        targets.push(target);
    }
    Ok(targets)
}

/// Syncs each project of the area, one after another, makes it a followed project, and starts a watcher
/// if one is wanted. A person's sync also drops the indexes of each repository's deleted worktrees.
pub fn run(app: &App, area: &Area, request: SyncRequest) -> Result<SyncReport> {
    if let Some(name) = request.provider {
        app.config.require_provider(name)?;
    }
    let mut report = SyncReport::default();
    match area {
        Area::Project(folder) => sync_folder(app, folder, &request, &mut report)?,
        Area::Repositories(group) => {
            report.gaps = search::without_folders_closed_to_agent(app, &group.repository_gaps);
            for folder in &group.folders {
                if let Err(failure) = sync_one_of_several(app, folder, &request, &mut report) {
                    Gap::for_failed_repository(&folder.checkout.top, &failure)
                        .merge_into(&mut report.gaps);
                }
            }
        }
    }
    sync_clones(app, area, &request, &mut report);

    start_watcher_if_wanted(app, &report);
    Ok(report)
}

fn start_watcher_if_wanted(app: &App, report: &SyncReport) {
    // The providers of one project index the same files, so each provider's targets are counted apart.
    let mut targets_by_provider: BTreeMap<&str, Vec<Target>> = BTreeMap::new();
    for JobResult { target, .. } in &report.jobs {
        targets_by_provider
            .entry(&target.provider)
            .or_default()
            .push(target.clone());
    }
    let mut groups: Vec<Vec<Target>> = targets_by_provider.into_values().collect();
    groups.retain(|targets| watching::are_worth_watching(&app.state, &app.config, targets));
    if let Some(targets) = groups.iter().max_by_key(|targets| targets.len()) {
        watching::start_for_all_if_wanted(&app.state, &app.config, targets);
    }
}

/// Like `sync_folder`, but skips a project that the provider in the `request` does not claim.
fn sync_one_of_several(
    app: &App,
    folder: &Folder,
    request: &SyncRequest,
    report: &mut SyncReport,
) -> Result<()> {
    if let Some(name) = request.provider {
        let entry = app.config.require_provider(name)?;
        if folder.target_for(&app.config, entry).is_err() {
            log::event(
                "skip",
                format!("{} — {name} does not claim it", folder.checkout.top),
            );
            return Ok(());
        }
    }
    sync_folder(app, folder, request, report)
}

/// Updates the indexes that questions have built for the clones inside the projects in `report`. A backend
/// indexes such a clone only when the user syncs the clone itself.
fn sync_clones(app: &App, area: &Area, request: &SyncRequest, report: &mut SyncReport) {
    let mut checkouts: Vec<Repository> = area
        .folders()
        .iter()
        .map(|folder| folder.checkout.clone())
        .collect();
    // Each job that is added may have clones of its own.
    let mut position = 0;
    while let Some(job) = report.jobs.get(position) {
        position += 1;
        let project = job.target.project.clone();
        let Ok(Some(record)) = app.index_dir(&job.target).load_record() else {
            continue;
        };
        for path in record.nested {
            let Some(clone) = Repository::open(&project.join(path)) else {
                continue;
            };
            if !clones::admits_clone(app, &checkouts, &clone) {
                continue;
            }
            checkouts.push(clone.clone());
            let folder = Folder::at_top(clone);
            if let Err(failure) = sync_clone(app, &folder, request, report) {
                Gap::for_failed_repository(&folder.path, &failure).merge_into(&mut report.gaps);
            }
        }
    }
}

fn sync_clone(
    app: &App,
    folder: &Folder,
    request: &SyncRequest,
    report: &mut SyncReport,
) -> Result<()> {
    let mut targets = select_targets(app, folder, request.provider)?;
    targets.retain(|target| {
        let entry = app.config.provider(&target.provider);
        entry.is_some_and(ProviderEntry::follows_working_tree) && app.index_dir(target).exists()
    });
    run_jobs(app, targets, request, report)
}

fn sync_folder(
    app: &App,
    folder: &Folder,
    request: &SyncRequest,
    report: &mut SyncReport,
) -> Result<()> {
    let mut targets = select_targets(app, folder, request.provider)?;
    if targets.is_empty() {
        let top = folder.checkout.main_worktree().top;
        log::event(
            "skip",
            format!("{top} — unclaimed: no provider claims it; see `codeindex-sync claim`"),
        );
    }
    if !request.is_from_user {
        exclude_new_shared_targets(app, folder, &mut targets)?;
    }

    // A wake-up is a hook's note that the checkout has changed. Queue the jobs for those notes
    // first, so that this sync's jobs include them.
    follow::enqueue_wakeups(app, Some(&folder.checkout.top))?;
    let follow_scope = FollowScope::for_provider_option(request.provider);
    start_following(app, &targets, follow_scope)?;

    run_jobs(app, targets, request, report)?;

    if request.is_from_user {
        let failures = removal::remove_indexes_of_deleted_worktrees(app, Some(&folder.checkout))?;
        report.failed_removals.extend(failures);
    }
    Ok(())
}

fn run_jobs(
    app: &App,
    targets: Vec<Target>,
    request: &SyncRequest,
    report: &mut SyncReport,
) -> Result<()> {
    let outcomes = foreground::sync(app, &targets, request.extent, request.attempts)?;
    for (target, outcome) in targets.into_iter().zip(outcomes) {
        let out_of_date_reason = foreground::why_behind(app, &target, outcome)?;
        report.jobs.push(JobResult {
            target,
            outcome,
            out_of_date_reason,
        });
    }
    Ok(())
}

fn start_following(app: &App, targets: &[Target], scope: FollowScope) -> Result<()> {
    for target in targets {
        follow::start(&app.state, target, scope)?;
        // Follow a shared server's target by name too, since `FollowScope::EveryProvider` does not
        // cover a shared server unless its config entry lists `projects`.
        if is_on_shared_server(&app.config, target) {
            follow::start(&app.state, target, FollowScope::OneProvider)?;
        }
    }
    Ok(())
}

/// Removes from `targets` each target on a shared server that is not followed and has no index yet.
fn exclude_new_shared_targets(app: &App, folder: &Folder, targets: &mut Vec<Target>) -> Result<()> {
    let has_shared_target = targets
        .iter()
        .any(|target| is_on_shared_server(&app.config, target));
    if !has_shared_target {
        return Ok(());
    }

    let main_worktree = folder.checkout.main_worktree();
    let followed_targets = follow::followed_targets(&app.state, &app.config, &main_worktree)?;
    targets.retain(|target| {
        if !is_on_shared_server(&app.config, target) {
            return true;
        }
        followed_targets.contains(target) || app.index_dir(target).exists()
    });
    Ok(())
}

/// Returns whether the target's provider is a server whose indexes other people use too. That is
/// assumed of every server that has a `url`.
fn is_on_shared_server(config: &Config, target: &Target) -> bool {
    config
        .provider(&target.provider)
        .is_some_and(|entry| entry.backend.is_shared())
}

/// Queues a job for every followed target, drains the queue, and removes leftover files from the
/// state folder. If `provider` is given, only that provider's targets are queued.
///
/// Returns `None` if another process is draining the queue, and so will run the jobs.
pub fn run_all(app: &App, provider: Option<&str>, extent: Extent) -> Result<Option<DrainSummary>> {
    if let Some(name) = provider {
        app.config.require_provider(name)?;
    }

    queue_followed_targets(app, provider, extent)?;
    // A damaged state file may have been a job, so it is kept until a new job has replaced it.
    let has_queued_every_target = provider.is_none();
    if has_queued_every_target {
        leftovers::remove_damaged_files(&app.state)?;
    }

    // Do not wait for a busy backend. Its job stays in the queue.
    let busy_timeout = Duration::ZERO;
    let drain_summary = drain::run(app, busy_timeout)?;

    watch::remove_leftover_files(&app.state)?;
    // The cache of compiled plugins may belong to another user, so a failure to prune it does not
    // fail the sync.
    let _ = app.loader.prune_cache();
    leftovers::remove_unused(&app.state)?;
    Ok(drain_summary)
}

fn queue_followed_targets(app: &App, provider: Option<&str>, extent: Extent) -> Result<()> {
    // `Trigger::User` also resets a job's failed attempts, which the timer must not do. A plain
    // `sync --all` may come from either, but the timer never passes `--full`.
    let trigger = if extent.is_full() {
        Trigger::User
    } else {
        Trigger::Timer
    };

    for checkout in discovery::followed_checkouts(&app.state, &app.config)? {
        for target in follow::followed_targets(&app.state, &app.config, &checkout)? {
            let is_selected = provider.is_none_or(|name| name == target.provider);
            if is_selected {
                app.queue().request_job(&target, trigger.clone(), extent)?;
            }
        }
    }
    Ok(())
}
