//! How long a loop that polls should sleep: briefly while things happen, and longer once they stop.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(1);

pub struct PollInterval {
    last_activity: Instant,
}

impl PollInterval {
    pub fn new() -> Self {
        Self {
            last_activity: Instant::now(),
        }
    }

    pub fn note_activity(&mut self) {
        self.last_activity = Instant::now();
    }

    pub fn interval(&self) -> Duration {
        (self.last_activity.elapsed() / 4).clamp(SHORTEST, LONGEST)
    }
}
