use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::retry;
use crate::error::problem;
use crate::ui::{self, Mark};

/// Delete parked jobs
#[derive(clap::Args)]
pub struct Args {
    /// Those whose path contains this
    #[arg(value_name = "MATCH")]
    text: Option<String>,

    /// All of them
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.text.as_ref().is_none_or(String::is_empty) && !args.all {
        return Err(problem("which parked jobs should be forgotten?", "give part of a path, or --all"));
    }
    let app = open_app()?;
    for job in retry::matching(&app, args.text.as_deref())? {
        app.queue().forget(&job.target)?;
        ui::item(Mark::Good, format!("Forgot {} for {}", job.target.project, job.target.provider));
    }
    Ok(ExitCode::SUCCESS)
}
