//! Tools for plugin authors: the project templates of `plugin new`, and the checks of
//! `plugin test`.

pub mod conformance;
pub mod language_checks;
pub mod samples;
pub mod template;
mod test_repository;
mod tool_checks;
