//! Search, in two steps: a provider names the files that may match, and the host checks them as
//! they are now, along with whatever was asked for that the index does not hold.
//!
//! `Search` takes git's files, and `ripgrep` takes ripgrep's. Both read them with a `Reader`.

mod brief;
mod check;
mod filter;
pub mod fuzzy;
pub mod ignored;
mod in_order;
mod lookup;
mod printer;
mod ranked;
mod reader;
mod report;
pub mod ripgrep;
mod run;
mod scope;
mod select;
pub mod spec;
mod walk;

pub use lookup::SearchMode;
pub use report::Outcome;
pub use run::Search;
pub use scope::{Scope, ScopeResolver};
pub use select::IgnoredFilePolicy;
use spec::{FileRules, OutputFormat, OutputMode, SearchSpec};
