//! Runs a job for an asker who can wait only so long, as an agent's client can. The job outlasts the wait.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::app::App;
use crate::model::Target;
use crate::track::JobProgress;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The targets that have a thread here. Without this, each repeat of a question would add one that waits for the lock.
static IN_BACKGROUND: Mutex<BTreeSet<Target>> = Mutex::new(BTreeSet::new());

/// The right to run this target's job in the background, until it is dropped.
struct Turn(Target);

impl Turn {
    fn take(target: &Target) -> Option<Self> {
        let is_free = IN_BACKGROUND
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(target.clone());
        is_free.then(|| Self(target.clone()))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        IN_BACKGROUND
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&self.0);
    }
}

/// None if the asker's patience ends first, or plainly will. `job` then goes on in the background.
pub fn wait_for<T: Send + 'static>(
    app: &App,
    target: &Target,
    job: impl FnOnce(&App, &Target) -> T + Send + 'static,
) -> Result<Option<T>> {
    let Some(end) = app.events.job_wait_deadline() else {
        return Ok(Some(job(app, target)));
    };
    let (sender, receiver) = mpsc::channel();
    let mut unstarted = Some((job, sender));
    loop {
        if let Some(turn) = unstarted.as_ref().and_then(|_| Turn::take(target))
            && let Some((job, sender)) = unstarted.take()
        {
            let app = app.clone();
            std::thread::Builder::new().spawn(move || {
                let result = job(&app, &turn.0);
                drop(turn);
                sender.send(result)
            })?;
        }
        match receiver.recv_timeout(CHECK_INTERVAL) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Disconnected) => bail!("the job crashed"),
            Err(RecvTimeoutError::Timeout) if app.events.is_cancelled() => {
                bail!("the call was cancelled")
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let headway = app.slot(target).job_progress();
        headway.iter().for_each(|headway| {
            app.events
                .waiting(&format!("{}: {headway}", target.provider))
        });
        if headway.and_then(JobProgress::time_left).unwrap_or_default()
            >= end.saturating_duration_since(Instant::now())
        {
            return Ok(None);
        }
    }
}

/// Says how a job stands that was not waited for. Its failure would otherwise reach no asker.
pub fn describe_job(app: &App, target: &Target) -> Result<String> {
    let queue = app.queue();
    let failure = queue
        .job(target)?
        .and_then(|job| job.last_error)
        .or(queue.parked_job(target)?.map(|parked| parked.error));
    let headway = app
        .slot(target)
        .job_progress()
        .map_or("under way".into(), |headway| headway.to_string());
    Ok(headway
        + &failure
            .map(|failure| format!(" (an earlier attempt failed: {failure})"))
            .unwrap_or_default())
}
