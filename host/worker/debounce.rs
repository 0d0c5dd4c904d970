//! Delays a job until git has finished with the checkout.
//!
//! Hooks fire while git is still working, and a rebase fires many of them. A job that started at
//! once would index intermediate states.

use std::time::Duration;

use jiff::Timestamp;

use crate::git::Repository;
use crate::model::Trigger;
use crate::queue::Job;

/// A job waits until no hook has fired for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(250);
/// Hooks that keep firing delay a job for at most this long.
const MAX_WAIT_FOR_QUIET: Duration = Duration::from_secs(5);
/// A git command that has made no progress for this long is assumed to be waiting for the user.
const GIT_STALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns whether the job may start, or must still wait for git.
pub fn is_ready(job: &Job, now: Timestamp) -> bool {
    match job.request.trigger {
        Trigger::Hook(_) => has_waited_for_quiet(job, now) && !is_git_working(job, now),
        // The file watcher requests this job only after the edits have paused. But the edits may
        // come from a rebase that is still running, so the job waits for git.
        Trigger::Save => !is_git_working(job, now),
        Trigger::User | Trigger::Timer | Trigger::Search => true,
    }
}

/// Returns whether hooks have stopped firing, or the job has waited long enough for them to stop.
fn has_waited_for_quiet(job: &Job, now: Timestamp) -> bool {
    let since_latest_hook = age(job.request.requested_at, now);
    let since_first_request = age(job.enqueued_at, now);
    since_latest_hook >= QUIET_PERIOD || since_first_request >= MAX_WAIT_FOR_QUIET
}

/// Returns whether a git command is running in the job's checkout, and has not stalled.
fn is_git_working(job: &Job, now: Timestamp) -> bool {
    // Some commands, such as `git reset`, run their hook before they finish their own work.
    if let Some(git_process) = job.request.unfinished_git
        && git_process.is_running()
        && age(job.request.requested_at, now) < GIT_STALL_TIMEOUT
    {
        return true;
    }

    // Any other unfinished command, such as a rebase, shows in the files of the git folder.
    // `last_activity` is `None` if there is no such command.
    if let Some(checkout) = Repository::find(&job.target.project)
        && let Some(system_time) = checkout.last_activity()
        && let Ok(last_activity) = Timestamp::try_from(system_time)
    {
        return age(last_activity, now) < GIT_STALL_TIMEOUT;
    }
    false
}

/// Returns the distance from `time` to `now` in either direction, so that setting the clock back
/// cannot delay a job.
fn age(time: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(time).unsigned_abs()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::GitProcess;
    use crate::model::Extent;
    use crate::queue::JobRequest;
    use crate::testing::Scratch;

    const MILLISECOND: Duration = Duration::from_millis(1);

    fn new_job(scratch: &Scratch, trigger: Trigger) -> Job {
        let request = JobRequest::new(trigger, Extent::Changes, scratch.clock.now());
        Job::new(&scratch.target("project"), request)
    }

    #[test]
    fn only_a_hooks_job_waits_for_quiet() {
        let scratch = Scratch::new();
        let now = scratch.clock.now();
        let user_job = new_job(&scratch, Trigger::User);
        let hook_job = new_job(&scratch, Trigger::Hook("post-commit".into()));

        assert!(is_ready(&user_job, now));
        assert!(!is_ready(&hook_job, now + (QUIET_PERIOD - MILLISECOND)));
        assert!(is_ready(&hook_job, now + QUIET_PERIOD));
        // The clock has been set back.
        assert!(is_ready(&hook_job, now - QUIET_PERIOD));
    }

    #[test]
    fn hooks_that_keep_firing_do_not_hold_a_job_up_for_ever() {
        let scratch = Scratch::new();
        let mut job = new_job(&scratch, Trigger::Hook("post-commit".into()));

        job.request.requested_at = job.enqueued_at + (MAX_WAIT_FOR_QUIET - MILLISECOND);
        assert!(!is_ready(&job, job.request.requested_at));

        job.request.requested_at = job.enqueued_at + MAX_WAIT_FOR_QUIET;
        assert!(is_ready(&job, job.request.requested_at));
    }

    #[test]
    fn a_job_waits_for_the_git_command_that_ran_its_hook_until_that_stalls() {
        let scratch = Scratch::new();
        let mut job = new_job(&scratch, Trigger::Hook("post-index-change".into()));
        job.request.unfinished_git = Some(GitProcess(std::process::id().cast_signed()));
        let stalled_at = job.request.requested_at + GIT_STALL_TIMEOUT;

        assert!(!is_ready(&job, stalled_at - MILLISECOND));
        assert!(is_ready(&job, stalled_at));
    }
}
