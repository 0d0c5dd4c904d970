//! The state of the worker and of the queue. Reading it needs no config, so `status` can show it
//! even while the config is broken.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::Serialize;

use super::JsonTimestamp;
use crate::clock::Clock;
use crate::model::Target;
use crate::queue::{Job, JobRequest, ParkedJob, Queue, wakeup};
use crate::state::State;
use crate::track::IndexDir;
use crate::worker::drain;

/// The worker's state, and all queued and parked jobs. A job is parked when it has no attempts
/// left.
#[derive(Serialize)]
pub struct QueueStatus {
    pub worker: WorkerStatus,
    /// The jobs that are waiting or running, and the wake-ups: the requests from git hooks that a
    /// worker has yet to turn into jobs.
    pub queue: Vec<JobSummary>,
    pub parked: Vec<JobSummary>,
}

/// Whether any process is running jobs.
#[derive(Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum WorkerStatus {
    Idle,
    Running { pid: u32, since: JsonTimestamp },
}

/// A queued job, a parked job or a wake-up, as `status` shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    /// The job's project, or the wake-up's checkout.
    pub path: Utf8PathBuf,
    /// `None` for a wake-up, since no worker has decided yet which providers get the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The name of the trigger that requested the job, which need not be a git hook.
    pub hook: String,
    /// Whether the job rebuilds the whole index.
    pub full: bool,
    /// When the job was queued, or parked.
    pub since: JsonTimestamp,
    /// How many attempts have failed.
    pub attempts: u32,
    pub running: bool,
    /// Why the last attempt failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The backend's last log lines. Only a parked job has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl QueueStatus {
    pub fn load(state: &State) -> Result<Self> {
        let queue = Queue::new(state, &Clock::System);
        let mut status = Self {
            worker: WorkerStatus::Idle,
            queue: Vec::new(),
            parked: Vec::new(),
        };

        for job in queue.jobs()? {
            let mut is_running = false;
            // A job whose worker died is still marked as running, but its index directory is
            // unlocked.
            if let Some(attempt) = &job.running
                && IndexDir::new(state, &job.target).is_locked()
            {
                is_running = true;
                status.worker = WorkerStatus::Running {
                    pid: attempt.pid,
                    since: JsonTimestamp(attempt.since),
                };
            }
            status.queue.push(JobSummary::from_job(job, is_running));
        }
        for wakeup in wakeup::load_all(state)? {
            let request = wakeup.to_request();
            let summary = JobSummary::from_request(wakeup.checkout, &request);
            status.queue.push(summary);
        }
        for job in queue.parked_jobs()? {
            status.parked.push(JobSummary::from_parked_job(job));
        }

        // A `drain` process works through the whole queue, so it is the worker even between jobs.
        // It replaces any worker that was found above.
        if let Some(drain) = drain::running_process(state)? {
            status.worker = WorkerStatus::Running {
                pid: drain.pid,
                since: JsonTimestamp(drain.since),
            };
        }
        Ok(status)
    }

    /// Returns the target (the project and the provider) of each queued or parked job.
    pub(super) fn job_targets(&self) -> Vec<Target> {
        let jobs = self.queue.iter().chain(&self.parked);
        jobs.filter_map(JobSummary::target).collect()
    }

    pub(super) fn has_running_job(&self, target: &Target) -> bool {
        let queued_job = self.queue.iter().find(|job| job.has_target(target));
        queued_job.is_some_and(|job| job.running)
    }

    pub(super) fn parked_job(&self, target: &Target) -> Option<&JobSummary> {
        self.parked.iter().find(|job| job.has_target(target))
    }
}

impl JobSummary {
    /// Returns the summary of a wake-up's request, which has no provider and no attempts. A job's
    /// summary starts from this too, and overrides the fields that the job knows.
    fn from_request(path: Utf8PathBuf, request: &JobRequest) -> Self {
        Self {
            path,
            provider: None,
            hook: request.trigger.name().into(),
            full: request.extent.is_full(),
            since: JsonTimestamp(request.requested_at),
            attempts: 0,
            running: false,
            error: None,
            log: Vec::new(),
        }
    }

    fn from_job(job: Job, is_running: bool) -> Self {
        Self {
            provider: Some(job.target.provider),
            since: JsonTimestamp(job.enqueued_at),
            attempts: job.attempts,
            running: is_running,
            error: job.last_error,
            ..Self::from_request(job.target.project, &job.request)
        }
    }

    fn from_parked_job(job: ParkedJob) -> Self {
        Self {
            provider: Some(job.target.provider),
            since: JsonTimestamp(job.failed_at),
            attempts: job.attempts,
            error: Some(job.error),
            log: job.log,
            ..Self::from_request(job.target.project, &job.request)
        }
    }

    /// Returns the job's target, or `None` for a wake-up.
    fn target(&self) -> Option<Target> {
        let provider = self.provider.as_ref()?;
        Some(Target::new(&self.path, provider))
    }

    fn has_target(&self, target: &Target) -> bool {
        self.target().as_ref() == Some(target)
    }
}
