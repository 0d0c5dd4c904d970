use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::context::{RepoArg, open_app};
use super::{exit_code, list_all};
use crate::sandbox::{IndexStatus, NoAnswer};
use crate::ui::{self, Mark};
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
    stale: bool,

    /// With --all, the order: path, name or recency
    #[arg(long, value_name = "KEY", default_value = "recency")]
    sort: String,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    if args.all {
        return list_all::run(&app, args.stale, &args.sort, args.json);
    }
    let (repository, dir) = args.repo.resolve()?;
    let repo =
        app.config.route(&repository, &dir).into_iter().next().map_or(repository.main().top, |target| target.project);
    let say = |mark, text: String| match (args.json, mark) {
        (false, _) => ui::item(mark, text),
        (true, Mark::Bad) => ui::aside(mark, text),
        (true, _) => {}
    };
    if !args.json {
        ui::heading(&repo);
    }
    let (mut providers, mut has_failed) = (Vec::new(), false);
    for entry in &app.config.providers {
        let (name, project) = (&entry.name, app.config.project_for(entry, &repository, &dir));
        if !entry.claims(&project) {
            say(Mark::Note, format!("{name}: unclaimed"));
            continue;
        }

        match app.loader.ask(entry, |provider| provider.status(&project)) {
            Ok(status) => {
                say(
                    if status.indexed && !status.incomplete { Mark::Good } else { Mark::Warning },
                    format!("{name}: {}", describe(&status)),
                );
                let IndexStatus { indexed, incomplete, files, chunks, notes } = status;
                providers.push(ui::without_nulls(json!({
                    "provider": name, "indexed": indexed, "incomplete": incomplete, "files": files, "chunks": chunks,
                    "notes": Some(notes).filter(|notes| !notes.is_empty()),
                })));
            }
            Err(NoAnswer::Unsupported) => {
                say(Mark::Note, format!("{name}: no status; `codeindex-sync status` shows its last sync"))
            }
            Err(failure) => {
                say(Mark::Bad, format!("{name}: {failure}"));
                has_failed = true;
            }
        }
    }
    if args.json {
        ui::json(&json!({"repo": repo, "providers": providers}))?;
    }
    Ok(exit_code(!has_failed))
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
