use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use camino::Utf8Path;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::commands::context::open_state;
use crate::log::lines::{FREE_TEXT_LIMIT, LineSplitter};
use crate::polling::PollInterval;
use crate::ui::{self, Mark};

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
    let path = open_state()?.log_file();
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM].into_iter().filter(|_| args.follow) {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let mut tail = Tail { file: None, splitter: LineSplitter::new(FREE_TEXT_LIMIT) };
    let lines = tail.new_lines(&path)?;
    let wanted = args.lines.and_then(|count| count.parse().ok()).unwrap_or(DEFAULT_LINES);
    let skipped = if wanted == 0 { 0 } else { lines.len().saturating_sub(wanted) };
    if lines.is_empty() && !args.follow {
        ui::item(Mark::Note, "The log is empty");
    }
    let mut is_read = print(&lines[skipped..]);
    let mut polling = PollInterval::new();
    while args.follow && is_read && !stop.load(Ordering::Relaxed) {
        std::thread::sleep(polling.interval());
        let lines = tail.new_lines(&path)?;
        if !lines.is_empty() {
            polling.note_activity();
        }
        is_read = print(&lines);
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether anyone still reads our output. Lines from 0.5 may hold escapes.
fn print(lines: &[String]) -> bool {
    lines.iter().all(|line| ui::write_line(&format!("  {}", crate::log::printable(line))))
}

struct Tail {
    file: Option<File>,
    splitter: LineSplitter,
}

impl Tail {
    /// After a rotation, the rest of the old file comes first.
    fn new_lines(&mut self, path: &Utf8Path) -> Result<Vec<String>> {
        let on_disk = path.metadata().ok().filter(|meta| meta.is_file());
        let mut bytes = Vec::new();
        let mut is_current = false;
        if let Some(file) = &mut self.file {
            let (inode, position) = (file.metadata()?.ino(), std::io::Seek::stream_position(file)?);
            is_current = on_disk.as_ref().is_some_and(|meta| meta.ino() == inode && meta.len() >= position);
            file.read_to_end(&mut bytes)?;
        }
        if on_disk.is_some() && !is_current {
            let file = File::open(path).with_context(|| format!("cannot read {path}"))?;
            self.file.insert(file).read_to_end(&mut bytes)?;
        }
        let mut lines = Vec::new();
        self.splitter.push(&bytes, |line| lines.push(String::from_utf8_lossy(line.bytes).into()));
        Ok(lines)
    }
}
