//! Brings the indexes of one checkout, or of every followed project, up to date.

use std::time::Duration;

use anyhow::Result;

use super::{Folder, watch};
use crate::app::App;
use crate::log;
use crate::model::{Extent, Target, Trigger};
use crate::state::leftovers;
use crate::worker::drain::{self, DrainSummary};
use crate::worker::follow::{self, FollowScope};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{AttemptOutcome, discovery, removal, watching};

pub struct Request<'a> {
    /// None for every provider that claims the project.
    pub provider: Option<&'a str>,
    pub extent: Extent,
    pub attempts: Attempts,
    /// False for an agent. Only a person's sync puts a new project on a team's server, and drops the indexes of
    /// worktrees that git no longer lists.
    pub is_by_hand: bool,
}

pub struct Report {
    pub jobs: Vec<JobResult>,
    /// For each deleted worktree whose index could not be dropped, the line that says so in the log.
    pub failed_removals: Vec<String>,
}

pub struct JobResult {
    pub target: Target,
    pub outcome: AttemptOutcome,
    /// Why the index is still out of date, if it is.
    pub why_behind: Option<String>,
}

impl Report {
    /// A busy backend is no failure, since its job stays in the queue.
    pub fn is_success(&self) -> bool {
        self.failed_removals.is_empty()
            && !self.jobs.iter().any(|job| {
                matches!(
                    job.outcome,
                    AttemptOutcome::Failed | AttemptOutcome::Retrying
                )
            })
    }
}

/// The indexes that `run` would update.
pub fn targets(app: &App, folder: &Folder, provider: Option<&str>) -> Result<Vec<Target>> {
    let Some(name) = provider else {
        let on_demand = folder.on_demand_in_use(app).map(|(_, target)| target);
        return Ok(folder
            .targets(&app.config)
            .into_iter()
            .chain(on_demand)
            .collect());
    };
    Ok(vec![Target::new(
        &folder.project_for(&app.config, app.config.require_provider(name)?),
        name,
    )])
}

/// Syncs the folder's project, and makes hooks and the timer follow it from now on.
pub fn run(app: &App, folder: &Folder, request: Request) -> Result<Report> {
    let mut targets = targets(app, folder, request.provider)?;
    if targets.is_empty() {
        let top = folder.checkout.main_worktree().top;
        log::event(
            "skip",
            format!("{top} — unclaimed: no provider claims it; see `codeindex-sync claim`"),
        );
    }
    let is_shared = |target: &Target| {
        app.config
            .provider(&target.provider)
            .is_some_and(|entry| entry.backend.is_http())
    };
    if !request.is_by_hand && targets.iter().any(is_shared) {
        let followed =
            follow::followed_targets(&app.state, &app.config, &folder.checkout.main_worktree())?;
        targets.retain(|target| {
            !is_shared(target) || followed.contains(target) || app.index_dir(target).exists()
        });
    }
    follow::enqueue_wakeups(app, Some(&folder.checkout.top))?;
    for target in &targets {
        follow::start(&app.state, target, FollowScope::for_flag(request.provider))?;
        if is_shared(target) {
            follow::start(&app.state, target, FollowScope::OneProvider)?;
        }
    }
    let outcomes = foreground::sync(app, &targets, request.extent, request.attempts)?;
    targets
        .iter()
        .for_each(|target| watching::start_if_wanted(&app.state, &app.config, target));
    let result = |(target, outcome)| {
        Ok(JobResult {
            why_behind: foreground::why_behind(app, &target, outcome)?,
            target,
            outcome,
        })
    };
    Ok(Report {
        jobs: targets
            .into_iter()
            .zip(outcomes)
            .map(result)
            .collect::<Result<_>>()?,
        failed_removals: match request.is_by_hand {
            true => removal::remove_indexes_of_deleted_worktrees(app, Some(&folder.checkout))?,
            false => Vec::new(),
        },
    })
}

/// Queues every followed project, and drains the queue. None if another drain is running, and will do
/// the jobs.
pub fn all(app: &App, provider: Option<&str>, extent: Extent) -> Result<Option<DrainSummary>> {
    let App { state, config, .. } = app;
    provider
        .map(|name| config.require_provider(name))
        .transpose()?;
    // The timer never passes --full, so a full sync must be the user's.
    let trigger = if extent.is_full() {
        Trigger::User
    } else {
        Trigger::Timer
    };
    for checkout in discovery::followed_checkouts(state, config)? {
        let targets = follow::followed_targets(state, config, &checkout)?;
        for target in targets
            .iter()
            .filter(|target| provider.is_none_or(|name| name == target.provider))
        {
            app.queue().request_job(target, trigger.clone(), extent)?;
        }
    }
    if provider.is_none() {
        leftovers::remove_damaged_files(state)?;
    }
    let drained = drain::run(app, Duration::ZERO)?;
    watch::sweep(state)?;
    // The cache may be another user's to prune, and a failure there is no failure of the sync.
    let _ = app.loader.prune_cache();
    leftovers::remove_unused(state).map(|()| drained)
}
