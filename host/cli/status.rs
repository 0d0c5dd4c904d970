use std::process::ExitCode;

use anyhow::Result;

use super::context::{open_app, open_state};
use super::ui::{self, Mark};
use crate::formatting;
use crate::ops::Folder;
use crate::ops::status::{
    self, Freshness, IndexSummary, JobSummary, QueueStatus, Report, Warning, Worker,
};
use crate::ops::watch::{Concern, Method, Tracking};

/// Show the worker, the queue, and whether each index is fresh
#[derive(clap::Args, Default)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Exit with 1 unless every index of the current project is fresh
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (state, app) = (open_state()?, open_app());
    let checked_app = app.as_ref().ok().filter(|_| args.check).cloned();
    let (report, end) = status::run(&state, app)?;
    // A person still sees the queue when the config is broken. A program gets all of the JSON or none.
    if !args.json {
        print(&report);
    } else if end.is_ok() {
        ui::json(&report)?;
    }
    end?;
    let Some(app) = checked_app else {
        return Ok(ExitCode::SUCCESS);
    };
    let shortfalls = report.shortfalls(&app, &Folder::at(".".as_ref())?)?;
    shortfalls
        .iter()
        .for_each(|text| ui::aside(Mark::Bad, text));
    Ok(super::exit_code(shortfalls.is_empty()))
}

fn print(report: &Report) {
    print_work(&report.work);
    let is_news = |tracking: &&Tracking| matches!(tracking.method, Method::Scanned { concern, .. } if concern != Concern::None);
    report
        .checkouts
        .iter()
        .filter(is_news)
        .for_each(super::watch::print);
    for Warning { message, remedy } in &report.warnings {
        ui::item(Mark::Warning, message);
        ui::remedy(remedy);
    }
    if !report.projects.is_empty() {
        ui::raw("");
        ui::table(
            ["STATE", "PROVIDER", "COMMIT", "INDEXED", "PROJECT", ""],
            report.projects.iter().map(row),
        );
    }
}

fn print_work(
    QueueStatus {
        worker,
        queue,
        parked,
    }: &QueueStatus,
) {
    print_worker(worker);
    if queue.is_empty() {
        ui::item(Mark::Good, "Queue: empty");
    } else {
        ui::item(
            Mark::Note,
            format!("Queue: {}", formatting::pluralize(queue.len(), "job")),
        );
        queue.iter().for_each(print_job);
    }
    if !parked.is_empty() {
        ui::item(
            Mark::Bad,
            format!("Parked: {}", formatting::pluralize(parked.len(), "job")),
        );
        parked.iter().for_each(print_job);
        ui::remedy("fix the cause, then run: codeindex-sync retry && codeindex-sync drain");
    }
}

fn print_worker(worker: &Worker) {
    match worker {
        Worker::Idle => ui::item(Mark::Good, "Worker: idle"),
        Worker::Running { pid, since } => ui::item(
            Mark::Note,
            format!("Worker: running (pid {pid}, since {:.0})", since.0),
        ),
        Worker::StaleLock => ui::item(
            Mark::Warning,
            "Worker: idle, with a stale lock from 0.5; `codeindex-sync unlock` removes it",
        ),
    }
}

fn print_job(job: &JobSummary) {
    let mut facts = vec![job.path.file_name().unwrap_or("/").to_owned()];
    facts.extend(
        job.provider
            .iter()
            .map(|provider| format!("via {provider}")),
    );
    facts.extend([job.hook.clone(), format!("{} ago", ui::age(job.since.0))]);
    facts.extend(job.full.then(|| "full".into()));
    facts.extend(job.running.then(|| "running".into()));
    ui::line(format!("    {}", facts.join("  ")));
    for line in job.error.iter().chain(&job.log) {
        ui::line(format!("      {line}"));
    }
}

fn row(index: &IndexSummary) -> [String; 6] {
    let (state, reason) = match index.state {
        Freshness::Fresh => ("fresh", None),
        Freshness::Running => (
            "running",
            index.percent.map(|percent| format!("{percent}% done")),
        ),
        Freshness::Stale => ("stale", index.reason.clone()),
        Freshness::Failed => (
            "failed",
            index.reason.clone().filter(|reason| reason.len() < 100),
        ),
    };
    [
        state.into(),
        index.provider.clone(),
        index
            .commit
            .as_ref()
            .map_or("-".into(), |commit| commit.chars().take(12).collect()),
        index
            .indexed_at
            .map_or("never".into(), |time| format!("{} ago", ui::age(time.0))),
        index.path.to_string(),
        reason.unwrap_or_default(),
    ]
}
