//! Makes one attempt at a queued job, and decides whether the job is then done, retried or parked.
//! A *parked* job has failed, and is set aside with no attempts left.
//!
//! An attempt has two results: an [`AttemptOutcome`] tells the caller what happened, and an
//! [`AttemptVerdict`] tells the queue what to do with the job.

use anyhow::Result;
use camino::Utf8Path;

use super::index::{self, AttemptOptions, IndexingResult};
use super::{AttemptOutcome, follow};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::git::Repository;
use crate::log::CapturedLine;
use crate::model::{PluginFailure, Target, Trigger};
use crate::queue::{AttemptStart, AttemptVerdict, Job};
use crate::track::{LockedIndexDir, Tracker, WatcherReliance, retry_if_damaged};
use crate::{error, log};

/// Makes one attempt at the job that is queued for `index_dir`, and then unlocks `index_dir`.
/// Returns `None` if the job is no longer queued.
///
/// Also enqueues the jobs for any git hook that has fired in the project's checkout meanwhile.
pub fn run(app: &App, index_dir: LockedIndexDir) -> Result<Option<AttemptOutcome>> {
    let project = &index_dir.target().project;
    let provider = &index_dir.target().provider;
    let queue = app.queue();

    let job = match queue.start_attempt(&index_dir, app.config.max_attempts)? {
        AttemptStart::Gone => return Ok(None),
        AttemptStart::Ready(job) => job,
        AttemptStart::Recovered(job) => {
            let message =
                format!("{project} — the job of {provider} was interrupted, and runs again");
            log::event("recover", message);
            job
        }
        AttemptStart::GaveUp(parked_job) => {
            let message = format!(
                "{project} — parked after {} attempts: {}",
                parked_job.attempts, parked_job.error
            );
            log::job_event("give-up", provider, message);
            return Ok(Some(AttemptOutcome::Failed));
        }
    };

    let (outcome, verdict) = match find_provider_entry(&app.config, index_dir.target()) {
        Ok(entry) => run_job(app, entry, &job, &index_dir),
        Err(reason) => handle_unrunnable_job(&app.config, &job, &reason),
    };

    // A git hook asks for jobs by leaving a wake-up file. Enqueue those jobs while this job is
    // still marked as running, or the queue would not set `Job::git_moved_during_last_attempt`.
    let enqueue_result = enqueue_wakeups_for(app, project);
    // The attempt must be finished even if enqueueing has failed.
    queue.finish_attempt(&index_dir, verdict)?;
    enqueue_result?;
    Ok(Some(outcome))
}

/// Returns the config entry of the target's provider. The error says why the job cannot run.
fn find_provider_entry<'a>(
    config: &'a Config,
    target: &Target,
) -> Result<&'a ProviderEntry, String> {
    let provider = &target.provider;
    if !target.project.is_dir() {
        return Err("directory missing".into());
    }
    if Repository::find(&target.project).is_none() {
        return Err("no longer in a git repository".into());
    }
    let Some(entry) = config.provider(provider) else {
        return Err(format!("the provider {provider} is no longer configured"));
    };
    // The provider's `projects` or the project's marker file may have changed since the job was
    // enqueued, so that the provider no longer accepts the project.
    if !entry.claims(&target.project) {
        return Err(format!("unclaimed by {provider}"));
    }
    Ok(entry)
}

/// Skips a job that cannot run. But if its provider is unknown and the config file is missing, the
/// job fails instead, so that it is kept until the file is back.
fn handle_unrunnable_job(
    config: &Config,
    job: &Job,
    reason: &str,
) -> (AttemptOutcome, AttemptVerdict) {
    let Target { project, provider } = &job.target;
    if let Some(missing_config_warning) = config.missing_file_warning_for(provider) {
        let failure = PluginFailure {
            reason: missing_config_warning.to_string(),
            is_retryable: true,
        };
        return retry_or_park(config, job, failure, Vec::new());
    }

    log::job_event("skip", provider, format!("{project} — {reason}"));
    (AttemptOutcome::Skipped, AttemptVerdict::Finished)
}

/// Runs the job and logs its result.
fn run_job(
    app: &App,
    entry: &ProviderEntry,
    job: &Job,
    index_dir: &LockedIndexDir,
) -> (AttemptOutcome, AttemptVerdict) {
    let Target { project, provider } = &job.target;
    let (result, backend_lines) =
        log::capture_provider_lines(|| load_provider_and_index(app, entry, job, index_dir));
    let indexing_result = match result {
        Ok(indexing_result) => indexing_result,
        Err(failure) => IndexingResult::Failed(PluginFailure {
            reason: error::format_with_remedy(&failure),
            is_retryable: !error::needs_user_action(&failure),
        }),
    };

    match indexing_result {
        IndexingResult::Done(summary) => {
            log::job_event("ok", provider, format!("{project} — {summary}"));
            (AttemptOutcome::Indexed, AttemptVerdict::Finished)
        }
        IndexingResult::Unchanged(reason) => {
            // The timer's `sync --all` visits every project, and a line for each would flood the
            // log.
            if job.request.trigger != Trigger::Timer {
                log::event("unchanged", format!("{project} — {reason}"));
            }
            (AttemptOutcome::Unchanged, AttemptVerdict::Finished)
        }
        IndexingResult::Busy(busy) => {
            log::job_event("busy", provider, format!("{project} — {busy}"));
            let pause = busy.retry_after;
            (AttemptOutcome::Busy, AttemptVerdict::Postponed { pause })
        }
        // Cancelling makes the plugin fail, which must not use up one of the job's attempts. So the
        // job is treated as if its backend were busy: it stays queued, and no failure is recorded.
        IndexingResult::Failed(_) if app.events.is_cancelled() => {
            let message =
                format!("{project} — the job of {provider} was cancelled, and stays in the queue");
            log::event("cancel", message);
            (
                AttemptOutcome::Busy,
                AttemptVerdict::Postponed { pause: None },
            )
        }
        IndexingResult::Failed(failure) => retry_or_park(&app.config, job, failure, backend_lines),
    }
}

