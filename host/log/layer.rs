//! The `tracing` layer that formats our events as log lines. It sends each line to the log file, to
//! the echo function if one is set, and to `capture_provider_lines` if that is running.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::Utf8PathBuf;
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::file::LogFile;
use super::{Level, TRACING_TARGET, text};

/// The length at which `EventFields::logger` and `EventFields::via` are truncated.
const MAX_NAME_CHARS: usize = 100;
/// How many lines `capture_provider_lines` keeps.
const MAX_CAPTURED_LINES: usize = 20;

/// A function that gets a copy of each log line, with its line break.
pub type EchoFn = fn(&str);

/// Where this process writes its log lines.
struct LogOutputs {
    /// `None` until `init` is called.
    file: Option<LogFile>,
    echo: Option<EchoFn>,
}

static OUTPUTS: Mutex<LogOutputs> = Mutex::new(LogOutputs {
    file: None,
    echo: None,
});

fn lock_outputs() -> MutexGuard<'static, LogOutputs> {
    OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts logging to the file at `path`. A later call switches to another file, and resets the size
/// limit to its default.
pub fn init(path: Utf8PathBuf) {
    lock_outputs().file = Some(LogFile::new(path));

    let subscriber = tracing_subscriber::registry().with(LogLayer);
    // This fails only if `init` was called before, and then the layer is already in place.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Passes each later log line to `echo` as well. `None` turns that off.
pub fn echo_to(echo: Option<EchoFn>) {
    lock_outputs().echo = echo;
}

/// Sets the size above which the log file is rotated. Has no effect before `init`.
pub fn set_max_bytes(max_bytes: u64) {
    if let Some(file) = &mut lock_outputs().file {
        file.max_bytes = max_bytes;
    }
}

fn write_to_outputs(line: &str) {
    let mut outputs = lock_outputs();
    if let Some(file) = &mut outputs.file {
        // A log that cannot be written must not fail the work that it describes.
        let _ = file.append(line);
    }
    if let Some(echo) = outputs.echo {
        echo(line);
    }
}

/// A line that a provider logged.
pub struct CapturedLine {
    /// The line as the log shows it, but without the time.
    pub text: String,
    /// Whether the line is a warning or an error. Output on stderr counts too.
    pub is_warning_or_error: bool,
}

thread_local! {
    /// The latest provider lines of this thread. `None` outside `capture_provider_lines`.
    static CAPTURED_LINES: RefCell<Option<VecDeque<CapturedLine>>> = const { RefCell::new(None) };
}

/// Runs `work`. Returns its result, and the last lines that providers logged on this thread
/// meanwhile. The lines are still written to the log.
pub fn capture_provider_lines<T>(work: impl FnOnce() -> T) -> (T, Vec<CapturedLine>) {
    // Calls may be nested, so the outer call's lines are put back afterwards.
    let outer_lines = CAPTURED_LINES.replace(Some(VecDeque::new()));
    let result = work();
    let lines = CAPTURED_LINES.replace(outer_lines).unwrap_or_default();
    (result, Vec::from(lines))
}

/// Keeps a provider's line, if `capture_provider_lines` is running on this thread.
fn capture_line(text: String, level_name: &str) {
    CAPTURED_LINES.with_borrow_mut(|lines| {
        let Some(lines) = lines else {
            return;
        };
        if lines.len() == MAX_CAPTURED_LINES {
            lines.pop_front();
        }
        let is_routine = level_name == Level::Debug.name() || level_name == Level::Info.name();
        lines.push_back(CapturedLine {
            text,
            is_warning_or_error: !is_routine,
        });
    });
}

struct LogLayer;

impl<S: Subscriber> Layer<S> for LogLayer {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target() == TRACING_TARGET
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = EventFields::default();
        event.record(&mut fields);
        if fields.text.is_empty() {
            return;
        }

        let line = fields.format_line();
        // The precision of 0 leaves out fractions of a second.
        write_to_outputs(&format!("{:.0} {line}\n", jiff::Timestamp::now()));
        // Only a provider's lines have a level, and only they are captured.
        if let Some(level_name) = &fields.level {
            capture_line(line, level_name);
        }
    }
}

/// The fields of one `tracing` event, made safe to print. A field that the event lacks is empty.
#[derive(Default)]
struct EventFields {
    /// A tag such as `start`, or the name of the provider that logged the line.
    tag: String,
    /// The name of the `Level`. Only a provider's lines have a level.
    level: Option<String>,
    /// The part of the provider's plugin or server that wrote the line.
    logger: String,
    /// The provider of the job that the line is about.
    via: String,
    text: String,
    /// How many characters were cut from `text` before it was logged.
    dropped_chars: u64,
}

impl EventFields {
    /// Formats the line, without its time.
    fn format_line(&self) -> String {
        // Brackets delimit the tag, so the tag itself must have none.
        let tag = self.tag.replace(['[', ']'], "_");
        let mut line = match &self.level {
            Some(level) => format!("[{tag}:{level}] "),
            None => format!("[{tag}] "),
        };

        // Leave out a logger that is named after the provider, since it would only repeat the tag.
        if !self.logger.is_empty() && self.logger.to_lowercase() != self.tag.to_lowercase() {
            line += &text::truncate(&self.logger, MAX_NAME_CHARS);
            line += ": ";
        }
        line += &text::truncate_further(&self.text, text::MAX_TEXT_CHARS, self.dropped_chars);
        if !self.via.is_empty() {
            line += &format!(" (via {})", text::truncate(&self.via, MAX_NAME_CHARS));
        }
        line
    }
}

impl Visit for EventFields {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            // Collecting into a `String` joins the tag's lines, without a separator.
            "tag" => self.tag = value.lines().map(text::printable).collect(),
            "level" => self.level = Some(value.to_owned()),
            "logger" => self.logger = text::one_line(value),
            "via" => self.via = text::one_line(value),
            // The only other string field is `text`.
            _ => self.text = text::one_line(value),
        }
    }

    fn record_u64(&mut self, _: &Field, value: u64) {
        // Our events have no other numeric field.
        self.dropped_chars = value;
    }

    /// Does nothing, since our events have only string and `u64` fields.
    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
