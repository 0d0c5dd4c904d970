//! Drains the queue: turns each *wake-up* (a note that a git hook has fired) into jobs, runs every
//! queued job, and then returns. One such run is a *drain*.
//!
//! Each provider runs one job at a time, oldest first, and different providers run in parallel. A
//! job that cannot run yet is skipped until it can, so it delays no other job.
//!
//! The lock `drain` allows only one drain at a time. The holder writes a [`DrainProcess`] to
//! `worker.json` in the state folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AttemptOutcome, attempt, debounce, follow, removal};
use crate::app::App;
use crate::clock::PollInterval;
use crate::config::Config;
use crate::model::Target;
use crate::queue::Job;
use crate::state::lock::Lock;
use crate::state::{State, files};
use crate::track::LockedIndexDir;
use crate::{error, log};

/// The shortest pause before a job is retried on a busy backend.
const MIN_BUSY_PAUSE: Duration = Duration::from_secs(1);
/// The longest pause before a job is retried on a busy backend, unless the backend asks for more.
const MAX_BUSY_PAUSE: Duration = Duration::from_secs(30);
/// The time until the queue is loaded again, as a multiple of the time that the last load took.
/// Loading a long queue before each of its jobs would take quadratic time.
const QUEUE_RELOAD_FACTOR: u32 = 10;

/// What a drain has done.
#[derive(Default)]
pub struct DrainSummary {
    /// How many attempts had each outcome. A wake-up that led to no job counts as `Skipped`.
    pub outcome_counts: BTreeMap<AttemptOutcome, usize>,
    /// The targets whose job failed with no attempts left. A target is taken out again if this
    /// drain then runs another job for it, and that job succeeds or is skipped.
    pub parked: HashSet<Target>,
    /// The targets whose server has asked for a longer pause than the drain's `busy_timeout`.
    pub postponed: HashSet<Target>,
    /// Failures outside any attempt, such as a job file that cannot be written. Each has been
    /// logged, and the next drain tries the failed work again.
    pub errors: Vec<String>,
}

/// The process that is draining the queue.
#[derive(Serialize, Deserialize)]
pub struct DrainProcess {
    pub pid: u32,
    /// When the process acquired the drain lock.
    pub since: Timestamp,
}

/// Returns whether any process is draining the queue.
pub fn is_running(state: &State) -> bool {
    Lock::is_held(&lock_file(state))
}

/// Returns the process that is draining the queue, or `None` if no drain is running.
pub fn running_process(state: &State) -> Result<Option<DrainProcess>> {
    let Some(process) = files::read_json(&process_file(state))? else {
        return Ok(None);
    };
    // The file stays after its drain has exited.
    if !is_running(state) {
        return Ok(None);
    }
    Ok(Some(process))
}

fn lock_file(state: &State) -> Utf8PathBuf {
    state.lock_file("drain")
}

fn process_file(state: &State) -> Utf8PathBuf {
    state.dir().join("worker.json")
}

/// Drains the queue, and then removes the indexes of deleted worktrees. A job whose backend is busy
/// is retried for up to `busy_timeout`. Returns `None` if another drain is running.
pub fn run(app: &App, busy_timeout: Duration) -> Result<Option<DrainSummary>> {
    let state = &app.state;
    let mut drain = Drain {
        app,
        busy_timeout,
        summary: DrainSummary::default(),
        deferrals: HashMap::new(),
    };

    let mut has_run = false;
    while let Some(lock) = Lock::try_acquire(&lock_file(state))? {
        has_run = true;
        let process = DrainProcess {
            pid: std::process::id(),
            since: Timestamp::now(),
        };
        files::write_json(&process_file(state), &process)?;
        std::thread::scope(|scope| drain.run_jobs(scope));
        drop(lock);

        // A hook that fired just before the unlock has left its work to this drain. So check the
        // queue again, and take the lock once more if there is a job.
        let (reloaded_app, jobs) = drain.collect_jobs()?;
        if jobs.is_empty() {
            // Indexes are removed last and without the drain lock, so that a backend that hangs
            // during a removal delays no job.
            let every_repository = None;
            let failures =
                removal::remove_indexes_of_deleted_worktrees(&reloaded_app, every_repository)?;
            drain.summary.errors.extend(failures);
            break;
        }
    }

    if !has_run {
        return Ok(None);
    }
    Ok(Some(drain.summary))
}

/// The state of a running drain.
struct Drain<'a> {
    app: &'a App,
    /// How long a job is retried while its backend is busy.
    busy_timeout: Duration,
    summary: DrainSummary,
    deferrals: HashMap<Target, Deferral>,
}

/// This drain's decision to delay a job, because its backend was busy or the job could not be run
/// at all.
struct Deferral {
    /// The time of the job's latest request. A newer request cancels the deferral.
    requested_at: Timestamp,
    /// When the job was first deferred.
    since: Instant,
    retry: Retry,
}

/// Whether this drain tries a deferred job again.
#[derive(Clone, Copy, PartialEq)]
enum Retry {
    At(Instant),
    /// The job stays in the queue for a later drain.
    NotInThisDrain,
}

