//! The `once` command, which runs a single queued job.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::exit_code;
use super::ui::{self, Mark};
use crate::ops;
use crate::worker::AttemptOutcome;

/// Run the oldest queued job whose backend is not busy
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let app = open_app()?;
    ui::show_log_on_stdout();

    let Some(outcome) = ops::once::run(&app)? else {
        ui::print_item(Mark::Note, "The queue is empty");
        return Ok(ExitCode::SUCCESS);
    };
    // `Busy` and `Retrying` count as success, since the job stays in the queue.
    Ok(exit_code(outcome != AttemptOutcome::Failed))
}
