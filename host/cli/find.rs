//! The `find` command, which finds files by a fuzzy match on their paths.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::answers::{self, AnswerPrinter, OutputArgs};
use super::context::{current_folder, open_app_for_questions};
use super::exit_code;
use crate::checkout::names;
use crate::ops::find;

/// List the files whose paths fit a loosely typed name, best first
#[derive(clap::Args)]
pub struct Args {
    /// Some letters of the path in their order, such as usrctl. Several words may come in any order
    #[arg(required = true)]
    pattern: Vec<String>,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let folder = current_folder()?;
    let revision = args.output.revision.rev.as_deref();
    let report = find::run(&app, &folder, &args.pattern.join(" "), revision)?;
    // Dropping `app` would shut down the WASM engine, which wastes time just before the exit.
    std::mem::forget(app);

    let total = report.paths.len() as u64;
    let shown = match args.output.max_count {
        Some(max_count) => max_count.min(total),
        None => total,
    };

    let mut printer = AnswerPrinter::new(args.output.json)?;
    for path in &report.paths[..shown as usize] {
        if args.output.json {
            printer.write_json("hit", json!({"path": path}))?;
        } else {
            printer.write_raw_line(&names::quote(path))?;
        }
    }
    // The gaps are the parts of the folder that the search could not cover.
    printer.finish(&report.gaps, &report.notes)?;

    answers::print_note_if_truncated(shown, total);
    Ok(exit_code(total > 0))
}
