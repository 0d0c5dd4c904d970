//! Turns our `tracing` events into log lines, and sends each where it belongs.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::Utf8PathBuf;
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::file::LogFile;
use super::{Level, TARGET, text};

const MAX_NAME_CHARS: usize = 100;
const TAIL_LINES: usize = 20;

/// A function that gets a copy of each log line, with its line break.
pub type Echo = fn(&str);

struct Sinks {
    file: Option<LogFile>,
    echo: Option<Echo>,
}

static SINKS: Mutex<Sinks> = Mutex::new(Sinks {
    file: None,
    echo: None,
});

fn sinks() -> MutexGuard<'static, Sinks> {
    SINKS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn init(path: Utf8PathBuf) {
    sinks().file = Some(LogFile::new(path));
    // This fails only if `init` is called again, and then the layer is in place already.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(LogLayer));
}

pub fn echo_to(echo: Option<Echo>) {
    sinks().echo = echo;
}

pub fn set_max_bytes(max_bytes: u64) {
    if let Some(file) = &mut sinks().file {
        file.max_bytes = max_bytes;
    }
}

/// A provider's line, without its time.
pub struct Line {
    pub text: String,
    /// A warning, an error, or something from stderr.
    pub is_complaint: bool,
}

thread_local! {
    static TAIL: RefCell<Option<VecDeque<Line>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the last lines that providers logged on this thread meanwhile.
pub fn with_tail<T>(work: impl FnOnce() -> T) -> (T, Vec<Line>) {
    let outer = TAIL.replace(Some(VecDeque::new()));
    let result = work();
    (result, TAIL.replace(outer).unwrap_or_default().into())
}

struct LogLayer;

impl<S: Subscriber> Layer<S> for LogLayer {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target() == TARGET
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Some(line) = fields.render() else { return };
        write(&format!("{:.0} {line}\n", jiff::Timestamp::now()));
        let Some(level) = fields.level else { return };
        TAIL.with_borrow_mut(|tail| {
            let Some(tail) = tail else { return };
            if tail.len() == TAIL_LINES {
                tail.pop_front();
            }
            let is_complaint = level != Level::Debug.name() && level != Level::Info.name();
            tail.push_back(Line {
                text: line,
                is_complaint,
            });
        });
    }
}

/// A log that cannot be written must not fail the work that it describes.
fn write(line: &str) {
    let mut sinks = sinks();
    if let Some(file) = &mut sinks.file {
        let _ = file.append(line);
    }
    if let Some(echo) = sinks.echo {
        echo(line);
    }
}

#[derive(Default)]
struct Fields {
    tag: String,
    level: Option<String>,
    logger: String,
    via: String,
    text: String,
    dropped: u64,
}

impl Fields {
    fn render(&self) -> Option<String> {
        if self.text.is_empty() {
            return None;
        }
        let mut line = format!("[{}", self.tag.replace(['[', ']'], "_"));
        if let Some(level) = &self.level {
            line.extend([":", level]);
        }
        line += "] ";
        if !self.logger.is_empty() && self.logger.to_lowercase() != self.tag.to_lowercase() {
            line.extend([&text::cut(&self.logger, MAX_NAME_CHARS, 0), ": "]);
        }
        line += &text::cut(&self.text, text::MAX_CHARS, self.dropped);
        if !self.via.is_empty() {
            line += &format!(" (via {})", text::cut(&self.via, MAX_NAME_CHARS, 0));
        }
        Some(line)
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "tag" => self.tag = value.lines().map(text::printable).collect(),
            "level" => self.level = Some(value.into()),
            "logger" => self.logger = text::one_line(value),
            "via" => self.via = text::one_line(value),
            _ => self.text = text::one_line(value),
        }
    }

    fn record_u64(&mut self, _: &Field, value: u64) {
        self.dropped = value;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
