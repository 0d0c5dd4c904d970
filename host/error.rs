//! Errors that know their remedy.

use std::io::ErrorKind;

/// What went wrong, and what the user can do about it.
#[derive(Debug)]
struct Problem {
    message: String,
    remedy: String,
    /// The kind of the I/O error that `message` tells of, if there was one.
    io_kind: Option<ErrorKind>,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

pub fn problem(message: impl Into<String>, remedy: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Problem {
        message: message.into(),
        remedy: remedy.into(),
        io_kind: None,
    })
}

/// The error with a remedy that fits better than the general one.
pub fn with_remedy_of(error: anyhow::Error, remedy: &str) -> anyhow::Error {
    anyhow::Error::new(Problem {
        message: format!("{error:#}"),
        remedy: remedy.into(),
        io_kind: io_kind(&error),
    })
}

pub fn io_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    for cause in error.chain() {
        if let Some(cause) = cause.downcast_ref::<std::io::Error>() {
            return Some(cause.kind());
        }
        if let Some(problem) = cause.downcast_ref::<Problem>() {
            return problem.io_kind;
        }
    }
    None
}

/// Whether only the user can mend the error, so that trying again is pointless.
pub fn needs_user(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Problem>())
}

pub fn remedy(error: &anyhow::Error) -> Option<&str> {
    if let Some(problem) = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<Problem>())
    {
        return Some(&problem.remedy);
    }
    match io_kind(error)? {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            Some("give your user the right to that path")
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some("free some space on that disk"),
        _ => None,
    }
}

/// The error and its remedy as one text, for the log and for stored failures.
pub fn with_remedy(error: &anyhow::Error) -> String {
    match remedy(error) {
        Some(remedy) => format!("{error:#} → {remedy}"),
        None => format!("{error:#}"),
    }
}

/// A word as it must be typed in a shell, for remedies that name a command.
pub fn shell_word(word: impl AsRef<str>) -> String {
    let word = word.as_ref();
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}
