//! A job, and how it takes in further requests while it waits or runs.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::model::{Target, Trigger};
use crate::state::files::Keyed;
use crate::state::target_key;

/// The most of a server's `Retry-After` that is heeded.
pub(super) const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub target: Target,
    /// All the requests that the job has received, merged into one.
    pub request: Request,
    /// When the job's first request was made.
    pub enqueued_at: Timestamp,
    /// How many attempts have failed, or lost their worker.
    pub attempts: u32,
    /// When the pause after a failed attempt ends.
    pub not_before: Option<Timestamp>,
    /// Until when a busy server has asked to be left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy_until: Option<Timestamp>,
    pub last_error: Option<String>,
    /// A hook fired during the previous attempt. A server may then have read files in a state that
    /// is gone again, so it must run even if nothing seems to have changed.
    #[serde(rename = "overtaken")]
    pub git_moved_during_last_attempt: bool,
    /// The attempt in progress. It stays set if the worker dies, which is how the next worker can tell.
    pub running: Option<Running>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub pid: u32,
    pub since: Timestamp,
    /// The requests that came during this attempt, merged into one. The attempt may have begun too
    /// early to serve them.
    pub next: Option<Request>,
}

/// A job that has used up its attempts, and waits for `retry`, `forget` or a later success.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parked {
    #[serde(flatten)]
    pub target: Target,
    pub request: Request,
    pub attempts: u32,
    pub failed_at: Timestamp,
    pub error: String,
    /// The backend's last lines, which rotation may since have taken from the log.
    pub log: Vec<String>,
}

impl Keyed for Job {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

impl Keyed for Parked {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

impl Job {
    pub fn new(target: &Target, request: Request) -> Self {
        Self {
            target: target.clone(),
            enqueued_at: request.at,
            request,
            attempts: 0,
            not_before: None,
            busy_until: None,
            last_error: None,
            git_moved_during_last_attempt: false,
            running: None,
        }
    }

    /// What is left of the pause after a failure. `backoff` is the pause's full length.
    pub fn pause_left(&self, backoff: Duration, now: Timestamp) -> Duration {
        time_until(self.not_before, backoff, now)
    }

    pub fn busy_left(&self, now: Timestamp) -> Duration {
        time_until(self.busy_until, LONGEST_BUSY_PAUSE, now)
    }

    pub(super) fn receive(&mut self, new: Request) {
        let Some(running) = &mut self.running else {
            return self.receive_while_waiting(new);
        };
        running.next = Some(match (running.next.take(), &new.trigger) {
            (None, _) => new,
            (Some(earlier), Trigger::Hook(_)) => new.covering(&earlier),
            // A hook's request is never replaced by the user's, since it says that git has moved.
            (Some(earlier), Trigger::User) if !earlier.trigger.is_hook() => new.covering(&earlier),
            (Some(earlier), _) if earlier.trigger == Trigger::Save => new.covering(&earlier),
            (Some(earlier), Trigger::User | Trigger::Timer | Trigger::Search | Trigger::Save) => {
                earlier.covering(&new)
            }
        });
    }

    fn receive_while_waiting(&mut self, new: Request) {
        // If hooks or the timer restarted the count, a failing job would never be parked.
        if new.trigger == Trigger::User {
            (self.attempts, self.not_before, self.busy_until) = (0, None, None);
        }
        self.request = match new.trigger {
            Trigger::User | Trigger::Hook(_) => new.covering(&self.request),
            // A save's job trusts the watcher, so it cannot stand in for the timer's scan.
            _ if self.request.trigger == Trigger::Save => new.covering(&self.request),
            Trigger::Timer | Trigger::Search | Trigger::Save => self.request.clone().covering(&new),
        };
    }

    /// Whether the user has asked for the job again since this attempt began.
    pub(super) fn is_asked_for_again(&self) -> bool {
        let next = self
            .running
            .as_ref()
            .and_then(|running| running.next.as_ref());
        next.is_some_and(|next| next.trigger == Trigger::User)
    }

    /// A new job for the requests that came while this one ran, if there were any.
    pub(super) fn successor(&self, now: Timestamp) -> Option<Job> {
        let running = self.running.as_ref()?;
        let request = running.next.clone()?;
        // A hook that fired before the attempt began may reach the queue only during it.
        let was_made_during_attempt = request.at >= running.since || now < running.since;
        Some(Job {
            git_moved_during_last_attempt: request.trigger.is_hook() && was_made_during_attempt,
            ..Job::new(&self.target, request)
        })
    }

    /// Makes this a waiting job again, and merges in the requests that came while it ran.
    pub(super) fn stop_running(&mut self, now: Timestamp) {
        if let Some(next) = self.successor(now) {
            self.git_moved_during_last_attempt |= next.git_moved_during_last_attempt;
            self.request = next.request.covering(&self.request);
        }
        self.running = None;
    }
}

fn time_until(end: Option<Timestamp>, longest: Duration, now: Timestamp) -> Duration {
    let left = end.and_then(|at| at.duration_since(now).try_into().ok());
    // More than the whole pause means that the clock was set back.
    left.filter(|left| *left <= longest).unwrap_or_default()
}
