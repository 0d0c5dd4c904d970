//! Works the whole queue: one job at a time for each provider, oldest first, and different
//! providers side by side. A job that cannot run yet is passed over, so it delays no other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outcome, attempt, follow, removal};
use crate::app::App;
use crate::config::Config;
use crate::git::{GitProcess, Repository};
use crate::model::Target;
use crate::polling::PollInterval;
use crate::queue::Job;
use crate::state::lock::Lock;
use crate::state::slot::Slot;
use crate::state::{State, files};
use crate::{error, log};

/// Hooks fire before git has finished and come in bursts, so wait for this much quiet…
const SETTLE: Duration = Duration::from_millis(250);
/// …but not for ever.
const LONGEST_SETTLE: Duration = Duration::from_secs(5);
/// A git command that has not moved for this long is waiting for the user.
const STALLED: Duration = Duration::from_secs(10);
const FIRST_BUSY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Drained {
    pub tally: BTreeMap<Outcome, usize>,
    /// The jobs that it parked, and that no later success made up for.
    pub parked: HashSet<Target>,
    /// What went wrong that no parked job stands for. It is logged, and its work is still on record.
    pub errors: Vec<String>,
}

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
pub fn run(app: &App, patience: Duration) -> Result<Option<Drained>> {
    let state = &app.state;
    let mut drain = Drain { app, patience, drained: Drained::default(), put_off: HashMap::new() };
    let mut has_run = false;
    while let Some(lock) = Lock::take(&state.lock_file("drain"))? {
        has_run = true;
        files::write_json(
            &state.dir().join("worker.json"),
            &Worker { pid: std::process::id(), since: Timestamp::now() },
        )?;
        drain.work();
        drop(lock);
        // A hook that saw the lock held counted on us, so look once more after letting go.
        let (app, jobs) = drain.look()?;
        if jobs.is_empty() {
            // Last, and without the lock, since a backend that hangs here must delay no job.
            drain.drained.errors.extend(removal::drop_unlisted_worktrees(&app, None)?);
            break;
        }
    }
    Ok(has_run.then_some(drain.drained))
}

struct Drain<'a> {
    app: &'a App,
    patience: Duration,
    drained: Drained,
    put_off: HashMap<Target, PutOff>,
}

/// A job that met a busy backend, or that could not be run at all.
struct PutOff {
    /// When it was asked for. A newer request gets a new try.
    requested_at: Timestamp,
    since: Instant,
    /// None if this drain will not try it again.
    next_try: Option<Instant>,
}

impl Drain<'_> {
    /// Ends when no job runs, and none is left that this drain could start.
    fn work(&mut self) {
        let (results, finished) = mpsc::channel();
        std::thread::scope(|scope| {
            let mut working: HashSet<String> = HashSet::new();
            let (mut app, mut jobs) = (self.app.clone(), Vec::new());
            let (mut next_look, mut polling) = (Instant::now(), PollInterval::new());
            loop {
                if jobs.is_empty() || Instant::now() >= next_look {
                    let began = Instant::now();
                    // A broken config may be mended while the running jobs go on. If it is not,
                    // the look after the last of them reports it.
                    (app, jobs) = self.look().unwrap_or((app, Vec::new()));
                    // Reading a long queue before each of its jobs would take quadratic time.
                    next_look = Instant::now() + began.elapsed() * 10;
                    if jobs.is_empty() && working.is_empty() {
                        return;
                    }
                }
                let mut pause = polling.interval();
                for job in std::mem::take(&mut jobs) {
                    let wait = self.wait_for(&app.config, &job);
                    let is_free = wait.is_zero() && !working.contains(&job.target.provider);
                    let is_settling = is_free && job.request.is_from_hook() && !has_settled(&job);
                    if is_settling {
                        polling.note_activity();
                    }
                    pause = pause.min(if wait.is_zero() { polling.interval() } else { wait });
                    let lock =
                        (is_free && !is_settling).then(|| Lock::take(Slot::of(&app.state, &job.target).lock_file()));
                    match lock.transpose().map(Option::flatten) {
                        Ok(None) => jobs.push(job),
                        Err(failure) => self.note(job, Err(failure)),
                        Ok(Some(lock)) => {
                            working.insert(job.target.provider.clone());
                            let (results, app) = (results.clone(), app.clone());
                            scope.spawn(move || {
                                let attempt = AssertUnwindSafe(|| attempt::run(&app, &job.target, lock));
                                let result = catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow!("the job crashed")));
                                drop(results.send((job, result)));
                            });
                        }
                    }
                }
                if let Ok((job, result)) = finished.recv_timeout(pause) {
                    polling.note_activity();
                    working.remove(&job.target.provider);
                    // What we read of this job while it ran is out of date.
                    jobs.retain(|other| other.target != job.target);
                    self.note(job, result);
                }
            }
        });
    }

    /// The config as it is now, and every job that this drain will still run, running ones included.
    fn look(&mut self) -> Result<(App, Vec<Job>)> {
        let app = self.app.reloaded()?;
        app.adopt_old_jobs()?;
        let skipped = follow::absorb_wakeups(&app.state, &app.config, None)?;
        self.count(Outcome::Skipped, skipped);
        let mut jobs = app.queue().jobs()?;
        jobs.retain(|job| self.put_off(job).is_none_or(|put_off| put_off.next_try.is_some()));
        // A job that has taken a worker down with it may do so again, so the others go first.
        jobs.sort_by_key(|job| job.running.is_some());
        Ok((app, jobs))
    }

    fn put_off(&self, job: &Job) -> Option<&PutOff> {
        self.put_off.get(&job.target).filter(|put_off| put_off.requested_at == job.request.at)
    }

    /// How long the job must still wait after a failure, or for a busy backend.
    fn wait_for(&self, config: &Config, job: &Job) -> Duration {
        let next_try = self.put_off(job).and_then(|put_off| put_off.next_try);
        let until_next_try = next_try.map(|at| at.saturating_duration_since(Instant::now()));
        job.pause_left(config.backoff(job.attempts)).max(until_next_try.unwrap_or_default())
    }

    fn note(&mut self, job: Job, result: Result<Option<Outcome>>) {
        let since = self.put_off(&job).map_or_else(Instant::now, |put_off| put_off.since);
        let put_off = |next_try| PutOff { requested_at: job.request.at, since, next_try };
        self.put_off.remove(&job.target);
        match result {
            Ok(Some(Outcome::Busy)) => {
                let pause = since.elapsed().clamp(FIRST_BUSY_PAUSE, LONGEST_BUSY_PAUSE);
                let next_try = (since.elapsed() < self.patience).then(|| Instant::now() + pause);
                self.put_off.insert(job.target.clone(), put_off(next_try));
                self.count(Outcome::Busy, 1);
            }
            Ok(None) => {}
            Ok(Some(outcome)) => {
                if outcome == Outcome::Failed {
                    self.drained.parked.insert(job.target);
                } else if outcome != Outcome::Retrying {
                    self.drained.parked.remove(&job.target);
                }
                self.count(outcome, 1);
            }
            Err(failure) => {
                let Target { project, provider } = &job.target;
                let text = format!("{project} — cannot run the job of {provider}: {}", error::with_remedy(&failure));
                log::event("error", &text);
                self.drained.errors.push(text);
                self.put_off.insert(job.target.clone(), put_off(None));
            }
        }
    }

    fn count(&mut self, outcome: Outcome, times: usize) {
        if times > 0 {
            *self.drained.tally.entry(outcome).or_default() += times;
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
