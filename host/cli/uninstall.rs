use std::process::ExitCode;

use anyhow::Result;

use super::ui::{self, Mark};
use crate::formatting;
use crate::locations::Locations;
use crate::ops::left_behind::{self, Leftover};
use crate::ops::uninstall::{self, Step};
use crate::state::State;

/// Undo `install`, stop every watcher, and say what is left
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let places = Locations::from_environment()?;
    let steps = uninstall::run(&State::new(&places), |step| match step {
        Step::StoppedWatchers(count) => ui::item(
            Mark::Good,
            format!("Stopped {}", formatting::pluralize(*count, "watcher")),
        ),
        Step::RemovedDeclaredHooks => {
            ui::item(Mark::Good, "Removed our hooks from git's global config")
        }
        Step::RestoredHooksPath => {
            ui::item(Mark::Good, "Put the global core.hooksPath back as it was")
        }
    })?;
    if steps
        .iter()
        .all(|step| matches!(step, Step::StoppedWatchers(_)))
    {
        ui::item(Mark::Note, "No global hooks are installed");
    }
    ui::raw("");
    ui::heading("These stay. To remove them all, go in this order:");
    for Leftover {
        what,
        bytes,
        removal,
    } in left_behind::find(&places)
    {
        ui::item(
            Mark::Note,
            bytes.iter().fold(what, |what, bytes| {
                format!("{what} ({})", indicatif::HumanBytes(*bytes))
            }),
        );
        ui::remedy(removal);
    }
    Ok(ExitCode::SUCCESS)
}
