//! `list --all`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::exit_code;
use super::list::Args;
use super::ui::{self, Mark};
use crate::app::App;
use crate::log;
use crate::mcp::launch;
use crate::ops::list_all::{self, Condition, Report, Request, Row, SortBy};
use crate::sandbox::IndexedProject;

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let order = match args.sort.as_str() {
        "path" => SortBy::Path,
        "name" => SortBy::Name,
        "recency" => SortBy::NewestFirst,
        // 0.5 took any other key for the default, so it is no error.
        other => {
            ui::aside(
                Mark::Warning,
                format!("--sort takes path, name or recency, not \"{other}\"; using recency"),
            );
            SortBy::NewestFirst
        }
    };
    let Report {
        rows,
        unsupported,
        failed,
    } = list_all::run(
        app,
        Request {
            only_needing_attention: args.stale,
            order,
        },
    )?;
    for (entry, failure) in &failed {
        ui::aside(
            Mark::Bad,
            format!("{} could not list its projects: {failure}", entry.name),
        );
    }
    if args.json {
        let failures = failed
            .iter()
            .map(|(entry, failure)| json!({"provider": entry.name, "error": log::clean(&failure.to_string())}));
        ui::json(&ui::without_nulls(json!({
            "projects": Vec::from_iter(rows.iter().map(as_json)),
            "unsupported": Vec::from_iter(unsupported.iter().map(|entry| &entry.name)),
            "failed": (!failed.is_empty()).then(|| Vec::from_iter(failures)),
        })))?;
    } else {
        if !rows.is_empty() {
            ui::table(
                [
                    "STATUS",
                    "AGE",
                    "FILES",
                    "PROJECT",
                    "COLLECTION",
                    "SIZE",
                    "PROVIDER",
                ],
                rows.iter().map(cells),
            );
        } else if failed.is_empty() {
            ui::item(
                Mark::Note,
                if args.stale {
                    "No listed project needs attention"
                } else {
                    "No project is listed"
                },
            );
        }
        unsupported
            .iter()
            .for_each(|entry| ui::item(Mark::Note, launch::cannot_list_projects_message(entry)));
    }
    Ok(exit_code(failed.is_empty()))
}

fn name_of(condition: Condition) -> &'static str {
    match condition {
        Condition::Running => "running",
        Condition::Queued => "queued",
        Condition::Gone => "gone",
        Condition::Incomplete => "incomplete",
        Condition::Ok => "ok",
    }
}

fn as_json(row: &Row) -> Value {
    let IndexedProject {
        path,
        collection,
        files,
        last_indexed_at,
        bytes,
        incomplete,
    } = &row.listed;
    ui::without_nulls(json!({
        "provider": row.provider, "path": path, "exists": row.path.exists(), "state": name_of(row.condition),
        "collection": collection, "files": files, "lastIndexedAt": last_indexed_at,
        "incomplete": incomplete.then_some(true), "bytes": bytes,
    }))
}

fn cells(row: &Row) -> [String; 7] {
    let cells = [
        Some(name_of(row.condition).into()),
        row.indexed_at.map(ui::age),
        row.listed.files.clone(),
        Some(row.listed.path.clone()),
        row.listed.collection.clone(),
        row.listed
            .bytes
            .map(|bytes| indicatif::HumanBytes(bytes).to_string()),
        Some(row.provider.into()),
    ];
    cells.map(|cell| cell.unwrap_or("-".into()))
}
