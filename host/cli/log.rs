use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::ui::{self, Mark};
use crate::cli::context::open_state;
use crate::clock::PollInterval;
use crate::ops::log::Tail;

const DEFAULT_LINES: usize = 40;

/// Show the end of the log
#[derive(clap::Args)]
pub struct Args {
    /// How many lines; 0 for all [default: 40]
    #[arg(allow_negative_numbers = true)]
    lines: Option<String>,

    /// Keep printing lines as they are written
    #[arg(short, long)]
    follow: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut tail = Tail::new(&open_state()?);
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM].into_iter().filter(|_| args.follow) {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let lines = tail.new_lines()?;
    let wanted = args.lines.as_deref().map_or(DEFAULT_LINES, parse_count);
    let skipped = if wanted == 0 {
        0
    } else {
        lines.len().saturating_sub(wanted)
    };
    if lines.is_empty() && !args.follow {
        ui::item(Mark::Note, "The log is empty");
    }
    let mut is_read = print(&lines[skipped..]);
    let mut polling = PollInterval::new();
    while args.follow && is_read && !stop.load(Ordering::Relaxed) {
        std::thread::sleep(polling.interval());
        let lines = tail.new_lines()?;
        if !lines.is_empty() {
            polling.note_activity();
        }
        is_read = print(&lines);
    }
    Ok(ExitCode::SUCCESS)
}

/// 0.5 took anything else for the default, so that is no error.
fn parse_count(text: &str) -> usize {
    text.parse().unwrap_or_else(|_| {
        ui::aside(
            Mark::Warning,
            format!("\"{text}\" is not a number of lines; showing the last {DEFAULT_LINES}"),
        );
        DEFAULT_LINES
    })
}

/// Prints the lines, and returns whether anyone still reads our output. They are cleaned again, since
/// the file may hold lines that we did not write.
fn print(lines: &[String]) -> bool {
    lines
        .iter()
        .all(|line| ui::write_line(&format!("  {}", crate::log::printable(line))))
}
