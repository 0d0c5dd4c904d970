//! Checks that indexing keeps up: that no job is stuck, no index is behind and no watcher has
//! failed.

use anyhow::Result;
use camino::Utf8Path;

use super::{Finding, Severity};
use crate::app::App;
use crate::error::shell_quote;
use crate::formatting;
use crate::git::Repository;
use crate::ops::Folder;
use crate::ops::status::{self, Freshness, IndexSummary, JobSummary, QueueStatus, WorkerStatus};
use crate::ops::watch::{self, CheckoutTracking, ScanConcern, TrackingMethod};

/// Reports the worker's state, and each parked job, which is a job that has no attempts left.
pub fn check_queue(app: &App) -> Result<Vec<Finding>> {
    let queue_status = QueueStatus::load(&app.state)?;
    let mut findings = vec![check_worker(&queue_status)];

    for job in queue_status.parked {
        // A parked job always has a provider and an error.
        let provider = job.provider.unwrap_or_default();
        let error = job.error.unwrap_or_default();
        findings.push(Finding::with_remedy(
            Severity::Error,
            format!("Parked: {} for {provider}: {error}", job.path),
            "fix the cause, then run: codeindex-sync retry && codeindex-sync drain",
        ));
    }
    Ok(findings)
}

fn check_worker(queue_status: &QueueStatus) -> Finding {
    let job_count = formatting::pluralize(queue_status.queue.len(), "job");
    match queue_status.worker {
        WorkerStatus::Running { pid, .. } => {
            Finding::good(format!("{job_count}, and a worker is running (pid {pid})"))
        }
        WorkerStatus::Idle if queue_status.queue.is_empty() => Finding::good("No job is waiting"),
        WorkerStatus::Idle => Finding::with_remedy(
            Severity::Warning,
            format!("{job_count} waiting, with no worker"),
            "run: codeindex-sync drain",
        ),
    }
}

/// Reports the freshness of the current checkout's indexes. Outside a checkout, reports all
/// indexes.
pub fn check_indexes(app: &App, current_folder: Option<&Folder>) -> Result<Vec<Finding>> {
    let report = status::for_projects(app, |project| match current_folder {
        Some(folder) => belongs_to_checkout(project, &folder.checkout),
        None => true,
    })?;

    let mut findings = Vec::new();
    for index in &report.projects {
        findings.push(check_index(index, &report.queue_status.queue));
    }
    for warning in &report.warnings {
        findings.push(Finding::with_remedy(
            Severity::Warning,
            &warning.message,
            &warning.remedy,
        ));
    }

    if findings.is_empty() {
        findings.push(Finding::with_remedy(
            Severity::Note,
            "Nothing is indexed yet",
            "ask a question, or run: codeindex-sync sync",
        ));
    }
    Ok(findings)
}

/// Returns whether the project is inside the checkout, or is the checkout's main worktree. Some
/// providers index the main worktree in place of a linked one.
fn belongs_to_checkout(project: &Utf8Path, checkout: &Repository) -> bool {
    project.starts_with(&checkout.top) || project == checkout.main_worktree().top
}

fn check_index(index: &IndexSummary, queued_jobs: &[JobSummary]) -> Finding {
    let label = format!("{} in {}", index.path, index.provider);
    let reason = index.reason.as_deref().unwrap_or_default();
    let is_project_missing = !index.path.is_dir();
    let sync_remedy = format!("run: codeindex-sync sync {}", shell_quote(&index.path));

    match index.state {
        Freshness::Fresh => Finding::good(format!("{label} is fresh")),
        Freshness::Running => Finding::note(format!("{label} is being indexed")),
        Freshness::Failed if index.has_failed_removal => Finding::with_remedy(
            Severity::Error,
            format!("{label}: {reason}"),
            "run: codeindex-sync cleanup --apply",
        ),
        Freshness::Failed => Finding::with_remedy(
            Severity::Error,
            format!("{label} failed: {reason}"),
            sync_remedy,
        ),
        Freshness::Stale if is_project_missing => Finding::with_remedy(
            Severity::Warning,
            format!("{label}: {reason}"),
            "run: codeindex-sync cleanup",
        ),
        Freshness::Stale if index.catches_up_when_asked => {
            Finding::good(format!("{label} catches up when asked: {reason}"))
        }
        Freshness::Stale => {
            // A commit should have run a hook, so missing it is an error. An edit runs no hook.
            let severity = if has_missed_commit(index, queued_jobs) {
                Severity::Error
            } else {
                Severity::Warning
            };
            Finding::with_remedy(severity, format!("{label} is stale: {reason}"), sync_remedy)
        }
    }
}

/// Returns whether HEAD has moved since the project was indexed, and no queued job will catch up.
/// Returns false if HEAD cannot be read, since nothing then shows that it has moved.
fn has_missed_commit(index: &IndexSummary, queued_jobs: &[JobSummary]) -> bool {
    let Some(repository) = Repository::find(&index.path) else {
        return false;
    };
    let Ok(head) = repository.head() else {
        return false;
    };
    // A request from a hook has the path of the whole checkout, and covers every project in it.
    let has_queued_job = queued_jobs
        .iter()
        .any(|job| index.path.starts_with(&job.path));
    head != index.commit && !has_queued_job
}

/// Reports whether the current checkout is watched. Outside a checkout, reports all indexed
/// checkouts.
pub fn check_watchers(app: &App, current_folder: Option<&Folder>) -> Result<Vec<Finding>> {
    let checkouts = watch::status(app, |top| match current_folder {
        Some(folder) => folder.checkout.top == top,
        None => true,
    })?;

    if checkouts.is_empty() {
        let finding = Finding::note("Nothing is indexed, so nothing is watched");
        return Ok(vec![finding]);
    }
    Ok(checkouts.iter().map(check_watcher).collect())
}

fn check_watcher(tracking: &CheckoutTracking) -> Finding {
    let text = tracking.describe();
    match &tracking.method {
        TrackingMethod::Watched { .. } => Finding::good(text),
        TrackingMethod::Starting => Finding::note(text),
        TrackingMethod::Scanned {
            remedy, concern, ..
        } => {
            let severity = if *concern == ScanConcern::Failure {
                Severity::Warning
            } else {
                Severity::Note
            };
            Finding {
                severity,
                text,
                remedy: remedy.clone(),
            }
        }
    }
}
