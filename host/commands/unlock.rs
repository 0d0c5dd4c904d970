use std::process::ExitCode;

use anyhow::Result;

use crate::commands::context::open_state;
use crate::compat;
use crate::error::problem;
use crate::ui::{self, Mark};
use crate::worker::drain;

/// Delete the worker lock that 0.5 left behind
#[derive(clap::Args)]
pub struct Args {
    /// Even if its holder is alive
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let (old_lock, ours) = (compat::worker_lock::taken_at(&state), drain::worker(&state)?.map(|worker| worker.pid));
    if let Some(pid) = compat::worker_lock::holder(&state).or(ours).filter(|_| !args.force) {
        return Err(problem(format!("a running drain (pid {pid}) holds the lock"), "wait for it, or add --force"));
    }
    if old_lock.is_some() {
        compat::worker_lock::delete(&state)?;
        ui::item(Mark::Good, "Deleted the lock");
    } else if let Some(pid) = ours {
        ui::item(Mark::Warning, "This drain's lock cannot go stale, and ends with its process");
        ui::remedy(format!("no job is lost if you run: kill {pid}"));
    } else {
        ui::item(Mark::Note, "There is no lock");
    }
    Ok(ExitCode::SUCCESS)
}
