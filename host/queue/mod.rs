//! The job queue: a file for each job that is waiting, running or *parked*. A parked job has
//! failed, and is not tried again until the user asks.
//!
//! A job updates one *target*: one provider's index of one project.
//!
//! A job's file stays until the job ends, so a crash loses nothing. Jobs are changed under one
//! lock, which is held only briefly. Git hooks never wait for that lock, since they only write a
//! [`wakeup::Wakeup`], which a worker later turns into jobs.
//!
//! # Format
//!
//! The queue consists of three folders in the state folder:
//!
//! - `jobs/<target key>.json` is a waiting or running [`Job`]. A target has at most one job, into
//!   which further requests are merged.
//! - `parked/<target key>.json` is a [`ParkedJob`].
//! - `wakeups/` holds the hooks' wake-ups. See [`wakeup`].
//!
//! A file that does not parse, or whose content does not match its name, is renamed to `.damaged`.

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
use crate::state::{State, files, target_key};
use crate::track::LockedIndexDir;
pub use job::{Job, ParkedJob, RunningAttempt};
pub use request::JobRequest;

const JOBS_FOLDER: &str = "jobs";
const PARKED_FOLDER: &str = "parked";

const WORKER_DIED_ERROR: &str =
    "its worker died during the job: it was killed, or ran out of memory";

/// A handle to the queue in one state folder. All of the queue's data is on disk.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    state: &'a State,
    clock: &'a Clock,
}

/// What the queue should do with a job after an attempt.
pub enum AttemptVerdict {
    /// The job succeeded or was skipped, and leaves the queue. Any parked job for the same target
    /// is deleted too.
    Finished,
    /// The backend was busy, or the attempt was cancelled. This does not count as a failed attempt.
    Postponed {
        /// The wait that the backend asked for with `Retry-After`, if it asked for any.
        pause: Option<Duration>,
    },
    /// The attempt failed, and the job runs again after `pause`.
    Retry { error: String, pause: Duration },
    /// The attempt failed, and the job is not tried again. See [`ParkedJob`].
    Park { error: String, log: Vec<String> },
}

/// The result of [`Queue::start_attempt`].
pub enum AttemptStart {
    /// The job is no longer queued: another process has finished or cancelled it.
    Gone,
    /// The job was waiting, and is now running.
    Ready(Job),
    /// The worker of the job's previous attempt died, and the job is now running again.
    Recovered(Job),
    /// The worker of the job's previous attempt died, and no attempt is left, so the job was
    /// parked.
    GaveUp(ParkedJob),
}

impl<'a> Queue<'a> {
    pub fn new(state: &'a State, clock: &'a Clock) -> Self {
        Self { state, clock }
    }

