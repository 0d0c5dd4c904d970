//! How long a loop that polls should sleep: briefly while things happen, and longer once they stop.

use std::time::{Duration, Instant};

const BRISK: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(1);

pub struct Pace {
    last_activity: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { last_activity: Instant::now() }
    }

    pub fn note_activity(&mut self) {
        self.last_activity = Instant::now();
    }

    pub fn pause(&self) -> Duration {
        (self.last_activity.elapsed() / 4).clamp(BRISK, IDLE)
    }
}
