//! The only way to write to `sync.log`. Callers emit `tracing` events through the functions here, and
//! `layer` alone cleans, caps and writes them.

mod file;
mod layer;
pub mod lines;
mod secrets;
mod text;

pub use layer::{Line, echo_to, init, set_max_bytes, with_tail};
pub use secrets::{
    hide, hide_secrets, hide_secrets_in_arguments, hide_with_parts, may_hold_secret,
};
pub use text::{is_unprintable, one_line, printable};

const TARGET: &str = "codeindex-sync";

pub const DEFAULT_MAX_BYTES: u64 = 2 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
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
    tracing::info!(target: TARGET, tag, text = text.as_ref());
}

/// Like `event`, for a line about a job whose text does not name the provider. The name goes last, since
/// programs read the start of these lines as 0.5 wrote it.
pub fn job_event(tag: &str, provider: &str, text: impl AsRef<str>) {
    tracing::info!(target: TARGET, tag, via = provider, text = text.as_ref());
}

/// Where one provider's plugin and backend log.
#[derive(Clone)]
pub struct ProviderLog {
    provider: std::sync::Arc<str>,
}

impl ProviderLog {
    pub fn new(provider: &str) -> Self {
        Self {
            provider: provider.into(),
        }
    }

    pub fn write(&self, level: Level, logger: Option<&str>, text: &str) {
        tracing::info!(target: TARGET, tag = &*self.provider, level = level.name(), logger, text);
    }

    /// A line from a byte stream, which may have lost its end to the stream's limit.
    pub fn write_raw(&self, level: Level, line: lines::RawLine) {
        let text = &*String::from_utf8_lossy(line.bytes);
        let dropped = line.dropped_chars;
        tracing::info!(target: TARGET, tag = &*self.provider, level = level.name(), text, dropped);
    }
}

/// Text as the log would show it, for errors and summaries that we store.
pub fn clean(text: &str) -> String {
    text::cut(&one_line(text), text::MAX_CHARS, 0)
}
