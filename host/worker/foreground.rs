//! Runs particular jobs to their end, for a user who is waiting.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::follow::{self, Following};
use super::{Outcome, attempt};
use crate::app::App;
use crate::clock::PollInterval;
use crate::error::{problem, shell_quote};
use crate::log;
use crate::model::{Extent, Target, Trigger};
use crate::queue::Job;

/// How long the caller stays with a job that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempts {
    /// Wait through the pauses between attempts, until the job succeeds or is parked.
    All,
    /// Make one attempt, and leave a failed job in the queue for its next.
    One,
}

/// Enqueues the targets as the user's request, and runs them side by side.
pub fn sync(
    app: &App,
    targets: &[Target],
    extent: Extent,
    attempts: Attempts,
) -> Result<Vec<Outcome>> {
    targets
        .iter()
        .try_for_each(|target| app.queue().request_job(target, Trigger::User, extent))?;
    std::thread::scope(|scope| {
        let runs: Vec<_> = targets
            .iter()
            .map(|target| scope.spawn(move || run(app, target, attempts)))
            .collect();
        runs.into_iter()
            .map(|run| run.join().map_err(|_| anyhow!("a job crashed"))?)
            .collect()
    })
}

/// Syncs one target, and follows it from now on. It fails unless the index is then up to date.
pub fn sync_or_fail(app: &App, target: &Target, extent: Extent) -> Result<()> {
    follow::start(&app.state, target, Following::OneProvider)?;
    app.queue().request_job(target, Trigger::User, extent)?;
    ensure_current(app, target, run(app, target, Attempts::All)?)
}

/// Makes one attempt at an index that a search needs, and calls `announce` if it begins. It waits
/// for nothing: the result is false if someone else is running the job, and it fails at once if
/// the job is parked or pausing.
pub fn try_now(
    app: &App,
    target: &Target,
    extent: Extent,
    announce: impl FnOnce(),
) -> Result<bool> {
    let queue = app.queue();
    follow::start(&app.state, target, Following::OneProvider)?;
    let Some(slot) = app.slot(target).try_lock()? else {
        return Ok(false);
    };
    let outcome = match queue.job(target)? {
        Some(job) if !pause_left(app, &job).is_zero() => Outcome::Retrying,
        None if queue.parked_job(target)?.is_some() => Outcome::Failed,
        _ => {
            queue.request_job(target, Trigger::Search, extent)?;
            announce();
            let Some(outcome) = attempt::run(app, slot)? else {
                return Ok(false);
            };
            outcome
        }
    };
    ensure_current(app, target, outcome).map(|()| true)
}

/// Why an attempt with this outcome left the index out of date. None if it did not.
pub fn why_behind(app: &App, target: &Target, outcome: Outcome) -> Result<Option<String>> {
    let stored = |error: Option<String>| {
        Some(error.unwrap_or("`codeindex-sync log` has the details".into()))
    };
    Ok(match outcome {
        Outcome::Indexed | Outcome::Unchanged => None,
        Outcome::Skipped => Some("it does not claim the project".into()),
        Outcome::Busy => Some("its backend is busy".into()),
        Outcome::Retrying => stored(app.queue().job(target)?.and_then(|job| job.last_error)),
        Outcome::Failed => stored(app.queue().parked_job(target)?.map(|parked| parked.error)),
    })
}

fn ensure_current(app: &App, target: &Target, outcome: Outcome) -> Result<()> {
    let Some(reason) = why_behind(app, target, outcome)? else {
        return Ok(());
    };
    let Target { project, provider } = target;
    Err(problem(
        format!("{provider} could not index {project}: {reason}"),
        format!(
            "`codeindex-sync sync --provider {} {}` tries again",
            shell_quote(provider),
            shell_quote(project)
        ),
    ))
}

/// Runs a queued job, and runs it again for any commit that lands meanwhile.
pub fn run(app: &App, target: &Target, attempts: Attempts) -> Result<Outcome> {
    let queue = app.queue();
    loop {
        let slot = app.lock_slot(target)?;
        let had_dead_worker = match queue.job(target)? {
            Some(job) => job.running.is_some(),
            None if follow::was_stopped(&app.state, target)? => {
                log::event(
                    "skip",
                    format!(
                        "{} — removed from {} meanwhile",
                        target.project, target.provider
                    ),
                );
                return Ok(Outcome::Skipped);
            }
            // Whoever had the lock has served our request too, but our caller still needs an outcome.
            None => queue
                .request_job(target, Trigger::User, Extent::Changes)
                .map(|()| false)?,
        };
        // The user may have mended the config during a pause.
        let app = &app.reloaded_if_valid();
        let Some(outcome) = attempt::run(app, slot)? else {
            continue;
        };
        match (outcome, queue.job(target)?) {
            (Outcome::Retrying, Some(_)) if attempts == Attempts::All => {
                wait_out_pause(app, target)?
            }
            (Outcome::Indexed | Outcome::Unchanged, Some(next))
                if next.request.trigger.is_hook() => {}
            // The job that was parked is the one whose worker died. Our own request has not run yet.
            (Outcome::Failed, Some(_)) if had_dead_worker => {}
            _ => return Ok(outcome),
        }
    }
}

fn pause_left(app: &App, job: &Job) -> Duration {
    job.retry_pause_left(app.config.backoff(job.attempts), app.clock.now())
}

/// Sleeps until the job's pause ends, or until someone removes the job or the user asks for it again.
fn wait_out_pause(app: &App, target: &Target) -> Result<()> {
    let polling = PollInterval::new();
    while let Some(job) = app.queue().job(target)? {
        match pause_left(app, &job) {
            left if left.is_zero() => break,
            left => std::thread::sleep(left.min(polling.interval())),
        }
    }
    Ok(())
}
