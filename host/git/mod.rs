//! All access to git. The git commands that a job runs never write git's index, and never run a
//! program that a repository configures.

mod activity;
mod changes;
mod command;
pub mod commit_log;
mod config;
pub mod differences;
pub mod files;
mod ignored_files;
pub mod objects;
pub mod releases;
mod remote;
mod repository;
pub mod revision;
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only the watcher needs these, and only on Linux")
)]
pub mod rules;
mod running;
pub mod spelling;
#[cfg(target_os = "linux")]
pub mod tracked;
pub mod worktrees;

pub use activity::GitProcess;
pub use changes::empty_tree_id;
pub use command::{Git, check_version, remove_hook_variables};
pub use config::GitConfig;
pub use remote::Remote;
pub use repository::{Lineage, Repository, has_git_dir, has_repository, is_in_home_checkout};
