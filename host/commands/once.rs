use std::process::ExitCode;

use anyhow::Result;

use super::{Context, exit_code};
use crate::log::{self, Echo};
use crate::ui::{self, Mark};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, follow};

/// Run the oldest queued job whose backend is not busy
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let context = Context::new()?;
    log::echo_to(Echo::Stdout);
    follow::absorb_wakeups(&context.state, &context.config, None)?;
    let jobs = context.queue().jobs()?;
    if jobs.is_empty() {
        ui::item(Mark::Note, "The queue is empty");
    }
    for job in jobs {
        match foreground::run(&context.loader, &context.config, &job.target, Attempts::All)? {
            Outcome::Busy => {}
            outcome => return Ok(exit_code(outcome != Outcome::Failed)),
        }
    }
    Ok(ExitCode::SUCCESS)
}
