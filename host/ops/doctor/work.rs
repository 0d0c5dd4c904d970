//! Whether work is stuck, and whether indexes are behind.

use anyhow::Result;

use super::{Finding, Severity};
use crate::app::App;
use crate::error::shell_quote;
use crate::formatting;
use crate::git::Repository;
use crate::ops::Folder;
use crate::ops::status::{self, Freshness, IndexSummary, QueueStatus, WorkerStatus};
use crate::ops::watch::{self, Concern, Method, Tracking};

pub fn queue(app: &App) -> Result<Vec<Finding>> {
    let work = QueueStatus::load(&app.state)?;
    let waiting = formatting::pluralize(work.queue.len(), "job");
    let mut findings = vec![match work.worker {
        WorkerStatus::Running { pid, .. } => {
            Finding::fine(format!("{waiting}, and a worker is running (pid {pid})"))
        }
        WorkerStatus::Idle if work.queue.is_empty() => Finding::fine("No job is waiting"),
        WorkerStatus::Idle => Finding::with_remedy(
            Severity::Warning,
            format!("{waiting} waiting, with no worker"),
            "run: codeindex-sync drain",
        ),
    }];
    findings.extend(work.parked.into_iter().map(|job| {
        let text = format!(
            "Parked: {} for {}: {}",
            job.path,
            job.provider.unwrap_or_default(),
            job.error.unwrap_or_default()
        );
        Finding::with_remedy(
            Severity::Fault,
            text,
            "fix the cause, then run: codeindex-sync retry && codeindex-sync drain",
        )
    }));
    Ok(findings)
}

pub fn indexes(app: &App, here: Option<&Folder>) -> Result<Vec<Finding>> {
    let is_here = |project: &camino::Utf8Path| {
        here.is_none_or(
            |Folder {
                 checkout: repository,
                 ..
             }| {
                project.starts_with(&repository.top) || project == repository.main_worktree().top
            },
        )
    };
    let report = status::for_projects(app, is_here)?;
    let finding = |IndexSummary {
                       path,
                       provider,
                       state,
                       commit,
                       reason,
                       has_failed_removal: awaits_removal,
                       ..
                   }: &IndexSummary| {
        let (name, reason) = (
            format!("{path} in {provider}"),
            reason.as_deref().unwrap_or_default(),
        );
        let sync = format!("run: codeindex-sync sync {}", shell_quote(path));
        match state {
            Freshness::Fresh => Finding::fine(format!("{name} is fresh")),
            Freshness::Running => Finding::note(format!("{name} is being indexed")),
            Freshness::Failed if *awaits_removal => Finding::with_remedy(
                Severity::Fault,
                format!("{name}: {reason}"),
                "run: codeindex-sync cleanup --apply",
            ),
            Freshness::Failed => {
                Finding::with_remedy(Severity::Fault, format!("{name} failed: {reason}"), sync)
            }
            Freshness::Stale if !path.is_dir() => Finding::with_remedy(
                Severity::Warning,
                format!("{name}: {reason}"),
                "run: codeindex-sync cleanup",
            ),
            Freshness::Stale => {
                // Edits wake no hook, so only a commit that nothing will index is a fault.
                let has_moved = Repository::find(path)
                    .is_some_and(|repository| repository.head().is_ok_and(|head| head != *commit));
                let is_missed = has_moved
                    && !report
                        .queue_status
                        .queue
                        .iter()
                        .any(|job| path.starts_with(&job.path));
                Finding::with_remedy(
                    if is_missed {
                        Severity::Fault
                    } else {
                        Severity::Warning
                    },
                    format!("{name} is stale: {reason}"),
                    sync,
                )
            }
        }
    };
    let warnings = report
        .warnings
        .iter()
        .map(|warning| Finding::with_remedy(Severity::Warning, &warning.message, &warning.remedy));
    let findings: Vec<_> = report
        .projects
        .iter()
        .map(finding)
        .chain(warnings)
        .collect();
    Ok(if findings.is_empty() {
        vec![Finding::with_remedy(
            Severity::Note,
            "Nothing is indexed yet",
            "run: codeindex-sync sync",
        )]
    } else {
        findings
    })
}

pub fn watchers(app: &App, here: Option<&Folder>) -> Result<Vec<Finding>> {
    let checkouts = watch::status(app, |top| here.is_none_or(|here| here.checkout.top == top))?;
    let finding = |tracking: &Tracking| match &tracking.method {
        Method::Watched { .. } => Finding::fine(tracking.describe()),
        Method::Starting => Finding::note(tracking.describe()),
        Method::Scanned {
            remedy, concern, ..
        } => Finding {
            severity: if *concern == Concern::Failure {
                Severity::Warning
            } else {
                Severity::Note
            },
            text: tracking.describe(),
            remedy: remedy.clone(),
        },
    };
    let none = checkouts
        .is_empty()
        .then(|| Finding::note("Nothing is indexed, so nothing is watched"));
    Ok(checkouts.iter().map(finding).chain(none).collect())
}
