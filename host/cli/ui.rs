//! Terminal output for the commands: status marks, colour, tables and ages.
//!
//! Text may quote file names or a backend's output, so the functions differ in how they clean it:
//!
//! - `print_line`, `print_item` and most others remove escape sequences and line breaks, and
//!   redact secrets.
//! - `print_unredacted` and `print_table` make the text safe for a terminal, but do not redact.
//! - `print_raw` and `print_json` change nothing.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{Arc, OnceLock};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::Value;

use super::progress_bar::{self, DelayedProgressBar};
use crate::events::{Events, Progress};
use crate::{error, log};

/// The error of the first failed write to stdout. A broken pipe does not count as a failure.
static FIRST_STDOUT_ERROR: OnceLock<String> = OnceLock::new();

/// The command that was typed, if it is a question.
static QUESTION_COMMAND: OnceLock<&str> = OnceLock::new();

/// The coloured symbol at the start of a line, which says what kind of message follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Good,
    Bad,
    Warning,
    Note,
}

impl Mark {
    /// Returns the symbol as it should be written to `stream`.
    fn render(self, stream: impl IsTerminal) -> String {
        let symbol = if std::env::var_os("CODEINDEX_ASCII").is_some() {
            self.ascii_symbol()
        } else {
            self.unicode_symbol()
        };
        apply_style(symbol, self.colour().on_default(), stream)
    }

    fn unicode_symbol(self) -> &'static str {
        match self {
            Mark::Good => "✔",
            Mark::Bad => "✘",
            Mark::Warning => "▲",
            Mark::Note => "•",
        }
    }

    fn ascii_symbol(self) -> &'static str {
        match self {
            Mark::Good => "[ok]",
            Mark::Bad => "[!!]",
            Mark::Warning => "[??]",
            Mark::Note => "[--]",
        }
    }

    fn colour(self) -> AnsiColor {
        match self {
            Mark::Good => AnsiColor::Green,
            Mark::Bad => AnsiColor::Red,
            Mark::Warning => AnsiColor::Yellow,
            Mark::Note => AnsiColor::Cyan,
        }
    }
}

