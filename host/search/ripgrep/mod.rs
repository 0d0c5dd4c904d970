//! Searches as ripgrep does, with its own walker. An index only lets the walk skip files and
//! folders.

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
