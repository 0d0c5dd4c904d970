use std::process::ExitCode;

use anyhow::Result;

use crate::scheduler::Scheduler;
use crate::ui::{self, Mark};

/// Undo `schedule`
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    if Scheduler::NATIVE.files()?.iter().any(|file| file.exists()) {
        Scheduler::NATIVE.remove()?;
        ui::item(Mark::Good, "Removed the timer");
    } else {
        ui::item(Mark::Note, "No timer is installed");
    }
    Ok(ExitCode::SUCCESS)
}
