//! How work tells a waiting user what is going on, without knowing who listens or how it is shown.
//! Results never travel this way: an operation returns those in its report.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub trait Events: Send + Sync {
    /// Explains a delay. Only a person who is watching needs to see this.
    fn waiting(&self, text: &str);

    /// Something that the user should know now, since the report may be a long time coming.
    fn warning(&self, text: &str);

    /// Announces a call that may take long. The call has ended when the returned `Progress` is dropped.
    fn begin_task(&self, label: &str) -> Progress;

    /// When a question stops waiting for a job, and leaves it running. None if it waits to the end.
    fn end_of_patience(&self) -> Option<Instant> {
        None
    }

    /// The asker no longer wants the work done.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Where a long call says how far it has come.
pub type Progress = Arc<dyn ProgressSink>;

pub trait ProgressSink: Send + Sync {
    /// The call is still running, though it has nothing new to report.
    fn tick(&self);

    fn report(&self, done: f64, total: Option<f64>, message: &str);

    /// See `Events::is_cancelled`.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Discards every event, for work that nobody watches.
pub struct Unwatched;

impl Events for Unwatched {
    fn waiting(&self, _: &str) {}

    fn warning(&self, _: &str) {}

    fn begin_task(&self, _: &str) -> Progress {
        Arc::new(Unwatched)
    }
}

impl ProgressSink for Unwatched {
    fn tick(&self) {}

    fn report(&self, _: f64, _: Option<f64>, _: &str) {}
}

static LONG_WAIT_LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// From now on, `listener` hears what this process is waiting for, whenever a wait is long. It is global
/// because any layer may have to wait for a lock.
pub fn listen_to_long_waits(listener: fn(&str)) {
    LONG_WAIT_LISTENER.get_or_init(|| listener);
}

/// Runs `work`. If that takes longer than `delay`, the listener gets the text of `describe`.
pub fn explain_if_slow<T>(
    delay: Duration,
    describe: impl FnOnce() -> String + Send,
    work: impl FnOnce() -> T,
) -> T {
    let Some(listener) = LONG_WAIT_LISTENER.get() else {
        return work();
    };
    let (still_working, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        // Without a thread the work is only silent.
        let _ = std::thread::Builder::new().spawn_scoped(threads, move || {
            if ended.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
                listener(&describe());
            }
        });
        let _dropped_at_the_end = still_working;
        work()
    })
}
