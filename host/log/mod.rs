//! The only way to write to `sync.log`. The functions here emit `tracing` events, which the
//! `layer` module redacts, truncates and writes. Every event is emitted with `tracing::info!`; the
//! [`Level`] of a provider's line is just one of the event's fields.
//!
//! A line has one of two forms, where the logger and `(via …)` are optional:
//!
//! ```text
//! <time> [<tag>] <text> (via <provider>)
//! <time> [<provider>:<level>] <logger>: <text>
//! ```

mod file;
mod layer;
pub mod lines;
mod secrets;
mod text;

use std::sync::Arc;

pub use layer::{CapturedLine, capture_provider_lines, echo_to, init, set_max_bytes};
pub use secrets::{
    hide_secrets_in_arguments, hide_secrets_in_variables, hide_value, hide_value_and_parts,
    may_hold_secret,
};
pub use text::{clean, is_unprintable, one_line, printable, printable_lines, truncate};

/// The `tracing` target of our events. Events with other targets, from libraries, are not logged.
const TRACING_TARGET: &str = "codeindex-sync";

/// The size above which the log is rotated, unless the config gives another.
pub const DEFAULT_MAX_BYTES: u64 = 2 * 1024 * 1024;

/// The level of a line that a provider logs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
    /// Output on stderr, whose severity is unknown.
    Stderr,
}

impl Level {
    fn name(self) -> &'static str {
        match self {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
            Level::Stderr => "stderr",
        }
    }
}

/// Logs a line of our own, under a tag such as `[start]`.
pub fn event(tag: &str, text: impl AsRef<str>) {
    tracing::info!(target: TRACING_TARGET, tag, text = text.as_ref());
}

/// Logs a line about a job, and appends `(via <provider>)`. The provider goes last, because other
/// programs parse the start of these lines in the format of version 0.5.
pub fn job_event(tag: &str, provider: &str, text: impl AsRef<str>) {
    tracing::info!(target: TRACING_TARGET, tag, via = provider, text = text.as_ref());
}

/// Logs the lines of one provider's plugin and backend, under the tag `[<provider>:<level>]`.
#[derive(Clone)]
pub struct ProviderLog {
    provider: Arc<str>,
}

impl ProviderLog {
    pub fn new(provider: &str) -> Self {
        Self {
            provider: provider.into(),
        }
    }

    /// Logs a line. `logger` names the part of the plugin or backend that wrote it.
    pub fn write(&self, level: Level, logger: Option<&str>, text: &str) {
        let tag: &str = &self.provider;
        tracing::info!(target: TRACING_TARGET, tag, level = level.name(), logger, text);
    }

    /// Logs a line that the host writes about the provider. Such a line has no logger.
    pub fn write_host_message(&self, level: Level, text: &str) {
        self.write(level, None, text);
    }

    /// Logs a line from a byte stream. If the line was too long, `line.dropped_chars` says how much
    /// `LineSplitter` has cut off.
    pub fn write_raw(&self, level: Level, line: lines::RawLine) {
        let tag: &str = &self.provider;
        let text: &str = &String::from_utf8_lossy(line.bytes);
        let dropped_chars = line.dropped_chars;
        tracing::info!(target: TRACING_TARGET, tag, level = level.name(), text, dropped_chars);
    }
}
