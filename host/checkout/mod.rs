//! Reading a project's files safely, whatever their names and whatever links lie among them.

mod ignore;
pub mod names;
pub mod text;
mod tree;

pub use ignore::Ignore;
pub use tree::{OpenFile, Tree, is_in_git_folder};
