//! The `schedule` and `unschedule` commands, which add and remove the timer that runs `sync --all`.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::ui::{self, Mark};
use crate::ops::schedule;
use crate::scheduler::Scheduler;

/// Run `sync --all` on a timer, for changes that no hook sees
#[derive(clap::Args)]
pub struct ScheduleArgs {
    /// Seconds between runs; at least 10
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(10..))]
    interval: u32,

    /// Print this scheduler's units, and install nothing
    #[arg(long, value_name = "SCHEDULER")]
    print: Option<Scheduler>,
}

pub fn run_schedule(args: ScheduleArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let seconds = args.interval;

    if let Some(scheduler) = args.print {
        let units = schedule::render_units(&app, scheduler, seconds)?;
        ui::print_raw(units.join("\n").trim_end());
        return Ok(ExitCode::SUCCESS);
    }

    schedule::install(&app, seconds, |unit_file| {
        ui::print_item(Mark::Good, format!("Wrote {unit_file}"));
    })?;
    let message = format!("`codeindex-sync sync --all` runs every {seconds} seconds");
    ui::print_item(Mark::Good, message);
    Ok(ExitCode::SUCCESS)
}

/// Undo `schedule`
#[derive(clap::Args)]
pub struct UnscheduleArgs {}

pub fn run_unschedule(_: UnscheduleArgs) -> Result<ExitCode> {
    let was_installed = schedule::uninstall()?;
    if was_installed {
        ui::print_item(Mark::Good, "Removed the timer");
    } else {
        ui::print_item(Mark::Note, "No timer is installed");
    }
    Ok(ExitCode::SUCCESS)
}
