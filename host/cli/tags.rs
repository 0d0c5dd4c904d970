//! The `tags` command, which writes the project's symbols as a tags file.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers;
use super::context::open_app_for_questions;
use super::ui::{self, Mark};
use crate::formatting;
use crate::ops::tags::{self, Destination, Format};

/// Write a tags file for Vim or Emacs
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for stdout [default: tags or TAGS, at the project's top]
    #[arg(short, long, visible_short_alias = 'f', value_name = "FILE")]
    output: Option<Utf8PathBuf>,

    /// Write the format that Emacs reads
    #[arg(short, long)]
    emacs: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let format = if args.emacs {
        Format::Emacs
    } else {
        Format::Vim
    };
    let mut stdout = std::io::stdout();
    let destination = match &args.output {
        None => Destination::DefaultFile,
        Some(path) if path == "-" => Destination::Stream(&mut stdout),
        Some(path) => Destination::File(path),
    };
    let report = tags::run(&app, format, destination)?;

    // Warn of the parts of the project that the tags do not cover.
    answers::print_gaps(&report.gaps)?;
    for note in &report.notes {
        ui::eprint_item(Mark::Warning, note);
    }
    // There is no file if the tags went to stdout.
    if let Some(file) = &report.file {
        let tag_count = formatting::pluralize(report.tag_count, "tag");
        ui::print_item(Mark::Good, format!("Wrote {tag_count} to {file}"));
    }
    Ok(ExitCode::SUCCESS)
}
