//! [`Job`] and [`ParkedJob`], and the rules for merging further requests into a job.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::JobRequest;
use crate::model::{Target, Trigger};
use crate::state::files::Keyed;
use crate::state::target_key;

/// The upper limit on a pause that a server requests with `Retry-After`.
pub(super) const MAX_BUSY_PAUSE: Duration = Duration::from_secs(3600);

/// The work of bringing one target's index (one provider's index of one project) up to date. Each
/// try is an *attempt*.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub target: Target,
    /// All the requests that the job has received, merged into one.
    pub request: JobRequest,
    /// When the job's first request was made.
    pub enqueued_at: Timestamp,
    /// How many attempts have failed, or ended with the death of their worker.
    pub attempts: u32,
    /// When the pause after a failed attempt ends.
    pub not_before: Option<Timestamp>,
    /// When the pause that a busy server requested with `Retry-After` ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy_until: Option<Timestamp>,
    pub last_error: Option<String>,
    /// Whether a git hook fired during the previous attempt. If git switched to another branch and
    /// back, a server may have indexed that branch. So the job must run even if no file differs.
    #[serde(rename = "overtaken")]
    pub git_moved_during_last_attempt: bool,
    /// The attempt in progress. It stays set if the worker dies, which is how the next worker finds
    /// out.
    pub running: Option<RunningAttempt>,
}

/// The attempt that a worker is making at a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunningAttempt {
    /// The worker's process id.
    pub pid: u32,
    /// When the attempt started.
    pub since: Timestamp,
    /// The requests that arrived during this attempt, merged into one. The attempt may have started
    /// too early to satisfy them.
    #[serde(rename = "next")]
    pub pending_request: Option<JobRequest>,
}

/// A job that has used up its attempts, or that failed in a way that a retry cannot fix. It stays
/// until the user runs `retry` or `forget`, or until a newer job for the same target succeeds or is
/// skipped.
#[derive(Clone, Serialize, Deserialize)]
pub struct ParkedJob {
    #[serde(flatten)]
    pub target: Target,
    pub request: JobRequest,
    pub attempts: u32,
    pub failed_at: Timestamp,
    pub error: String,
    /// A copy of the backend's last log lines, since rotation may remove them from the log.
    pub log: Vec<String>,
}

impl Keyed for Job {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

impl Keyed for ParkedJob {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

impl Job {
    pub fn new(target: &Target, request: JobRequest) -> Self {
        Self {
            target: target.clone(),
            enqueued_at: request.requested_at,
            request,
            attempts: 0,
            not_before: None,
            busy_until: None,
            last_error: None,
            git_moved_during_last_attempt: false,
            running: None,
        }
    }

    /// Returns the time left in the pause after a failed attempt. `backoff` is the pause's full
    /// length.
    pub fn retry_pause_left(&self, backoff: Duration, now: Timestamp) -> Duration {
        pause_left(self.not_before, backoff, now)
    }

    /// Returns the time left in the pause that a busy server requested.
    pub fn busy_pause_left(&self, now: Timestamp) -> Duration {
        pause_left(self.busy_until, MAX_BUSY_PAUSE, now)
    }

    /// Adds a further request to the job. If the job is running, the request is kept for after the
    /// attempt. If the job is waiting, a request from the user also resets its attempts and ends
    /// its pauses.
    pub(super) fn merge_request(&mut self, new_request: JobRequest) {
        match &mut self.running {
            Some(attempt) => attempt.add_pending_request(new_request),
            None => self.merge_request_while_waiting(new_request),
        }
    }

