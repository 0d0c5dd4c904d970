//! One attempt at a queued job: whether it can run, and what its result means for the queue.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::index::{self, Indexing, Order};
use super::{Outcome, follow};
use crate::app::App;
use crate::checkout::Scan;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::{Failure, Target};
use crate::queue::{Job, Parked, Start, Verdict};
use crate::state::lock::Lock;
use crate::{compat, error, log};

/// `lock` is the target's. None if someone else has done the job meanwhile.
pub fn run(app: &App, target: &Target, lock: Lock) -> Result<Option<Outcome>> {
    let queue = app.queue();
    let path = &target.project;
    let job = match queue.start(target, app.config.max_attempts())? {
        Start::Gone => return Ok(None),
        Start::Ready(job) => job,
        Start::Recovered(job) => {
            log::event("recover", format!("{path} — the job of {} was interrupted, and runs again", target.provider));
            job
        }
        Start::GaveUp(Parked { attempts, error, .. }) => {
            log::event("give-up", format!("{path} — parked after {attempts} attempts: {error}"));
            return Ok(Some(Outcome::Failed));
        }
    };
    let lock = Arc::new(lock);
    let (outcome, verdict) = match (entry_for(app, target), app.config.absence_of(&target.provider)) {
        (Err(_), Some(absence)) => {
            judge(app, &job, Indexing::Failed(Failure { reason: absence.to_string(), retry: true }), Vec::new())
        }
        (Err(reason), None) => {
            log::event("skip", format!("{path} — {reason}"));
            (Outcome::Skipped, Verdict::Finished)
        }
        (Ok(entry), _) => {
            let (result, tail) = log::with_tail(|| work(app, entry, &job, &lock));
            let result = result.unwrap_or_else(|error| {
                Indexing::Failed(Failure { reason: error::with_remedy(&error), retry: !error::needs_user(&error) })
            });
            judge(app, &job, result, tail)
        }
    };
    // Hooks that fired meanwhile must meet the job while it still counts as running.
    let reloaded = app.reloaded_if_valid();
    let absorbed = Repository::find(path)
        .map(|repository| follow::absorb_wakeups(&app.state, &reloaded.config, Some(&repository.top)));
    queue.settle(target, verdict)?;
    absorbed.transpose()?;
    Ok(Some(outcome))
}

/// The provider's entry, or why the job has become pointless.
fn entry_for<'a>(app: &'a App, target: &Target) -> Result<&'a ProviderEntry, String> {
    let name = &target.provider;
    if !target.project.is_dir() {
        return Err("directory missing".into());
    }
    if Repository::find(&target.project).is_none() {
        return Err("no longer in a git repository".into());
    }
    let entry = app.config.provider(name).ok_or_else(|| format!("the provider {name} is no longer configured"))?;
    Some(entry).filter(|entry| entry.claims(&target.project)).ok_or_else(|| format!("unclaimed by {name}"))
}

fn work(app: &App, entry: &ProviderEntry, job: &Job, lock: &Arc<Lock>) -> Result<Indexing> {
    let scan = Scan::start(&job.target.project)?;
    let provider = app.loader.load(entry)?;
    if provider.reads_unseen()
        && let Some(reason) = compat::worker_lock::reason_to_wait(&app.state)
    {
        return Ok(Indexing::Busy(reason));
    }
    provider.slot(&job.target.project).forget_failed_removal()?;
    let order = Order {
        project: &job.target.project,
        trigger: &job.request.trigger,
        full: job.request.full,
        overtaken: job.overtaken,
        attempt: (job.attempts.saturating_add(1), app.config.max_attempts()),
    };
    index::run(&provider, &order, scan, lock)
}

fn judge(app: &App, job: &Job, result: Indexing, tail: Vec<log::Line>) -> (Outcome, Verdict) {
    let path = &job.target.project;
    let (tag, text, outcome, verdict) = match result {
        Indexing::Done(summary) => ("ok", summary, Outcome::Indexed, Verdict::Finished),
        Indexing::Unchanged(reason) => ("unchanged", reason, Outcome::Unchanged, Verdict::Finished),
        Indexing::Busy(reason) => ("busy", reason, Outcome::Busy, Verdict::Postponed),
        Indexing::Failed(Failure { reason, retry }) => {
            let (attempts, error) = (job.attempts.saturating_add(1), log::clean(&reason));
            if retry && attempts < app.config.max_attempts() {
                let pause = app.config.backoff(attempts);
                log::event("retry", format!("{path} in {}s (attempt {attempts}): {reason}", pause.as_secs_f64()));
                return (Outcome::Retrying, Verdict::Retry { error, not_before: Timestamp::now() + pause });
            }
            let finality = if retry { "" } else { " (not retryable)" };
            let log = tail.into_iter().map(|line| line.text).collect();
            let text = format!("parked after {attempts} attempts{finality}: {reason}");
            ("give-up", text, Outcome::Failed, Verdict::Park { error, log })
        }
    };
    log::event(tag, format!("{path} — {text}"));
    (outcome, verdict)
}
