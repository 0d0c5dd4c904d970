//! Whether git has finished with a checkout. Hooks fire while it is still at work, and a rebase
//! fires many, so a job that started at once would index states that are about to go.

use std::time::Duration;

use jiff::Timestamp;

use crate::git::{GitProcess, Repository};
use crate::model::Trigger;
use crate::queue::Job;

/// A job waits until no hook has fired for this long.
const QUIET: Duration = Duration::from_millis(250);
/// Hooks that keep firing hold a job up for at most this long.
const LONGEST_WAIT_FOR_QUIET: Duration = Duration::from_secs(5);
/// A git command that has shown no progress for this long is waiting for the user.
const STALLED: Duration = Duration::from_secs(10);

pub fn has_settled(job: &Job, now: Timestamp) -> bool {
    // An age is the distance in either direction, so that a clock that is set back cannot hold a job up.
    let age = |time: Timestamp| now.duration_since(time).unsigned_abs();
    let is_quiet =
        age(job.request.requested_at) >= QUIET || age(job.enqueued_at) >= LONGEST_WAIT_FOR_QUIET;
    let last_activity = || {
        Repository::find(&job.target.project)?
            .last_activity()?
            .try_into()
            .ok()
    };
    let is_git_working = || {
        (job.request
            .unfinished_git
            .is_some_and(GitProcess::is_running)
            && age(job.request.requested_at) < STALLED)
            || last_activity().is_some_and(|time| age(time) < STALLED)
    };
    match job.request.trigger {
        Trigger::Hook(_) => is_quiet && !is_git_working(),
        // The watcher has waited for quiet already, but the edits may be those of a rebase.
        Trigger::Save => !is_git_working(),
        Trigger::User | Trigger::Timer | Trigger::Search => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Extent;
    use crate::queue::JobRequest;
    use crate::testing::Scratch;

    const MOMENT: Duration = Duration::from_millis(1);

    fn job(scratch: &Scratch, trigger: Trigger) -> Job {
        Job::new(
            &scratch.target("project"),
            JobRequest::new(trigger, Extent::Changes, scratch.clock.now()),
        )
    }

    #[test]
    fn only_a_hooks_job_waits_for_quiet() {
        let scratch = Scratch::new();
        let (now, hooked) = (
            scratch.clock.now(),
            job(&scratch, Trigger::Hook("post-commit".into())),
        );
        assert!(has_settled(&job(&scratch, Trigger::User), now));
        assert_eq!(
            [now + (QUIET - MOMENT), now + QUIET, now - QUIET].map(|now| has_settled(&hooked, now)),
            [false, true, true]
        );
    }

    #[test]
    fn hooks_that_keep_firing_do_not_hold_a_job_up_for_ever() {
        let scratch = Scratch::new();
        let mut job = job(&scratch, Trigger::Hook("post-commit".into()));
        for (waited, is_settled) in [
            (LONGEST_WAIT_FOR_QUIET - MOMENT, false),
            (LONGEST_WAIT_FOR_QUIET, true),
        ] {
            job.request.requested_at = job.enqueued_at + waited;
            assert_eq!(has_settled(&job, job.request.requested_at), is_settled);
        }
    }

    #[test]
    fn a_job_waits_for_the_git_command_that_ran_its_hook_until_that_stalls() {
        let scratch = Scratch::new();
        let mut job = job(&scratch, Trigger::Hook("post-index-change".into()));
        job.request.unfinished_git = Some(GitProcess(std::process::id().cast_signed()));
        assert_eq!(
            [STALLED - MOMENT, STALLED]
                .map(|age| has_settled(&job, job.request.requested_at + age)),
            [false, true]
        );
    }
}
