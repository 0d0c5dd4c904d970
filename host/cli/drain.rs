//! The `drain` command, which runs the queued jobs and prints a summary. One such run is called
//! a *drain*.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_loader;
use super::exit_code;
use super::ui::{self, Mark};
use crate::locations::Locations;
use crate::ops::drain::{self, DrainOutcome, StartedBy};
use crate::worker::drain::DrainSummary;
use crate::{error, formatting, log};

/// Work through the queue
#[derive(clap::Args)]
pub struct Args {
    /// A hook started this drain, so keep running to retry the jobs whose backend is busy
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let locations = Locations::from_environment()?;
    let loader = open_loader()?;
    let started_by = if args.detached {
        StartedBy::Hook
    } else {
        StartedBy::User
    };

    ui::show_log_on_stdout();
    let outcome = match drain::run(&locations, loader, started_by) {
        Ok(outcome) => outcome,
        Err(failure) => {
            // Nobody reads the stderr of a drain that a hook or a scheduler started, so the error
            // is logged too. Stop copying the log to stdout first, or a terminal would show the
            // error twice.
            ui::stop_showing_log();
            log::event("error", error::format_with_remedy(&failure));
            return Err(failure);
        }
    };

    match outcome {
        DrainOutcome::LeftToOtherDrain => {
            let message = "Another drain is already running, and will do the work";
            ui::print_item(Mark::Note, message);
            Ok(ExitCode::SUCCESS)
        }
        DrainOutcome::Drained(summary) => {
            print_drain_summary(&summary);
            // A parked job, which has no attempts left, does not fail the drain: the job is stored,
            // and `status` shows it.
            Ok(exit_code(summary.errors.is_empty()))
        }
    }
}

/// Prints one line that counts the attempts by outcome, the jobs that were postponed because their
/// server is busy, and the errors.
pub fn print_drain_summary(summary: &DrainSummary) {
    let mut counts = Vec::new();
    for (outcome, count) in &summary.outcome_counts {
        counts.push(format!("{count} {}", outcome.name()));
    }
    if !summary.postponed.is_empty() {
        let count = summary.postponed.len();
        counts.push(format!("{count} left until a busy server's Retry-After"));
    }
    if !summary.errors.is_empty() {
        counts.push(formatting::pluralize(summary.errors.len(), "error"));
    }
    let line = counts.join(", ");

    if counts.is_empty() {
        ui::print_item(Mark::Note, "The queue is empty");
    } else if !summary.errors.is_empty() {
        ui::print_item(Mark::Bad, format!("{line}; see `codeindex-sync log`"));
    } else if !summary.parked.is_empty() {
        ui::print_item(
            Mark::Warning,
            format!("{line}; see `codeindex-sync status`"),
        );
    } else {
        ui::print_item(Mark::Good, line);
    }
}
