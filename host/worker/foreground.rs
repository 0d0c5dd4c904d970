//! Runs the jobs of particular targets in this process, for a user who is waiting for the result.
//!
//! A *target* is a project and one provider. While a target is *followed*, hooks and the timer keep
//! its index up to date. A job that has failed with no attempts left is *parked*.

use std::time::Duration;

use anyhow::{Result, bail};

use super::follow::{self, FollowScope};
use super::{AttemptOutcome, attempt};
use crate::app::App;
use crate::clock::PollInterval;
use crate::error::{problem, shell_quote};
use crate::log;
use crate::model::{Extent, Target, Trigger};
use crate::queue::Job;

/// Stands in for a job's error if the queue no longer has the error.
const SEE_LOG_MESSAGE: &str = "`codeindex-sync log` has the details";

/// How many attempts the caller waits for if a job fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempts {
    /// Wait through the pauses between attempts, until the job succeeds or is parked.
    All,
    /// Make one attempt, and leave a failed job in the queue to be retried later.
    One,
}

/// Enqueues a job for each target as the user's request, and runs the jobs in parallel. Returns the
/// outcomes in the order of `targets`.
pub fn sync(
    app: &App,
    targets: &[Target],
    extent: Extent,
    attempts: Attempts,
) -> Result<Vec<AttemptOutcome>> {
    for target in targets {
        app.queue().request_job(target, Trigger::User, extent)?;
    }

    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for target in targets {
            threads.push(scope.spawn(move || run(app, target, attempts)));
        }

        let mut outcomes = Vec::new();
        for thread in threads {
            let Ok(result) = thread.join() else {
                bail!("a job crashed");
            };
            outcomes.push(result?);
        }
        Ok(outcomes)
    })
}

/// Starts following the target, and syncs it. Fails unless the index is then up to date.
pub fn sync_or_fail(app: &App, target: &Target, extent: Extent) -> Result<()> {
    follow::start(&app.state, target, FollowScope::OneProvider)?;
    app.queue().request_job(target, Trigger::User, extent)?;
    let outcome = run(app, target, Attempts::All)?;
    ensure_up_to_date(app, target, outcome)
}

/// Starts following the target, and makes one attempt at its index for a search, without waiting
/// for a lock or a retry pause. Calls `on_start` just before the attempt.
///
/// Returns true if the index is then up to date, and false if another worker has taken the job.
/// Fails if the attempt fails, or if the job is parked or waiting to be retried.
pub fn sync_without_waiting(
    app: &App,
    target: &Target,
    extent: Extent,
    on_start: impl FnOnce(),
) -> Result<bool> {
    let queue = app.queue();
    follow::start(&app.state, target, FollowScope::OneProvider)?;
    let Some(index_dir) = app.index_dir(target).try_lock()? else {
        return Ok(false);
    };

    let outcome = match find_earlier_failure(app, target)? {
        Some(earlier_outcome) => earlier_outcome,
        None => {
            queue.request_job(target, Trigger::Search, extent)?;
            on_start();
            let Some(outcome) = attempt::run(app, index_dir)? else {
                // The job has left the queue since it was requested.
                return Ok(false);
            };
            outcome
        }
    };
    ensure_up_to_date(app, target, outcome)?;
    Ok(true)
}

/// Returns the outcome of the target's last attempt if that attempt failed, and the job is parked
/// or still in its retry pause. Returns `None` if a new attempt may be made.
fn find_earlier_failure(app: &App, target: &Target) -> Result<Option<AttemptOutcome>> {
    let queue = app.queue();
    if let Some(job) = queue.job(target)? {
        if !retry_pause_left(app, &job).is_zero() {
            return Ok(Some(AttemptOutcome::Retrying));
        }
    } else if queue.parked_job(target)?.is_some() {
        return Ok(Some(AttemptOutcome::Failed));
    }
    Ok(None)
}

