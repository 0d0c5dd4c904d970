//! Connects the thread that runs one tool call to the MCP client. Through the [`Events`] trait, the
//! thread reports its progress, and learns of the deadline and of cancellation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::events::{Events, Progress, ProgressSink};
use crate::log;

/// The `Events` of one tool call. Clones share their state, so the worker thread holds one clone,
/// and the task that talks to the client holds another.
#[derive(Clone)]
pub struct CallEvents {
    /// The server's own `Events`, which print this call's warnings on stderr.
    server_events: Arc<dyn Events>,
    /// When the call stops waiting for indexing.
    deadline: Instant,
    is_cancelled: Arc<AtomicBool>,
    latest_status: Arc<Mutex<Option<String>>>,
}

impl CallEvents {
    pub fn new(server_events: Arc<dyn Events>, indexing_timeout: Duration) -> Self {
        Self {
            server_events,
            deadline: Instant::now() + indexing_timeout,
            is_cancelled: Arc::default(),
            latest_status: Arc::default(),
        }
    }

    /// Tells the worker thread that the client has cancelled the call.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Returns the call's latest progress message, with secrets redacted. `None` if there has been
    /// no message yet.
    pub fn latest_status(&self) -> Option<String> {
        self.lock_status().as_deref().map(log::clean)
    }

    fn set_status(&self, text: String) {
        *self.lock_status() = Some(text);
    }

    fn lock_status(&self) -> MutexGuard<'_, Option<String>> {
        self.latest_status
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Events for CallEvents {
    fn waiting(&self, text: &str) {
        self.set_status(text.to_owned());
    }

    fn warning(&self, text: &str) {
        self.server_events.warning(text);
    }

    fn begin_task(&self, label: &str) -> Progress {
        Arc::new(TaskProgress {
            events: self.clone(),
            label: label.into(),
        })
    }

    fn job_wait_deadline(&self) -> Option<Instant> {
        Some(self.deadline)
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

/// Stores the progress of one long task as the call's latest status.
struct TaskProgress {
    events: CallEvents,
    label: String,
}

impl ProgressSink for TaskProgress {
    // A tick only says that the task is still running, so the status stays as it is.
    fn tick(&self) {}

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        let label = &self.label;
        let status = match total {
            Some(total) if total > 0.0 => {
                let percent = done / total * 100.0;
                format!("{label}: {percent:.0}% done, {message}")
            }
            _ => format!("{label}: {message}"),
        };
        self.events.set_status(status);
    }

    fn is_cancelled(&self) -> bool {
        self.events.is_cancelled()
    }
}
