use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::exit_code;
use crate::log;
use crate::ui::{self, Mark};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, intake};

/// Run the oldest queued job whose backend is not busy
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let app = open_app()?;
    log::echo_to(Some(ui::log_to_stdout));
    intake::enqueue_wakeups(&app, None)?;
    let jobs = app.queue().jobs()?;
    if jobs.is_empty() {
        ui::item(Mark::Note, "The queue is empty");
    }
    for job in jobs {
        match foreground::run(&app, &job.target, Attempts::All)? {
            Outcome::Busy => {}
            outcome => return Ok(exit_code(outcome != Outcome::Failed)),
        }
    }
    Ok(ExitCode::SUCCESS)
}
