use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use crate::commands::context::open_state;
use crate::hooks::per_ref;
use crate::ui::{self, Mark};
use crate::words;
use crate::worker::overview::{Freshness, IndexSummary, JobSummary, Overview, Warning, Worker};

/// Show the worker, the queue, and whether each index is fresh
#[derive(clap::Args, Default)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let app = open_app();
    let mut overview = Overview::of_queue(&state)?;
    // With a broken config, the queue is still worth seeing before the error.
    let completed = app.and_then(|app| {
        overview.add_projects(&app, |_| true)?;
        for repository in super::context::known_repositories(&app)? {
            // If git fails here, the project's own row says so.
            let hooks = per_ref::shadowed(&repository).unwrap_or_default();
            overview
                .warnings
                .extend(hooks.into_iter().map(|hook| Warning { message: hook.cause, remedy: hook.remedy }));
        }
        Ok(())
    });
    if !args.json {
        print(&overview);
    } else if completed.is_ok() {
        ui::json(&overview)?;
    }
    completed.map(|()| ExitCode::SUCCESS)
}

fn print(overview: &Overview) {
    print_worker(&overview.worker);
    if overview.queue.is_empty() {
        ui::item(Mark::Good, "Queue: empty");
    } else {
        ui::item(Mark::Note, format!("Queue: {}", words::count(overview.queue.len(), "job")));
        overview.queue.iter().for_each(print_job);
    }
    if !overview.parked.is_empty() {
        ui::item(Mark::Bad, format!("Parked: {}", words::count(overview.parked.len(), "job")));
        overview.parked.iter().for_each(print_job);
        ui::remedy("fix the cause, then run: codeindex-sync retry && codeindex-sync drain");
    }
    for Warning { message, remedy } in &overview.warnings {
        ui::item(Mark::Warning, message);
        ui::remedy(remedy);
    }
    if !overview.projects.is_empty() {
        ui::raw("");
        ui::table(["STATE", "PROVIDER", "COMMIT", "INDEXED", "PROJECT", ""], overview.projects.iter().map(row));
    }
}

pub fn print_worker(worker: &Worker) {
    match worker {
        Worker::Idle => ui::item(Mark::Good, "Worker: idle"),
        Worker::Running { pid, since } => {
            ui::item(Mark::Note, format!("Worker: running (pid {pid}, since {:.0})", since.0))
        }
        Worker::StaleLock => {
            ui::item(Mark::Warning, "Worker: idle, with a stale lock from 0.5; `codeindex-sync unlock` removes it")
        }
    }
}

fn print_job(job: &JobSummary) {
    let mut facts = vec![job.path.file_name().unwrap_or("/").to_owned()];
    facts.extend(job.provider.iter().map(|provider| format!("via {provider}")));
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
        Freshness::Running => ("running", None),
        Freshness::Stale => ("stale", index.reason.as_ref()),
        Freshness::Failed => ("failed", index.reason.as_ref().filter(|reason| reason.len() < 100)),
    };
    [
        state.into(),
        index.provider.clone(),
        index.commit.as_ref().map_or("-".into(), |commit| commit.chars().take(12).collect()),
        index.indexed_at.map_or("never".into(), |time| format!("{} ago", ui::age(time.0))),
        index.path.to_string(),
        reason.cloned().unwrap_or_default(),
    ]
}
