use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use super::{exit_code, list_all};
use crate::formatting;
use crate::ops::list::{self, Holding};
use crate::sandbox::{IndexStatus, PluginError};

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
    let folder = args.repo.folder()?;
    let project = list::project(&app, &folder);
    if !args.json {
        ui::heading(&project);
    }
    let holdings = list::run(&app, &folder, |holding| print(holding, &args));
    if args.json {
        ui::json(
            &json!({"repo": project, "providers": Vec::from_iter(holdings.iter().filter_map(as_json))}),
        )?;
    }
    Ok(exit_code(!holdings.iter().any(Holding::is_failure)))
}

fn print(holding: &Holding, args: &Args) {
    let (mark, text) = match &holding.status {
        None => (Mark::Note, "unclaimed".into()),
        Some(Ok(status)) if status.indexed && !status.incomplete => (Mark::Good, describe(status)),
        Some(Ok(status)) => (Mark::Warning, describe(status)),
        Some(Err(PluginError::Unsupported)) => (
            Mark::Note,
            "no status; `codeindex-sync status` shows its last sync".into(),
        ),
        Some(Err(failure)) => (Mark::Bad, failure.to_string()),
    };
    let line = format!("{}: {text}", holding.provider);
    if !args.json {
        ui::item(mark, line);
    } else if holding.is_failure() {
        ui::aside(mark, line);
    }
}

/// None for a provider that gave no status.
fn as_json(Holding { provider, status }: &Holding) -> Option<Value> {
    let IndexStatus {
        indexed,
        incomplete,
        files,
        chunks,
        notes,
    } = status.as_ref()?.as_ref().ok()?;
    Some(ui::without_nulls(json!({
        "provider": provider, "indexed": indexed, "incomplete": incomplete, "files": files, "chunks": chunks,
        "notes": Some(notes).filter(|notes| !notes.is_empty()),
    })))
}

fn describe(status: &IndexStatus) -> String {
    let state = match status {
        IndexStatus {
            incomplete: true, ..
        } => "incomplete",
        IndexStatus { indexed: true, .. } => "indexed",
        _ => "not indexed",
    };
    let counts = [(status.files, "file"), (status.chunks, "chunk")].into_iter();
    let counts =
        counts.filter_map(|(count, noun)| Some(formatting::pluralize(count? as usize, noun)));
    Vec::from_iter(
        [state.into()]
            .into_iter()
            .chain(counts)
            .chain(status.notes.clone()),
    )
    .join(", ")
}
