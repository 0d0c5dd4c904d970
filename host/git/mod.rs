//! Everything we ask of git. What a job asks never writes git's index or runs a repository's programs.

mod activity;
mod command;
pub mod files;
mod head;
mod ignored_files;
mod lineage;
mod remote;
mod repository;
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only the watcher needs these")
)]
pub mod rules;
mod settings;
#[cfg(target_os = "linux")]
pub mod tracked;
mod uncommitted;
pub mod version;
pub mod worktrees;

pub use activity::GitProcess;
pub use command::{Git, forget_hook_variables};
pub use lineage::Lineage;
pub use remote::Remote;
pub use repository::{Repository, is_in_checkout_of_home};
pub use settings::Settings;
