//! What the queue stores.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::GitProcess;
use crate::state::slot::Target;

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
}

impl Request {
    pub fn new(trigger: &str, full: bool, at: Timestamp) -> Self {
        Self { trigger: trigger.into(), full, at, unfinished_git: None }
    }

    pub fn manual(full: bool) -> Self {
        Self::new(MANUAL, full, Timestamp::now())
    }

    pub fn is_from_hook(&self) -> bool {
        self.trigger != MANUAL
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
    /// Failed ones only.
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

    pub(super) fn receive(&mut self, mut request: Request) {
        let Some(running) = &mut self.running else {
            // The user may start the count again; a stream of hooks must not keep a job from parking.
            if !request.is_from_hook() {
                (self.attempts, self.not_before) = (0, None);
            }
            request.full |= self.request.full;
            self.request = request;
            return;
        };
        if let Some(earlier) = running.next.take() {
            let full = request.full || earlier.full;
            let keeps_hook = earlier.is_from_hook() && !request.is_from_hook();
            request = Request { full, ..if keeps_hook { earlier } else { request } };
        }
        running.next = Some(request);
    }

    /// The job for what was asked while this one ran.
    pub(super) fn successor(&self) -> Option<Job> {
        let running = self.running.as_ref()?;
        let request = running.next.clone()?;
        Some(Job {
            overtaken: request.is_from_hook() && request.at >= running.since,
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
