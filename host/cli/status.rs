//! The `status` command, which shows the worker, the queue and the state of each index. It also
//! runs when no command is given.

use std::process::ExitCode;

use anyhow::Result;

use super::context::{area_of, open_app, open_state};
use super::exit_code;
use super::ui::{self, Mark};
use super::watch::print_watch_status;
use crate::app::App;
use crate::formatting;
use crate::gap::GapAudience;
use crate::ops::Area;
use crate::ops::status::{
    self, Freshness, Health, IndexSummary, JobSummary, Overview, QueueStatus, StatusReport,
    WorkerStatus,
};
use crate::ops::watch::{ScanConcern, TrackingMethod};

/// The last column, which has no title, says more about the state.
const TABLE_HEADER: [&str; 6] = ["STATE", "PROVIDER", "COMMIT", "INDEXED", "PROJECT", ""];

/// How many characters of a commit hash the table shows.
const SHORT_COMMIT_LENGTH: usize = 12;

/// The table leaves out an error of at least this length if it is printed above the table too.
const LONG_REASON_BYTES: usize = 100;

/// Show whether it is working, and the state of each index
#[derive(clap::Args, Default)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Exit with 1 unless every index of the current project, or folder of them, is fresh
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let app_or_error = open_app();
    // `status::run` consumes the app, which is needed afterwards too.
    let app = app_or_error.as_ref().ok().cloned();

    let (report, report_result) = status::run(&state, app_or_error)?;
    if let Err(failure) = report_result {
        // After an error, such as a broken config, the report is partial. A person still gets to
        // see the queue, but a program gets either complete JSON or none.
        if !args.json {
            print_report(&report);
        }
        return Err(failure);
    }

    if args.json {
        ui::print_json(&report)?;
    } else {
        if let Some(app) = &app {
            print_overview(&Overview::new(app, &report));
        }
        print_report(&report);
    }

    match app {
        Some(app) if args.check => check_current_project(&app, &report),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print_overview(overview: &Overview) {
    match &overview.health {
        Health::Working => ui::print_item(Mark::Good, "Working: answers include every saved edit"),
        Health::Behind(providers) => {
            let message = format!("Working, but behind in {}", providers.join(", "));
            ui::print_item(Mark::Warning, message);
        }
        Health::Broken(reason) => {
            ui::print_item(Mark::Bad, format!("Something is wrong: {reason}"));
            ui::print_remedy("run: codeindex-sync doctor");
        }
    }

    match &overview.built_in_indexes {
        Ok(indexes) => {
            for index in indexes {
                let state = match index.state {
                    None => "ready; the first use builds its index",
                    Some(Freshness::Fresh) => "ready",
                    Some(Freshness::Stale) => "ready; the next use reads what has changed",
                    Some(Freshness::Running) => "being indexed",
                    Some(Freshness::Failed) => "its index has failed",
                };
                ui::print_line(format!("    {}: {state}", index.commands));
            }
        }
        Err(failure) => ui::print_line(format!("    Here: {failure:#}")),
    }

    if !overview.connected_agents.is_empty() {
        let titles: Vec<&str> = overview
            .connected_agents
            .iter()
            .map(|agent| agent.title())
            .collect();
        ui::print_line(format!("    Set up for {}", titles.join(", ")));
    }
}

/// Implements `--check`: prints each reason why the current project's indexes are not fresh.
fn check_current_project(app: &App, report: &StatusReport) -> Result<ExitCode> {
    let area = area_of(&[])?;
    let mut problems = Vec::new();
    for folder in area.folders() {
        problems.extend(report.freshness_problems(app, folder)?);
    }
    if let Area::Repositories(group) = &area {
        for gap in &group.repository_gaps {
            if gap.is_for_unusable_repository() {
                problems.push(gap.describe(GapAudience::Shell(&group.root)).to_string());
            }
        }
    }
    for problem in &problems {
        ui::eprint_item(Mark::Bad, problem);
    }
    Ok(exit_code(problems.is_empty()))
}

fn print_report(report: &StatusReport) {
    print_worker(&report.queue_status.worker);
    print_queue(&report.queue_status);

    for checkout in &report.checkouts {
        let lacks_needed_watcher = matches!(
            checkout.method,
            TrackingMethod::Scanned {
                concern: ScanConcern::Slower | ScanConcern::Failure,
                ..
            }
        );
        if lacks_needed_watcher {
            print_watch_status(checkout);
        }
    }

    for warning in &report.warnings {
        ui::print_item(Mark::Warning, &warning.message);
        ui::print_remedy(&warning.remedy);
    }

    let indexes = &report.projects;
    if !indexes.is_empty() {
        ui::print_blank_line();
        let parked_jobs = &report.queue_status.parked;
        let rows = indexes.iter().map(|index| table_row(index, parked_jobs));
        ui::print_table(TABLE_HEADER, rows);
    }
}

fn print_worker(worker: &WorkerStatus) {
    match worker {
        WorkerStatus::Idle => ui::print_item(Mark::Good, "Worker: idle"),
        WorkerStatus::Running { pid, since } => {
            // The precision of 0 leaves out fractions of a second.
            let message = format!("Worker: running (pid {pid}, since {:.0})", since.0);
            ui::print_item(Mark::Note, message);
        }
    }
}

/// Prints the queued jobs, and then the parked jobs, which have no attempts left.
fn print_queue(status: &QueueStatus) {
    if status.queue.is_empty() {
        ui::print_item(Mark::Good, "Queue: empty");
    } else {
        let job_count = formatting::pluralize(status.queue.len(), "job");
        ui::print_item(Mark::Note, format!("Queue: {job_count}"));
        for job in &status.queue {
            print_job(job);
        }
    }

    if !status.parked.is_empty() {
        let job_count = formatting::pluralize(status.parked.len(), "job");
        ui::print_item(Mark::Bad, format!("Parked: {job_count}"));
        for job in &status.parked {
            print_job(job);
        }
        ui::print_remedy("fix the cause, then run: codeindex-sync retry && codeindex-sync drain");
    }
}

fn print_job(job: &JobSummary) {
    // Only the file system's root has no file name.
    let project_name = job.path.file_name().unwrap_or("/");
    let mut details = vec![project_name.to_owned()];
    if let Some(provider) = &job.provider {
        details.push(format!("via {provider}"));
    }
    // `hook` names whatever triggered the job, which need not be a git hook.
    details.push(job.hook.clone());
    details.push(format!("{} ago", ui::format_age(job.since.0)));
    if job.full {
        details.push("full".into());
    }
    if job.running {
        details.push("running".into());
    }
    ui::print_line(format!("    {}", details.join("  ")));

    if let Some(error) = &job.error {
        ui::print_line(format!("      {error}"));
    }
    for line in &job.log {
        ui::print_line(format!("      {line}"));
    }
}

/// Returns the cells for the columns of `TABLE_HEADER`.
fn table_row(index: &IndexSummary, parked_jobs: &[JobSummary]) -> [String; 6] {
    let state = match index.state {
        Freshness::Fresh => "fresh",
        Freshness::Running => "running",
        Freshness::Stale => "stale",
        Freshness::Failed => "failed",
    };
    let commit: String = match &index.commit {
        Some(commit) => commit.chars().take(SHORT_COMMIT_LENGTH).collect(),
        None => "-".to_owned(),
    };
    let age = match index.indexed_at {
        Some(time) => format!("{} ago", ui::format_age(time.0)),
        None => "never".to_owned(),
    };

    [
        state.to_owned(),
        index.provider.clone(),
        commit,
        age,
        index.path.to_string(),
        state_detail(index, parked_jobs).unwrap_or_default(),
    ]
}

/// Returns the progress of a running job, or the reason why an index is stale or has failed. Leaves
/// out a long reason if it was already printed with one of the `parked_jobs`.
fn state_detail(index: &IndexSummary, parked_jobs: &[JobSummary]) -> Option<String> {
    match index.state {
        Freshness::Fresh => None,
        Freshness::Running => index.percent.map(|percent| format!("{percent}% done")),
        Freshness::Stale if index.catches_up_when_asked => Some(format!(
            "{}; it catches up when asked",
            index.reason.as_ref()?
        )),
        Freshness::Stale => index.reason.clone(),
        Freshness::Failed => {
            let reason = index.reason.clone()?;
            let is_parked = parked_jobs.iter().any(|job| {
                job.path == index.path && job.provider.as_ref() == Some(&index.provider)
            });
            if is_parked && reason.len() >= LONG_REASON_BYTES {
                return None;
            }
            Some(reason)
        }
    }
}
