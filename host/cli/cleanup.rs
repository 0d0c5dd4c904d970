//! The `cleanup` command, which lists or removes the indexes that are no longer needed.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::exit_code;
use super::remove::{format_remove_command, print_dropped_index};
use super::ui::{self, Mark};
use crate::error::{self, shell_quote};
use crate::ops::RemovalMode;
use crate::ops::cleanup::{self, CleanupStep};

/// Find the indexes of deleted projects, and those whose removal failed
#[derive(clap::Args)]
pub struct Args {
    /// Remove them
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let mode = if args.apply {
        RemovalMode::Apply
    } else {
        RemovalMode::List
    };
    let steps = cleanup::run(&app, mode, print_step)?;

    // These two steps report no index of a project that is known to be deleted.
    let is_nothing_found = steps.iter().all(|step| {
        matches!(
            step,
            CleanupStep::NoListing(_) | CleanupStep::MaybeUnmounted { .. }
        )
    });
    let has_removable_index = steps
        .iter()
        .any(|step| matches!(step, CleanupStep::Removable { .. }));
    if is_nothing_found {
        ui::print_item(Mark::Good, "No index belongs to a deleted project");
    } else if has_removable_index {
        ui::print_remedy("remove them with: codeindex-sync cleanup --apply");
    }

    let has_failure = steps.iter().any(CleanupStep::is_failure);
    Ok(exit_code(!has_failure))
}

fn print_step(step: &CleanupStep) {
    match step {
        CleanupStep::NoListing(reason) => {
            let message = format!("{reason}, so only our own records are checked");
            ui::print_item(Mark::Note, message);
        }
        CleanupStep::ListingFailed { provider, failure } => {
            let message = format!("{provider} could not list its projects: {failure}");
            ui::print_item(Mark::Bad, message);
        }
        CleanupStep::MaybeUnmounted {
            target,
            should_name_provider,
        } => {
            let message = format!(
                "{}: keeping {}, whose volume may just not be mounted",
                target.provider, target.project
            );
            ui::print_item(Mark::Note, message);

            let command = if *should_name_provider {
                format_remove_command(target)
            } else {
                // `--provider` would delete a shared server's index for all its users, and is
                // rejected for a provider that is not configured.
                format!("codeindex-sync remove {}", shell_quote(&target.project))
            };
            ui::print_remedy(format!("if it is gone for good: {command}"));
        }
        CleanupStep::Removable { target, reason } => {
            let message = format!("{}: {} {reason}", target.provider, target.project);
            ui::print_item(Mark::Warning, message);
        }
        CleanupStep::Dropped(dropped) => print_dropped_index(dropped),
        CleanupStep::Shared {
            target,
            other_project,
        } => {
            let message = format!(
                "{}: keeping {}: {other_project} uses the same index",
                target.provider, target.project
            );
            ui::print_item(Mark::Note, message);
        }
        CleanupStep::RemovalFailed(failure) => {
            ui::print_item(Mark::Bad, error::format_with_remedy(failure))
        }
    }
}
