//! Errors that carry a remedy: a hint that tells the user how to fix the error.

use std::io::ErrorKind;

/// An error that only the user can fix, together with its remedy.
#[derive(Debug)]
struct Problem {
    message: String,
    remedy: String,
    /// The kind of the I/O error that `message` describes, if there was an I/O error.
    io_kind: Option<ErrorKind>,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// Creates an error that only the user can fix, so a job that fails with it is not retried.
/// `remedy` tells the user what to do.
pub fn problem(message: impl Into<String>, remedy: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Problem {
        message: message.into(),
        remedy: remedy.into(),
        io_kind: None,
    })
}

/// Turns `error` into an error that only the user can fix, like [`problem`], so a job that fails
/// with it is not retried. The message and the I/O error kind stay, and any old remedy is dropped.
pub fn into_problem(error: anyhow::Error, remedy: &str) -> anyhow::Error {
    anyhow::Error::new(Problem {
        message: format!("{error:#}"),
        remedy: remedy.into(),
        io_kind: io_kind(&error),
    })
}

/// Returns the kind of the I/O error that caused `error`, or `None` if the cause was not I/O.
pub fn io_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    for cause in error.chain() {
        if let Some(io_error) = cause.downcast_ref::<std::io::Error>() {
            return Some(io_error.kind());
        }
        if let Some(problem) = cause.downcast_ref::<Problem>() {
            return problem.io_kind;
        }
    }
    None
}

/// Returns whether only the user can fix the error, so that retrying is pointless. That is true of
/// the errors from [`problem`] and [`into_problem`].
pub fn needs_user_action(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Problem>())
}

/// Returns the error's own remedy, or else a general remedy for a common kind of I/O error.
pub fn remedy(error: &anyhow::Error) -> Option<&str> {
    for cause in error.chain() {
        if let Some(problem) = cause.downcast_ref::<Problem>() {
            return Some(&problem.remedy);
        }
    }

    match io_kind(error)? {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            Some("give your user permission to access that path")
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some("free some space on that disk"),
        _ => None,
    }
}

/// Formats the error and its remedy as one string, for the log and for stored failures.
pub fn format_with_remedy(error: &anyhow::Error) -> String {
    match remedy(error) {
        Some(remedy) => format!("{error:#} → {remedy}"),
        None => format!("{error:#}"),
    }
}

/// Quotes an argument for a shell if it needs quoting, as in a remedy that names a command.
pub fn shell_quote(argument: impl AsRef<str>) -> String {
    let argument = argument.as_ref();
    match shlex::try_quote(argument) {
        Ok(quoted) => quoted.into_owned(),
        // An argument that contains a NUL cannot be quoted.
        Err(_) => argument.to_owned(),
    }
}
