//! Runs particular jobs to their end, for a user who is waiting.

use anyhow::{Result, anyhow};

use super::follow::{self, Following};
use super::{Outcome, attempt};
use crate::app::App;
use crate::error::problem;
use crate::log;
use crate::model::Target;
use crate::polling::PollInterval;
use crate::queue::Request;
use crate::state::baseline::{self, Stored};
use crate::state::lock::Lock;
use crate::state::slot::Slot;

/// How long the caller stays with a job that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempts {
    /// Through its pauses, until it is parked.
    All,
    /// It is left in the queue for its next attempt.
    One,
}

/// Enqueues the targets, makes hooks follow them, and runs them side by side.
pub fn sync(
    app: &App,
    targets: &[Target],
    following: Following,
    full: bool,
    attempts: Attempts,
) -> Result<Vec<Outcome>> {
    for target in targets {
        follow::start(&app.state, target, following)?;
        app.queue().enqueue(target, Request::manual(full))?;
    }
    std::thread::scope(|scope| {
        let runs: Vec<_> = targets.iter().map(|target| scope.spawn(move || run(app, target, attempts))).collect();
        runs.into_iter().map(|run| run.join().map_err(|_| anyhow!("a job crashed"))?).collect()
    })
}

/// Indexes these paths again whatever the snapshot says, or with None everything.
pub fn reindex(app: &App, target: &Target, paths: Option<Vec<String>>) -> Result<()> {
    let full = paths.is_none();
    if let Some(paths) = paths.filter(|paths| !paths.is_empty()) {
        let slot = Slot::of(&app.state, target);
        let _lock = Lock::wait(slot.lock_file())?;
        if let Stored::Usable(mut baseline) = baseline::load(&slot)? {
            baseline.unsettled.extend(paths);
            baseline::store(&slot, &baseline)?;
        }
    }
    let outcomes = sync(app, std::slice::from_ref(target), Following::OneProvider, full, Attempts::All)?;
    outcomes.into_iter().try_for_each(|outcome| check(app, target, outcome))
}

/// One attempt at an index that a question needs. It waits for nothing: if someone else is
/// running the job the result is false, and a job that is parked or pausing fails at once.
/// `announce` is called if the attempt begins.
pub fn try_now(app: &App, target: &Target, full: bool, announce: impl FnOnce()) -> Result<bool> {
    let queue = app.queue();
    follow::start(&app.state, target, Following::OneProvider)?;
    let Some(lock) = Lock::take(Slot::of(&app.state, target).lock_file())? else { return Ok(false) };
    let outcome = match queue.job(target)? {
        Some(job) if !job.pause_left(app.config.backoff(job.attempts)).is_zero() => Outcome::Retrying,
        None if queue.parked(target)?.is_some() => Outcome::Failed,
        _ => {
            queue.enqueue(target, Request::routine(full))?;
            announce();
            let Some(outcome) = attempt::run(app, target, lock)? else { return Ok(false) };
            outcome
        }
    };
    check(app, target, outcome).map(|()| true)
}

/// Why an attempt that ended in this way left the index behind. None if it did not.
pub fn setback(app: &App, target: &Target, outcome: Outcome) -> Result<Option<String>> {
    let queue = app.queue();
    let stored = |error: Option<String>| Some(error.unwrap_or("`codeindex-sync log` has the details".into()));
    Ok(match outcome {
        Outcome::Indexed | Outcome::Unchanged => None,
        Outcome::Skipped => Some("it does not claim the project".into()),
        Outcome::Busy => Some("its backend is busy".into()),
        Outcome::Retrying => stored(queue.job(target)?.and_then(|job| job.last_error)),
        Outcome::Failed => stored(queue.parked(target)?.map(|parked| parked.error)),
    })
}

fn check(app: &App, target: &Target, outcome: Outcome) -> Result<()> {
    let Some(setback) = setback(app, target, outcome)? else { return Ok(()) };
    Err(problem(
        format!("{} could not index {}: {setback}", target.provider, target.project),
        "`codeindex-sync sync` tries again",
    ))
}

/// Sees a queued job through, and through any commit that lands meanwhile.
pub fn run(app: &App, target: &Target, attempts: Attempts) -> Result<Outcome> {
    let queue = app.queue();
    let slot = Slot::of(&app.state, target);
    loop {
        let lock = match Lock::take(slot.lock_file())? {
            Some(lock) => lock,
            None => {
                app.events.waiting(&format!("waiting for the running job of {}", target.provider));
                Lock::wait(slot.lock_file())?
            }
        };
        // Whoever held the lock may have taken our job with theirs; we still owe an outcome.
        let was_interrupted = match queue.job(target)? {
            Some(job) => job.running.is_some(),
            None if follow::was_stopped(&app.state, target)? => {
                log::event("skip", format!("{} — removed from {} meanwhile", target.project, target.provider));
                return Ok(Outcome::Skipped);
            }
            None => queue.enqueue(target, Request::manual(false)).map(|()| false)?,
        };
        // The user may have mended the config during a pause.
        let app = &app.reloaded_if_valid();
        let Some(outcome) = attempt::run(app, target, lock)? else { continue };
        match (outcome, queue.job(target)?) {
            (Outcome::Retrying, Some(_)) if attempts == Attempts::All => wait_out_pause(app, target)?,
            (Outcome::Indexed | Outcome::Unchanged, Some(next)) if next.request.is_from_hook() => {}
            // What was parked is the dead worker's job, and ours has not run yet.
            (Outcome::Failed, Some(_)) if was_interrupted => {}
            _ => return Ok(outcome),
        }
    }
}

/// Ends early if someone removes the job, or asks for it again.
fn wait_out_pause(app: &App, target: &Target) -> Result<()> {
    let polling = PollInterval::new();
    while let Some(job) = app.queue().job(target)? {
        match job.pause_left(app.config.backoff(job.attempts)) {
            left if left.is_zero() => break,
            left => std::thread::sleep(left.min(polling.interval())),
        }
    }
    Ok(())
}
