use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::error::shell_quote;
use crate::formatting;
use crate::ops::verify::{self, Request, details};
use crate::sandbox::{Findings, Repair, Repaired, VerificationReport};

const SHOWN_PATHS: usize = 20;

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
    let (app, folder) = (open_app()?, args.repo.named_folder()?);
    let report = verify::run(
        &app,
        Request {
            folder: folder.as_ref(),
            provider: args.provider.as_deref(),
            repairs: args.repair,
        },
    )?;
    if args.json {
        ui::json(&as_json(&report))?;
    } else {
        print(&report.findings, report.project.as_deref());
    }
    let code = exit_code(report.is_whole());
    report.unverified.map_or(Ok(code), Err)
}

fn as_json(verified: &verify::Report) -> Value {
    let findings = &verified.findings;
    let report = |report: &VerificationReport| {
        let VerificationReport {
            collection,
            project_path,
            claimed,
            present,
            stranded,
            blank,
            orphaned,
            ..
        } = report;
        let mut json = json!({
            "collection": collection, "projectPath": project_path, "points": present, "claimed": claimed, "present": present,
            "stranded": stranded, "blank": blank, "orphaned": orphaned, "pages": 0,
        });
        details(report)
            .into_iter()
            .for_each(|(key, value)| json[key] = value);
        ui::without_nulls(json)
    };
    let repair = findings.repair.as_ref().map(|repair| match repair {
        Repair::Done(Repaired {
            removed,
            remaining,
            collided,
        }) => {
            json!({"removed": removed, "remaining": remaining, "collided": collided})
        }
        Repair::Refused(reason) => json!({"skipped": reason}),
    });
    ui::without_nulls(json!({
        "endpoint": findings.endpoint,
        "trackedFiles": verified.tracked_files(),
        "reports": Vec::from_iter(findings.reports.iter().map(report)),
        "repair": repair,
    }))
}

fn print(findings: &Findings, named: Option<&Utf8Path>) {
    ui::heading(format!("Indexes in {}", findings.endpoint));
    if findings.reports.is_empty() {
        ui::item(Mark::Note, "There are none");
    }
    findings
        .reports
        .iter()
        .for_each(|report| print_report(report, named));
    match &findings.repair {
        Some(Repair::Refused(reason)) => ui::item(Mark::Bad, format!("Not repaired: {reason}")),
        Some(Repair::Done(Repaired { removed, .. })) if removed.is_empty() => {
            ui::item(Mark::Good, "Nothing to repair")
        }
        Some(Repair::Done(Repaired {
            removed, collided, ..
        })) => {
            ui::item(
                Mark::Good,
                format!(
                    "Repaired {}; after `codeindex-sync sync` the index is whole",
                    formatting::pluralize(removed.len(), "file")
                ),
            );
            if *collided {
                ui::item(
                    Mark::Warning,
                    "Something else wrote to the index meanwhile; verify it again",
                );
            }
        }
        None if findings
            .reports
            .iter()
            .all(|report| report.stranded.is_empty()) => {}
        None => ui::remedy(format!(
            "run: codeindex-sync verify --repair {}",
            named.map_or("<repo>".into(), shell_quote)
        )),
    }
}

fn print_report(report: &VerificationReport, named: Option<&Utf8Path>) {
    let name = report
        .project_path
        .as_ref()
        .map_or(report.collection.clone(), |path| {
            format!("{} ({path})", report.collection)
        });
    if let Some(missing) = details(report).get("missing").and_then(Value::as_str) {
        return ui::item(Mark::Warning, format!("{name}: its {missing} is missing"));
    }
    let mark = if report.stranded.is_empty() {
        Mark::Good
    } else {
        Mark::Bad
    };
    ui::item(
        mark,
        format!(
            "{name}: {} files claimed, {} present",
            report.claimed, report.present
        ),
    );
    if let Some((indexed, named)) = report
        .project_path
        .as_ref()
        .zip(named)
        .filter(|(indexed, named)| named != indexed)
    {
        ui::item(
            Mark::Warning,
            format!("It was indexed from {indexed}, not from {named}"),
        );
    }
    let lists = [
        (
            &report.stranded,
            "stranded: missing from the index, or out of date",
        ),
        (&report.blank, "blank: nothing to index"),
        (&report.orphaned, "orphaned: in the index, but not claimed"),
    ];
    for (paths, meaning) in lists.into_iter().filter(|(paths, _)| !paths.is_empty()) {
        ui::line(format!("  {} {meaning}", paths.len()));
        paths
            .iter()
            .take(SHOWN_PATHS)
            .for_each(|path| ui::result(format!("    {path}")));
        if paths.len() > SHOWN_PATHS {
            ui::line(format!("    … and {} more", paths.len() - SHOWN_PATHS));
        }
    }
}