/// The state of the loop in `Drain::run_jobs`.
struct Schedule {
    /// Has the config as of the last reload.
    app: App,
    /// The jobs from the last reload that have not been started since, in the order to start them.
    jobs: Vec<Job>,
    /// The names of the providers that have an attempt running.
    running_providers: HashSet<String>,
    next_reload: Instant,
    polling: PollInterval,
}

impl Schedule {
    /// Lets the provider of `target` start its next job.
    fn note_finished_attempt(&mut self, target: &Target) {
        self.polling.note_activity();
        self.running_providers.remove(&target.provider);
        // If the queue was reloaded during the attempt, `jobs` has an outdated copy of the finished
        // job. Drop that copy.
        self.jobs.retain(|job| job.target != *target);
    }
}

/// The message that an attempt's thread sends when it ends.
struct FinishedAttempt {
    job: Job,
    /// The result of `attempt::run`.
    result: Result<Option<AttemptOutcome>>,
}

impl Drain<'_> {
    /// Runs each job on a thread in `scope`. Returns when no job is running, and none is left that
    /// this drain could start.
    fn run_jobs<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) {
        let (sender, receiver) = mpsc::channel();
        let mut schedule = Schedule {
            app: self.app.clone(),
            jobs: Vec::new(),
            running_providers: HashSet::new(),
            next_reload: Instant::now(),
            polling: PollInterval::new(),
        };

        loop {
            if schedule.jobs.is_empty() || Instant::now() >= schedule.next_reload {
                self.reload_schedule(&mut schedule);
                if schedule.jobs.is_empty() && schedule.running_providers.is_empty() {
                    return;
                }
            }

            let timeout = self.start_ready_jobs(&mut schedule, scope, &sender);
            if let Ok(finished) = receiver.recv_timeout(timeout) {
                schedule.note_finished_attempt(&finished.job.target);
                self.record_result(finished.job, finished.result);
            }
        }
    }

    /// Replaces the schedule's config and jobs with the result of `collect_jobs`, and sets the time
    /// of the next reload.
    fn reload_schedule(&mut self, schedule: &mut Schedule) {
        let reload_start = Instant::now();
        match self.collect_jobs() {
            Ok((reloaded_app, jobs)) => {
                schedule.app = reloaded_app;
                schedule.jobs = jobs;
            }
            // Start no job, but let the running jobs go on: the user may fix a broken config
            // meanwhile. `run` reports the error if it is still there at the end.
            Err(_) => schedule.jobs.clear(),
        }
        schedule.next_reload = Instant::now() + reload_start.elapsed() * QUEUE_RELOAD_FACTOR;
    }

    /// Starts the jobs that are ready, and leaves the others in the schedule. Returns how long to
    /// wait before checking those again.
    fn start_ready_jobs<'scope>(
        &mut self,
        schedule: &mut Schedule,
        scope: &'scope Scope<'scope, '_>,
        sender: &Sender<FinishedAttempt>,
    ) -> Duration {
        let app = &schedule.app;
        // The clock is read only once. Otherwise two jobs that wait for the same moment could be
        // checked just before and just after it, and the second job in the queue would start first.
        let now = app.clock.now();
        let mut timeout = schedule.polling.interval();

        let mut waiting_jobs = Vec::new();
        for job in std::mem::take(&mut schedule.jobs) {
            let pause_left = self.pause_left(&app.config, &job, now);
            if !pause_left.is_zero() {
                timeout = timeout.min(pause_left);
                waiting_jobs.push(job);
                continue;
            }
            if schedule.running_providers.contains(&job.target.provider) {
                waiting_jobs.push(job);
                continue;
            }
            let is_waiting_for_git = !debounce::is_ready(&job, now);
            if is_waiting_for_git {
                // Git may finish at any moment, so reset the poll interval to its minimum.
                schedule.polling.note_activity();
                timeout = timeout.min(schedule.polling.interval());
                waiting_jobs.push(job);
                continue;
            }

            match app.index_dir(&job.target).try_lock() {
                Ok(Some(index_dir)) => {
                    let provider = job.target.provider.clone();
                    schedule.running_providers.insert(provider);
                    spawn_attempt(scope, app.clone(), job, index_dir, sender.clone());
                }
                // Another process holds the lock.
                Ok(None) => waiting_jobs.push(job),
                Err(failure) => self.record_result(job, Err(failure)),
            }
        }
        schedule.jobs = waiting_jobs;
        timeout
    }

    /// Reloads the config, turns wake-ups into jobs, and loads the queue. Returns an `App` with the
    /// new config, and every job that this drain will still run, including the running jobs.
    ///
    /// Also adds the skipped wake-ups and the postponed jobs to the summary.
    fn collect_jobs(&mut self) -> Result<(App, Vec<Job>)> {
        let app = self.app.reloaded()?;
        let every_checkout = None;
        let skipped_count = follow::enqueue_wakeups(&app, every_checkout)?;
        self.add_to_count(AttemptOutcome::Skipped, skipped_count);

        let mut jobs = Vec::new();
        for job in app.queue().jobs()? {
            if self.has_given_up_on(&job) {
                continue;
            }
            if job.busy_pause_left(app.clock.now()) > self.busy_timeout {
                self.summary.postponed.insert(job.target);
            } else {
                jobs.push(job);
            }
        }

        // A job that is still marked as running may have crashed the process that ran it, and may
        // crash this process too. So the other jobs go first (`false` sorts before `true`).
        jobs.sort_by_key(|job| job.running.is_some());
        Ok((app, jobs))
    }

    /// Returns the job's deferral, unless the job has been requested again since.
    fn find_deferral(&self, job: &Job) -> Option<&Deferral> {
        let deferral = self.deferrals.get(&job.target)?;
        if deferral.requested_at != job.request.requested_at {
            return None;
        }
        Some(deferral)
    }

    fn has_given_up_on(&self, job: &Job) -> bool {
        self.find_deferral(job)
            .is_some_and(|deferral| deferral.retry == Retry::NotInThisDrain)
    }

    /// Returns how long the job must still wait, which is the longest of three pauses.
    fn pause_left(&self, config: &Config, job: &Job, now: Timestamp) -> Duration {
        // The pause after a failed attempt.
        let backoff_left = job.retry_pause_left(config.backoff(job.attempts), now);
        // The pause that a busy server has asked for with `Retry-After`.
        let retry_after_left = job.busy_pause_left(now);
        // This drain's own pause for a busy backend, which applies even without a `Retry-After`.
        let mut deferral_left = Duration::ZERO;
        if let Some(deferral) = self.find_deferral(job)
            && let Retry::At(retry_time) = deferral.retry
        {
            deferral_left = retry_time.saturating_duration_since(Instant::now());
        }
        backoff_left.max(retry_after_left).max(deferral_left)
    }

    /// Adds the result of `attempt::run` to the summary. Defers the job if its backend was busy,
    /// or if `result` is an error.
    fn record_result(&mut self, job: Job, result: Result<Option<AttemptOutcome>>) {
        // If the job is deferred again below, `busy_timeout` still counts from its first deferral.
        let deferred_since = match self.find_deferral(&job) {
            Some(deferral) => deferral.since,
            None => Instant::now(),
        };
        self.deferrals.remove(&job.target);

        let outcome = match result {
            Ok(Some(outcome)) => outcome,
            // The job had already left the queue.
            Ok(None) => return,
            Err(failure) => {
                self.record_error(&job.target, &failure);
                // The queue has not counted this error as an attempt, so nothing would limit the
                // retries.
                self.defer(job, deferred_since, Retry::NotInThisDrain);
                return;
            }
        };

        self.add_to_count(outcome, 1);
        match outcome {
            AttemptOutcome::Busy => {
                let retry = self.next_busy_retry(deferred_since);
                self.defer(job, deferred_since, retry);
            }
            AttemptOutcome::Failed => {
                self.summary.parked.insert(job.target);
            }
            AttemptOutcome::Indexed | AttemptOutcome::Unchanged | AttemptOutcome::Skipped => {
                self.summary.parked.remove(&job.target);
            }
            AttemptOutcome::Retrying => {}
        }
    }

    /// Returns when to retry a job whose backend is busy. The pause grows with the time that the
    /// backend has been busy, and the retries end once that time reaches `busy_timeout`.
    fn next_busy_retry(&self, busy_since: Instant) -> Retry {
        let busy_time = busy_since.elapsed();
        if busy_time >= self.busy_timeout {
            return Retry::NotInThisDrain;
        }
        Retry::At(Instant::now() + busy_time.clamp(MIN_BUSY_PAUSE, MAX_BUSY_PAUSE))
    }

    fn defer(&mut self, job: Job, since: Instant, retry: Retry) {
        let deferral = Deferral {
            requested_at: job.request.requested_at,
            since,
            retry,
        };
        self.deferrals.insert(job.target, deferral);
    }

    fn record_error(&mut self, target: &Target, failure: &anyhow::Error) {
        let Target { project, provider } = target;
        let reason = error::format_with_remedy(failure);
        let message = format!("{project} — cannot run the job of {provider}: {reason}");
        log::event("error", &message);
        self.summary.errors.push(message);
    }

    fn add_to_count(&mut self, outcome: AttemptOutcome, count: usize) {
        if count > 0 {
            *self.summary.outcome_counts.entry(outcome).or_default() += count;
        }
    }
}

/// Makes an attempt at `job` on a new thread, which sends the result to `sender`. A panic is sent
/// as an error.
fn spawn_attempt<'scope>(
    scope: &'scope Scope<'scope, '_>,
    app: App,
    job: Job,
    index_dir: LockedIndexDir,
    sender: Sender<FinishedAttempt>,
) {
    scope.spawn(move || {
        let result = match catch_unwind(AssertUnwindSafe(|| attempt::run(&app, index_dir))) {
            Ok(result) => result,
            Err(_panic) => Err(anyhow!("the job crashed")),
        };
        // The receiver is still there, since `run_jobs` waits for every attempt.
        let _ = sender.send(FinishedAttempt { job, result });
    });
}