    /// Returns the waiting and running jobs, oldest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs: Vec<Job> = files::read_all_keyed(&self.state.dir().join(JOBS_FOLDER))?;
        jobs.sort_by_key(|job| job.enqueued_at);
        Ok(jobs)
    }

    /// Returns the target's waiting or running job, if it has one.
    pub fn job(&self, target: &Target) -> Result<Option<Job>> {
        files::read_keyed(&self.file_path(JOBS_FOLDER, target))
    }

    pub fn parked_jobs(&self) -> Result<Vec<ParkedJob>> {
        files::read_all_keyed(&self.state.dir().join(PARKED_FOLDER))
    }

    /// Returns the target's parked job, if it has one.
    pub fn parked_job(&self, target: &Target) -> Result<Option<ParkedJob>> {
        files::read_keyed(&self.file_path(PARKED_FOLDER, target))
    }

    /// Enqueues a new request, dated with the current time.
    pub fn request_job(&self, target: &Target, trigger: Trigger, extent: Extent) -> Result<()> {
        let request = JobRequest::new(trigger, extent, self.clock.now());
        self.enqueue(target, request)
    }

    /// Creates a job for `request`, or merges the request into the target's existing job.
    pub fn enqueue(&self, target: &Target, request: JobRequest) -> Result<()> {
        self.enqueue_job(Job::new(target, request))
    }

    /// Stores `new_job`. If its target already has a job, merges the request into that job instead.
    pub fn enqueue_job(&self, new_job: Job) -> Result<()> {
        let _lock = self.lock()?;
        match self.job(&new_job.target)? {
            None => self.store_job(&new_job),
            Some(mut existing_job) => {
                existing_job.merge_request(new_job.request);
                self.store_job(&existing_job)
            }
        }
    }

    /// Marks the queued job of `index_dir.target()` as running.
    ///
    /// If the worker of the previous attempt died, that attempt counts as failed. The job is parked
    /// instead of started if it has thereby used up `max_attempts`.
    pub fn start_attempt(
        &self,
        index_dir: &LockedIndexDir,
        max_attempts: u32,
    ) -> Result<AttemptStart> {
        let _lock = self.lock()?;
        let Some(mut job) = self.job(index_dir.target())? else {
            return Ok(AttemptStart::Gone);
        };

        // A live worker would still hold the lock on `index_dir`. So if the job is already marked
        // as running, its worker has died, which counts as a failed attempt.
        let previous_worker_died = job.running.is_some();
        if job.has_pending_user_request() {
            // Only a job that is marked as running has a pending request. So the worker died, but
            // the user had asked for the job again, which gives it all its attempts back.
            job.attempts = 0;
        } else if previous_worker_died {
            if job.attempts.saturating_add(1) >= max_attempts {
                let no_log_lines = Vec::new();
                let parked_job = self.give_up(job, WORKER_DIED_ERROR.into(), no_log_lines)?;
                return Ok(AttemptStart::GaveUp(parked_job));
            }
            job.attempts += 1;
            job.last_error = Some(WORKER_DIED_ERROR.into());
        }

        if previous_worker_died {
            // End the dead worker's attempt, and merge in the requests that arrived during it.
            job.stop_running(self.clock.now());
        }
        job.running = Some(RunningAttempt {
            pid: std::process::id(),
            since: self.clock.now(),
            pending_request: None,
        });
        self.store_job(&job)?;

        if previous_worker_died {
            Ok(AttemptStart::Recovered(job))
        } else {
            Ok(AttemptStart::Ready(job))
        }
    }

    /// Ends the running attempt. A request that arrived during the attempt stays queued, whatever
    /// the verdict.
    pub fn finish_attempt(
        &self,
        index_dir: &LockedIndexDir,
        verdict: AttemptVerdict,
    ) -> Result<()> {
        let target = index_dir.target();
        let _lock = self.lock()?;
        let Some(mut job) = self.job(target)? else {
            // The job was cancelled during the attempt.
            return Ok(());
        };

        match verdict {
            AttemptVerdict::Finished => {
                self.forget_parked_job(target)?;
                self.replace_with_follow_up(job)
            }
            AttemptVerdict::Postponed { pause } => {
                job.busy_until = None;
                if let Some(pause) = pause {
                    job.busy_until = Some(self.clock.now() + pause.min(job::MAX_BUSY_PAUSE));
                }
                self.store_as_waiting(job)
            }
            AttemptVerdict::Retry { error, pause } => {
                job.attempts += 1;
                job.not_before = Some(self.clock.now() + pause);
                job.last_error = Some(error);
                self.store_as_waiting(job)
            }
            AttemptVerdict::Park { error, log } => {
                self.give_up(job, error, log)?;
                Ok(())
            }
        }
    }

    /// Stores a parked job. It replaces any earlier parked job for the same target.
    pub fn park(&self, parked_job: &ParkedJob) -> Result<()> {
        let path = self.file_path(PARKED_FOLDER, &parked_job.target);
        files::write_json(&path, parked_job)
    }

    /// Moves a parked job back into the queue. A hook's job keeps its trigger, and any other job
    /// becomes a request from the user.
    pub fn retry_parked_job(&self, parked_job: &ParkedJob) -> Result<()> {
        let request = &parked_job.request;
        let trigger = if request.trigger.is_hook() {
            request.trigger.clone()
        } else {
            Trigger::User
        };
        self.request_job(&parked_job.target, trigger, request.extent)?;
        self.forget_parked_job(&parked_job.target)
    }

    /// Deletes the target's parked job, if it has one.
    pub fn forget_parked_job(&self, target: &Target) -> Result<()> {
        files::remove(&self.file_path(PARKED_FOLDER, target))
    }

    /// Deletes both the target's queued job and its parked job. This does not stop an attempt that
    /// is running.
    pub fn cancel(&self, target: &Target) -> Result<()> {
        let _lock = self.lock()?;
        files::remove(&self.file_path(JOBS_FOLDER, target))?;
        self.forget_parked_job(target)
    }

    /// Parks a job whose last attempt has just failed. If requests arrived during that attempt, a
    /// new job is queued for them.
    fn give_up(&self, job: Job, error: String, log: Vec<String>) -> Result<ParkedJob> {
        let parked_job = ParkedJob {
            target: job.target.clone(),
            request: job.request.clone(),
            // `job.attempts` does not include the last attempt yet.
            attempts: job.attempts.saturating_add(1),
            failed_at: self.clock.now(),
            error,
            log,
        };
        self.park(&parked_job)?;
        self.replace_with_follow_up(job)?;
        Ok(parked_job)
    }

    /// Removes `job` from the queue. If requests arrived while it ran, a new job takes its place.
    fn replace_with_follow_up(&self, job: Job) -> Result<()> {
        match job.follow_up_job(self.clock.now()) {
            Some(follow_up_job) => self.store_job(&follow_up_job),
            None => files::remove(&self.file_path(JOBS_FOLDER, &job.target)),
        }
    }

    fn store_as_waiting(&self, mut job: Job) -> Result<()> {
        job.stop_running(self.clock.now());
        self.store_job(&job)
    }

    fn store_job(&self, job: &Job) -> Result<()> {
        files::write_json(&self.file_path(JOBS_FOLDER, &job.target), job)
    }

    fn lock(&self) -> Result<Lock> {
        Lock::acquire(&self.state.lock_file("queue"))
    }

    /// Returns the path of the target's file in `JOBS_FOLDER` or `PARKED_FOLDER`.
    fn file_path(&self, folder: &str, target: &Target) -> Utf8PathBuf {
        let file_name = format!("{}.json", target_key(target));
        self.state.dir().join(folder).join(file_name)
    }
}
