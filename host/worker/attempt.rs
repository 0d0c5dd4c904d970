//! One attempt at a queued job: whether it can run, and what its result means for the queue.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::index::{self, Indexing, Order};
use super::{Outcome, follow};
use crate::checkout::Scan;
use crate::config::{Config, ProviderEntry};
use crate::git::Repository;
use crate::provider::Loader;
use crate::queue::{Job, Parked, Queue, Start, Verdict, legacy};
use crate::sandbox::Failure;
use crate::state::lock::Lock;
use crate::state::slot::Target;
use crate::{error, log};

/// `lock` is the target's. None if someone else has done the job meanwhile.
pub fn run(loader: &Loader, config: &Config, target: &Target, lock: Lock) -> Result<Option<Outcome>> {
    let queue = Queue(&loader.state);
    let path = &target.project;
    let job = match queue.start(target, config.max_attempts())? {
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
    let (outcome, verdict) = match (entry_for(config, target), config.absence_of(&target.provider)) {
        (Err(_), Some(absence)) => {
            judge(config, &job, Indexing::Failed(Failure { reason: absence.to_string(), retry: true }), Vec::new())
        }
        (Err(reason), None) => {
            log::event("skip", format!("{path} — {reason}"));
            (Outcome::Skipped, Verdict::Finished)
        }
        (Ok(entry), _) => {
            let (result, tail) = log::with_tail(|| work(loader, config, entry, &job, &lock));
            let result = result.unwrap_or_else(|error| {
                Indexing::Failed(Failure { reason: error::with_remedy(&error), retry: !error::needs_user(&error) })
            });
            judge(config, &job, result, tail)
        }
    };
    // Hooks that fired meanwhile must meet the job while it still counts as running.
    let reloaded = Config::load();
    let absorbed = Repository::find(path).map(|repository| {
        follow::absorb_wakeups(&loader.state, reloaded.as_ref().unwrap_or(config), Some(&repository.top))
    });
    queue.settle(target, verdict)?;
    absorbed.transpose()?;
    Ok(Some(outcome))
}

/// The provider's entry, or why the job has become pointless.
fn entry_for<'a>(config: &'a Config, target: &Target) -> Result<&'a ProviderEntry, String> {
    let name = &target.provider;
    if !target.project.is_dir() {
        return Err("directory missing".into());
    }
    if Repository::find(&target.project).is_none() {
        return Err("no longer in a git repository".into());
    }
    let entry = config.provider(name).ok_or_else(|| format!("the provider {name} is no longer configured"))?;
    Some(entry).filter(|entry| entry.claims(&target.project)).ok_or_else(|| format!("unclaimed by {name}"))
}

fn work(loader: &Loader, config: &Config, entry: &ProviderEntry, job: &Job, lock: &Arc<Lock>) -> Result<Indexing> {
    let scan = Scan::start(&job.target.project)?;
    let provider = loader.load(entry)?;
    if provider.reads_unseen()
        && let Some(pid) = legacy::lock_holder(&loader.state)
    {
        return Ok(Indexing::Busy(format!("a codeindex-sync 0.5 drain (pid {pid}) holds the worker lock")));
    }
    provider.slot(&job.target.project).forget_failed_removal()?;
    let order = Order {
        project: &job.target.project,
        trigger: &job.request.trigger,
        full: job.request.full,
        overtaken: job.overtaken,
        attempt: (job.attempts.saturating_add(1), config.max_attempts()),
    };
    index::run(&provider, &order, scan, lock)
}

fn judge(config: &Config, job: &Job, result: Indexing, tail: Vec<log::Line>) -> (Outcome, Verdict) {
    let path = &job.target.project;
    let (tag, text, outcome, verdict) = match result {
        Indexing::Done(summary) => ("ok", summary, Outcome::Indexed, Verdict::Finished),
        Indexing::Unchanged(reason) => ("unchanged", reason, Outcome::Unchanged, Verdict::Finished),
        Indexing::Busy(reason) => ("busy", reason, Outcome::Busy, Verdict::Postponed),
        Indexing::Failed(Failure { reason, retry }) => {
            let (attempts, error) = (job.attempts.saturating_add(1), log::clean(&reason));
            if retry && attempts < config.max_attempts() {
                let pause = config.backoff(attempts);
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
