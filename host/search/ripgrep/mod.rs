//! Searches as ripgrep does, by walking the folders with ripgrep's `ignore` crate. An index is used
//! only to skip files and folders that cannot match.

mod folder_lister;
mod ignore_rules;
pub mod launcher;
pub mod on_path;
mod pruning;
mod run;
mod walk_filter;

pub use ignore_rules::RipgrepRules;
pub use pruning::build_walk_filter;
pub use run::{RipgrepSearch, STDIN, is_one_file};
pub use walk_filter::WalkFilter;

/// The release whose flags and output we match.
pub const VERSION: &str = "16.0.0";
