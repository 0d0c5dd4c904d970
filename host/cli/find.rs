//! The `find` command, which finds files by a fuzzy match on their paths.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::json;

use super::answers::{self, AllProjectsArg, AnswerPrinter, OutputArgs};
use super::context::{area_of, open_app_for_questions};
use super::exit_code;
use crate::checkout::names;
use crate::ops::{Area, find};
use crate::paths;

/// List the files whose paths fit a loosely typed name, best first
#[derive(clap::Args)]
pub struct Args {
    /// Some letters of the path in their order, such as usrctl. Several words may come in any order
    #[arg(required = true)]
    pattern: Vec<String>,

    /// Look in this folder, and not in the current one. Repeat it for several
    #[arg(long = "in", value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let area = if args.all_projects.all {
        Area::of_indexed_projects(&app)?
    } else {
        area_of(&args.paths)?
    };
    let revision = args.output.revision.rev.as_deref();
    let report = find::run(&app, &area, &args.pattern.join(" "), revision)?;
    // Dropping `app` would shut down the WASM engine, which wastes time just before the exit.
    std::mem::forget(app);

    let total = report.paths.len() as u64;
    let shown = match args.output.max_count {
        Some(max_count) => max_count.min(total),
        None => total,
    };

    let mut printer = AnswerPrinter::new(args.output.json)?;
    let current_dir = answers::real_current_dir()?;
    for path in &report.paths[..shown as usize] {
        let path = paths::relative_to(&report.root.join(path), &current_dir);
        if args.output.json {
            printer.write_json("hit", json!({"path": path}))?;
        } else {
            printer.write_raw_line(&names::quote(path.as_str()))?;
        }
    }
    // The gaps are the parts of the folder that the search could not cover.
    printer.finish(&report.gaps, &report.notes)?;

    answers::print_note_if_truncated(shown, total);
    Ok(exit_code(total > 0))
}
