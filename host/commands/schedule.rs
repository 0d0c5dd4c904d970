use std::process::ExitCode;

use anyhow::Result;

use super::context::{checkout_here, open_app};
use crate::error::problem;
use crate::mcp::launch;
use crate::scheduler::{Scheduler, Task};
use crate::state::files;
use crate::ui::{self, Mark};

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
    let path = launch::search_path(&app.state, checkout_here().as_deref());
    let task = Task::new(args.interval, path.to_string_lossy().into())?;
    if let Some(scheduler) = args.print {
        ui::raw(scheduler.units(&task).join("\n").trim_end());
        return Ok(ExitCode::SUCCESS);
    }
    let scheduler = Scheduler::NATIVE;
    for (file, unit) in scheduler.files()?.iter().zip(scheduler.units(&task)) {
        files::write(file, unit)?;
        ui::item(Mark::Good, format!("Wrote {file}"));
    }
    scheduler.activate().map_err(|failure| {
        problem(
            format!("the timer could not be started: {failure:#}"),
            "run this in a login session, or run `codeindex-sync sync --all` from cron",
        )
    })?;
    ui::item(Mark::Good, format!("`codeindex-sync sync --all` runs every {} seconds", args.interval));
    Ok(ExitCode::SUCCESS)
}
