use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::ui::{self, Mark};
use crate::model::Target;
use crate::ops::{self, Steps};

/// Queue parked jobs again
#[derive(clap::Args)]
pub struct Args {
    /// Only those whose path contains this
    #[arg(value_name = "MATCH")]
    text: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path_part = args.text.as_deref();
    if print("Requeued", ops::parked::retry(&open_app()?, path_part), path_part)? {
        ui::remedy("run them with: codeindex-sync drain");
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints `verb` for each job, and returns whether there were any.
pub fn print(verb: &str, jobs: Steps<Target>, path_part: Option<&str>) -> Result<bool> {
    let jobs = ui::steps(jobs, |job| ui::item(Mark::Good, format!("{verb} {} for {}", job.project, job.provider)))?;
    if jobs.is_empty() {
        ui::item(
            Mark::Note,
            path_part.map_or("No job is parked".into(), |text| format!("No parked job matches \"{text}\"")),
        );
    }
    Ok(!jobs.is_empty())
}
