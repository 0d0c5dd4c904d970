//! 0.5's timer. Our unit files have the same names, so `schedule` replaces it and `unschedule`
//! removes it.

/// What is wrong with a timer whose unit file has this text. None if the timer is ours.
pub fn shortcoming(unit: &str) -> Option<&'static str> {
    (!unit.contains("--all")).then_some("The timer is from 0.5, and only drains the queue")
}
