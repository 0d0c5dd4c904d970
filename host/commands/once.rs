use std::process::ExitCode;

use anyhow::Result;

use super::{Context, exit_code};
use crate::log::{self, Echo};
use crate::ui::{self, Mark};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, follow};

/// Run the oldest queued job
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let context = Context::new()?;
    log::echo_to(Echo::Stdout);
    follow::absorb_wakeups(&context.state, &context.config, None)?;
    let Some(job) = context.queue().jobs()?.into_iter().next() else {
        ui::item(Mark::Note, "The queue is empty");
        return Ok(ExitCode::SUCCESS);
    };
    Ok(exit_code(foreground::run(&context.loader, &context.config, &job.target, Attempts::All)? != Outcome::Failed))
}
