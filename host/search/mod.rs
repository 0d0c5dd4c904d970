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
mod ranked;
pub mod ripgrep;
mod run;
mod scope;
mod select;
pub mod spec;
mod walk;

pub use executor::{SearchProblem, SearchTotals};
pub use lookup::SearchMode;
pub use run::{Search, SearchOutcome};
pub use scope::{Scope, ScopeResolver};
pub use select::IgnoredFilePolicy;
// The submodules import this as `super::FileRules`.
use spec::FileRules;
