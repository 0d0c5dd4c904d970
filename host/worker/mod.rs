//! Works the queue: one attempt at a time for each project and provider.

mod attempt;
pub mod detach;
pub mod drain;
pub mod follow;
pub mod foreground;
pub mod freshness;
pub mod index;
pub mod overview;
pub mod removal;
mod seed;

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Indexed,
    Unchanged,
    Skipped,
    Busy,
    /// It failed, and will be tried again.
    Retrying,
    /// It failed, and is parked.
    Failed,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Indexed => "indexed",
            Outcome::Unchanged => "unchanged",
            Outcome::Skipped => "skipped",
            Outcome::Busy => "busy",
            Outcome::Retrying => "retried",
            Outcome::Failed => "failed",
        }
    }
}
