//! How far a running job has come. It is kept in a file, since whoever waits may be in another process.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{IndexDir, LockedIndexDir};
use crate::events::{Progress, ProgressSink};
use crate::formatting;
use crate::state::files;

const FILE: &str = "headway";
/// The time between writes, and before the first. So a quick job writes nothing.
const INTERVAL: Duration = Duration::from_millis(500);
/// The pace of a job that has run for less than this says little.
const SECONDS_FOR_AN_ESTIMATE: f64 = 2.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct JobProgress {
    /// From 0 to 1.
    share: f64,
    seconds: f64,
}

impl JobProgress {
    pub fn percent(self) -> u8 {
        ((self.share * 100.0) as u8).min(99)
    }

    /// At the pace so far. Files differ so much in cost that this is too rough to show to anyone.
    pub fn time_left(self) -> Option<Duration> {
        let left = Duration::try_from_secs_f64(self.seconds * (1.0 - self.share) / self.share).ok();
        left.filter(|_| self.seconds >= SECONDS_FOR_AN_ESTIMATE)
    }
}

impl std::fmt::Display for JobProgress {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}% done after {}",
            self.percent(),
            formatting::pluralize(self.seconds as usize, "second")
        )
    }
}

impl IndexDir {
    /// None unless a job is running, and its plugin has said how much there is to do.
    pub fn headway(&self) -> Option<JobProgress> {
        serde_json::from_slice(&std::fs::read(self.dir.join(FILE)).ok()?)
            .ok()
            .filter(|_| self.is_locked())
    }
}

impl LockedIndexDir {
    /// Passes each report on to `progress`, and stores some of them.
    pub fn recording_headway(&self, progress: Progress) -> Progress {
        let (path, began) = (self.dir.join(FILE), Instant::now());
        // A job that was killed has left its own. Failures are ignored here, since only waiting depends on the file.
        let _ = files::remove(&path);
        Arc::new(Recorder {
            progress,
            path,
            began,
            last_write: Mutex::new(began),
        })
    }
}

struct Recorder {
    progress: Progress,
    path: Utf8PathBuf,
    began: Instant,
    last_write: Mutex<Instant>,
}

impl ProgressSink for Recorder {
    fn tick(&self) {
        self.progress.tick();
    }

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        self.progress.report(done, total, message);
        let mut last_write = self
            .last_write
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(total) = total.filter(|total| *total > 0.0 && last_write.elapsed() >= INTERVAL)
        {
            let headway = JobProgress {
                share: (done / total).clamp(0.0, 1.0),
                seconds: self.began.elapsed().as_secs_f64(),
            };
            let _ = files::write_json(&self.path, &headway);
            *last_write = Instant::now();
        }
    }

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_guessed_only_once_there_is_a_pace() {
        let left = |(share, seconds)| {
            JobProgress { share, seconds }
                .time_left()
                .map(|left| left.as_secs())
        };
        assert_eq!(
            [(0.25, 1.0), (0.0, 10.0), (0.25, 10.0)].map(left),
            [None, None, Some(30)]
        );
        assert_eq!(
            JobProgress {
                share: 1.0,
                seconds: 10.5
            }
            .to_string(),
            "99% done after 10 seconds"
        );
    }
}
