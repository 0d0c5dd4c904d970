use std::process::ExitCode;

use anyhow::Result;

use super::context::open_state;
use super::ui::{self, Mark};
use crate::ops::unlock::{self, IfHeld, Report};

/// Delete the worker lock that 0.5 left behind
#[derive(clap::Args)]
pub struct Args {
    /// Even if its holder is alive
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match unlock::run(
        &open_state()?,
        if args.force {
            IfHeld::Delete
        } else {
            IfHeld::Refuse
        },
    )? {
        Report::Deleted => ui::item(Mark::Good, "Deleted the lock"),
        Report::HeldByDrain { pid } => {
            ui::item(
                Mark::Warning,
                "This drain's lock cannot go stale, and ends with its process",
            );
            ui::remedy(format!("no job is lost if you run: kill {pid}"));
        }
        Report::NoLock => ui::item(Mark::Note, "There is no lock"),
    }
    Ok(ExitCode::SUCCESS)
}
