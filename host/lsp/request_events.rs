//! Connects the work of one request to the editor: progress and warnings go out, and cancellation comes in.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::client::{Client, MessageLevel};
use crate::events::{Events, Progress, ProgressSink};
use crate::program;

/// A request waits for indexing until it is cancelled. It still needs a deadline, since only a wait that has
/// one looks for cancellation.
const MAX_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// Clones share their state.
#[derive(Clone)]
pub struct RequestEvents {
    client: Arc<Client>,
    is_cancelled: Arc<AtomicBool>,
    indicator: Arc<Mutex<Indicator>>,
}

/// The state of the request's progress indicator in the editor.
enum Indicator {
    NotShown,
    Shown {
        token: String,
        percent: u8,
    },
    /// The request has ended, though a job that it started may run on.
    Ended,
}

impl RequestEvents {
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            is_cancelled: Arc::default(),
            indicator: Arc::new(Mutex::new(Indicator::NotShown)),
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn end_progress(&self) {
        let mut indicator = self.lock_indicator();
        if let Indicator::Shown { token, .. } = &*indicator {
            self.client.end_progress(token);
        }
        *indicator = Indicator::Ended;
    }

    fn lock_indicator(&self) -> MutexGuard<'_, Indicator> {
        self.indicator
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Events for RequestEvents {
    /// Only a wait starts an indicator, so that the short job after each save shows none.
    fn waiting(&self, text: &str) {
        let mut indicator = self.lock_indicator();
        if let Indicator::NotShown = *indicator
            && let Some(token) = self.client.begin_progress(text)
        {
            *indicator = Indicator::Shown { token, percent: 0 };
        }
    }

    fn warning(&self, text: &str) {
        self.client.show(MessageLevel::Warning, text);
    }

    fn begin_task(&self, _label: &str) -> Progress {
        Arc::new(self.clone())
    }

    fn question_command(&self) -> Option<&str> {
        Some(program::NAME)
    }

    fn job_wait_deadline(&self) -> Option<Instant> {
        Some(Instant::now() + MAX_WAIT)
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

impl ProgressSink for RequestEvents {
    fn tick(&self) {}

    fn report(&self, done: f64, total: Option<f64>, _message: &str) {
        let Some(total) = total else {
            return;
        };
        let new_percent = (done / total * 100.0).clamp(0.0, 100.0) as u8;
        if let Indicator::Shown { token, percent } = &mut *self.lock_indicator()
            && new_percent != *percent
        {
            *percent = new_percent;
            self.client.report_progress(token, new_percent);
        }
    }

    fn is_cancelled(&self) -> bool {
        Events::is_cancelled(self)
    }
}
