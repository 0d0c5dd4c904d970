//! Search, in two steps: a provider names the files that may match, and the host checks them as
//! they are now.

mod check;
mod lookup;
mod pattern;
mod report;
mod scope;

pub use check::{Format, Layout};
pub use pattern::Pattern;
pub use report::Search;
pub use scope::Scope;
