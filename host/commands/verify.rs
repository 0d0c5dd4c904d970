use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::context::{RepoArg, open_app};
use super::exit_code;
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::{problem, shell_word};
use crate::git::Git;
use crate::model::{Extent, Target};
use crate::provider::Verifier;
use crate::sandbox::{Findings, NoAnswer, Repair, Repaired, Report};
use crate::track::inventory;
use crate::ui::{self, Mark};
use crate::worker::foreground;
use crate::{compat, words};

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
    let app = open_app()?;
    let App { config, loader, .. } = &app;
    let place = args.repo.repo.is_some().then(|| args.repo.resolve()).transpose()?;
    let project_for =
        |entry: &ProviderEntry| place.as_ref().map(|(repository, dir)| config.project_for(entry, repository, dir));
    let entry = choose(config, args.provider.as_deref(), |entry| {
        project_for(entry).is_some_and(|project| entry.is_marked(&project))
    })?;
    let (verifier, named) = (Verifier::load(loader, entry)?, project_for(entry));
    let mut findings = Findings { endpoint: entry.name.clone(), reports: Vec::new(), repair: None };
    for project in if named.is_some() { vec![named.clone()] } else { verifier.every_project()? } {
        let project = project.as_deref();
        let found = match (verifier.check(project), project) {
            (Err(NoAnswer::Damaged(_)), Some(project)) if args.repair => {
                foreground::sync_or_fail(&app, &Target::new(project, &entry.name), Extent::Everything)?;
                verifier.check(Some(project))
            }
            (Err(damage @ NoAnswer::Damaged(_)), Some(project)) => {
                return Err(problem(
                    format!("{project}: {damage}"),
                    format!("run: codeindex-sync verify --repair {}", shell_word(project)),
                ));
            }
            (found, _) => found,
        };
        let found = found.with_context(|| format!("cannot verify {}", entry.name))?;
        findings.reports.extend(found.reports);
        findings.endpoint = found.endpoint;
    }
    if let Some(project) = named.as_deref().filter(|_| args.repair) {
        let slot = app
            .slot(&Target::new(project, &entry.name))
            .try_lock()?
            .filter(|_| compat::worker_lock::holder(&app.state).is_none());
        findings.repair = verifier.repair(
            &slot.ok_or_else(|| problem("a worker holds the lock on this index", "try again when it is done"))?,
            &findings.reports,
        )?;
        if findings.repair.is_none() {
            let wrong = findings.reports.iter().flat_map(|report| report.stranded.iter().chain(&report.orphaned));
            let removed: Vec<_> = wrong.cloned().collect();
            app.slot(&Target::new(project, &entry.name)).lock()?.mark_dirty(removed.clone())?;
            foreground::sync_or_fail(&app, &Target::new(project, &entry.name), Extent::Changes)?;
            let remaining = findings.reports.iter().map(|report| report.claimed).sum();
            findings.repair = Some(Repair::Done(Repaired { removed, remaining, collided: false }));
        }
    }
    if args.json {
        ui::json(&as_json(&findings, named.as_deref()))?;
    } else {
        print(&findings, named.as_deref());
    }
    let is_sound = findings.reports.iter().all(|report| report.stranded.is_empty());
    let is_whole = findings.repair.as_ref().map_or(is_sound, |repair| matches!(repair, Repair::Done(_)));
    if let Some(report) = findings.reports.iter().find(|report| details(report).contains_key("missing")) {
        return Err(problem(
            format!("nothing of {} could be verified", report.collection),
            "if it should be there, run in that repository: codeindex-sync sync --full",
        ));
    }
    let is_synced = |target: &Target| target.provider == entry.name && target.project.is_dir();
    if findings.reports.is_empty() && inventory::all_targets(&loader.state)?.iter().any(is_synced) {
        return Err(problem(
            format!("{} has synced projects, but {} has no index of them to verify", entry.name, findings.endpoint),
            "check that this is where it keeps them; `codeindex-sync sync --full` rebuilds one",
        ));
    }
    Ok(exit_code(is_whole))
}

fn choose<'a>(
    config: &'a Config,
    name: Option<&str>,
    is_marked: impl Fn(&ProviderEntry) -> bool,
) -> Result<&'a ProviderEntry> {
    let all = config.selected(name)?;
    let marked: Vec<_> = all.iter().copied().filter(|entry| is_marked(entry)).collect();
    let main: Vec<_> = all.iter().copied().filter(|entry| !entry.alongside).collect();
    let only = [&all, &marked, &main].into_iter().find(|entries| entries.len() == 1);
    only.map(|entries| entries[0]).ok_or_else(|| config.ambiguity())
}