    fn merge_request_while_waiting(&mut self, new_request: JobRequest) {
        // Only the user resets the attempts. If hooks or the timer's periodic `sync --all` did, a
        // failing job would never be parked.
        if new_request.trigger == Trigger::User {
            self.attempts = 0;
            self.not_before = None;
            self.busy_until = None;
        }

        let new_trigger_wins = match new_request.trigger {
            Trigger::User | Trigger::Hook(_) => true,
            // These triggers replace only `Save`. A `Save` job relies on the watcher's list of
            // changed files, so it would not do the scan that the timer asks for.
            Trigger::Timer | Trigger::Search | Trigger::Save => {
                self.request.trigger == Trigger::Save
            }
        };
        // The merged request has the winner's trigger and time, and does the work of both.
        self.request = if new_trigger_wins {
            new_request.widened_to_cover(&self.request)
        } else {
            self.request.clone().widened_to_cover(&new_request)
        };
    }

    /// Returns whether the user has requested the job again since the running attempt started.
    /// Returns false if a hook has also requested the job, since the hook's trigger then replaces
    /// the user's in `pending_request`.
    pub(super) fn has_pending_user_request(&self) -> bool {
        let Some(attempt) = &self.running else {
            return false;
        };
        let Some(request) = &attempt.pending_request else {
            return false;
        };
        request.trigger == Trigger::User
    }

    /// Returns a new job for the requests that arrived while this job ran, or `None` if there were
    /// none.
    pub(super) fn follow_up_job(&self, now: Timestamp) -> Option<Job> {
        let attempt = self.running.as_ref()?;
        let request = attempt.pending_request.clone()?;

        // A request that arrived during the attempt may come from a hook that fired before it, so
        // check `requested_at`. If the clock was set back, the times prove nothing, so assume that
        // the hook fired during the attempt.
        let was_clock_set_back = now < attempt.since;
        let was_made_during_attempt = request.requested_at >= attempt.since || was_clock_set_back;
        Some(Job {
            git_moved_during_last_attempt: request.trigger.is_hook() && was_made_during_attempt,
            ..Job::new(&self.target, request)
        })
    }

    /// Makes this a waiting job again, and merges in the requests that arrived while it ran. Their
    /// trigger and time replace the job's own. Does nothing if the job is not running.
    pub(super) fn stop_running(&mut self, now: Timestamp) {
        if let Some(follow_up_job) = self.follow_up_job(now) {
            if follow_up_job.git_moved_during_last_attempt {
                self.git_moved_during_last_attempt = true;
            }
            self.request = follow_up_job.request.widened_to_cover(&self.request);
        }
        self.running = None;
    }
}

impl RunningAttempt {
    /// Merges `new_request` into `pending_request`.
    fn add_pending_request(&mut self, new_request: JobRequest) {
        let Some(earlier_request) = self.pending_request.take() else {
            self.pending_request = Some(new_request);
            return;
        };

        let new_trigger_wins = match new_request.trigger {
            Trigger::Hook(_) => true,
            // The user's request never replaces a hook's request, because `follow_up_job` needs the
            // hook's trigger to set `git_moved_during_last_attempt`.
            Trigger::User => !earlier_request.trigger.is_hook(),
            // These triggers replace only `Save`, as in `merge_request_while_waiting`.
            Trigger::Timer | Trigger::Search | Trigger::Save => {
                earlier_request.trigger == Trigger::Save
            }
        };
        let merged_request = if new_trigger_wins {
            new_request.widened_to_cover(&earlier_request)
        } else {
            earlier_request.widened_to_cover(&new_request)
        };
        self.pending_request = Some(merged_request);
    }
}

/// Returns the time from `now` until `pause_end`, or zero if there is no pause or it is over.
/// `max_pause` is the longest that the pause can have been.
fn pause_left(pause_end: Option<Timestamp>, max_pause: Duration, now: Timestamp) -> Duration {
    let Some(pause_end) = pause_end else {
        return Duration::ZERO;
    };
    // The conversion fails for a negative duration, which means that the pause is over.
    let Ok(time_left) = Duration::try_from(pause_end.duration_since(now)) else {
        return Duration::ZERO;
    };
    // If more than the whole pause is left, the clock was set back. End the pause, since it could
    // otherwise last for any length of time.
    if time_left > max_pause {
        return Duration::ZERO;
    }
    time_left
}
