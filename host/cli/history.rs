//! The `history` command, which prints the commits that changed a definition as it finds them.

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::json;

use super::answers::{self, AnswerPrinter, RevisionArgs};
use super::context::open_app_for_questions;
use super::{exit_code, ui};
use crate::ops::history::{self, DefinitionCommit, HistoryRequest};
use crate::ops::question;
use crate::{log, paths};

/// List the commits that changed a definition, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Such as total, Cart.total, or PATH:LINE[:COLUMN]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Show what each commit did to it
    #[arg(short, long)]
    patch: bool,

    /// Stop after this many commits
    #[arg(short, long, value_name = "NUM", value_parser = clap::value_parser!(u64).range(1..))]
    max_count: Option<u64>,

    /// Print a line of JSON for each commit
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    revision: RevisionArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let revision = args.revision.rev.as_deref();
    let (area, name) = question::locate_name(&app, &args.name, revision)?;
    let request = HistoryRequest {
        area: &area,
        name: &name,
        revision,
        wants_patches: args.patch,
    };

    let current_dir = answers::real_current_dir()?;
    let mut commits_left = args.max_count.unwrap_or(u64::MAX);
    let report = history::run(&app, &request, &mut |commit| {
        let text = if args.json {
            to_json(&commit, &current_dir).to_string()
        } else {
            log::printable_lines(&commit.to_text(&current_dir))
        };
        let is_output_open = ui::try_print_raw(&text);
        commits_left -= 1;
        if is_output_open && commits_left > 0 {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    // Dropping `app` would shut down the WASM engine, which wastes time just before the exit.
    std::mem::forget(app);

    AnswerPrinter::new(args.json)?.finish(&report.gaps, &report.notes)?;
    Ok(exit_code(report.commit_count > 0))
}

fn to_json(commit: &DefinitionCommit, current_dir: &Utf8Path) -> serde_json::Value {
    let place = &commit.place;
    let mut data = json!({
        "path": paths::relative_to(&place.path, current_dir),
        "line": place.line,
        "endLine": place.end_line,
        "name": place.name,
        "commit": commit.id,
        "date": commit.summary.date,
        "author": commit.summary.author,
        "subject": commit.summary.subject,
        "release": commit.release,
        "change": commit.change,
    });
    if let Some(old) = &commit.old_place {
        if old.path != place.path {
            data["oldPath"] = paths::relative_to(&old.path, current_dir).as_str().into();
        }
        if old.name != place.name {
            data["oldName"] = old.name.as_str().into();
        }
    }
    if let Some(patch) = &commit.patch {
        data["patch"] = patch.as_str().into();
    }
    json!({"type": "hit", "data": data})
}
