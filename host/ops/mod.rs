//! What each command does. An operation takes a request and returns a report. It prints nothing and
//! knows no exit status, so the command line and `serve` get the same behaviour from it.

mod folder;
mod steps;

pub mod call;
pub mod claim;
pub mod cleanup;
pub mod doctor;
pub mod drain;
pub mod find;
pub mod hook;
pub mod init;
pub mod install;
pub mod install_repo;
pub mod left_behind;
pub mod list;
pub mod list_all;
pub mod log;
pub mod once;
pub mod parked;
pub mod plugin;
pub mod probe;
pub mod question;
pub mod remove;
pub mod rg;
pub mod rg_link;
pub mod schedule;
pub mod search;
pub mod status;
pub mod sync;
pub mod tags;
pub mod tools;
pub mod unclaim;
pub mod uninstall;
pub mod uninstall_repo;
pub mod unlock;
pub mod verify;
pub mod watch;
pub mod worktrees;

pub use folder::Folder;
use steps::Steps;

/// What an operation that deletes things does with what it finds.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    List,
    Apply,
}
