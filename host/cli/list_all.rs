//! The `list --all` command, which shows every project that any provider has indexed.

use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::exit_code;
use super::list::Args;
use super::ui::{self, Mark};
use crate::app::App;
use crate::log;
use crate::mcp::launch;
use crate::ops::list_all::{
    self, ListAllReport, ListAllRequest, ProjectCondition, ProjectRow, SortBy,
};

const TABLE_HEADER: [&str; 7] = [
    "STATUS",
    "AGE",
    "FILES",
    "PROJECT",
    "COLLECTION",
    "SIZE",
    "PROVIDER",
];

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    // Despite its name, `--stale` keeps every project whose condition is not `Ok`.
    let only_needing_attention = args.stale;
    let request = ListAllRequest {
        only_needing_attention,
        order: parse_sort_key(&args.sort),
    };
    let report = list_all::run(app, request)?;

    for (entry, failure) in &report.failed {
        let message = format!("{} could not list its projects: {failure}", entry.name);
        ui::eprint_item(Mark::Bad, message);
    }
    if args.json {
        ui::print_json(&report_to_json(&report))?;
    } else {
        print_report(&report, only_needing_attention);
    }
    Ok(exit_code(report.failed.is_empty()))
}

/// Parses the value of `--sort`. An unknown key gives a warning and the default order, since
/// version 0.5 accepted any key.
fn parse_sort_key(key: &str) -> SortBy {
    match key {
        "path" => SortBy::Path,
        "name" => SortBy::Name,
        "recency" => SortBy::NewestFirst,
        _ => {
            let message =
                format!("--sort takes path, name or recency, not \"{key}\"; using recency");
            ui::eprint_item(Mark::Warning, message);
            SortBy::NewestFirst
        }
    }
}

fn print_report(report: &ListAllReport, only_needing_attention: bool) {
    if !report.rows.is_empty() {
        ui::print_table(TABLE_HEADER, report.rows.iter().map(table_row));
    } else if report.failed.is_empty() {
        let message = if only_needing_attention {
            "No listed project needs attention"
        } else {
            "No project is listed"
        };
        ui::print_item(Mark::Note, message);
    }

    for entry in &report.unsupported {
        ui::print_item(Mark::Note, launch::cannot_list_projects_message(entry));
    }
}

/// Returns the cells for the columns of `TABLE_HEADER`.
fn table_row(row: &ProjectRow) -> [String; 7] {
    let age = row.indexed_at.map(ui::format_age);
    let size = row.listed.bytes.map(|bytes| HumanBytes(bytes).to_string());
    [
        condition_name(row.condition).to_owned(),
        text_or_dash(age),
        text_or_dash(row.listed.files.clone()),
        row.listed.path.clone(),
        text_or_dash(row.listed.collection.clone()),
        text_or_dash(size),
        row.provider.to_owned(),
    ]
}

fn text_or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".to_owned())
}

fn condition_name(condition: ProjectCondition) -> &'static str {
    match condition {
        ProjectCondition::Running => "running",
        ProjectCondition::Queued => "queued",
        ProjectCondition::Gone => "gone",
        ProjectCondition::Incomplete => "incomplete",
        ProjectCondition::Ok => "ok",
    }
}

fn report_to_json(report: &ListAllReport) -> Value {
    let projects: Vec<Value> = report.rows.iter().map(row_to_json).collect();
    let unsupported: Vec<&String> = report.unsupported.iter().map(|entry| &entry.name).collect();
    let mut object = json!({"projects": projects, "unsupported": unsupported});

    let mut failures = Vec::new();
    for (entry, failure) in &report.failed {
        let message = log::clean(&failure.to_string());
        failures.push(json!({"provider": entry.name, "error": message}));
    }
    if !failures.is_empty() {
        object["failed"] = Value::Array(failures);
    }
    object
}

fn row_to_json(row: &ProjectRow) -> Value {
    let project = &row.listed;
    let normalized_path = &row.path;
    let path_as_listed = &project.path;
    // The `incomplete` key is left out unless it is true.
    let incomplete = if project.incomplete {
        Value::Bool(true)
    } else {
        Value::Null
    };
    ui::without_nulls(json!({
        "provider": row.provider,
        "path": path_as_listed,
        "exists": normalized_path.exists(),
        "state": condition_name(row.condition),
        "collection": project.collection,
        "files": project.files,
        "lastIndexedAt": project.last_indexed_at,
        "incomplete": incomplete,
        "bytes": project.bytes,
    }))
}
