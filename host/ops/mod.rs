//! The operations, which do the work of the commands.
//!
//! An operation takes a request and returns a report. It prints nothing and knows no exit status,
//! so the command line and `serve` get the same behaviour from it. The report of a longer
//! operation is a list of *steps*: the things that it did or found, such as a worktree that it
//! removed. See `StepRecorder`.

mod area;
mod clones;
mod covered_projects;
mod folder;
mod tool_caller;

pub mod call;
pub mod claim;
pub mod cleanup;
pub mod doctor;
pub mod drain;
pub mod find;
pub mod history;
pub mod hook;
pub mod init;
pub mod install;
pub mod install_repo;
pub mod install_rg;
pub mod languages;
pub mod list;
pub mod list_all;
pub mod log;
pub mod once;
pub mod parked_jobs;
pub mod place;
pub mod plugin;
pub mod probe;
pub mod question;
pub mod remove;
pub mod rg;
pub mod schedule;
pub mod search;
pub mod setup;
pub mod status;
pub mod sync;
pub mod tags;
pub mod tools;
pub mod uninstall;
pub mod unlock;
pub mod verify;
pub mod watch;
pub mod worktrees;

pub use area::{Area, NamedPaths};
pub use clones::is_unignored_clone_in;
pub use folder::Folder;

/// Whether an operation that looks for things to remove also removes them.
#[derive(Clone, Copy, PartialEq)]
pub enum RemovalMode {
    /// Only report what could be removed.
    List,
    /// Remove what is found.
    Apply,
}

/// Collects the steps of an operation, and passes each step to the caller's callback at once.
///
/// The callback lets the caller print as the work goes on, so that an error, a backend that hangs
/// or Ctrl-C cannot hide the steps that were already done.
struct StepRecorder<'a, Step> {
    recorded: Vec<Step>,
    on_step: Box<dyn FnMut(&Step) + 'a>,
}

impl<'a, Step> StepRecorder<'a, Step> {
    fn new(on_step: impl FnMut(&Step) + 'a) -> Self {
        Self {
            recorded: Vec::new(),
            on_step: Box::new(on_step),
        }
    }

    /// Passes `step` to the callback, and adds it to the list.
    fn record(&mut self, step: Step) {
        (self.on_step)(&step);
        self.recorded.push(step);
    }

    /// Returns the steps that have been recorded so far.
    fn recorded(&self) -> &[Step] {
        &self.recorded
    }

    fn into_vec(self) -> Vec<Step> {
        self.recorded
    }
}
