use std::process::ExitCode;

use anyhow::Result;

use super::ui::{self, Mark};
use crate::ops::uninstall::{self, Step};

/// Undo `install`
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let steps = uninstall::run(|step| match step {
        Step::RemovedDeclaredHooks => ui::item(Mark::Good, "Removed our hooks from git's global config"),
        Step::RestoredHooksPath => ui::item(Mark::Good, "Put the global core.hooksPath back as it was"),
    })?;
    if steps.is_empty() {
        ui::item(Mark::Note, "No global hooks are installed");
    }
    Ok(ExitCode::SUCCESS)
}
