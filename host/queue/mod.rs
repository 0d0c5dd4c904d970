//! The queue: a file for each job that is waiting, running or parked.
//!
//! A job's file stays until the job ends, so a crash loses nothing. Changes happen under one
//! short lock; hooks never wait for it, since they only leave wake-ups.

mod job;
mod request;
#[cfg(test)]
mod tests;
pub mod wakeup;

use std::time::Duration;

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::clock::Clock;
use crate::model::{Extent, Target, Trigger};
use crate::state::lock::Lock;
use crate::state::{State, files};
use crate::track::LockedIndexDir;
pub use job::{Job, Parked, Running};
pub use request::Request;

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    state: &'a State,
    clock: &'a Clock,
}

/// What becomes of a job after an attempt.
pub enum Verdict {
    Finished,
    /// The backend was busy, or the attempt was cancelled. This costs no attempt.
    Postponed {
        /// How long the backend has asked to be left alone.
        pause: Option<Duration>,
    },
    Retry {
        error: String,
        pause: Duration,
    },
    Park {
        error: String,
        log: Vec<String>,
    },
}

/// What a worker finds when it comes to run a job.
pub enum Start {
    /// The job is no longer queued: someone else has done or cancelled it meanwhile.
    Gone,
    Ready(Job),
    /// The worker of the job's previous attempt died, and the job runs again.
    Recovered(Job),
    /// The worker of the job's previous attempt died, and no attempt is left.
    GaveUp(Parked),
}

const WORKER_DIED: &str = "its worker died during the job: it was killed, or ran out of memory";

impl<'a> Queue<'a> {
    pub fn new(state: &'a State, clock: &'a Clock) -> Self {
        Self { state, clock }
    }

    fn lock(&self) -> Result<Lock> {
        Lock::acquire(&self.state.lock_file("queue"))
    }

    fn file(&self, folder: &str, target: &Target) -> Utf8PathBuf {
        self.state
            .dir()
            .join(folder)
            .join(crate::state::target_key(target) + ".json")
    }

    /// The waiting and running jobs, oldest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs: Vec<Job> = files::read_all_keyed(&self.state.dir().join("jobs"))?;
        jobs.sort_by_key(|job| job.enqueued_at);
        Ok(jobs)
    }

    pub fn job(&self, target: &Target) -> Result<Option<Job>> {
        files::read_keyed(&self.file("jobs", target))
    }

    pub fn all_parked(&self) -> Result<Vec<Parked>> {
        files::read_all_keyed(&self.state.dir().join("parked"))
    }

    pub fn parked(&self, target: &Target) -> Result<Option<Parked>> {
        files::read_keyed(&self.file("parked", target))
    }

    fn store(&self, job: &Job) -> Result<()> {
        files::write_json(&self.file("jobs", &job.target), job)
    }

    /// Enqueues a request that is made now.
    pub fn request(&self, target: &Target, trigger: Trigger, extent: Extent) -> Result<()> {
        self.enqueue(target, Request::new(trigger, extent, self.clock.now()))
    }

    pub fn enqueue(&self, target: &Target, request: Request) -> Result<()> {
        self.enqueue_job(Job::new(target, request))
    }

    /// Stores the job or, if its target has one already, merges the new request into that one.
    pub fn enqueue_job(&self, new: Job) -> Result<()> {
        let _lock = self.lock()?;
        match self.job(&new.target)? {
            None => self.store(&new),
            Some(mut job) => {
                job.receive(new.request);
                self.store(&job)
            }
        }
    }

    /// Marks the slot's job as running. A live worker would still have the slot locked, so if the
    /// job is marked already, its worker has died, which costs the job an attempt.
    pub fn start(&self, slot: &LockedIndexDir, max_attempts: u32) -> Result<Start> {
        let target = slot.target();
        let _lock = self.lock()?;
        let Some(mut job) = self.job(target)? else {
            return Ok(Start::Gone);
        };
        let was_interrupted = job.running.is_some();
        if job.is_asked_for_again() {
            job.attempts = 0;
        } else if was_interrupted && job.attempts.saturating_add(1) >= max_attempts {
            return self
                .give_up(job, WORKER_DIED.into(), Vec::new())
                .map(Start::GaveUp);
        } else if was_interrupted {
            (job.attempts, job.last_error) = (job.attempts + 1, Some(WORKER_DIED.into()));
        }
        job.stop_running(self.clock.now());
        job.running = Some(Running {
            pid: std::process::id(),
            since: self.clock.now(),
            next: None,
        });
        self.store(&job)?;
        Ok(if was_interrupted {
            Start::Recovered(job)
        } else {
            Start::Ready(job)
        })
    }

    /// Ends the attempt. A request that came during it stays queued, whatever the verdict.
    pub fn finish(&self, slot: &LockedIndexDir, verdict: Verdict) -> Result<()> {
        let target = slot.target();
        let _lock = self.lock()?;
        let Some(mut job) = self.job(target)? else {
            return Ok(());
        };
        match verdict {
            Verdict::Postponed { pause } => {
                job.busy_until =
                    pause.map(|pause| self.clock.now() + pause.min(job::LONGEST_BUSY_PAUSE))
            }
            Verdict::Retry { error, pause } => {
                job.attempts += 1;
                job.not_before = Some(self.clock.now() + pause);
                job.last_error = Some(error);
            }
            Verdict::Finished => {
                self.forget(target)?;
                return self.replace_with_successor(job);
            }
            Verdict::Park { error, log } => return self.give_up(job, error, log).map(drop),
        }
        job.stop_running(self.clock.now());
        self.store(&job)
    }

    fn give_up(&self, job: Job, error: String, log: Vec<String>) -> Result<Parked> {
        let (target, request, attempts) = (
            job.target.clone(),
            job.request.clone(),
            job.attempts.saturating_add(1),
        );
        let parked = Parked {
            target,
            request,
            attempts,
            failed_at: self.clock.now(),
            error,
            log,
        };
        self.park(&parked)?;
        self.replace_with_successor(job).map(|()| parked)
    }

    fn replace_with_successor(&self, job: Job) -> Result<()> {
        match job.successor(self.clock.now()) {
            Some(next) => self.store(&next),
            None => files::remove(&self.file("jobs", &job.target)),
        }
    }

    pub fn park(&self, parked: &Parked) -> Result<()> {
        files::write_json(&self.file("parked", &parked.target), parked)
    }

    pub fn retry(&self, parked: &Parked) -> Result<()> {
        let trigger = Some(parked.request.trigger.clone())
            .filter(Trigger::is_hook)
            .unwrap_or(Trigger::User);
        self.request(&parked.target, trigger, parked.request.extent)?;
        self.forget(&parked.target)
    }

    /// Deletes the parked job, if there is one.
    pub fn forget(&self, target: &Target) -> Result<()> {
        files::remove(&self.file("parked", target))
    }

    /// Deletes the target's job, whether it is waiting or parked.
    pub fn cancel(&self, target: &Target) -> Result<()> {
        let _lock = self.lock()?;
        files::remove(&self.file("jobs", target))?;
        self.forget(target)
    }
}
