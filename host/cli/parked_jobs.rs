//! The `retry` and `forget` commands, which requeue or delete parked jobs. A job is parked when it
//! has no attempts left.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::ui::{self, Mark};
use crate::error::problem;
use crate::model::Target;
use crate::ops::parked_jobs;

/// Queue parked jobs again
#[derive(clap::Args)]
pub struct RetryArgs {
    /// Queue only the jobs whose project's path contains this
    #[arg(value_name = "MATCH")]
    path_filter: Option<String>,
}

pub fn run_retry(args: RetryArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let path_filter = args.path_filter.as_deref();
    let requeued = parked_jobs::retry(&app, path_filter, |target| print_job("Requeued", target))?;

    if requeued.is_empty() {
        print_no_matching_job(path_filter);
    } else {
        ui::print_remedy("run them with: codeindex-sync drain");
    }
    Ok(ExitCode::SUCCESS)
}

/// Delete parked jobs
#[derive(clap::Args)]
pub struct ForgetArgs {
    /// Delete the jobs whose project's path contains this
    #[arg(value_name = "MATCH")]
    path_filter: Option<String>,

    /// Delete every parked job
    #[arg(long)]
    all: bool,
}

pub fn run_forget(args: ForgetArgs) -> Result<ExitCode> {
    let path_filter = args.path_filter.as_deref();
    // Every path contains the empty string, so an empty filter needs `--all` too.
    let matches_every_job = path_filter.is_none_or(str::is_empty);
    if matches_every_job && !args.all {
        return Err(problem(
            "which parked jobs should be forgotten?",
            "give part of a path, or --all",
        ));
    }

    let app = open_app()?;
    let forgotten = parked_jobs::forget(&app, path_filter, |target| print_job("Forgot", target))?;
    if forgotten.is_empty() {
        print_no_matching_job(path_filter);
    }
    Ok(ExitCode::SUCCESS)
}

fn print_job(verb: &str, target: &Target) {
    let message = format!("{verb} {} for {}", target.project, target.provider);
    ui::print_item(Mark::Good, message);
}

fn print_no_matching_job(path_filter: Option<&str>) {
    match path_filter {
        Some(text) => ui::print_item(Mark::Note, format!("No parked job matches \"{text}\"")),
        None => ui::print_item(Mark::Note, "No job is parked"),
    }
}
