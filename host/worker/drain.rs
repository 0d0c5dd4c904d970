//! Works the whole queue: one job at a time for each provider, oldest first, and different
//! providers side by side. A job that cannot run yet is passed over, so it delays no other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outcome, attempt, intake, removal, settling};
use crate::app::App;
use crate::clock::PollInterval;
use crate::config::Config;
use crate::model::Target;
use crate::queue::Job;
use crate::state::lock::Lock;
use crate::state::{State, files};
use crate::{error, log};

const FIRST_BUSY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Drained {
    pub tally: BTreeMap<Outcome, usize>,
    /// The jobs that the drain parked, and that no later success made up for.
    pub parked: HashSet<Target>,
    /// The jobs whose server has asked for a longer pause than this drain would wait.
    pub put_off: HashSet<Target>,
    /// Failures outside any attempt, such as a job file that cannot be written. Each is in the log,
    /// and the work that it concerns is tried again by the next drain.
    pub errors: Vec<String>,
}

/// The process that is draining the queue.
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

/// Drains the queue, and retries a busy job for up to `patience`. None if another drain is running.
pub fn run(app: &App, patience: Duration) -> Result<Option<Drained>> {
    let state = &app.state;
    let mut drain = Drain {
        app,
        patience,
        drained: Drained::default(),
        deferred: HashMap::new(),
    };
    let mut has_run = false;
    while let Some(lock) = Lock::try_acquire(&state.lock_file("drain"))? {
        has_run = true;
        files::write_json(
            &state.dir().join("worker.json"),
            &Worker {
                pid: std::process::id(),
                since: Timestamp::now(),
            },
        )?;
        drain.work();
        drop(lock);
        // A hook that saw our lock started no drain of its own, so read the queue once more without it.
        let (app, jobs) = drain.read_queue()?;
        if jobs.is_empty() {
            // Deleted worktrees are dealt with last and without the drain's lock, since a backend
            // that hangs here must delay no job.
            drain
                .drained
                .errors
                .extend(removal::drop_unlisted_worktrees(&app, None)?);
            break;
        }
    }
    Ok(has_run.then_some(drain.drained))
}

struct Drain<'a> {
    app: &'a App,
    patience: Duration,
    drained: Drained,
    deferred: HashMap<Target, Deferral>,
}

/// A job that met a busy backend, or that could not be run at all.
struct Deferral {
    /// When the job was last asked for. A newer request ends the deferral.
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
            let mut busy_providers: HashSet<String> = HashSet::new();
            let (mut app, mut jobs) = (self.app.clone(), Vec::new());
            let (mut next_read, mut polling) = (Instant::now(), PollInterval::new());
            loop {
                if jobs.is_empty() || Instant::now() >= next_read {
                    let began = Instant::now();
                    // A broken config is ignored here, since it may be mended while the running jobs
                    // go on. `run` reports it if it is still broken at the end.
                    (app, jobs) = self.read_queue().unwrap_or((app, Vec::new()));
                    // Reading a long queue before each of its jobs would take quadratic time.
                    next_read = Instant::now() + began.elapsed() * 10;
                    if jobs.is_empty() && busy_providers.is_empty() {
                        return;
                    }
                }
                // The whole pass uses one time, or a later job could become ready before an earlier one.
                let now = app.clock.now();
                let mut pause = polling.interval();
                for job in std::mem::take(&mut jobs) {
                    let wait = self.wait_for(&app.config, &job, now);
                    let is_free = wait.is_zero() && !busy_providers.contains(&job.target.provider);
                    let is_settling = is_free && !settling::has_settled(&job, now);
                    if is_settling {
                        polling.note_activity();
                    }
                    pause = pause.min(if wait.is_zero() {
                        polling.interval()
                    } else {
                        wait
                    });
                    let slot = if is_free && !is_settling {
                        app.slot(&job.target).try_lock()
                    } else {
                        Ok(None)
                    };
                    match slot {
                        Ok(None) => jobs.push(job),
                        Err(failure) => self.record(job, Err(failure)),
                        Ok(Some(slot)) => {
                            busy_providers.insert(job.target.provider.clone());
                            let (results, app) = (results.clone(), app.clone());
                            scope.spawn(move || {
                                let attempt = AssertUnwindSafe(|| attempt::run(&app, slot));
                                let result = catch_unwind(attempt)
                                    .unwrap_or_else(|_| Err(anyhow!("the job crashed")));
                                drop(results.send((job, result)));
                            });
                        }
                    }
                }
                if let Ok((job, result)) = finished.recv_timeout(pause) {
                    polling.note_activity();
                    busy_providers.remove(&job.target.provider);
                    // What we read of this job while it ran is out of date.
                    jobs.retain(|other| other.target != job.target);
                    self.record(job, result);
                }
            }
        });
    }

    /// The config as it is now, and every job that this drain will still run, running ones included.
    fn read_queue(&mut self) -> Result<(App, Vec<Job>)> {
        let app = self.app.reloaded()?;
        let skipped = intake::enqueue_wakeups(&app, None)?;
        self.count(Outcome::Skipped, skipped);
        let mut jobs = app.queue().jobs()?;
        jobs.retain(|job| {
            self.deferral(job)
                .is_none_or(|deferral| deferral.next_try.is_some())
        });
        for job in Vec::from_iter(jobs.extract_if(.., |job| {
            job.busy_pause_left(app.clock.now()) > self.patience
        })) {
            self.drained.put_off.insert(job.target);
        }
        // A job whose worker died may kill this one too, so the other jobs go first.
        jobs.sort_by_key(|job| job.running.is_some());
        Ok((app, jobs))
    }

    fn deferral(&self, job: &Job) -> Option<&Deferral> {
        self.deferred
            .get(&job.target)
            .filter(|deferral| deferral.requested_at == job.request.requested_at)
    }

    /// How long the job must still wait after a failure, or for a busy backend.
    fn wait_for(&self, config: &Config, job: &Job, now: Timestamp) -> Duration {
        let next_try = self.deferral(job).and_then(|deferral| deferral.next_try);
        let until_next_try = next_try.map(|at| at.saturating_duration_since(Instant::now()));
        job.retry_pause_left(config.backoff(job.attempts), now)
            .max(job.busy_pause_left(now))
            .max(until_next_try.unwrap_or_default())
    }

    fn record(&mut self, job: Job, result: Result<Option<Outcome>>) {
        let since = self
            .deferral(&job)
            .map_or_else(Instant::now, |deferral| deferral.since);
        let deferral = |next_try| Deferral {
            requested_at: job.request.requested_at,
            since,
            next_try,
        };
        self.deferred.remove(&job.target);
        match result {
            Ok(Some(Outcome::Busy)) => {
                let pause = since.elapsed().clamp(FIRST_BUSY_PAUSE, LONGEST_BUSY_PAUSE);
                let next_try = (since.elapsed() < self.patience).then(|| Instant::now() + pause);
                self.deferred.insert(job.target.clone(), deferral(next_try));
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
                let text = format!(
                    "{project} — cannot run the job of {provider}: {}",
                    error::format_with_remedy(&failure)
                );
                log::event("error", &text);
                self.drained.errors.push(text);
                self.deferred.insert(job.target.clone(), deferral(None));
            }
        }
    }

    fn count(&mut self, outcome: Outcome, times: usize) {
        if times > 0 {
            *self.drained.tally.entry(outcome).or_default() += times;
        }
    }
}
