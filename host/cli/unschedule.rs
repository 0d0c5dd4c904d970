use std::process::ExitCode;

use anyhow::Result;

use super::ui::{self, Mark};
use crate::ops;

/// Undo `schedule`
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    match ops::schedule::uninstall()? {
        true => ui::item(Mark::Good, "Removed the timer"),
        false => ui::item(Mark::Note, "No timer is installed"),
    }
    Ok(ExitCode::SUCCESS)
}
