//! The time of day, from a source that a test can set.

#[cfg(test)]
use std::sync::{Arc, Mutex};
#[cfg(test)]
use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone)]
pub enum Clock {
    System,
    /// A clock that stands still until a test moves it. Its clones move with it.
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
    pub fn manual() -> Self {
        Clock::Manual(Arc::new(Mutex::new(
            "2026-01-01T00:00:00Z".parse().unwrap(),
        )))
    }

    pub fn set(&self, time: Timestamp) {
        let Clock::Manual(now) = self else {
            panic!("the system's clock cannot be set")
        };
        *now.lock().unwrap() = time;
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }
}
