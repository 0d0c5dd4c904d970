//! Reads a project's files safely: with any bytes in their names, and without following symlinks.

mod ignore;
pub mod names;
pub mod text;
mod tree;

pub use ignore::Ignore;
pub use tree::{OpenFile, Tree, is_in_git_folder};