/// Loads the entry's provider, and brings its index up to date.
fn load_provider_and_index(
    app: &App,
    entry: &ProviderEntry,
    job: &Job,
    index_dir: &LockedIndexDir,
) -> Result<IndexingResult> {
    let reliance = app.watcher_reliance(preferred_watcher_reliance(job));

    // A `Tracker` finds the changed files. Start it first, so that it works while the provider
    // loads. It must not start before `index_dir` is locked, or this job could store an older state
    // of the files than the previous job did.
    let mut first_tracker = Some(Tracker::start(index_dir, reliance)?);
    let provider = app.loader.load(entry)?;
    // If an earlier removal of this index failed, `cleanup` would try it again, and so delete the
    // index that this job updates.
    index_dir.clear_failed_removal()?;

    let options = AttemptOptions {
        trigger: job.request.trigger.clone(),
        extent: job.request.extent,
        git_moved_during_last_attempt: job.git_moved_during_last_attempt,
        number: job.attempts.saturating_add(1),
        max_attempts: app.config.max_attempts,
        reliance,
    };
    // If the stored list of indexed files turns out to be damaged, this runs again without it.
    retry_if_damaged(|| {
        // `index::run` consumes its tracker, so a retry needs a new tracker.
        let tracker = match first_tracker.take() {
            Some(tracker) => tracker,
            None => Tracker::start(index_dir, reliance)?,
        };
        index::run(&provider, &options, index_dir, tracker)
    })
}

/// Returns how far the job should rely on a file watcher to find the changed files.
fn preferred_watcher_reliance(job: &Job) -> WatcherReliance {
    if job.request.needs_scan() {
        // The timer has asked for this job, to find the changes that a watcher has missed.
        WatcherReliance::Audit
    } else if job.request.trigger == Trigger::Save {
        // The watcher itself has requested this job, so the job must not count as a use of the
        // watcher, which would keep it from exiting when idle.
        WatcherReliance::TrustInBackground
    } else {
        WatcherReliance::Trust
    }
}

/// Decides whether a job that has failed is tried again or parked, and logs the decision.
/// `backend_lines`, what the provider logged during the attempt, are stored with a parked job.
fn retry_or_park(
    config: &Config,
    job: &Job,
    failure: PluginFailure,
    backend_lines: Vec<CapturedLine>,
) -> (AttemptOutcome, AttemptVerdict) {
    let Target { project, provider } = &job.target;
    let attempts = job.attempts.saturating_add(1);
    let reason = &failure.reason;
    // The queue stores the reason as the log shows it: on one line, and truncated.
    let stored_reason = log::clean(reason);

    if failure.is_retryable && attempts < config.max_attempts {
        let pause = config.backoff(attempts);
        let seconds = pause.as_secs_f64();
        let message = format!("{project} in {seconds}s (attempt {attempts}): {reason}");
        log::job_event("retry", provider, message);
        let verdict = AttemptVerdict::Retry {
            error: stored_reason,
            pause,
        };
        return (AttemptOutcome::Retrying, verdict);
    }

    let note = if failure.is_retryable {
        ""
    } else {
        " (not retryable)"
    };
    let message = format!("{project} — parked after {attempts} attempts{note}: {reason}");
    log::job_event("give-up", provider, message);
    let verdict = AttemptVerdict::Park {
        error: stored_reason,
        log: backend_lines.into_iter().map(|line| line.text).collect(),
    };
    (AttemptOutcome::Failed, verdict)
}

/// Turns the wake-ups of the checkout that contains `project` into jobs.
fn enqueue_wakeups_for(app: &App, project: &Utf8Path) -> Result<()> {
    if let Some(checkout) = Repository::find(project) {
        follow::enqueue_wakeups(&app.reloaded_if_valid(), Some(&checkout.top))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Extent;
    use crate::queue::JobRequest;
    use crate::testing::Scratch;

    /// Fails a job, and returns the seconds until its retry, or `None` if the job is parked.
    fn retry_seconds_after(earlier_attempts: u32, failure: &PluginFailure) -> Option<u64> {
        let scratch = Scratch::new();
        let app = scratch.app(json!({"maxAttempts": 4, "backoffSeconds": 10}));
        let request = JobRequest::new(Trigger::User, Extent::Changes, app.clock.now());
        let mut job = Job::new(&scratch.target("project"), request);
        job.attempts = earlier_attempts;

        match retry_or_park(&app.config, &job, failure.clone(), Vec::new()) {
            (AttemptOutcome::Retrying, AttemptVerdict::Retry { pause, .. }) => {
                Some(pause.as_secs())
            }
            (AttemptOutcome::Failed, AttemptVerdict::Park { .. }) => None,
            (outcome, _) => panic!("{outcome:?}"),
        }
    }

    #[test]
    fn a_failure_is_retried_after_doubling_pauses_until_the_attempts_are_used_up() {
        let mut failure = PluginFailure {
            reason: "down".into(),
            is_retryable: true,
        };
        assert_eq!(retry_seconds_after(0, &failure), Some(10));
        assert_eq!(retry_seconds_after(1, &failure), Some(20));
        assert_eq!(retry_seconds_after(2, &failure), Some(40));
        assert_eq!(retry_seconds_after(3, &failure), None);
        assert_eq!(retry_seconds_after(u32::MAX, &failure), None);

        failure.is_retryable = false;
        assert_eq!(retry_seconds_after(0, &failure), None);
    }
}
