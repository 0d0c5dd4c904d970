//! One attempt at a queued job: whether it can run, and what its result means for the queue.

use anyhow::Result;

use super::index::{self, Attempt, Indexing};
use super::{Outcome, intake};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::git::Repository;
use crate::model::{PluginFailure, Target, Trigger};
use crate::queue::{AttemptStart, AttemptVerdict, Job, ParkedJob};
use crate::track::{LockedIndexDir, Tracker, WatcherReliance, retry_if_damaged};
use crate::{error, log};

/// Makes one attempt at the slot's job. None if the job is no longer queued.
pub fn run(app: &App, slot: LockedIndexDir) -> Result<Option<Outcome>> {
    let target @ Target { project, provider } = slot.target();
    let job = match app.queue().start_attempt(&slot, app.config.max_attempts)? {
        AttemptStart::Gone => return Ok(None),
        AttemptStart::Ready(job) => job,
        AttemptStart::Recovered(job) => {
            log::event(
                "recover",
                format!("{project} — the job of {provider} was interrupted, and runs again"),
            );
            job
        }
        AttemptStart::GaveUp(ParkedJob {
            attempts, error, ..
        }) => {
            log::job_event(
                "give-up",
                provider,
                format!("{project} — parked after {attempts} attempts: {error}"),
            );
            return Ok(Some(Outcome::Failed));
        }
    };
    let (outcome, verdict) = match (
        entry_for(&app.config, target),
        app.config.why_unconfigured(provider),
    ) {
        (Err(_), Some(missing_config)) => {
            let failure = PluginFailure {
                reason: missing_config.to_string(),
                is_retryable: true,
            };
            judge(&app.config, &job, Indexing::Failed(failure), Vec::new())
        }
        (Err(reason), None) => {
            log::job_event("skip", provider, format!("{project} — {reason}"));
            (Outcome::Skipped, AttemptVerdict::Finished)
        }
        (Ok(entry), _) => {
            let (result, backend_lines) =
                log::capture_provider_lines(|| run_provider(app, entry, &job, &slot));
            let result = result.unwrap_or_else(|error| {
                Indexing::Failed(PluginFailure {
                    reason: error::format_with_remedy(&error),
                    is_retryable: !error::needs_user_action(&error),
                })
            });
            if matches!(result, Indexing::Failed(_)) && app.events.is_cancelled() {
                log::event(
                    "cancel",
                    format!(
                        "{project} — the job of {provider} was cancelled, and stays in the queue"
                    ),
                );
                (Outcome::Busy, AttemptVerdict::Postponed { pause: None })
            } else {
                judge(&app.config, &job, result, backend_lines)
            }
        }
    };
    // Wake-ups are taken in while the job still counts as running, so that its successor knows
    // that git moved during this attempt.
    let taken_in = Repository::find(project)
        .map(|checkout| intake::enqueue_wakeups(&app.reloaded_if_valid(), Some(&checkout.top)));
    app.queue().finish_attempt(&slot, verdict)?;
    taken_in.transpose()?;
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
    let entry = config
        .provider(name)
        .ok_or_else(|| format!("the provider {name} is no longer configured"))?;
    Some(entry)
        .filter(|entry| entry.claims(&target.project))
        .ok_or_else(|| format!("unclaimed by {name}"))
}

fn run_provider(
    app: &App,
    entry: &ProviderEntry,
    job: &Job,
    slot: &LockedIndexDir,
) -> Result<Indexing> {
    let reliance = app.reliance(match job.request.trigger {
        _ if job.request.needs_scan() => WatcherReliance::Audit,
        Trigger::Save => WatcherReliance::TrustInBackground,
        _ => WatcherReliance::Trust,
    });
    // The slot is locked, so this job cannot store an older state of the files than the previous one did.
    let mut early_tracker = Some(Tracker::start(slot, reliance)?);
    let provider = app.loader.load(entry)?;
    slot.clear_failed_removal()?;
    let attempt = Attempt {
        trigger: job.request.trigger.clone(),
        extent: job.request.extent,
        git_moved_during_last_attempt: job.git_moved_during_last_attempt,
        number: job.attempts.saturating_add(1),
        max_attempts: app.config.max_attempts,
        reliance,
    };
    retry_if_damaged(|| {
        let tracker = early_tracker
            .take()
            .map_or_else(|| Tracker::start(slot, reliance), Ok)?;
        index::run(&provider, &attempt, slot, tracker)
    })
}