/// Returns whether output to `stream` should be coloured.
pub fn has_colour(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Wraps `text` in the escape codes of `style`, if `stream` shows colour.
fn apply_style(text: &str, style: Style, stream: impl IsTerminal) -> String {
    if has_colour(stream) {
        // The alternate form of a `Style` is the code that resets it.
        format!("{style}{text}{style:#}")
    } else {
        text.into()
    }
}

/// Removes escape sequences, line breaks and secrets, as `log::one_line` does, but keeps the
/// indentation.
fn sanitize(text: &str) -> String {
    let indent_length = text.len() - text.trim_start_matches(' ').len();
    let indent = &text[..indent_length];
    format!("{indent}{}", log::one_line(text))
}

/// Writes a line to stdout, and returns whether that succeeded. `check_output` later reports any
/// failure except a broken pipe.
pub fn try_print_raw(text: &str) -> bool {
    match writeln!(io::stdout(), "{text}") {
        Ok(()) => true,
        Err(error) => {
            if error.kind() != ErrorKind::BrokenPipe {
                FIRST_STDOUT_ERROR.get_or_init(|| error.to_string());
            }
            false
        }
    }
}

/// Fails if a `print_*` function could not write to stdout, for example on a full disk. A broken
/// pipe does not count.
pub fn check_output() -> Result<()> {
    if let Some(error) = FIRST_STDOUT_ERROR.get() {
        bail!("cannot write the output: {error}");
    }
    Ok(())
}

/// Prints `text` unchanged, so it must be text that this program produced.
pub fn print_raw(text: impl AsRef<str>) {
    // `check_output` reports a failure.
    try_print_raw(text.as_ref());
}

pub fn print_blank_line() {
    print_raw("");
}

/// Prints `text` as one line, without escape sequences, line breaks or secrets.
pub fn print_line(text: impl AsRef<str>) {
    print_raw(sanitize(text.as_ref()));
}

/// Prints a result, such as a path. Secrets are not redacted, since a partly redacted path is
/// useless.
pub fn print_unredacted(text: impl AsRef<str>) {
    print_raw(log::printable(text.as_ref()));
}

/// Prints a line in bold.
pub fn print_heading(text: impl AsRef<str>) {
    let text = sanitize(text.as_ref());
    print_raw(apply_style(&text, Style::new().bold(), io::stdout()));
}

/// Prints a line that starts with a mark.
pub fn print_item(mark: Mark, text: impl AsRef<str>) {
    let symbol = mark.render(io::stdout());
    print_raw(format!("{symbol} {}", sanitize(text.as_ref())));
}

/// Like `print_item`, but prints on stderr, to keep the line out of a command's output. A failed
/// write is ignored, since there is nowhere left to report it.
pub fn eprint_item(mark: Mark, text: impl AsRef<str>) {
    let symbol = mark.render(io::stderr());
    let _ = writeln!(io::stderr(), "{symbol} {}", sanitize(text.as_ref()));
}

/// Prints an indented hint that tells the user what to do next.
pub fn print_remedy(text: impl AsRef<str>) {
    print_line(format!("  → {}", text.as_ref()));
}

/// Prints, on stdout, a failure that does not end the command, and then its remedy if it has one.
pub fn print_failure(context: &str, failure: &anyhow::Error) {
    print_item(Mark::Bad, format!("{context}: {failure:#}"));
    if let Some(remedy) = error::remedy(failure) {
        print_remedy(remedy);
    }
}

/// Asks a question on stderr, and returns whether the user has typed yes.
pub fn confirm(question: &str) -> Result<bool> {
    write!(io::stderr(), "{} [y/N] ", sanitize(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints an error on stderr, followed by its remedy if it has one.
pub fn print_error(error: &anyhow::Error) {
    eprint_item(Mark::Bad, format!("{error:#}"));
    if let Some(remedy) = error::remedy(error) {
        let _ = writeln!(io::stderr(), "  → {}", sanitize(remedy));
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_raw(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Removes the top-level null fields of an object. Our JSON output omits unknown values.
pub fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}

/// Prints a table. Secrets are not redacted, since a partly redacted path is useless.
pub fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(header);
    for row in rows {
        table.add_row(row.map(|cell| log::printable(&cell)));
    }
    print_raw(table.trim_fmt());
}

/// Formats the time since `then` in its largest unit: `45s`, `3m`, `2h` or `6d`.
pub fn format_age(then: Timestamp) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;

    let seconds = Timestamp::now().duration_since(then).as_secs().max(0);
    if seconds < MINUTE {
        format!("{seconds}s")
    } else if seconds < HOUR {
        format!("{}m", seconds / MINUTE)
    } else if seconds < DAY {
        format!("{}h", seconds / HOUR)
    } else {
        format!("{}d", seconds / DAY)
    }
}

/// From now on, copies each log line to stdout. A failed write is ignored.
pub fn show_log_on_stdout() {
    log::echo_to(Some(|line| {
        let _ = progress_bar::suspend(|| io::stdout().write_all(line.as_bytes()));
    }));
}

/// From now on, copies each log line to stderr. A failed write is ignored.
pub fn show_log_on_stderr() {
    log::echo_to(Some(|line| {
        let _ = progress_bar::suspend(|| io::stderr().write_all(line.as_bytes()));
    }));
}

pub fn stop_showing_log() {
    log::echo_to(None);
}

/// Prints a note on stderr that says what the process has long been waiting for. Unlike
/// `TerminalEvents::waiting`, this prints even if stderr is not a terminal.
pub fn explain_wait(text: &str) {
    progress_bar::suspend(|| eprint_item(Mark::Note, text));
}

/// Makes messages about a built-in provider name this command in its place.
pub fn set_question_command(name: &'static str) {
    QUESTION_COMMAND.get_or_init(|| name);
}

/// Shows events on stderr, so that they stay out of a command's output.
pub struct TerminalEvents;

impl Events for TerminalEvents {
    fn waiting(&self, text: &str) {
        if io::stderr().is_terminal() {
            eprint_item(Mark::Note, text);
        }
    }

    fn warning(&self, text: &str) {
        eprint_item(Mark::Warning, text);
    }

    fn begin_task(&self, label: &str) -> Progress {
        Arc::new(DelayedProgressBar::new(label))
    }

    fn question_command(&self) -> Option<&str> {
        QUESTION_COMMAND.get().copied()
    }
}
