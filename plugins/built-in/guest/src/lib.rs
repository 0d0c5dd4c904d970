//! The bindings and helpers for writing a codeindex-sync plugin in Rust.
//!
//! A plugin implements the `Guest` trait of [`exports::indexer`] and of any optional interface, and
//! names those interfaces in [`export!`]. Everything else here is optional:
//!
//! - [`files`] reads the project's files.
//! - [`facts`] reads their definitions and uses too, in any language.
//! - [`segments`] stores an index in immutable files, which worktrees can share.
//! - [`job`] keeps such an index up to date, and resumes after an interruption.
//! - [`page`] splits a tool's results into pages.
//! - [`gap`] reports the files that a tool's answer does not cover.
//! - [`paths`] normalizes and classifies the paths that tools are given.

mod bindings;
pub mod facts;
pub mod file_kind;
pub mod files;
pub mod gap;
pub mod job;
pub mod page;
pub mod paths;
pub mod segments;

#[doc(hidden)]
pub use bindings::worlds;
pub use bindings::{exports, host};
pub use exports::indexer::{Failure, Outcome};
pub use host::description::Manifest;
pub use host::files::{Checkout, Content};
pub use host::log::{Level, log};
pub use host::queries::Query;
pub use host::tool_calls::{ToolAnswer, ToolCall};
pub use host::types::{Error, Request};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Why a job or a tool failed. The variant says what can be done about the failure.
#[derive(Debug)]
pub enum PluginError {
    /// The index must be rebuilt. [`job::run`] does that itself, so a retry may help.
    Damaged(String),
    /// Trying again may help.
    Io(String),
    /// The user must change something, such as a setting, a grant or an argument.
    Refused(String),
}

impl PluginError {
    pub fn into_reason(self) -> String {
        match self {
            Self::Damaged(reason) | Self::Io(reason) | Self::Refused(reason) => reason,
        }
    }
}

/// Assumes that the error is from the data folder, since the host reads the project's files.
impl From<std::io::Error> for PluginError {
    fn from(error: std::io::Error) -> Self {
        PluginError::Io(format!("cannot use the data folder: {error}"))
    }
}

impl From<postcard::Error> for PluginError {
    fn from(error: postcard::Error) -> Self {
        PluginError::Damaged(format!("a record is malformed: {error}"))
    }
}

/// Converts to the host's `Error`, which the functions of the optional interfaces return.
impl From<PluginError> for Error {
    fn from(error: PluginError) -> Self {
        match error {
            PluginError::Damaged(reason) => Error::Damaged(reason),
            PluginError::Io(reason) | PluginError::Refused(reason) => Error::Failed(reason),
        }
    }
}

/// Converts a job's one-line summary, or its error, to what `index` returns.
impl From<Result<String, PluginError>> for Outcome {
    fn from(result: Result<String, PluginError>) -> Self {
        match result {
            Ok(summary) => Outcome::Done(summary),
            Err(PluginError::Refused(reason)) => Outcome::Failed(Failure {
                reason,
                retry: false,
            }),
            Err(PluginError::Damaged(reason) | PluginError::Io(reason)) => {
                Outcome::Failed(Failure {
                    reason,
                    retry: true,
                })
            }
        }
    }
}

/// Parses a tool call's JSON arguments.
pub fn parse_arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, PluginError> {
    serde_json::from_str(&call.arguments())
        .map_err(|error| PluginError::Refused(format!("the arguments are not valid: {error}")))
}

/// Returns the project's absolute path, or the empty string if the call has no project.
pub fn project_path(request: &Request) -> String {
    match request.project() {
        Some(project) => project.path,
        None => String::new(),
    }
}

/// Returns the setting `maxFileBytes`, or `default` if it is not set. Also logs a warning for each
/// other setting, so use this only in a plugin that has no other settings.
pub fn max_file_bytes(request: &Request, default: u64) -> Result<u64, PluginError> {
    // The host always passes a JSON object, so no error is lost here.
    let mut settings: Map<String, Value> =
        serde_json::from_str(&request.settings()).unwrap_or_default();
    let value = settings.remove("maxFileBytes");
    for name in settings.keys() {
        let warning = format!("the setting \"{name}\" is ignored; the only one is maxFileBytes");
        log(Level::Warn, &warning);
    }

    let Some(value) = value else {
        return Ok(default);
    };
    // Unlike `as_u64`, `as_f64` also accepts a number that is written as `1e6` or `5.0`.
    match value.as_f64() {
        Some(bytes) if bytes >= 0.0 => Ok(bytes as u64),
        _ => Err(PluginError::Refused(format!(
            "settings.maxFileBytes must be a number of bytes, not {value}"
        ))),
    }
}
