//! Time: a clock that tests can set, and the sleep interval for loops that poll.

#[cfg(test)]
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The source of the current date and time.
#[derive(Clone)]
pub enum Clock {
    System,
    /// A clock that changes only when a test sets it. Its clones share the same time.
    #[cfg(test)]
    Manual(Arc<Mutex<Timestamp>>),
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        match self {
            Clock::System => Timestamp::now(),
            #[cfg(test)]
            Clock::Manual(now) => *now.lock().unwrap(),
        }
    }
}

#[cfg(test)]
impl Clock {
    /// Creates a manual clock that starts at a fixed date.
    pub fn manual() -> Self {
        let start: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        Clock::Manual(Arc::new(Mutex::new(start)))
    }

    pub fn set(&self, time: Timestamp) {
        let Clock::Manual(now) = self else {
            panic!("the system's clock cannot be set")
        };
        *now.lock().unwrap() = time;
    }

    pub fn advance(&self, duration: Duration) {
        self.set(self.now() + duration);
    }
}

/// Decides how long a polling loop sleeps. The interval is short after activity, and grows while
/// the loop is idle.
pub struct PollInterval {
    last_activity: Instant,
}

impl PollInterval {
    pub fn new() -> Self {
        Self {
            last_activity: Instant::now(),
        }
    }

    /// Records that the loop has found work, which resets the interval to its minimum.
    pub fn note_activity(&mut self) {
        self.last_activity = Instant::now();
    }

    /// Returns how long to sleep: a quarter of the idle time so far, within fixed limits.
    pub fn interval(&self) -> Duration {
        let idle_time = self.last_activity.elapsed();
        (idle_time / 4).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
    }
}
