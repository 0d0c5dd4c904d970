use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers;
use super::context::app_for_questions;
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
    let mut stdout = std::io::stdout();
    let destination = match &args.output {
        None => Destination::Usual,
        Some(dash) if dash == "-" => Destination::Stream(&mut stdout),
        Some(file) => Destination::File(file),
    };
    let report = tags::run(
        &app_for_questions()?,
        if args.emacs {
            Format::Emacs
        } else {
            Format::Vim
        },
        destination,
    )?;
    answers::warn_of(&report.gaps)?;
    report
        .notes
        .iter()
        .for_each(|note| ui::aside(Mark::Warning, note));
    if let Some(file) = report.file {
        ui::item(
            Mark::Good,
            format!(
                "Wrote {} to {file}",
                formatting::pluralize(report.tags, "tag")
            ),
        );
    }
    Ok(ExitCode::SUCCESS)
}
