use std::process::ExitCode;

use anyhow::Result;

use super::ui::{self, Mark};
use crate::ops::uninstall::{self, Step};
use crate::places::Places;
use crate::state::State;
use crate::words;

/// Undo `install`, and stop every watcher
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let steps = uninstall::run(&State::at(&Places::from_environment()?), |step| match step {
        Step::StoppedWatchers(count) => ui::item(Mark::Good, format!("Stopped {}", words::count(*count, "watcher"))),
        Step::RemovedDeclaredHooks => ui::item(Mark::Good, "Removed our hooks from git's global config"),
        Step::RestoredHooksPath => ui::item(Mark::Good, "Put the global core.hooksPath back as it was"),
    })?;
    if steps.iter().all(|step| matches!(step, Step::StoppedWatchers(_))) {
        ui::item(Mark::Note, "No global hooks are installed");
    }
    Ok(ExitCode::SUCCESS)
}
