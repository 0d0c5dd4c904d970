//! The state of the worker and of the queue. It needs no config, so it can be shown when that is broken.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::Serialize;

use super::Time;
use crate::clock::Clock;
use crate::model::Target;
use crate::queue::{JobRequest, Queue, wakeup};
use crate::state::State;
use crate::track::IndexDir;
use crate::worker::drain;

#[derive(Serialize)]
pub struct QueueStatus {
    pub worker: Worker,
    /// The jobs that are waiting or running, and the wake-ups that will become jobs.
    pub queue: Vec<JobSummary>,
    pub parked: Vec<JobSummary>,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Worker {
    Idle,
    Running { pid: u32, since: Time },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub path: Utf8PathBuf,
    /// None until a worker has decided which providers get the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub hook: String,
    pub full: bool,
    /// When the job was queued, or parked.
    pub since: Time,
    pub attempts: u32,
    pub running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl JobSummary {
    fn new(
        path: Utf8PathBuf,
        provider: Option<String>,
        request: &JobRequest,
        attempts: u32,
    ) -> Self {
        let (hook, full, since) = (
            request.trigger.name().into(),
            request.extent.is_full(),
            Time(request.requested_at),
        );
        Self {
            path,
            provider,
            hook,
            full,
            since,
            attempts,
            running: false,
            error: None,
            log: Vec::new(),
        }
    }

    pub(super) fn target(&self) -> Option<Target> {
        Some(Target::new(&self.path, self.provider.as_ref()?))
    }
}

impl QueueStatus {
    pub fn of(state: &State) -> Result<Self> {
        let queue = Queue::new(state, &Clock::System);
        let mut status = Self {
            worker: Worker::Idle,
            queue: Vec::new(),
            parked: Vec::new(),
        };
        for job in queue.jobs()? {
            // A job whose worker died is still marked as running, but nobody has its slot locked.
            let running = job
                .running
                .filter(|_| IndexDir::new(state, &job.target).is_locked());
            if let Some(running) = &running {
                status.worker = Worker::Running {
                    pid: running.pid,
                    since: Time(running.since),
                };
            }
            status.queue.push(JobSummary {
                since: Time(job.enqueued_at),
                running: running.is_some(),
                error: job.last_error,
                ..JobSummary::new(
                    job.target.project,
                    Some(job.target.provider),
                    &job.request,
                    job.attempts,
                )
            });
        }
        for wakeup in wakeup::load_all(state)? {
            status.queue.push(JobSummary::new(
                wakeup.checkout.clone(),
                None,
                &wakeup.to_request(),
                0,
            ));
        }
        for job in queue.parked_jobs()? {
            let summary = JobSummary::new(
                job.target.project,
                Some(job.target.provider),
                &job.request,
                job.attempts,
            );
            status.parked.push(JobSummary {
                since: Time(job.failed_at),
                error: Some(job.error),
                log: job.log,
                ..summary
            });
        }
        if let Some(drain) = drain::running_process(state)? {
            status.worker = Worker::Running {
                pid: drain.pid,
                since: Time(drain.since),
            };
        }
        Ok(status)
    }
}
