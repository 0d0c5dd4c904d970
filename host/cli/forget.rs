use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::retry::{print_job, print_none};
use crate::error::problem;
use crate::ops;

/// Delete parked jobs
#[derive(clap::Args)]
pub struct Args {
    /// Delete the jobs whose project's path contains this
    #[arg(value_name = "MATCH")]
    text: Option<String>,

    /// Delete every parked job
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path_part = args.text.as_deref();
    if path_part.is_none_or(str::is_empty) && !args.all {
        return Err(problem(
            "which parked jobs should be forgotten?",
            "give part of a path, or --all",
        ));
    }
    if ops::parked::forget(&open_app()?, path_part, |job| print_job("Forgot", job))?.is_empty() {
        print_none(path_part);
    }
    Ok(ExitCode::SUCCESS)
}
