//! Everything we ask of git. What a job asks never writes git's index or runs a repository's programs.

mod activity;
mod command;
pub mod files;
mod head;
mod repository;
mod settings;
pub mod version;
pub mod worktrees;

pub use activity::GitProcess;
pub use command::{Git, forget_hook_variables};
pub use repository::Repository;
pub use settings::Settings;
