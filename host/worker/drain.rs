//! Works the whole queue: one job at a time for each provider, oldest first, and different
//! providers side by side. A job that cannot run yet is passed over, so it delays no other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outcome, attempt, follow};
use crate::config::Config;
use crate::git::{GitProcess, Repository};
use crate::provider::Loader;
use crate::queue::{Job, Queue, legacy, wakeup};
use crate::state::lock::Lock;
use crate::state::slot::{Slot, Target};
use crate::state::{State, files};

const POLL: Duration = Duration::from_millis(50);
/// Hooks fire before git has finished and come in bursts, so wait for this much quiet…
const SETTLE: Duration = Duration::from_millis(250);
/// …but not for ever.
const LONGEST_SETTLE: Duration = Duration::from_secs(5);
/// A git command that has not moved for this long is waiting for the user.
const STALLED: Duration = Duration::from_secs(10);
const FIRST_BUSY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(30);

pub type Tally = BTreeMap<Outcome, usize>;

#[derive(Serialize, Deserialize)]
pub struct Worker {
    pub pid: u32,
    pub since: Timestamp,
}

pub fn is_running(state: &State) -> bool {
    Lock::is_held(&state.lock_file("drain"))
}

pub fn worker(state: &State) -> Result<Option<Worker>> {
    Ok(files::read_json(&state.dir().join("worker.json"))?.filter(|_| is_running(state)))
}

/// Tries a busy job again for up to `patience`. None if another drain has the queue.
pub fn run(loader: &Loader, patience: Duration) -> Result<Option<Tally>> {
    let state = &loader.state;
    let mut drain = Drain { loader, patience, tally: Tally::new(), busy: HashMap::new() };
    let mut has_run = false;
    while let Some(lock) = Lock::take(&state.lock_file("drain"))? {
        has_run = true;
        files::write_json(
            &state.dir().join("worker.json"),
            &Worker { pid: std::process::id(), since: Timestamp::now() },
        )?;
        follow::drop_unlisted_worktrees(loader, &Config::load()?)?;
        drain.work()?;
        drop(lock);
        // A hook that saw the lock held counted on us, so look once more after letting go.
        if drain.waiting_jobs()?.is_empty() {
            break;
        }
    }
    Ok(has_run.then_some(drain.tally))
}

struct Drain<'a> {
    loader: &'a Loader,
    patience: Duration,
    tally: Tally,
    busy: HashMap<Target, Busy>,
}

struct Busy {
    /// Of the request that met a busy backend. A newer one gets a new try.
    requested_at: Timestamp,
    since: Instant,
    /// None once our patience is spent.
    next_try: Option<Instant>,
}

impl Drain<'_> {
    fn work(&mut self) -> Result<()> {
        let loader = self.loader;
        let (results, finished) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut working: HashSet<String> = HashSet::new();
            let mut jobs = Vec::new();
            let mut next_look = Instant::now();
            loop {
                if jobs.is_empty() || Instant::now() >= next_look {
                    let began = Instant::now();
                    jobs = self.waiting_jobs()?;
                    // Reading a long queue before each of its jobs would take quadratic time.
                    next_look = Instant::now() + began.elapsed() * 10;
                    if jobs.is_empty() && working.is_empty() {
                        return Ok(());
                    }
                }
                for job in std::mem::take(&mut jobs) {
                    let is_free = !working.contains(&job.target.provider) && self.is_due(&job);
                    let lock = is_free.then(|| Lock::take(Slot::of(&loader.state, &job.target).lock_file()));
                    let Some(lock) = lock.transpose()?.flatten() else {
                        jobs.push(job);
                        continue;
                    };
                    working.insert(job.target.provider.clone());
                    let results = results.clone();
                    scope.spawn(move || {
                        let result = catch_unwind(AssertUnwindSafe(|| attempt::run(loader, &job.target, lock)));
                        // Nobody listens once another job has ended the drain with an error.
                        let _ = results.send((job, result.unwrap_or_else(|_| Err(anyhow!("a job crashed")))));
                    });
                }
                if let Ok((job, result)) = finished.recv_timeout(POLL) {
                    working.remove(&job.target.provider);
                    // What we read of this job while it ran is out of date.
                    jobs.retain(|other| other.target != job.target);
                    self.note(job, result?);
                }
            }
        })
    }

    /// Every job that this drain will still run, running ones included.
    fn waiting_jobs(&mut self) -> Result<Vec<Job>> {
        let state = &self.loader.state;
        if !wakeup::all(state)?.is_empty() || !legacy::jobs(state)?.is_empty() {
            let config = Config::load()?;
            legacy::adopt(state, &config)?;
            let skipped = follow::absorb_wakeups(state, &config, None)?;
            self.count(Outcome::Skipped, skipped);
        }
        let mut jobs = Queue(state).jobs()?;
        jobs.retain(|job| self.busy_state(job).is_none_or(|busy| busy.next_try.is_some()));
        Ok(jobs)
    }

    fn busy_state(&self, job: &Job) -> Option<&Busy> {
        self.busy.get(&job.target).filter(|busy| busy.requested_at == job.request.at)
    }

    fn is_due(&self, job: &Job) -> bool {
        job.not_before.is_none_or(|at| at <= Timestamp::now())
            && self.busy_state(job).is_none_or(|busy| busy.next_try.is_some_and(|at| at <= Instant::now()))
            && (!job.request.is_from_hook() || has_settled(job))
    }

    fn note(&mut self, job: Job, outcome: Option<Outcome>) {
        let since = self.busy_state(&job).map_or_else(Instant::now, |busy| busy.since);
        self.busy.remove(&job.target);
        if outcome == Some(Outcome::Busy) {
            let pause = since.elapsed().clamp(FIRST_BUSY_PAUSE, LONGEST_BUSY_PAUSE);
            let next_try = (since.elapsed() < self.patience).then(|| Instant::now() + pause);
            self.busy.insert(job.target, Busy { requested_at: job.request.at, since, next_try });
        }
        outcome.into_iter().for_each(|outcome| self.count(outcome, 1));
    }

    fn count(&mut self, outcome: Outcome, times: usize) {
        if times > 0 {
            *self.tally.entry(outcome).or_default() += times;
        }
    }
}

fn has_settled(job: &Job) -> bool {
    // Absolute, so that a clock set back cannot hold a job up.
    let age = |time: Timestamp| Timestamp::now().duration_since(time).unsigned_abs();
    let last_activity = || Repository::find(&job.target.project)?.last_activity()?.try_into().ok();
    let git_is_working = || {
        (job.request.unfinished_git.is_some_and(GitProcess::is_running) && age(job.request.at) < STALLED)
            || last_activity().is_some_and(|time| age(time) < STALLED)
    };
    (age(job.request.at) >= SETTLE || age(job.enqueued_at) >= LONGEST_SETTLE) && !git_is_working()
}
