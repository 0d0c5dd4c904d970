//! Runs particular jobs to their end, for a user who is waiting.

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::follow::{self, Following};
use super::{Outcome, attempt};
use crate::error::problem;
use crate::provider::Loader;
use crate::queue::{Queue, Request};
use crate::state::baseline::Journal;
use crate::state::lock::Lock;
use crate::state::slot::{Slot, Target};
use crate::ui::{self, Mark};

/// Enqueues the targets, makes hooks follow them, and runs them side by side.
pub fn sync(loader: &Loader, targets: &[Target], following: Following, full: bool) -> Result<Vec<Outcome>> {
    for target in targets {
        follow::start(&loader.state, target, following)?;
        Queue(&loader.state).enqueue(target, Request::manual(full))?;
    }
    std::thread::scope(|scope| {
        let runs: Vec<_> = targets.iter().map(|target| scope.spawn(|| run(loader, target))).collect();
        runs.into_iter().map(|run| run.join().map_err(|_| anyhow!("a job crashed"))?).collect()
    })
}

/// Indexes these paths again whatever the snapshot says, or with None everything.
pub fn reindex(loader: &Loader, target: &Target, paths: Option<Vec<String>>) -> Result<()> {
    let full = paths.is_none();
    if let Some(paths) = paths {
        let slot = Slot::of(&loader.state, target);
        let _lock = Lock::wait(slot.lock_file())?;
        if !paths.is_empty() {
            Journal::open(&slot)?.unsettle(paths)?;
        }
    }
    let failure = match (
        &sync(loader, std::slice::from_ref(target), Following::OneProvider, full)?[..],
        Queue(&loader.state).parked(target)?,
    ) {
        ([Outcome::Indexed | Outcome::Unchanged], _) => return Ok(()),
        ([Outcome::Failed], Some(parked)) => parked.error,
        ([Outcome::Busy], _) => "its backend is busy".into(),
        _ => "it does not claim the project".into(),
    };
    Err(problem(
        format!("{} could not index {}: {failure}", target.provider, target.project),
        "`codeindex-sync log` has the details",
    ))
}

/// Sees a queued job through its retries, and through any commit that lands meanwhile.
pub fn run(loader: &Loader, target: &Target) -> Result<Outcome> {
    let queue = Queue(&loader.state);
    let slot = Slot::of(&loader.state, target);
    loop {
        let lock = match Lock::take(slot.lock_file())? {
            Some(lock) => lock,
            None => {
                if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
                    ui::aside(Mark::Note, format!("waiting for the running job of {}", target.provider));
                }
                Lock::wait(slot.lock_file())?
            }
        };
        // Whoever held the lock may have taken our job with theirs; we still owe an outcome.
        if queue.job(target)?.is_none() {
            queue.enqueue(target, Request::manual(false))?;
        }
        let Some(outcome) = attempt::run(loader, target, lock)? else { continue };
        match (outcome, queue.job(target)?) {
            (Outcome::Retrying, job) => {
                let wait = job.and_then(|job| job.not_before).map(|at| at.duration_since(Timestamp::now()));
                std::thread::sleep(wait.and_then(|wait| wait.try_into().ok()).unwrap_or_default());
            }
            (Outcome::Indexed | Outcome::Unchanged, Some(next)) if next.request.is_from_hook() => {}
            _ => return Ok(outcome),
        }
    }
}
