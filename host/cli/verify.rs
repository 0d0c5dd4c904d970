//! The `verify` command, which compares the files that an index *claims* (has on record as indexed)
//! with those that it really holds. A file is *stranded* if it is claimed, but missing or out of
//! date.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::error::shell_quote;
use crate::formatting;
use crate::ops::verify::{self, VerifyRequest};
use crate::sandbox::{self, Findings, Repair};

/// How many paths of each list are printed. `--json` has all of them.
const MAX_PATHS_SHOWN: usize = 20;

/// Check what an index really holds
#[derive(clap::Args)]
#[command(mut_arg("repo", |arg| arg.help("A folder in the repository [default: every indexed project]")))]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Get the stranded files indexed again
    #[arg(long, requires = "repo")]
    repair: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// The provider to check, if several could be meant
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let folder = if args.repo.is_given() {
        Some(args.repo.folder()?)
    } else {
        None
    };
    let request = VerifyRequest {
        folder: folder.as_ref(),
        provider: args.provider.as_deref(),
        should_repair: args.repair,
    };
    let report = verify::run(&app, request)?;

    if args.json {
        ui::print_json(&report_to_json(&report))?;
    } else {
        print_findings(&report.findings, report.project.as_deref());
    }

    // The findings are printed even if an index is missing, but the command then fails.
    if let Some(error) = report.missing_index_error {
        return Err(error);
    }
    Ok(exit_code(report.is_intact()))
}

fn report_to_json(report: &verify::VerifyReport) -> Value {
    let findings = &report.findings;
    let index_reports: Vec<Value> = findings.reports.iter().map(index_report_to_json).collect();
    ui::without_nulls(json!({
        "endpoint": findings.endpoint,
        "trackedFiles": report.count_tracked_files(),
        "reports": index_reports,
        "repair": findings.repair.as_ref().map(repair_to_json),
    }))
}

fn index_report_to_json(report: &sandbox::VerificationReport) -> Value {
    // `points` and `pages` count Qdrant's records and the pages in which they were read. A plugin
    // that does not report them leaves the defaults given here.
    let mut object = json!({
        "collection": report.collection,
        "projectPath": report.project_path,
        "points": report.present,
        "claimed": report.claimed,
        "present": report.present,
        "stranded": report.stranded,
        "blank": report.blank,
        "orphaned": report.orphaned,
        "pages": 0,
    });
    // The details are extra fields from the plugin, which may replace the fields above.
    for (key, value) in verify::parse_details(report) {
        object[key] = value;
    }
    ui::without_nulls(object)
}

fn repair_to_json(repair: &Repair) -> Value {
    match repair {
        Repair::Done(repaired) => json!({
            "removed": repaired.removed,
            "remaining": repaired.remaining,
            "collided": repaired.collided,
        }),
        Repair::Refused(reason) => json!({"skipped": reason}),
    }
}

/// Prints each index's report, and then the result of the repair or a hint to run one.
/// `named_project` is `None` if the user asked about every project.
fn print_findings(findings: &Findings, named_project: Option<&Utf8Path>) {
    ui::print_heading(format!("Indexes in {}", findings.endpoint));
    if findings.reports.is_empty() {
        ui::print_item(Mark::Note, "There are none");
    }
    for report in &findings.reports {
        print_index_report(report, named_project);
    }

    let has_stranded_files = findings
        .reports
        .iter()
        .any(|report| !report.stranded.is_empty());
    if let Some(repair) = &findings.repair {
        print_repair(repair);
    } else if has_stranded_files {
        let repo = match named_project {
            Some(project) => shell_quote(project),
            None => "<repo>".to_owned(),
        };
        ui::print_remedy(format!("run: codeindex-sync verify --repair {repo}"));
    }
}

fn print_index_report(report: &sandbox::VerificationReport, named_project: Option<&Utf8Path>) {
    let name = match &report.project_path {
        Some(path) => format!("{} ({path})", report.collection),
        None => report.collection.clone(),
    };

    let details = verify::parse_details(report);
    // Under `missing`, a plugin may name a part of the index that does not exist at all.
    if let Some(Value::String(missing_part)) = details.get("missing") {
        ui::print_item(
            Mark::Warning,
            format!("{name}: its {missing_part} is missing"),
        );
        return;
    }

    let mark = if report.stranded.is_empty() {
        Mark::Good
    } else {
        Mark::Bad
    };
    let message = format!(
        "{name}: {} files claimed, {} present",
        report.claimed, report.present
    );
    ui::print_item(mark, message);

    if let Some(indexed_path) = &report.project_path
        && let Some(named_path) = named_project
        && named_path != Utf8Path::new(indexed_path)
    {
        let message = format!("It was indexed from {indexed_path}, not from {named_path}");
        ui::print_item(Mark::Warning, message);
    }

    print_path_list(
        &report.stranded,
        "stranded: missing from the index, or out of date",
    );
    print_path_list(&report.blank, "blank: nothing to index");
    print_path_list(&report.orphaned, "orphaned: in the index, but not claimed");
}

/// Prints the number of paths with `label`, and the first paths. Prints nothing for an empty list.
fn print_path_list(paths: &[String], label: &str) {
    if paths.is_empty() {
        return;
    }

    ui::print_line(format!("  {} {label}", paths.len()));
    for path in paths.iter().take(MAX_PATHS_SHOWN) {
        ui::print_unredacted(format!("    {path}"));
    }
    if paths.len() > MAX_PATHS_SHOWN {
        ui::print_line(format!("    … and {} more", paths.len() - MAX_PATHS_SHOWN));
    }
}

fn print_repair(repair: &Repair) {
    match repair {
        Repair::Refused(reason) => ui::print_item(Mark::Bad, format!("Not repaired: {reason}")),
        Repair::Done(repaired) if repaired.removed.is_empty() => {
            ui::print_item(Mark::Good, "Nothing to repair");
        }
        Repair::Done(repaired) => {
            let file_count = formatting::pluralize(repaired.removed.len(), "file");
            let message =
                format!("Repaired {file_count}; after `codeindex-sync sync` the index is whole");
            ui::print_item(Mark::Good, message);

            if repaired.collided {
                let warning = "Something else wrote to the index meanwhile; verify it again";
                ui::print_item(Mark::Warning, warning);
            }
        }
    }
}
