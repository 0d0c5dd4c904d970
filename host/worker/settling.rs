//! Whether git has finished with a checkout. Hooks fire while it is still at work, and a rebase
//! fires many, so a job that started at once would index states that are about to go.

use std::time::Duration;

use jiff::Timestamp;

use crate::git::{GitProcess, Repository};
use crate::queue::Job;

/// A job waits until no hook has fired for this long.
const QUIET: Duration = Duration::from_millis(250);
/// Hooks that keep firing hold a job up for at most this long.
const LONGEST_WAIT_FOR_QUIET: Duration = Duration::from_secs(5);
/// A git command that has shown no progress for this long is waiting for the user.
const STALLED: Duration = Duration::from_secs(10);

pub fn has_settled(job: &Job, now: Timestamp) -> bool {
    // The distance in either direction, so that a clock that is set back cannot hold a job up.
    let age = |time: Timestamp| now.duration_since(time).unsigned_abs();
    let is_quiet = age(job.request.at) >= QUIET || age(job.enqueued_at) >= LONGEST_WAIT_FOR_QUIET;
    let last_activity = || Repository::find(&job.target.project)?.last_activity()?.try_into().ok();
    let is_git_working = || {
        (job.request.unfinished_git.is_some_and(GitProcess::is_running) && age(job.request.at) < STALLED)
            || last_activity().is_some_and(|time| age(time) < STALLED)
    };
    !job.request.trigger.is_hook() || (is_quiet && !is_git_working())
}
