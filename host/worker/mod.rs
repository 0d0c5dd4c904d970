//! Works the queue: one attempt at a time for each project and provider.

mod attempt;
pub mod detach;
pub mod discovery;
pub mod drain;
pub mod follow;
pub mod followed;
pub mod foreground;
pub mod index;
pub mod intake;
pub mod patience;
pub mod refresh;
pub mod removal;
pub mod saves;
mod seed;
mod settling;
pub mod watching;

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Indexed,
    Unchanged,
    /// The project is gone, or no longer the provider's.
    Skipped,
    /// Someone else is writing to the backend, or the attempt was cancelled. The job stays queued.
    Busy,
    /// The attempt failed, and the job will be tried again.
    Retrying,
    /// The attempt failed, and the job is parked.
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
