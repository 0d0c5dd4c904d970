//! Carries progress and warnings from running work to a front end, which decides how to show them.
//! Results are never sent as events: an operation returns its results in its report.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The front end as running work sees it: a receiver of notices, and a source of cancellation.
pub trait Events: Send + Sync {
    /// Explains a delay. Only a person who is watching needs to see the text.
    fn waiting(&self, text: &str);

    /// Reports a warning at once, because the operation's report may come much later.
    fn warning(&self, text: &str);

    /// Announces a task that may take long. Dropping the returned `Progress` ends the task.
    fn begin_task(&self, label: &str) -> Progress;

    /// Returns the command that the user typed, if that is a question which a built-in provider answers.
    fn question_command(&self) -> Option<&str> {
        None
    }

    /// Returns until when a query may wait for the job that brings its index up to date. After that
    /// time the job runs on without the query. `None` means that the query waits until it ends.
    fn job_wait_deadline(&self) -> Option<Instant> {
        None
    }

    /// Returns whether the client has cancelled the request.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// A shared handle through which a long task reports its progress.
pub type Progress = Arc<dyn ProgressSink>;

/// Receives the progress of one task.
pub trait ProgressSink: Send + Sync {
    /// Signals that the task is still running, though it has no new progress to report.
    fn tick(&self);

    /// Reports that `done` units of work are finished. `total` is `None` if it is unknown.
    fn report(&self, done: f64, total: Option<f64>, message: &str);

    /// Returns whether the client has cancelled the request.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Discards all events and progress, for work that has no user to show them to.
pub struct SilentEvents;

impl Events for SilentEvents {
    fn waiting(&self, _text: &str) {}

    fn warning(&self, _text: &str) {}

    fn begin_task(&self, _label: &str) -> Progress {
        Arc::new(SilentEvents)
    }
}

impl ProgressSink for SilentEvents {
    fn tick(&self) {}

    fn report(&self, _done: f64, _total: Option<f64>, _message: &str) {}
}

/// The listener is global because any layer may have to wait for a lock.
static LONG_WAIT_LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// Sets the function that `explain_if_slow` calls to say what this process is waiting for.
/// Only the first call has an effect.
pub fn set_long_wait_listener(listener: fn(&str)) {
    LONG_WAIT_LISTENER.get_or_init(|| listener);
}

/// Runs `work`. If `work` takes longer than `delay`, passes the text that `describe` returns to the
/// long-wait listener.
pub fn explain_if_slow<T>(
    delay: Duration,
    describe: impl FnOnce() -> String + Send,
    work: impl FnOnce() -> T,
) -> T {
    let Some(listener) = LONG_WAIT_LISTENER.get() else {
        return work();
    };

    // No message is ever sent. Dropping the sender tells the timer thread that the work has ended.
    let (sender, receiver) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        // If the timer thread cannot be started, the work still runs, but without an explanation.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let is_still_working = receiver.recv_timeout(delay) == Err(RecvTimeoutError::Timeout);
            if is_still_working {
                listener(&describe());
            }
        });

        let result = work();
        drop(sender);
        result
    })
}
