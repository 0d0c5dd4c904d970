//! Runs the queued jobs, and decides which projects get jobs and file watchers.
//!
//! A commit passes through these modules:
//!
//! 1. A hook writes a *wake-up*, a file that names the checkout. [`detach`] then starts a
//!    [`drain`]: a process that works through the queue.
//! 2. [`follow`] turns the wake-up into a job for each provider that *follows* the project, that
//!    is, keeps its index up to date without being asked.
//! 3. [`debounce`] holds the jobs back until git has finished.
//! 4. The drain locks the index directory of the job's *target*, which is one provider's index of
//!    one project. The lock allows only one attempt at a time for each target.
//! 5. [`attempt`] marks the job as running, calls [`index`], and then deletes, retries or *parks*
//!    the job. A parked job has failed, and has no attempts left.
//!
//! Commands also run jobs without a drain: see [`foreground`], [`background`] and [`refresh`].

mod attempt;
pub mod background;
mod debounce;
pub mod detach;
pub mod discovery;
pub mod drain;
pub mod follow;
pub mod follow_record;
pub mod foreground;
pub mod index;
pub mod on_save;
pub mod refresh;
pub mod refresh_all;
pub mod removal;
mod sibling_index;
pub mod watching;

/// How an attempt at a job ended. It is `Ord` so that it can be the key of a `BTreeMap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AttemptOutcome {
    /// The plugin updated the index.
    Indexed,
    /// The index was already up to date.
    Unchanged,
    /// The job was dropped without running: its project or provider is gone, the provider no longer
    /// accepts the project (see `ProviderEntry::claims`), or the user has removed the index.
    Skipped,
    /// Another client is writing to the backend, or the attempt was cancelled. The job stays
    /// queued.
    Busy,
    /// The attempt failed, and the job will be tried again.
    Retrying,
    /// The attempt failed, and the job is parked.
    Failed,
}

impl AttemptOutcome {
    /// Returns the word that reports use for this outcome.
    pub fn name(self) -> &'static str {
        match self {
            AttemptOutcome::Indexed => "indexed",
            AttemptOutcome::Unchanged => "unchanged",
            AttemptOutcome::Skipped => "skipped",
            AttemptOutcome::Busy => "busy",
            AttemptOutcome::Retrying => "retried",
            AttemptOutcome::Failed => "failed",
        }
    }
}
