//! What the queue stores.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::GitProcess;
use crate::model::Target;
use crate::state::files::Keyed;

/// The trigger of a job that the user asked for. Any other is a hook's name.
pub const MANUAL: &str = "manual";

/// Someone's wish for an index to be brought up to date.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub trigger: String,
    pub full: bool,
    pub at: Timestamp,
    /// The git command that ran the hook before it had finished, as `reset` does before it moves HEAD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_git: Option<GitProcess>,
    /// The timer or a search made it. Like a hook, those leave a failing job's count and pause alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_routine: bool,
}

impl Request {
    pub fn new(trigger: &str, full: bool, at: Timestamp) -> Self {
        Self { trigger: trigger.into(), full, at, unfinished_git: None, is_routine: false }
    }

    pub fn manual(full: bool) -> Self {
        Self::new(MANUAL, full, Timestamp::now())
    }

    pub fn is_from_hook(&self) -> bool {
        self.trigger != MANUAL
    }

    pub fn routine(full: bool) -> Self {
        Self { is_routine: true, ..Self::manual(full) }
    }

    fn is_from_user(&self) -> bool {
        !self.is_from_hook() && !self.is_routine
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub target: Target,
    /// The latest request; `full` if any of them was.
    pub request: Request,
    /// When the first one came.
    pub enqueued_at: Timestamp,
    /// Those that failed, or whose worker died.
    pub attempts: u32,
    pub not_before: Option<Timestamp>,
    pub last_error: Option<String>,
    /// Git moved during the previous job, so a server may have read a state that is gone.
    pub overtaken: bool,
    pub running: Option<Running>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub pid: u32,
    pub since: Timestamp,
    /// What was asked for since.
    pub next: Option<Request>,
}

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
        crate::state::target_key(&self.target)
    }
}

impl Keyed for Parked {
    fn key(&self) -> String {
        crate::state::target_key(&self.target)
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
            last_error: None,
            overtaken: false,
            running: None,
        }
    }

    /// What is left of the pause after a failure, which was `backoff` long.
    pub fn pause_left(&self, backoff: Duration) -> Duration {
        let left = self.not_before.and_then(|at| at.duration_since(Timestamp::now()).try_into().ok());
        // More than the whole pause means that the clock was set back.
        left.filter(|left| *left <= backoff).unwrap_or_default()
    }

    pub(super) fn receive(&mut self, request: Request) {
        if let Some(running) = &mut self.running {
            running.next = Some(match running.next.take() {
                // A hook's name must survive, since it says that git moved during the job.
                Some(earlier) if !request.is_from_hook() && (earlier.is_from_hook() || request.is_routine) => {
                    Request { full: request.full || earlier.full, ..earlier }
                }
                earlier => Request { full: request.full || earlier.is_some_and(|earlier| earlier.full), ..request },
            });
            return;
        }
        // The user may start the count again; hooks and timers must not keep a job from parking.
        if request.is_from_user() {
            (self.attempts, self.not_before) = (0, None);
        }
        let full = request.full || self.request.full;
        self.request = Request { full, ..if request.is_routine { self.request.clone() } else { request } };
    }

    /// Whether the user has asked for it again since it began to run.
    pub(super) fn is_asked_for_again(&self) -> bool {
        self.running.as_ref().and_then(|running| running.next.as_ref()).is_some_and(Request::is_from_user)
    }

    /// The job for what was asked while this one ran.
    pub(super) fn successor(&self) -> Option<Job> {
        let running = self.running.as_ref()?;
        let request = running.next.clone()?;
        let clock_was_set_back = Timestamp::now() < running.since;
        Some(Job {
            overtaken: request.is_from_hook() && (request.at >= running.since || clock_was_set_back),
            ..Job::new(&self.target, request)
        })
    }

    /// Makes it a waiting job again, which also stands for what was asked while it ran.
    pub(super) fn stop_running(&mut self) {
        if let Some(next) = self.successor() {
            self.overtaken |= next.overtaken;
            self.request = Request { full: self.request.full || next.request.full, ..next.request };
        }
        self.running = None;
    }
}
