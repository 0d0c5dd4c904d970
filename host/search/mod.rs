//! Searching, in two steps. First a provider (a plugin that keeps an index) names the files that
//! may match. Then this program searches those files on disk, along with the files that the search
//! covers but the index does not hold.
//!
//! The module `run` implements the `search` command, and gets its files from git. The module
//! `ripgrep` implements `rg`, and gets its files from ripgrep's walker. Both pass the files to
//! `executor`.

mod executor;
mod filter;
pub mod fuzzy;
mod lookup;
mod loose_files;
mod ranked;
pub mod ripgrep;
mod run;
mod scope;
mod scope_resolver;
mod select;
pub mod spec;
mod walk;
mod workspace_search;

pub use executor::{SearchProblem, SearchTotals};
pub use lookup::SearchMode;
pub use loose_files::{
    paths_open_to_agent, without_folders_closed_to_agent, without_paths_closed_to_agent,
};
pub use run::{Search, SearchOutcome};
pub use scope::RequestedScope;
use scope::Scope;
pub use scope_resolver::ScopeResolver;
pub use select::IgnoredFilePolicy;
// The submodules import this as `super::FileRules`.
use spec::FileRules;
