//! The queue: a file for each job that is waiting, running or parked.
//!
//! A job's file stays until the job ends, so a crash loses nothing. Changes happen under one
//! short lock; hooks never wait for it, since they only leave wake-ups.

mod job;
pub mod wakeup;

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;

use crate::model::Target;
use crate::state::lock::Lock;
use crate::state::{State, files};
pub use job::{Job, MANUAL, Parked, Request, Running};

pub struct Queue<'a>(pub &'a State);

/// What becomes of a job after an attempt.
pub enum Verdict {
    Finished,
    Postponed,
    Retry { error: String, not_before: Timestamp },
    Park { error: String, log: Vec<String> },
}

/// What a worker finds when it comes to run a job.
pub enum Start {
    /// Someone else has done it meanwhile.
    Gone,
    Ready(Job),
    /// The worker of its last attempt died.
    Recovered(Job),
    /// The same, and that was the last attempt allowed.
    GaveUp(Parked),
}

const WORKER_DIED: &str = "its worker died during the job: it was killed, or ran out of memory";

impl Queue<'_> {
    fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.0.lock_file("queue"))
    }

    fn file(&self, folder: &str, target: &Target) -> Utf8PathBuf {
        self.0.dir().join(folder).join(crate::state::target_key(target) + ".json")
    }

    /// Oldest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs: Vec<Job> = files::read_all_keyed(&self.0.dir().join("jobs"))?;
        jobs.sort_by_key(|job| job.enqueued_at);
        Ok(jobs)
    }

    pub fn job(&self, target: &Target) -> Result<Option<Job>> {
        files::read_keyed(&self.file("jobs", target))
    }

    pub fn all_parked(&self) -> Result<Vec<Parked>> {
        files::read_all_keyed(&self.0.dir().join("parked"))
    }

    pub fn parked(&self, target: &Target) -> Result<Option<Parked>> {
        files::read_keyed(&self.file("parked", target))
    }

    fn store(&self, job: &Job) -> Result<()> {
        files::write_json(&self.file("jobs", &job.target), job)
    }

    pub fn enqueue(&self, target: &Target, request: Request) -> Result<()> {
        self.enqueue_job(Job::new(target, request))
    }

    /// Joins the job that is there already, if any.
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

    /// Marks the job as running. The caller holds the target's lock, so if it is marked already,
    /// that worker has died, which costs the job an attempt.
    pub fn start(&self, target: &Target, max_attempts: u32) -> Result<Start> {
        let _lock = self.lock()?;
        let Some(mut job) = self.job(target)? else { return Ok(Start::Gone) };
        let was_interrupted = job.running.is_some();
        if job.is_asked_for_again() {
            job.attempts = 0;
        } else if was_interrupted && job.attempts.saturating_add(1) >= max_attempts {
            return self.give_up(job, WORKER_DIED.into(), Vec::new()).map(Start::GaveUp);
        } else if was_interrupted {
            (job.attempts, job.last_error) = (job.attempts + 1, Some(WORKER_DIED.into()));
        }
        job.stop_running();
        job.running = Some(Running { pid: std::process::id(), since: Timestamp::now(), next: None });
        self.store(&job)?;
        Ok(if was_interrupted { Start::Recovered(job) } else { Start::Ready(job) })
    }

    /// A request that came during the attempt outlives it, whatever the verdict.
    pub fn settle(&self, target: &Target, verdict: Verdict) -> Result<()> {
        let _lock = self.lock()?;
        let Some(mut job) = self.job(target)? else { return Ok(()) };
        match verdict {
            Verdict::Postponed => {}
            Verdict::Retry { error, not_before } => {
                job.attempts += 1;
                job.not_before = Some(not_before);
                job.last_error = Some(error);
            }
            Verdict::Finished => {
                self.forget(target)?;
                return self.end(job);
            }
            Verdict::Park { error, log } => return self.give_up(job, error, log).map(drop),
        }
        job.stop_running();
        self.store(&job)
    }

    fn give_up(&self, job: Job, error: String, log: Vec<String>) -> Result<Parked> {
        let (target, request, attempts) = (job.target.clone(), job.request.clone(), job.attempts.saturating_add(1));
        let parked = Parked { target, request, attempts, failed_at: Timestamp::now(), error, log };
        self.park(&parked)?;
        self.end(job).map(|()| parked)
    }

    fn end(&self, job: Job) -> Result<()> {
        match job.successor() {
            Some(next) => self.store(&next),
            None => files::remove(&self.file("jobs", &job.target)),
        }
    }

    pub fn park(&self, parked: &Parked) -> Result<()> {
        files::write_json(&self.file("parked", &parked.target), parked)
    }

    pub fn retry(&self, parked: &Parked) -> Result<()> {
        self.enqueue(
            &parked.target,
            Request { at: Timestamp::now(), is_routine: false, unfinished_git: None, ..parked.request.clone() },
        )?;
        self.forget(&parked.target)
    }

    /// Deletes the parked job, if there is one.
    pub fn forget(&self, target: &Target) -> Result<()> {
        files::remove(&self.file("parked", target))
    }

    /// Deletes the waiting job too.
    pub fn cancel(&self, target: &Target) -> Result<()> {
        let _lock = self.lock()?;
        files::remove(&self.file("jobs", target))?;
        self.forget(target)
    }
}
