//! The client's side of one call: what it hears meanwhile, how long it waits, and whether it has given up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::events::{Events, Progress, ProgressSink};
use crate::log;

#[derive(Clone)]
pub struct Asker {
    /// Gets the warnings, which a client shows only as its server's stderr.
    stderr: Arc<dyn Events>,
    job_wait_deadline: Instant,
    is_cancelled: Arc<AtomicBool>,
    news: Arc<Mutex<Option<String>>>,
}

impl Asker {
    pub fn new(stderr: Arc<dyn Events>, patience: Duration) -> Self {
        Self {
            stderr,
            job_wait_deadline: Instant::now() + patience,
            is_cancelled: Arc::default(),
            news: Arc::default(),
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// The last thing that the work has said of itself.
    pub fn news(&self) -> Option<String> {
        self.locked_news().as_deref().map(log::clean)
    }

    fn locked_news(&self) -> MutexGuard<'_, Option<String>> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Events for Asker {
    fn waiting(&self, text: &str) {
        *self.locked_news() = Some(text.into());
    }

    fn warning(&self, text: &str) {
        self.stderr.warning(text);
    }

    fn begin_task(&self, label: &str) -> Progress {
        Arc::new(Task {
            asker: self.clone(),
            label: label.into(),
        })
    }

    fn job_wait_deadline(&self) -> Option<Instant> {
        Some(self.job_wait_deadline)
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

struct Task {
    asker: Asker,
    label: String,
}

impl ProgressSink for Task {
    fn tick(&self) {}

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        let share = total
            .filter(|total| *total > 0.0)
            .map(|total| format!("{:.0}% done, ", done / total * 100.0));
        self.asker.waiting(&format!(
            "{}: {}{message}",
            self.label,
            share.unwrap_or_default()
        ));
    }

    fn is_cancelled(&self) -> bool {
        self.asker.is_cancelled()
    }
}
