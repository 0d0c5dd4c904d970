//! The `verify` operation, which checks what an index really holds, and can repair the index.
//!
//! A file is *stranded* if the index claims to hold it but lacks its content. A file is *orphaned*
//! if the index has its content but does not claim to hold it.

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
use crate::sandbox::{Findings, PluginError, Repair, Repaired, VerificationReport};
use crate::track::watch::WatcherPaths;
use crate::track::{WatcherReliance, inventory};
use crate::view::{ChangeCheck, View};
use crate::worker::foreground;

/// The options of `run`.
pub struct VerifyRequest<'a> {
    /// A folder in the project to check, or `None` for every project that the provider has indexed.
    pub folder: Option<&'a Folder>,
    /// The provider's name. It may be `None` if only one provider could be meant.
    pub provider: Option<&'a str>,
    /// Whether to repair what the check finds. A repair needs a `folder`.
    pub should_repair: bool,
}

/// The result of `run`.
pub struct VerifyReport {
    /// The project that the request named, or `None` if every project was checked.
    pub project: Option<Utf8PathBuf>,
    pub findings: Findings,
    /// The error to report if an index that should exist was not found. `findings` then says
    /// nothing about the content of that index.
    pub missing_index_error: Option<anyhow::Error>,
}

impl VerifyReport {
    /// Returns whether the repair succeeded or, if none was requested, whether no file is stranded.
    pub fn is_intact(&self) -> bool {
        if let Some(repair) = &self.findings.repair {
            return matches!(repair, Repair::Done(_));
        }
        let reports = &self.findings.reports;
        reports.iter().all(|report| report.stranded.is_empty())
    }

    /// Returns how many files git tracks in the named project. Returns `None` if no project was
    /// named, or if git fails.
    pub fn count_tracked_files(&self) -> Option<usize> {
        let project = self.project.as_ref()?;
        let listing = Git::in_dir(project).run(&["ls-files", "-z"]).ok()?;
        // With `-z`, each path ends with a NUL byte.
        Some(memchr::memchr_iter(b'\0', &listing).count())
    }
}

/// Checks one provider's index of one project, or its indexes of all projects. Then repairs the
/// named project's index, if the request asks for that.
pub fn run(app: &App, request: VerifyRequest) -> Result<VerifyReport> {
    let entry = choose_provider(&app.config, &request)?;
    let verifier = Verifier::load(&app.loader, entry)?;
    let named_project = request
        .folder
        .map(|folder| folder.project_for(&app.config, entry));

    // For a plugin that lists its own projects, `every_project` returns `[None]`: one check of all.
    let projects = match &named_project {
        Some(project) => vec![Some(project.clone())],
        None => verifier.every_project()?,
    };

    let mut findings = Findings {
        // `endpoint` says where the indexes are kept, and comes from the checks below. The
        // provider's name is a fallback for when there is no project to check.
        endpoint: entry.name.clone(),
        reports: Vec::new(),
        repair: None,
    };
    for project in projects {
        let check_result = match &project {
            Some(project) => check_project(app, entry, &verifier, project, request.should_repair),
            None => verifier
                .check(None)
                .with_context(|| cannot_verify_message(entry)),
        };
        let new_findings = check_result?;
        findings.reports.extend(new_findings.reports);
        findings.endpoint = new_findings.endpoint;
    }

    if request.should_repair
        && let Some(project) = &named_project
    {
        let target = Target::new(project, &entry.name);
        let repair = repair_index(app, &verifier, &target, &findings.reports)?;
        findings.repair = Some(repair);
    }

    let missing_index_error = require_indexes_found(app, entry, &findings).err();
    Ok(VerifyReport {
        project: named_project,
        findings,
        missing_index_error,
    })
}

/// Returns the provider to verify. The first of these rules that leaves exactly one provider
/// decides:
///
/// 1. the provider that the request names, or the only configured provider;
/// 2. the provider for which the project has a marker file (one of the entry's `detectFiles`);
/// 3. the main provider, which is the provider without `alongside`.
fn choose_provider<'a>(config: &'a Config, request: &VerifyRequest) -> Result<&'a ProviderEntry> {
    let entries = config.select_providers(request.provider)?;
    if entries.len() == 1 {
        return Ok(entries[0]);
    }

    let mut entries_with_marker = Vec::new();
    let mut main_entries = Vec::new();
    for entry in entries {
        if let Some(folder) = request.folder
            && entry.marker.exists_in(&folder.project_for(config, entry))
        {
            entries_with_marker.push(entry);
        }
        if !entry.alongside {
            main_entries.push(entry);
        }
    }

    if entries_with_marker.len() == 1 {
        Ok(entries_with_marker[0])
    } else if main_entries.len() == 1 {
        Ok(main_entries[0])
    } else {
        Err(config.ambiguous_provider_error())
    }
}

