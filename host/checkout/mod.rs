//! A project's working tree as git sees it: which files it has, what is in them, and what changed.

mod ignore;
pub mod names;
mod scan;
mod snapshot;
pub mod text;
mod tree;

pub use ignore::Ignore;
pub use scan::{Depth, Scan, Scanned};
pub use snapshot::{FileState, Snapshot};
pub use tree::{OpenFile, Tree, is_in_git_folder};
