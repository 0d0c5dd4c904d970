//! Checks what an index really holds, and repairs it. A file is *stranded* if the index claims it
//! but lacks its content, and *orphaned* if the index has its content but does not claim it.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value};

use super::Folder;
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::{problem, shell_quote};
use crate::git::{Git, Repository};
use crate::model::{Extent, Target};
use crate::provider::Verifier;
use crate::sandbox::{self, Findings, PluginError, Repair, Repaired};
use crate::track::watch::WatcherPaths;
use crate::track::{WatcherReliance, inventory};
use crate::view::{ChangeCheck, View};
use crate::worker::foreground;

pub struct Request<'a> {
    /// None for every project that the provider has indexed.
    pub folder: Option<&'a Folder>,
    pub provider: Option<&'a str>,
    /// Repair what the check finds. This needs a `folder`.
    pub repairs: bool,
}

pub struct Report {
    /// The project that was named.
    pub project: Option<Utf8PathBuf>,
    pub findings: Findings,
    /// Set if an index that should exist was not found, so the findings say nothing about it.
    pub unverified: Option<anyhow::Error>,
}

impl Report {
    /// Whether no file is stranded, or else the repair was done.
    pub fn is_whole(&self) -> bool {
        match &self.findings.repair {
            Some(repair) => matches!(repair, Repair::Done(_)),
            None => self
                .findings
                .reports
                .iter()
                .all(|report| report.stranded.is_empty()),
        }
    }

    /// How many files git tracks in the named project.
    pub fn tracked_files(&self) -> Option<usize> {
        let listing = Git::in_dir(self.project.as_ref()?)
            .run(&["ls-files", "-z"])
            .ok()?;
        Some(memchr::memchr_iter(0, &listing).count())
    }
}

pub fn run(app: &App, request: Request) -> Result<Report> {
    let project_for = |entry: &ProviderEntry| {
        request
            .folder
            .map(|folder| folder.project_for(&app.config, entry))
    };
    let is_marked = |entry: &ProviderEntry| {
        project_for(entry).is_some_and(|project| entry.marker.exists_in(&project))
    };
    let entry = choose_provider(&app.config, request.provider, is_marked)?;
    let (verifier, named) = (Verifier::load(&app.loader, entry)?, project_for(entry));
    let mut findings = Findings {
        endpoint: entry.name.clone(),
        reports: Vec::new(),
        repair: None,
    };
    for project in if named.is_some() {
        vec![named.clone()]
    } else {
        verifier.every_project()?
    } {
        project
            .iter()
            .for_each(|project| audit_watcher(app, entry, project));
        let found = match (verifier.check(project.as_deref()), &project) {
            (Err(PluginError::Damaged(_)), Some(project)) if request.repairs => {
                foreground::sync_or_fail(
                    app,
                    &Target::new(project, &entry.name),
                    Extent::Everything,
                )?;
                verifier.check(Some(project))
            }
            (Err(damage @ PluginError::Damaged(_)), Some(project)) => {
                let remedy = format!(
                    "run: codeindex-sync verify --repair {}",
                    shell_quote(project)
                );
                return Err(problem(format!("{project}: {damage}"), remedy));
            }
            (found, _) => found,
        };
        let found = found.with_context(|| format!("cannot verify {}", entry.name))?;
        findings.reports.extend(found.reports);
        findings.endpoint = found.endpoint;
    }
    if let Some(project) = named.as_deref().filter(|_| request.repairs) {
        findings.repair = Some(repair(
            app,
            &verifier,
            &Target::new(project, &entry.name),
            &findings.reports,
        )?);
    }
    Ok(Report {
        unverified: ensure_verified(app, entry, &findings).err(),
        project: named,
        findings,
    })
}

/// Scans a watched project, so that whatever its watcher has missed is logged, and seen by later searches.
fn audit_watcher(app: &App, entry: &ProviderEntry, project: &Utf8Path) {
    if Repository::find(project).is_some_and(|checkout| {
        WatcherPaths::for_checkout(&app.state, &checkout.top).is_watcher_running()
    }) {
        // The check that follows reports whatever keeps the project from being read.
        let _ = View::open(
            app,
            &Target::new(project, &entry.name),
            ChangeCheck::Content,
            WatcherReliance::Audit,
        );
    }
}

/// The plugin's further facts about an index, without those that it does not know.
pub fn details(report: &sandbox::VerificationReport) -> Map<String, Value> {
    let mut details: Map<_, _> = serde_json::from_str(&report.details).unwrap_or_default();
    details.retain(|_, value| !value.is_null());
    details
}

/// The provider to verify: the one named or the only one, or else the only one with a marker in the
/// project, or else the only one that is not `alongside`.
fn choose_provider<'a>(
    config: &'a Config,
    name: Option<&str>,
    is_marked: impl Fn(&ProviderEntry) -> bool,
) -> Result<&'a ProviderEntry> {
    let all = config.select_providers(name)?;
    let marked: Vec<_> = all
        .iter()
        .copied()
        .filter(|entry| is_marked(entry))
        .collect();
    let main: Vec<_> = all
        .iter()
        .copied()
        .filter(|entry| !entry.alongside)
        .collect();
    let only = [&all, &marked, &main]
        .into_iter()
        .find(|entries| entries.len() == 1);
    only.map(|entries| entries[0])
        .ok_or_else(|| config.ambiguous_provider_error())
}

/// Lets the plugin repair the index. If it leaves that to us, the wrong files are indexed again.
fn repair(
    app: &App,
    verifier: &Verifier,
    target: &Target,
    reports: &[sandbox::VerificationReport],
) -> Result<Repair> {
    let slot = app.index_dir(target).try_lock()?;
    let slot = slot.ok_or_else(|| {
        problem(
            "a worker holds the lock on this index",
            "try again when it is done",
        )
    })?;
    if let Some(repair) = verifier.repair(&slot, reports)? {
        return Ok(repair);
    }
    let wrong = Vec::from_iter(
        reports
            .iter()
            .flat_map(|report| report.stranded.iter().chain(&report.orphaned))
            .cloned(),
    );
    slot.mark_dirty(wrong.clone())?;
    // The slot is unlocked, since the job locks it itself.
    drop(slot);
    foreground::sync_or_fail(app, target, Extent::Changes)?;
    let remaining = reports.iter().map(|report| report.claimed).sum();
    Ok(Repair::Done(Repaired {
        removed: wrong,
        remaining,
        collided: false,
    }))
}

fn ensure_verified(app: &App, entry: &ProviderEntry, findings: &Findings) -> Result<()> {
    if let Some(report) = findings
        .reports
        .iter()
        .find(|report| details(report).contains_key("missing"))
    {
        return Err(problem(
            format!("nothing of {} could be verified", report.collection),
            "if it should be there, run in that repository: codeindex-sync sync --full",
        ));
    }
    let is_synced = |target: &Target| target.provider == entry.name && target.project.is_dir();
    if findings.reports.is_empty() && inventory::all_targets(&app.state)?.iter().any(is_synced) {
        return Err(problem(
            format!(
                "{} has synced projects, but {} has no index of them to verify",
                entry.name, findings.endpoint
            ),
            "check that this is where it keeps them; `codeindex-sync sync --full` rebuilds one",
        ));
    }
    Ok(())
}
