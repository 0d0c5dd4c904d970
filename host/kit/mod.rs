//! Tools for plugin authors: the project templates of `plugin new`, and the checks of
//! `plugin test`.

pub mod conformance;
pub mod template;
mod test_repository;
mod tool_checks;
