//! Search, in two steps: a provider names the files that may match, and the host checks them as
//! they are now, along with whatever was asked for that the index does not hold.

mod brief;
mod check;
mod ignored;
mod in_order;
mod lookup;
mod pattern;
mod ranked;
mod report;
mod run;
mod scope;
mod select;
mod walk;

pub use check::{Format, Layout};
pub use lookup::Mode;
pub use pattern::Pattern;
pub use report::Outcome;
pub use run::Search;
pub use scope::{Resolver, Scope};
pub use select::IgnoredFiles;
