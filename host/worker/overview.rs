//! The state of the worker, the queue and every index, as `status --json` prints it.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::drain;
use crate::app::App;
use crate::clock::Clock;
use crate::model::Target;
use crate::queue::{Queue, Request, wakeup};
use crate::state::{State, leftovers};
use crate::track::{FailedRemoval, Slot, inventory};
use crate::{compat, error, log};

/// Shown to the second.
#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Worker {
    Idle,
    Running {
        pid: u32,
        since: Time,
    },
    /// Left by a 0.5 drain that died. It is in nobody's way.
    StaleLock,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub path: Utf8PathBuf,
    /// None until a worker has routed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub hook: String,
    pub full: bool,
    /// When it was queued, or parked.
    pub since: Time,
    pub attempts: u32,
    pub running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl JobSummary {
    fn new(path: Utf8PathBuf, provider: Option<String>, request: Request, attempts: u32) -> Self {
        let (hook, full, at) = (request.trigger.name().into(), request.extent.is_full(), request.at);
        Self { path, provider, hook, full, since: Time(at), attempts, running: false, error: None, log: Vec::new() }
    }

    fn target(&self) -> Option<Target> {
        Some(Target::new(&self.path, self.provider.as_ref()?))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Fresh,
    Stale,
    Running,
    Failed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexSummary {
    pub path: Utf8PathBuf,
    pub provider: String,
    pub state: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed_at: Option<Time>,
    /// Why it is stale, or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip)]
    pub awaits_removal: bool,
}

#[derive(Serialize)]
pub struct Overview {
    pub worker: Worker,
    pub queue: Vec<JobSummary>,
    pub parked: Vec<JobSummary>,
    pub projects: Vec<IndexSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// Something wrong that belongs to no single job or index.
#[derive(Serialize)]
pub struct Warning {
    pub message: String,
    pub remedy: String,
}

impl Overview {
    /// Without `projects`, which needs the config.
    pub fn of_queue(state: &State) -> Result<Self> {
        let queue = Queue::new(state, &Clock::System);
        let mut overview = Self {
            worker: Worker::Idle,
            queue: Vec::new(),
            parked: Vec::new(),
            projects: Vec::new(),
            warnings: Vec::new(),
        };
        for job in queue.jobs()? {
            let running = job.running.filter(|_| Slot::of(state, &job.target).is_locked());
            if let Some(running) = &running {
                overview.worker = Worker::Running { pid: running.pid, since: Time(running.since) };
            }
            overview.queue.push(JobSummary {
                since: Time(job.enqueued_at),
                running: running.is_some(),
                error: job.last_error,
                ..JobSummary::new(job.target.project, Some(job.target.provider), job.request, job.attempts)
            });
        }
        for woken in wakeup::all(state)? {
            let request = woken.request();
            overview.queue.push(JobSummary::new(woken.checkout, None, request, 0));
        }
        for job in queue.all_parked()? {
            let summary = JobSummary::new(job.target.project, Some(job.target.provider), job.request, job.attempts);
            overview.parked.push(JobSummary {
                since: Time(job.failed_at),
                error: Some(job.error),
                log: job.log,
                ..summary
            });
        }
        for old in compat::jobs::all(state)? {
            let summary = JobSummary::new(old.project, None, old.request, old.attempts);
            match old.failure {
                Some((error, at)) => {
                    overview.parked.push(JobSummary { since: Time(at), error: Some(error), ..summary })
                }
                None if overview.queue.iter().any(|job| job.path == summary.path) => {}
                None => overview.queue.push(summary),
            }
        }
        let old_lock = compat::worker_lock::taken_at(state);
        if let Some(worker) = drain::worker(state)? {
            overview.worker = Worker::Running { pid: worker.pid, since: Time(worker.since) };
        } else if let (Worker::Idle, Some(since)) = (&overview.worker, old_lock) {
            let since = Time(since.try_into()?);
            overview.worker =
                compat::worker_lock::holder(state).map_or(Worker::StaleLock, |pid| Worker::Running { pid, since });
        }
        Ok(overview)
    }

    /// Compares each wanted project's indexes with its checkout.
    pub fn add_projects(&mut self, app: &App, is_wanted: impl Fn(&Utf8Path) -> bool) -> Result<()> {
        let state = &app.state;
        let mut targets: BTreeSet<_> = inventory::all_targets(state)?.into_iter().collect();
        targets.extend(self.queue.iter().chain(&self.parked).filter_map(JobSummary::target));
        for target in targets.into_iter().filter(|target| is_wanted(&target.project)) {
            let Some(entry) = app.config.provider(&target.provider) else { continue };
            let slot = Slot::of(state, &target);
            let failed_removal = slot.failed_removal()?;
            if target.project.is_dir() && !entry.claims(&target.project) && failed_removal.is_none() {
                continue;
            }
            let is_its = |job: &&JobSummary| job.target().as_ref() == Some(&target);
            let (queued, parked) = (self.queue.iter().find(is_its), self.parked.iter().find(is_its));
            let record = slot.record()?;
            let (freshness, reason) = if queued.is_some_and(|job| job.running) {
                (Freshness::Running, None)
            } else if let Some(parked) = parked {
                (Freshness::Failed, parked.error.clone())
            } else if let Some(FailedRemoval { error, .. }) = &failed_removal {
                let Target { project, provider } = &target;
                self.warnings.push(Warning {
                    message: format!("The index of {project} in {provider} could not be removed: {error}"),
                    remedy: "fix the cause, then run: codeindex-sync cleanup --apply".into(),
                });
                (Freshness::Failed, Some("it could not be removed".into()))
            } else if !target.project.is_dir() {
                (Freshness::Stale, Some("its folder is missing".into()))
            } else {
                match app.loader.load(entry).and_then(|provider| provider.staleness(&target.project)) {
                    Ok(None) => (Freshness::Fresh, None),
                    Ok(reason) => (Freshness::Stale, reason),
                    Err(failure) => (Freshness::Failed, Some(log::clean(&error::with_remedy(&failure)))),
                }
            };
            self.projects.push(IndexSummary {
                path: target.project,
                provider: target.provider,
                state: freshness,
                indexed_at: record.as_ref().map(|record| Time(record.indexed_at)),
                commit: record.and_then(|record| record.head),
                reason,
                awaits_removal: failed_removal.is_some(),
            });
        }
        self.warnings.extend(leftovers::damaged(state)?.into_iter().map(|file| Warning {
            message: format!("A damaged file was set aside as {file}, so some work may have been lost"),
            remedy: "run: codeindex-sync sync --all".into(),
        }));
        Ok(())
    }
}
