//! Runs a job on a background thread, for a client with a deadline, such as an agent's MCP client.
//! The job keeps running after the client has stopped waiting.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::app::App;
use crate::model::Target;
use crate::track::JobProgress;

/// How often a waiting client checks for progress and cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The targets (each a project and a provider) that have a background thread in this process.
/// Without this set, each repeat of a query would add another thread that waits for the index
/// directory's lock.
static RUNNING_TARGETS: Mutex<BTreeSet<Target>> = Mutex::new(BTreeSet::new());

fn lock_running_targets() -> MutexGuard<'static, BTreeSet<Target>> {
    RUNNING_TARGETS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a target in `RUNNING_TARGETS` until the guard is dropped.
struct RunningTargetGuard {
    target: Target,
}

impl RunningTargetGuard {
    /// Returns `None` if the target already has a background thread.
    fn try_acquire(target: &Target) -> Option<Self> {
        let was_inserted = lock_running_targets().insert(target.clone());
        if !was_inserted {
            return None;
        }
        Some(Self {
            target: target.clone(),
        })
    }
}

impl Drop for RunningTargetGuard {
    fn drop(&mut self) {
        lock_running_targets().remove(&self.target);
    }
}

/// Runs `job`, and waits for its result until the client's deadline. If the client has no deadline,
/// `job` runs on the calling thread.
///
/// Returns `None` if the deadline has passed, or the job's progress shows that it will not finish
/// in time. If `job` has started by then, it keeps running in the background. Fails if the client
/// cancels its call.
pub fn run_with_deadline<T: Send + 'static>(
    app: &App,
    target: &Target,
    job: impl FnOnce(&App, &Target) -> T + Send + 'static,
) -> Result<Option<T>> {
    let Some(deadline) = app.events.job_wait_deadline() else {
        return Ok(Some(job(app, target)));
    };

    // An earlier query may have left a thread running for this target. Wait for that thread to end.
    let guard = loop {
        if let Some(guard) = RunningTargetGuard::try_acquire(target) {
            break guard;
        }
        std::thread::sleep(POLL_INTERVAL);
        let should_keep_waiting = poll_progress(app, target, deadline)?;
        if !should_keep_waiting {
            return Ok(None);
        }
    };

    let (sender, receiver) = mpsc::channel();
    let thread_app = app.clone();
    std::thread::Builder::new().spawn(move || {
        let result = job(&thread_app, &guard.target);
        // Release the target first, so that it is free by the time the client has the result.
        drop(guard);
        // Sending fails if the client has stopped waiting.
        let _ = sender.send(result);
    })?;

    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Disconnected) => bail!("the job crashed"),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let should_keep_waiting = poll_progress(app, target, deadline)?;
        if !should_keep_waiting {
            return Ok(None);
        }
    }
}

/// Reports the running job's progress to the client, and returns whether the job may still finish
/// before `deadline`. Fails if the client has cancelled its call.
fn poll_progress(app: &App, target: &Target, deadline: Instant) -> Result<bool> {
    if app.events.is_cancelled() {
        bail!("the call was cancelled");
    }

    let progress = app.index_dir(target).job_progress();
    if let Some(progress) = &progress {
        let message = format!("{}: {progress}", app.provider_label(&target.provider));
        app.events.waiting(&message);
    }

    let time_until_deadline = deadline.saturating_duration_since(Instant::now());
    match progress.and_then(JobProgress::time_left) {
        Some(estimated_time_left) => Ok(estimated_time_left < time_until_deadline),
        // Without an estimate, wait until the deadline.
        None => Ok(!time_until_deadline.is_zero()),
    }
}

/// Describes the progress of the target's job. The text includes the error of any earlier attempt,
/// since a client that stopped waiting would otherwise never see that error.
pub fn describe_job(app: &App, target: &Target) -> Result<String> {
    let queue = app.queue();
    let queued_job_error = queue.job(target)?.and_then(|job| job.last_error);
    // A parked job has failed, and is not retried until the user asks.
    let parked_job_error = queue.parked_job(target)?.map(|job| job.error);
    let earlier_error = queued_job_error.or(parked_job_error);

    let progress = match app.index_dir(target).job_progress() {
        Some(progress) => progress.to_string(),
        None => "under way".to_owned(),
    };
    match earlier_error {
        Some(error) => Ok(format!("{progress} (an earlier attempt failed: {error})")),
        None => Ok(progress),
    }
}