/// The plugin's further facts, without those that it does not know.
fn details(report: &Report) -> Map<String, Value> {
    let mut details: Map<_, _> = serde_json::from_str(&report.details).unwrap_or_default();
    details.retain(|_, value| !value.is_null());
    details
}

fn as_json(findings: &Findings, named: Option<&Utf8Path>) -> Value {
    let report = |report: &Report| {
        let Report { collection, project_path, claimed, present, stranded, blank, orphaned, .. } = report;
        let mut json = json!({
            "collection": collection, "projectPath": project_path, "points": present, "claimed": claimed, "present": present,
            "stranded": stranded, "blank": blank, "orphaned": orphaned, "pages": 0,
        });
        details(report).into_iter().for_each(|(key, value)| json[key] = value);
        ui::without_nulls(json)
    };
    let repair = findings.repair.as_ref().map(|repair| match repair {
        Repair::Done(Repaired { removed, remaining, collided }) => {
            json!({"removed": removed, "remaining": remaining, "collided": collided})
        }
        Repair::Refused(reason) => json!({"skipped": reason}),
    });
    let listing = named.and_then(|project| Git::at(project).run(&["ls-files", "-z"]).ok());
    ui::without_nulls(json!({
        "endpoint": findings.endpoint,
        "trackedFiles": listing.map(|listing| memchr::memchr_iter(0, &listing).count()),
        "reports": Vec::from_iter(findings.reports.iter().map(report)),
        "repair": repair,
    }))
}

fn print(findings: &Findings, named: Option<&Utf8Path>) {
    ui::heading(format!("Indexes in {}", findings.endpoint));
    if findings.reports.is_empty() {
        ui::item(Mark::Note, "There are none");
    }
    findings.reports.iter().for_each(|report| print_report(report, named));
    match &findings.repair {
        Some(Repair::Refused(reason)) => ui::item(Mark::Bad, format!("Not repaired: {reason}")),
        Some(Repair::Done(Repaired { removed, .. })) if removed.is_empty() => ui::item(Mark::Good, "Nothing to repair"),
        Some(Repair::Done(Repaired { removed, collided, .. })) => {
            ui::item(
                Mark::Good,
                format!(
                    "Repaired {}; after `codeindex-sync sync` the index is whole",
                    words::count(removed.len(), "file")
                ),
            );
            if *collided {
                ui::item(Mark::Warning, "Something else wrote to the index meanwhile; verify it again");
            }
        }
        None if findings.reports.iter().all(|report| report.stranded.is_empty()) => {}
        None => {
            ui::remedy(format!("run: codeindex-sync verify --repair {}", named.map_or("<repo>".into(), shell_word)))
        }
    }
}

fn print_report(report: &Report, named: Option<&Utf8Path>) {
    let name = report
        .project_path
        .as_ref()
        .map_or(report.collection.clone(), |path| format!("{} ({path})", report.collection));
    if let Some(missing) = details(report).get("missing").and_then(Value::as_str) {
        return ui::item(Mark::Warning, format!("{name}: its {missing} is missing"));
    }
    let mark = if report.stranded.is_empty() { Mark::Good } else { Mark::Bad };
    ui::item(mark, format!("{name}: {} files claimed, {} present", report.claimed, report.present));
    if let Some((indexed, named)) = report.project_path.as_ref().zip(named).filter(|(indexed, named)| named != indexed)
    {
        ui::item(Mark::Warning, format!("It was indexed from {indexed}, not from {named}"));
    }
    let lists = [
        (&report.stranded, "stranded: missing from the index, or out of date"),
        (&report.blank, "blank: nothing to index"),
        (&report.orphaned, "orphaned: in the index, but not claimed"),
    ];
    for (paths, meaning) in lists.into_iter().filter(|(paths, _)| !paths.is_empty()) {
        ui::line(format!("  {} {meaning}", paths.len()));
        paths.iter().take(SHOWN_PATHS).for_each(|path| ui::result(format!("    {path}")));
        if paths.len() > SHOWN_PATHS {
            ui::line(format!("    … and {} more", paths.len() - SHOWN_PATHS));
        }
    }
}
