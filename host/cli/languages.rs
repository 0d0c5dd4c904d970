//! The `languages` command, which lists the languages that are read.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::answers;
use super::context::open_app_for_questions;
use super::ui::{self, Mark};
use crate::checkout::names;
use crate::gap::GapAudience;
use crate::ops::Folder;
use crate::ops::languages::{self, LanguagesReport, ListedLanguage, UnreadFiles};

/// The most kinds of unread file that the table shows. `--json` has all of them.
const MAX_UNREAD_ROWS: usize = 20;

/// List the supported languages, and the code in this project that none of them parses
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let folder = Folder::current();
    let report = languages::run(&app, folder.as_ref())?;

    for note in &report.notes {
        ui::eprint_item(Mark::Warning, note);
    }
    if args.json {
        print_json(&report)?;
        return Ok(ExitCode::SUCCESS);
    }

    let header = ["LANGUAGE", "PLUGIN", "FILES"];
    ui::print_table(header, report.languages.iter().map(language_row));
    if !report.unread.is_empty() {
        print_unread(&report.unread);
    }
    answers::print_gaps(&report.gaps)?;
    Ok(ExitCode::SUCCESS)
}

fn print_json(report: &LanguagesReport) -> Result<()> {
    let mut gaps = Vec::new();
    for gap in &report.gaps {
        // Like the paths in `unread`, those of a gap are relative to the project.
        gaps.push(gap.describe(GapAudience::Shell(&gap.project)));
    }
    ui::print_json(&json!({"languages": report.languages, "unread": report.unread, "gaps": gaps}))
}

fn language_row(language: &ListedLanguage) -> [String; 3] {
    let plugin = language.plugin.as_deref().unwrap_or("built-in");
    [
        language.name.clone(),
        plugin.into(),
        language.patterns.join(" "),
    ]
}

fn print_unread(groups: &[UnreadFiles]) {
    let mut rows = Vec::new();
    for group in groups.iter().take(MAX_UNREAD_ROWS) {
        rows.push([
            names::quote(&group.pattern).to_string(),
            group.paths.len().to_string(),
            names::quote(&group.paths[0]).to_string(),
        ]);
    }
    ui::print_blank_line();
    ui::print_table(["NOT READ HERE", "COUNT", "SUCH AS"], rows);
    answers::print_note_if_truncated(
        groups.len().min(MAX_UNREAD_ROWS) as u64,
        groups.len() as u64,
    );
    ui::print_remedy(
        "add a language with `codeindex-sync plugin add`, or map a file name to a language with the config's `languages`",
    );
}