/// Logs the result, and decides whether a job that failed is tried again.
fn judge(
    config: &Config,
    job: &Job,
    result: Indexing,
    backend_lines: Vec<log::CapturedLine>,
) -> (Outcome, AttemptVerdict) {
    let Target { project, provider } = &job.target;
    let (tag, text, outcome, verdict) = match result {
        Indexing::Done(summary) => ("ok", summary, Outcome::Indexed, AttemptVerdict::Finished),
        // The timer visits every project, and a line for each would crowd out all that matters.
        Indexing::Unchanged(_) if job.request.trigger == Trigger::Timer => {
            return (Outcome::Unchanged, AttemptVerdict::Finished);
        }
        Indexing::Unchanged(reason) => {
            log::event("unchanged", format!("{project} — {reason}"));
            return (Outcome::Unchanged, AttemptVerdict::Finished);
        }
        Indexing::Busy(busy) => (
            "busy",
            busy.to_string(),
            Outcome::Busy,
            AttemptVerdict::Postponed {
                pause: busy.retry_after,
            },
        ),
        Indexing::Failed(PluginFailure {
            reason,
            is_retryable: retry,
        }) => {
            let (attempts, error) = (job.attempts.saturating_add(1), log::clean(&reason));
            if retry && attempts < config.max_attempts {
                let pause = config.backoff(attempts);
                log::job_event(
                    "retry",
                    provider,
                    format!(
                        "{project} in {}s (attempt {attempts}): {reason}",
                        pause.as_secs_f64()
                    ),
                );
                return (Outcome::Retrying, AttemptVerdict::Retry { error, pause });
            }
            let finality = if retry { "" } else { " (not retryable)" };
            let log = backend_lines.into_iter().map(|line| line.text).collect();
            let text = format!("parked after {attempts} attempts{finality}: {reason}");
            (
                "give-up",
                text,
                Outcome::Failed,
                AttemptVerdict::Park { error, log },
            )
        }
    };
    log::job_event(tag, provider, format!("{project} — {text}"));
    (outcome, verdict)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Extent;
    use crate::queue::JobRequest;
    use crate::testing::Scratch;

    #[test]
    fn a_failure_is_retried_after_doubling_pauses_until_the_attempts_are_used_up() {
        let scratch = Scratch::new();
        let app = scratch.app(json!({"maxAttempts": 4, "backoffSeconds": 10}));
        let job = Job::new(
            &scratch.target("project"),
            JobRequest::new(Trigger::User, Extent::Changes, app.clock.now()),
        );
        let pause_after = |attempts, retry| {
            let failed = Indexing::Failed(PluginFailure {
                reason: "down".into(),
                is_retryable: retry,
            });
            match judge(
                &app.config,
                &Job {
                    attempts,
                    ..job.clone()
                },
                failed,
                Vec::new(),
            ) {
                (Outcome::Retrying, AttemptVerdict::Retry { pause, .. }) => Some(pause.as_secs()),
                (Outcome::Failed, AttemptVerdict::Park { .. }) => None,
                (outcome, _) => panic!("{outcome:?}"),
            }
        };
        assert_eq!(
            [0, 1, 2, 3, u32::MAX].map(|attempts| pause_after(attempts, true)),
            [Some(10), Some(20), Some(40), None, None]
        );
        assert_eq!(pause_after(0, false), None);
    }
}
