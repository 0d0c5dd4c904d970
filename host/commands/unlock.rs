use std::process::ExitCode;

use anyhow::Result;

use super::context::open_state;
use crate::error::problem;
use crate::queue::legacy;
use crate::state::files;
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
    let (old_lock, ours) = (legacy::lock_dir(&state), drain::worker(&state)?.map(|worker| worker.pid));
    if let Some(pid) = legacy::lock_holder(&state).map(i32::cast_unsigned).or(ours).filter(|_| !args.force) {
        return Err(problem(format!("a running drain (pid {pid}) holds the lock"), "wait for it, or add --force"));
    }
    if old_lock.exists() {
        files::remove_dir(&old_lock)?;
        ui::item(Mark::Good, "Deleted the lock");
    } else if let Some(pid) = ours {
        ui::item(Mark::Warning, "This drain's lock cannot go stale, and ends with its process");
        ui::remedy(format!("no job is lost if you run: kill {pid}"));
    } else {
        ui::item(Mark::Note, "There is no lock");
    }
    Ok(ExitCode::SUCCESS)
}
