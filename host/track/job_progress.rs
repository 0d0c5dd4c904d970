//! The progress of a running job. It is stored in a file, because a command that waits for the job
//! may be in another process.
//!
//! # Format
//!
//! The `headway` file in the index directory is a [`JobProgress`] in JSON. It is deleted when the
//! job ends.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::events::{Progress, ProgressSink};
use crate::formatting;
use crate::state::files;

/// The minimum time between two writes of the progress file. The first write also waits this long,
/// so that a quick job writes nothing.
const WRITE_INTERVAL: Duration = Duration::from_millis(500);
/// A job must run for this long before its speed says anything about the time left.
const MIN_SECONDS_FOR_ESTIMATE: f64 = 2.0;

/// How much of its work a running job has done, and in what time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct JobProgress {
    /// From 0 to 1.
    #[serde(rename = "share")]
    fraction_done: f64,
    #[serde(rename = "seconds")]
    elapsed_seconds: f64,
}

impl JobProgress {
    /// Returns `None` if the file is missing, unreadable or damaged.
    pub(super) fn load(path: &Utf8Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Returns the percentage done. It is at most 99, since the job is still running.
    pub fn percent(self) -> u8 {
        let percent = (self.fraction_done * 100.0) as u8;
        percent.min(99)
    }

    /// Estimates the time left from the job's speed so far. Returns `None` if it is too early to
    /// tell.
    ///
    /// Files differ so much in cost that the estimate is too rough to show to the user. It only
    /// decides whether the job is worth waiting for.
    pub fn time_left(self) -> Option<Duration> {
        if self.elapsed_seconds < MIN_SECONDS_FOR_ESTIMATE {
            return None;
        }
        let fraction_left = 1.0 - self.fraction_done;
        let seconds_left = self.elapsed_seconds * fraction_left / self.fraction_done;
        // If nothing is done yet, `seconds_left` is infinite and the conversion fails.
        Duration::try_from_secs_f64(seconds_left).ok()
    }
}

impl std::fmt::Display for JobProgress {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let percent = self.percent();
        let elapsed = formatting::pluralize(self.elapsed_seconds as usize, "second");
        write!(f, "{percent}% done after {elapsed}")
    }
}

/// Forwards a job's progress reports to another sink, and periodically writes them to a file.
///
/// File errors are ignored, since the file only informs commands that are waiting for the job.
pub(super) struct ProgressRecorder {
    /// The sink that every report is forwarded to.
    inner: Progress,
    path: Utf8PathBuf,
    started_at: Instant,
    last_write: Mutex<Instant>,
}

impl ProgressRecorder {
    pub fn start(inner: Progress, path: Utf8PathBuf) -> Self {
        let started_at = Instant::now();
        // An earlier job that was killed may have left its file behind.
        let _ = files::remove(&path);
        Self {
            inner,
            path,
            started_at,
            last_write: Mutex::new(started_at),
        }
    }
}

impl ProgressSink for ProgressRecorder {
    fn tick(&self) {
        self.inner.tick();
    }

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        self.inner.report(done, total, message);

        let mut last_write = self
            .last_write
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // Without a total, there is no fraction to write.
        if let Some(total) = total
            && total > 0.0
            && last_write.elapsed() >= WRITE_INTERVAL
        {
            let job_progress = JobProgress {
                fraction_done: (done / total).clamp(0.0, 1.0),
                elapsed_seconds: self.started_at.elapsed().as_secs_f64(),
            };
            let _ = files::write_json(&self.path, &job_progress);
            *last_write = Instant::now();
        }
    }

    fn is_cancelled(&self) -> bool {
        self.inner.is_cancelled()
    }
}

impl Drop for ProgressRecorder {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_left(fraction_done: f64, elapsed_seconds: f64) -> Option<u64> {
        let progress = JobProgress {
            fraction_done,
            elapsed_seconds,
        };
        progress.time_left().map(|time_left| time_left.as_secs())
    }

    #[test]
    fn the_time_left_is_estimated_only_once_the_speed_is_known() {
        assert_eq!(seconds_left(0.25, 1.0), None);
        assert_eq!(seconds_left(0.0, 10.0), None);
        assert_eq!(seconds_left(0.25, 10.0), Some(30));
    }

    #[test]
    fn a_running_job_is_shown_as_at_most_99_percent_done() {
        let progress = JobProgress {
            fraction_done: 1.0,
            elapsed_seconds: 10.5,
        };
        assert_eq!(progress.to_string(), "99% done after 10 seconds");
    }
}
