//! The `uninstall` command, which removes what `setup` and `install` added, and lists the files that remain.

use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;

use super::exit_code;
use super::setup::describe_addition;
use super::ui::{self, Mark};
use crate::agents::Removal;
use crate::formatting;
use crate::locations::Locations;
use crate::ops::setup::{self, UndoStep};
use crate::ops::uninstall::{self, UninstallStep};
use crate::state::State;

/// Undo `setup` and `install`, stop every watcher, and say what is left
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let locations = Locations::from_environment()?;
    let state = State::new(&locations);
    let undo_steps = setup::undo(&state)?;
    for step in &undo_steps {
        print_undo_step(step);
    }
    let has_undone_setup = !undo_steps.is_empty();
    let steps = uninstall::run(&state, has_undone_setup, print_step)?;

    // Our hooks are installed either in git's config or through `core.hooksPath`.
    let has_removed_hooks = steps.iter().any(|step| {
        matches!(
            step,
            UninstallStep::RemovedDeclaredHooks | UninstallStep::RestoredHooksPath
        )
    });
    if !has_removed_hooks {
        ui::print_item(Mark::Note, "No global hooks are installed");
    }

    ui::print_blank_line();
    print_leftovers(&locations);
    Ok(exit_code(
        undo_steps.iter().all(|step| step.removal.is_ok()),
    ))
}

fn print_undo_step(step: &UndoStep) {
    let subject = describe_addition(&step.addition);
    let file = &step.file;
    match &step.removal {
        Ok(Removal::Removed) => {
            ui::print_item(Mark::Good, format!("Removed {subject} from {file}"))
        }
        Ok(Removal::AlreadyGone) => {}
        Ok(Removal::KeptUsers) => {
            let message = format!("You have changed {subject} in {file}, so it stays");
            ui::print_item(Mark::Note, message);
        }
        Err(failure) => {
            ui::print_failure(&format!("Cannot remove {subject}"), failure);
        }
    }
}

fn print_step(step: &UninstallStep) {
    match step {
        UninstallStep::StoppedWatchers(count) => {
            let watcher_count = formatting::pluralize(*count, "watcher");
            ui::print_item(Mark::Good, format!("Stopped {watcher_count}"));
        }
        UninstallStep::RemovedDeclaredHooks => {
            ui::print_item(Mark::Good, "Removed our hooks from git's global config");
        }
        UninstallStep::RestoredHooksPath => {
            ui::print_item(Mark::Good, "Put the global core.hooksPath back as it was");
        }
    }
}

/// Lists what `uninstall` does not remove, each item with the way to remove it.
fn print_leftovers(locations: &Locations) {
    ui::print_heading("These stay. To remove them all, go in this order:");
    for leftover in uninstall::find_leftovers(locations) {
        let description = match leftover.bytes {
            Some(bytes) => format!("{} ({})", leftover.description, HumanBytes(bytes)),
            None => leftover.description,
        };
        ui::print_item(Mark::Note, description);
        ui::print_remedy(leftover.removal_command);
    }
}
