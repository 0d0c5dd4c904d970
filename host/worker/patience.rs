//! Runs a job for an asker who can wait only so long, as an agent's client can. The job outlasts the wait.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::app::App;
use crate::model::Target;
use crate::track::Headway;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// None if the asker's patience ends first, or plainly will. `job` then goes on in the background.
pub fn wait_for<T: Send + 'static>(
    app: &App,
    target: &Target,
    job: impl FnOnce(&App, &Target) -> T + Send + 'static,
) -> Result<Option<T>> {
    let Some(end) = app.events.end_of_patience() else { return Ok(Some(job(app, target))) };
    let ((sender, receiver), owned) = (mpsc::channel(), (app.clone(), target.clone()));
    std::thread::Builder::new().spawn(move || sender.send(job(&owned.0, &owned.1)))?;
    loop {
        match receiver.recv_timeout(CHECK_INTERVAL) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Disconnected) => bail!("the job crashed"),
            Err(RecvTimeoutError::Timeout) if app.events.is_cancelled() => bail!("the call was cancelled"),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let headway = app.slot(target).headway();
        headway.iter().for_each(|headway| app.events.waiting(&format!("{}: {headway}", target.provider)));
        if headway.and_then(Headway::time_left).unwrap_or_default() >= end.saturating_duration_since(Instant::now()) {
            return Ok(None);
        }
    }
}

/// Says how a job stands that was not waited for. Its failure would otherwise reach no asker.
pub fn describe_job(app: &App, target: &Target) -> Result<String> {
    let queue = app.queue();
    let failure =
        queue.job(target)?.and_then(|job| job.last_error).or(queue.parked(target)?.map(|parked| parked.error));
    let headway = app.slot(target).headway().map_or("under way".into(), |headway| headway.to_string());
    Ok(headway + &failure.map(|failure| format!(" (an earlier attempt failed: {failure})")).unwrap_or_default())
}
