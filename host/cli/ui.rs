//! What commands print: marks, colour, tables and ages.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, OnceLock};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use jiff::Timestamp;

use super::progress_bar;
use crate::events::{Events, Progress};
use crate::{error, log};

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Good,
    Bad,
    Warning,
    Note,
}

impl Mark {
    fn render(self, stream: impl IsTerminal) -> String {
        let (symbol, ascii, colour) = match self {
            Mark::Good => ("✔", "[ok]", AnsiColor::Green),
            Mark::Bad => ("✘", "[!!]", AnsiColor::Red),
            Mark::Warning => ("▲", "[??]", AnsiColor::Yellow),
            Mark::Note => ("•", "[--]", AnsiColor::Cyan),
        };
        let plain = std::env::var_os("CODEINDEX_ASCII").is_some();
        paint(
            if plain { ascii } else { symbol },
            colour.on_default(),
            stream,
        )
    }
}

pub fn has_colour(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn paint(text: &str, style: Style, stream: impl IsTerminal) -> String {
    if has_colour(stream) {
        format!("{style}{text}{style:#}")
    } else {
        text.into()
    }
}

/// The first write to stdout that failed. A reader that has gone away is no failure.
static LOST_OUTPUT: OnceLock<String> = OnceLock::new();

/// Returns whether the line was written.
pub fn write_line(text: &str) -> bool {
    let Err(error) = writeln!(std::io::stdout(), "{text}") else {
        return true;
    };
    if error.kind() != std::io::ErrorKind::BrokenPipe {
        LOST_OUTPUT.get_or_init(|| error.to_string());
    }
    false
}

/// Fails if any output was lost, as on a full disk.
pub fn check_output() -> Result<()> {
    LOST_OUTPUT.get().map_or(Ok(()), |error| {
        anyhow::bail!("cannot write the output: {error}")
    })
}

/// Prints text as it is, so it must be text of our own making.
pub fn raw(text: impl AsRef<str>) {
    write_line(text.as_ref());
}

/// Prints one line, without any escapes, line breaks or secrets in the names or backend text that it quotes.
pub fn line(text: impl AsRef<str>) {
    raw(printable(text.as_ref()));
}

pub fn heading(text: impl AsRef<str>) {
    raw(paint(
        &printable(text.as_ref()),
        Style::new().bold(),
        std::io::stdout(),
    ));
}

pub fn item(mark: Mark, text: impl AsRef<str>) {
    raw(format!(
        "{} {}",
        mark.render(std::io::stdout()),
        printable(text.as_ref())
    ));
}

pub fn remedy(text: impl AsRef<str>) {
    line(format!("  → {}", text.as_ref()));
}

/// Like `item`, but on stderr, to keep it out of a command's output.
pub fn aside(mark: Mark, text: impl AsRef<str>) {
    let mark = mark.render(std::io::stderr());
    let _ = writeln!(std::io::stderr(), "{mark} {}", printable(text.as_ref()));
}

pub fn fatal(error: &anyhow::Error) {
    aside(Mark::Bad, format!("{error:#}"));
    if let Some(remedy) = error::remedy(error) {
        let _ = writeln!(std::io::stderr(), "  → {}", printable(remedy));
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    raw(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// In our JSON, an object leaves out what is not known.
pub fn without_nulls(mut value: serde_json::Value) -> serde_json::Value {
    value
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, field| !field.is_null()));
    value
}

/// Prints a result, such as a path. It is not redacted, since a path with a hole in it is of no use.
pub fn result(text: impl AsRef<str>) {
    raw(log::printable(text.as_ref()));
}

/// Prints a table. The cells are not redacted, since a path with a hole in it is of no use.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header);
    table.add_rows(
        rows.into_iter()
            .map(|row| row.map(|cell| log::printable(&cell))),
    );
    raw(table.trim_fmt());
}

/// Like `log::one_line`, but keeps the indentation.
fn printable(text: &str) -> String {
    let indent = text.len() - text.trim_start_matches(' ').len();
    format!("{}{}", &text[..indent], log::one_line(text))
}

/// The time since `then`, in its largest unit: `45s`, `3m`, `2h`, `6d`.
pub fn age(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86400),
    }
}

/// From now on, prints each line that goes to the log.
pub fn show_log_on_stdout() {
    log::echo_to(Some(|line| {
        drop(progress_bar::suspend(|| {
            std::io::stdout().write_all(line.as_bytes())
        }))
    }));
}

pub fn show_log_on_stderr() {
    log::echo_to(Some(|line| {
        drop(progress_bar::suspend(|| {
            std::io::stderr().write_all(line.as_bytes())
        }))
    }));
}

pub fn stop_showing_log() {
    log::echo_to(None);
}

pub fn explain_wait(text: &str) {
    progress_bar::suspend(|| aside(Mark::Note, text));
}

/// Shows events on stderr, so that they stay out of a command's output.
pub struct Terminal;

impl Events for Terminal {
    fn waiting(&self, text: &str) {
        if std::io::stderr().is_terminal() {
            aside(Mark::Note, text);
        }
    }

    fn warning(&self, text: &str) {
        aside(Mark::Warning, text);
    }

    fn begin_task(&self, label: &str) -> Progress {
        Arc::new(progress_bar::Bar::new(label))
    }
}
