//! The `list` command, which shows the status of each provider's index of one project.
//! `list --all` is in `list_all.rs`.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use super::{exit_code, list_all};
use crate::formatting;
use crate::ops::list::{self, ProviderIndexStatus};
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
    // Providers may index different projects for one folder. The output names only the main one.
    let project = list::main_project(&app, &folder);
    if !args.json {
        ui::print_heading(&project);
    }

    let indexes = list::run(&app, &folder, |index| print_index(index, args.json));
    if args.json {
        ui::print_json(&indexes_to_json(&project, &indexes))?;
    }

    let has_failure = indexes.iter().any(ProviderIndexStatus::is_failure);
    Ok(exit_code(!has_failure))
}

/// Prints one provider's status. With `--json`, stdout is kept for the JSON, so this prints only a
/// failure, on stderr.
fn print_index(index: &ProviderIndexStatus, is_json: bool) {
    let (mark, text) = match &index.status {
        // The provider's config entry excludes this project, so the provider was not asked.
        None => (Mark::Note, String::from("unclaimed")),
        Some(Ok(status)) => {
            let is_complete = status.indexed && !status.incomplete;
            let mark = if is_complete {
                Mark::Good
            } else {
                Mark::Warning
            };
            (mark, format_status(status))
        }
        Some(Err(PluginError::Unsupported)) => {
            let text = "no status; `codeindex-sync status` shows its last sync";
            (Mark::Note, String::from(text))
        }
        Some(Err(failure)) => (Mark::Bad, failure.to_string()),
    };

    let line = format!("{}: {text}", index.provider);
    if !is_json {
        ui::print_item(mark, line);
    } else if index.is_failure() {
        ui::eprint_item(mark, line);
    }
}

/// Formats a status such as `indexed, 12 files, 40 chunks`.
fn format_status(status: &IndexStatus) -> String {
    let state = if status.incomplete {
        "incomplete"
    } else if status.indexed {
        "indexed"
    } else {
        "not indexed"
    };

    let mut parts = vec![state.to_owned()];
    if let Some(files) = status.files {
        parts.push(formatting::pluralize(files as usize, "file"));
    }
    if let Some(chunks) = status.chunks {
        parts.push(formatting::pluralize(chunks as usize, "chunk"));
    }
    parts.extend_from_slice(&status.notes);
    parts.join(", ")
}

/// Builds the output of `--json`, which leaves out the providers that gave no status.
fn indexes_to_json(project: &Utf8Path, indexes: &[ProviderIndexStatus]) -> Value {
    let mut providers = Vec::new();
    for index in indexes {
        let Some(Ok(status)) = &index.status else {
            continue;
        };
        let mut object = json!({
            "provider": index.provider,
            "indexed": status.indexed,
            "incomplete": status.incomplete,
            "files": status.files,
            "chunks": status.chunks,
        });
        if !status.notes.is_empty() {
            object["notes"] = json!(status.notes);
        }
        providers.push(ui::without_nulls(object));
    }
    json!({"repo": project, "providers": providers})
}
