//! For plugin authors: a folder to start from, and a check of what they built.

pub mod conformance;
mod playground;
pub mod template;
mod tool_trial;