/// Checks the provider's index of one project. A damaged index is an error, unless `should_repair`
/// is set: then the index is rebuilt and checked again. Also looks for changes that the project's
/// file watcher has missed.
fn check_project(
    app: &App,
    entry: &ProviderEntry,
    verifier: &Verifier,
    project: &Utf8Path,
    should_repair: bool,
) -> Result<Findings> {
    let target = Target::new(project, &entry.name);
    audit_watcher(app, &target);

    let mut check_result = verifier.check(Some(project));
    if let Err(failure) = &check_result
        && matches!(failure, PluginError::Damaged(_))
    {
        if !should_repair {
            let remedy = format!(
                "run: codeindex-sync verify --repair {}",
                shell_quote(project)
            );
            return Err(problem(format!("{project}: {failure}"), remedy));
        }
        foreground::sync_or_fail(app, &target, Extent::Everything)?;
        check_result = verifier.check(Some(project));
    }
    check_result.with_context(|| cannot_verify_message(entry))
}

fn cannot_verify_message(entry: &ProviderEntry) -> String {
    format!("cannot verify {}", entry.name)
}

/// Scans the target's project if it has a running watcher. The scan logs any change that the
/// watcher has missed, and makes later searches see that change.
fn audit_watcher(app: &App, target: &Target) {
    let Some(checkout) = Repository::find(&target.project) else {
        return;
    };
    let watcher_paths = WatcherPaths::for_checkout(&app.state, &checkout.top);
    if watcher_paths.is_watcher_running() {
        // Opening the view does the scan. An error is ignored, because `check_project` goes on to
        // report a project that cannot be read.
        let _ = View::open(app, target, ChangeCheck::Content, WatcherReliance::Audit);
    }
}

/// Parses the JSON object of extra facts that the plugin gave about an index. Null values are left
/// out, and invalid JSON gives an empty map.
pub fn parse_details(report: &VerificationReport) -> Map<String, Value> {
    let mut details: Map<String, Value> = serde_json::from_str(&report.details).unwrap_or_default();
    details.retain(|_, value| !value.is_null());
    details
}

/// Lets the plugin repair the index. If the plugin leaves the repair to us, a sync indexes the
/// stranded and orphaned files again. Fails if a job is running on the index.
fn repair_index(
    app: &App,
    verifier: &Verifier,
    target: &Target,
    reports: &[VerificationReport],
) -> Result<Repair> {
    let Some(locked_index_dir) = app.index_dir(target).try_lock()? else {
        return Err(problem(
            "a worker holds the lock on this index",
            "try again when it is done",
        ));
    };
    if let Some(repair) = verifier.repair(&locked_index_dir, reports)? {
        return Ok(repair);
    }

    let mut wrong_paths = Vec::new();
    for report in reports {
        wrong_paths.extend_from_slice(&report.stranded);
        wrong_paths.extend_from_slice(&report.orphaned);
    }
    locked_index_dir.mark_dirty(wrong_paths.clone())?;

    // Release the lock, because the job takes it again.
    drop(locked_index_dir);
    foreground::sync_or_fail(app, target, Extent::Changes)?;

    let claimed_count = reports.iter().map(|report| report.claimed).sum();
    Ok(Repair::Done(Repaired {
        // `removed` lists the files that were marked as not indexed, although the sync has since
        // indexed them again.
        removed: wrong_paths,
        remaining: claimed_count,
        // The job held the index's lock, so no other job wrote to the index at the same time.
        collided: false,
    }))
}

/// Fails if the plugin reports that part of an index is missing, or if the plugin found no index
/// although the provider has synced a project.
fn require_indexes_found(app: &App, entry: &ProviderEntry, findings: &Findings) -> Result<()> {
    for report in &findings.reports {
        // The plugin sets the detail `missing` to the part of the index that it did not find.
        if parse_details(report).contains_key("missing") {
            return Err(problem(
                format!("nothing of {} could be verified", report.collection),
                "if that index should exist, run in that repository: codeindex-sync sync --full",
            ));
        }
    }

    if findings.reports.is_empty() && has_synced_project(app, entry)? {
        return Err(problem(
            format!(
                "{} has synced projects, but {} has no index of them to verify",
                entry.name, findings.endpoint
            ),
            "check that the provider keeps its indexes there; `codeindex-sync sync --full` rebuilds a project's index",
        ));
    }
    Ok(())
}

/// Returns whether the provider has an index directory for a project that still exists.
fn has_synced_project(app: &App, entry: &ProviderEntry) -> Result<bool> {
    let targets = inventory::all_targets(&app.state)?;
    Ok(targets
        .iter()
        .any(|target| target.provider == entry.name && target.project.is_dir()))
}
