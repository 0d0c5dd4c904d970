//! The `log` command, which prints the end of the log file and can follow it.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::context::open_state;
use super::ui::{self, Mark};
use crate::clock::PollInterval;
use crate::ops::log::LogTail;

const DEFAULT_LINE_COUNT: usize = 40;

/// Show the end of the log
#[derive(clap::Args)]
pub struct Args {
    /// How many lines; 0 for all [default: 40]
    #[arg(allow_negative_numbers = true)]
    // Kept as text, so that an invalid count such as `-5` gives only a warning.
    lines: Option<String>,

    /// Keep printing lines as they are written
    #[arg(short, long)]
    follow: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let mut tail = LogTail::new(&state);

    // A signal is the normal way to end `--follow`, so catch it and exit with success.
    let is_interrupted = Arc::new(AtomicBool::new(false));
    if args.follow {
        signal_hook::flag::register(SIGINT, is_interrupted.clone())?;
        signal_hook::flag::register(SIGTERM, is_interrupted.clone())?;
    }

    // The first read returns the whole log.
    let lines = tail.read_new_lines()?;
    let line_count = match &args.lines {
        Some(text) => parse_line_count(text),
        None => DEFAULT_LINE_COUNT,
    };
    if lines.is_empty() && !args.follow {
        ui::print_item(Mark::Note, "The log is empty");
    }

    let is_stdout_open = print_lines(last_lines(&lines, line_count));
    if args.follow && is_stdout_open {
        follow_log(&mut tail, &is_interrupted)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Parses the `LINES` argument. Invalid text gives a warning and the default, since version 0.5
/// accepted any text.
fn parse_line_count(text: &str) -> usize {
    match text.parse() {
        Ok(count) => count,
        Err(_) => {
            let message = format!(
                "\"{text}\" is not a number of lines; showing the last {DEFAULT_LINE_COUNT}"
            );
            ui::eprint_item(Mark::Warning, message);
            DEFAULT_LINE_COUNT
        }
    }
}

/// Returns the last `count` lines, or all of them if `count` is 0.
fn last_lines(lines: &[String], count: usize) -> &[String] {
    if count == 0 {
        return lines;
    }
    let start = lines.len().saturating_sub(count);
    &lines[start..]
}

/// Prints new lines as they are written, until a signal arrives or stdout is closed.
fn follow_log(tail: &mut LogTail, is_interrupted: &AtomicBool) -> Result<()> {
    let mut polling = PollInterval::new();
    while !is_interrupted.load(Ordering::Relaxed) {
        std::thread::sleep(polling.interval());

        let lines = tail.read_new_lines()?;
        if !lines.is_empty() {
            polling.note_activity();
        }
        let is_stdout_open = print_lines(&lines);
        if !is_stdout_open {
            break;
        }
    }
    Ok(())
}

/// Prints the lines. Returns `false` as soon as a write to stdout fails.
fn print_lines(lines: &[String]) -> bool {
    for line in lines {
        // The file may hold lines that we did not write, so each is made safe for a terminal.
        let indented = format!("  {}", crate::log::printable(line));
        let is_written = ui::try_print_raw(&indented);
        if !is_written {
            return false;
        }
    }
    true
}
