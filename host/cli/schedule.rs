use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::ui::{self, Mark};
use crate::ops;
use crate::scheduler::Scheduler;

/// Run `sync --all` on a timer, for changes that no hook sees
#[derive(clap::Args)]
pub struct Args {
    /// Seconds between runs; at least 10
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(10..))]
    interval: u32,

    /// Print this scheduler's units, and install nothing
    #[arg(long, value_name = "SCHEDULER")]
    print: Option<Scheduler>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    if let Some(scheduler) = args.print {
        ui::raw(
            ops::schedule::units(&app, scheduler, args.interval)?
                .join("\n")
                .trim_end(),
        );
    } else {
        ops::schedule::install(&app, args.interval, |file| {
            ui::item(Mark::Good, format!("Wrote {file}"))
        })?;
        ui::item(
            Mark::Good,
            format!(
                "`codeindex-sync sync --all` runs every {} seconds",
                args.interval
            ),
        );
    }
    Ok(ExitCode::SUCCESS)
}
