use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use super::{exit_code, list_all};
use crate::ops::list::{self, Holding, Report};
use crate::sandbox::{IndexStatus, NoAnswer};
use crate::words;

/// Show what each provider holds for a repository, or for all
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// List every indexed project
    #[arg(long)]
    all: bool,

    /// With --all, hide the projects that are ok
    #[arg(long)]
    pub stale: bool,

    /// With --all, the order: path, name or recency
    #[arg(long, value_name = "KEY", default_value = "recency")]
    pub sort: String,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    if args.all {
        return list_all::run(&app, &args);
    }
    let report = list::run(&app, &args.repo.folder()?);
    if args.json {
        print_json(&report)?
    } else {
        print(&report)
    }
    Ok(exit_code(report.is_success()))
}

fn print(report: &Report) {
    ui::heading(&report.repo);
    for Holding { provider, status } in &report.providers {
        let (mark, text) = match status {
            None => (Mark::Note, "unclaimed".into()),
            Some(Ok(status)) if status.indexed && !status.incomplete => (Mark::Good, describe(status)),
            Some(Ok(status)) => (Mark::Warning, describe(status)),
            Some(Err(NoAnswer::Unsupported)) => {
                (Mark::Note, "no status; `codeindex-sync status` shows its last sync".into())
            }
            Some(Err(failure)) => (Mark::Bad, failure.to_string()),
        };
        ui::item(mark, format!("{provider}: {text}"));
    }
}

fn print_json(report: &Report) -> Result<()> {
    let mut providers = Vec::new();
    for Holding { provider, status } in &report.providers {
        match status {
            None | Some(Err(NoAnswer::Unsupported)) => {}
            Some(Err(failure)) => ui::aside(Mark::Bad, format!("{provider}: {failure}")),
            Some(Ok(IndexStatus { indexed, incomplete, files, chunks, notes })) => providers.push(ui::without_nulls(json!({
                "provider": provider, "indexed": indexed, "incomplete": incomplete, "files": files, "chunks": chunks,
                "notes": Some(notes).filter(|notes| !notes.is_empty()),
            }))),
        }
    }
    ui::json(&json!({"repo": report.repo, "providers": providers}))
}

fn describe(status: &IndexStatus) -> String {
    let state = match status {
        IndexStatus { incomplete: true, .. } => "incomplete",
        IndexStatus { indexed: true, .. } => "indexed",
        _ => "not indexed",
    };
    let counts = [(status.files, "file"), (status.chunks, "chunk")].into_iter();
    let counts = counts.filter_map(|(count, noun)| Some(words::count(count? as usize, noun)));
    Vec::from_iter([state.into()].into_iter().chain(counts).chain(status.notes.clone())).join(", ")
}