/// Returns why an attempt with this outcome left the index out of date, or `None` if the index is
/// up to date.
pub fn why_behind(app: &App, target: &Target, outcome: AttemptOutcome) -> Result<Option<String>> {
    let reason: String = match outcome {
        AttemptOutcome::Indexed | AttemptOutcome::Unchanged => return Ok(None),
        AttemptOutcome::Skipped => "it does not claim the project".into(),
        AttemptOutcome::Busy => "its backend is busy".into(),
        AttemptOutcome::Retrying => {
            let last_error = app.queue().job(target)?.and_then(|job| job.last_error);
            last_error.unwrap_or_else(|| SEE_LOG_MESSAGE.into())
        }
        AttemptOutcome::Failed => match app.queue().parked_job(target)? {
            Some(parked_job) => parked_job.error,
            None => SEE_LOG_MESSAGE.into(),
        },
    };
    Ok(Some(reason))
}

/// Fails if an attempt with this outcome left the index out of date.
fn ensure_up_to_date(app: &App, target: &Target, outcome: AttemptOutcome) -> Result<()> {
    let Some(reason) = why_behind(app, target, outcome)? else {
        return Ok(());
    };
    let Target { project, provider } = target;
    let label = app.provider_label(provider);
    let message = format!("{label} could not index {project}: {reason}");
    let remedy = format!(
        "`codeindex-sync sync --provider {} {}` tries again",
        shell_quote(provider),
        shell_quote(project)
    );
    Err(problem(message, remedy))
}

/// Waits for the target's lock, and runs its job, which is enqueued again if it has left the queue.
/// Returns the outcome of the last attempt.
///
/// The job runs again if a hook fires during a successful attempt. With `Attempts::All`, a failed
/// job is retried too.
pub fn run(app: &App, target: &Target, attempts: Attempts) -> Result<AttemptOutcome> {
    let Target { project, provider } = target;
    let queue = app.queue();
    loop {
        let index_dir = app.lock_index_dir(target)?;
        let mut previous_worker_died = false;
        if let Some(job) = queue.job(target)? {
            // This process holds the lock, so a job that is marked as running has lost its worker.
            previous_worker_died = job.running.is_some();
        } else if follow::was_stopped(&app.state, target)? {
            let message = format!("{project} — removed from {provider} meanwhile");
            log::event("skip", message);
            return Ok(AttemptOutcome::Skipped);
        } else {
            // The lock's previous holder has already run the job. The caller still needs an
            // outcome, so request the job again.
            queue.request_job(target, Trigger::User, Extent::Changes)?;
        }

        // The user may have fixed the config during a retry pause.
        let reloaded_app = app.reloaded_if_valid();
        let Some(outcome) = attempt::run(&reloaded_app, index_dir)? else {
            // The job has left the queue since the check above.
            continue;
        };
        let Some(next_job) = queue.job(target)? else {
            return Ok(outcome);
        };

        let should_run_again = match outcome {
            AttemptOutcome::Indexed | AttemptOutcome::Unchanged => {
                next_job.request.trigger.is_hook()
            }
            AttemptOutcome::Retrying => attempts == Attempts::All,
            // If the dead worker had used up the job's attempts, `attempt::run` has only parked
            // that job. `next_job` is the caller's own request, which has yet to run.
            AttemptOutcome::Failed => previous_worker_died,
            AttemptOutcome::Skipped | AttemptOutcome::Busy => false,
        };
        if !should_run_again {
            return Ok(outcome);
        }
        if outcome == AttemptOutcome::Retrying {
            sleep_until_retry(&reloaded_app, target)?;
        }
    }
}

fn retry_pause_left(app: &App, job: &Job) -> Duration {
    job.retry_pause_left(app.config.backoff(job.attempts), app.clock.now())
}

/// Sleeps until the job's retry pause ends. Returns early if the job is removed, or the user
/// ends the pause by requesting the job again.
fn sleep_until_retry(app: &App, target: &Target) -> Result<()> {
    let polling = PollInterval::new();
    while let Some(job) = app.queue().job(target)? {
        let pause_left = retry_pause_left(app, &job);
        if pause_left.is_zero() {
            break;
        }
        std::thread::sleep(pause_left.min(polling.interval()));
    }
    Ok(())
}
