//! The `unlock` command, which deletes the worker lock that codeindex-sync 0.5 may have left
//! behind. This version's drain (the process that runs the queued jobs) needs no unlocking, since
//! the kernel releases its lock when it exits.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_state;
use super::ui::{self, Mark};
use crate::ops::unlock::{self, IfHeld, UnlockOutcome};

/// Delete the worker lock that 0.5 left behind
#[derive(clap::Args)]
pub struct Args {
    /// Delete the lock even while a drain is running
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let if_held = if args.force {
        IfHeld::Delete
    } else {
        IfHeld::Refuse
    };

    match unlock::run(&state, if_held)? {
        UnlockOutcome::Deleted => ui::print_item(Mark::Good, "Deleted the lock"),
        UnlockOutcome::HeldByDrain { pid } => {
            let message = "This drain's lock cannot go stale, and ends with its process";
            ui::print_item(Mark::Warning, message);
            ui::print_remedy(format!("no job is lost if you run: kill {pid}"));
        }
        UnlockOutcome::NoLock => ui::print_item(Mark::Note, "There is no lock"),
    }
    Ok(ExitCode::SUCCESS)
}
