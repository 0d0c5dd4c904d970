//! The `sync` operations, which bring the indexes of one project, or of every followed project, up
//! to date. A project is *followed* if it is kept indexed by git hooks, and by the *timer*: the
//! periodic `sync --all` that the `schedule` command sets up.

use std::time::Duration;

use anyhow::Result;

use super::{Folder, watch};
use crate::app::App;
use crate::config::Config;
use crate::log;
use crate::model::{Extent, Target, Trigger};
use crate::state::leftovers;
use crate::worker::drain::{self, DrainSummary};
use crate::worker::follow::{self, FollowScope};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{AttemptOutcome, discovery, removal, watching};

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
pub struct SyncReport {
    pub jobs: Vec<JobResult>,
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
        !has_failed_job && self.failed_removals.is_empty()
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

/// Syncs the folder's project, makes it a followed project, and starts its watcher if one is
/// wanted. A person's sync also drops the indexes of the repository's deleted worktrees.
pub fn run(app: &App, folder: &Folder, request: SyncRequest) -> Result<SyncReport> {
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

    let outcomes = foreground::sync(app, &targets, request.extent, request.attempts)?;
    for target in &targets {
        watching::start_if_wanted(&app.state, &app.config, target);
    }

    let mut jobs = Vec::new();
    for (target, outcome) in targets.into_iter().zip(outcomes) {
        let out_of_date_reason = foreground::why_behind(app, &target, outcome)?;
        jobs.push(JobResult {
            target,
            outcome,
            out_of_date_reason,
        });
    }

    let failed_removals = if request.is_from_user {
        removal::remove_indexes_of_deleted_worktrees(app, Some(&folder.checkout))?
    } else {
        Vec::new()
    };
    Ok(SyncReport {
        jobs,
        failed_removals,
    })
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
