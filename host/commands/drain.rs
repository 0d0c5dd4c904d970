use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::exit_code;
use crate::app::App;
use crate::commands::context::open_state;
use crate::places::Places;
use crate::provider::Loader;
use crate::ui::{self, Mark};
use crate::worker::drain::{self, Drained};
use crate::{compat, log, words};

/// How long a drain that a hook started keeps trying a busy backend.
const DETACHED_PATIENCE: Duration = Duration::from_secs(600);

/// Work through the queue
#[derive(clap::Args)]
pub struct Args {
    /// A hook started us: stay to retry busy jobs
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    // The hooks of 0.5 start us in a folder that may be about to go.
    crate::places::leave_current_dir()?;
    log::echo_to(Some(ui::log_to_stdout));
    let patience = if args.detached { DETACHED_PATIENCE } else { Duration::ZERO };
    let places = Places::from_environment()?;
    let drained = App::load(&places, Loader::new(&state, Arc::new(ui::Terminal)).into())
        .and_then(|app| {
            app.config.missing_file.iter().for_each(|absence| log::event("error", absence.to_string()));
            drain::run(&app, patience)
        })
        .inspect_err(|error| {
            // Nobody reads the stderr of a drain that a hook or a timer started.
            log::echo_to(None);
            log::event("error", crate::error::with_remedy(error));
        })?;
    match (&drained, compat::worker_lock::holder(&state)) {
        (None, _) => ui::item(Mark::Note, "Another drain is already running, and will do the work"),
        (Some(drained), Some(pid)) if drained.tally.is_empty() => {
            ui::item(
                Mark::Note,
                format!("A codeindex-sync 0.5 drain (pid {pid}) is already running, and holds its queue"),
            );
        }
        (Some(drained), _) => print(drained),
    }
    // A parked job gives 0, as in 0.5: it is on record, and `status` shows it.
    Ok(exit_code(drained.is_none_or(|drained| drained.errors.is_empty())))
}

pub fn print(Drained { tally, parked, errors }: &Drained) {
    let counts: Vec<_> = tally.iter().map(|(outcome, count)| format!("{count} {}", outcome.name())).collect();
    match !parked.is_empty() {
        _ if !errors.is_empty() => {
            let errors = words::count(errors.len(), "error");
            ui::item(Mark::Bad, format!("{}; see `codeindex-sync log`", [counts, vec![errors]].concat().join(", ")));
        }
        _ if counts.is_empty() => ui::item(Mark::Note, "The queue is empty"),
        true => ui::item(Mark::Warning, format!("{}; see `codeindex-sync status`", counts.join(", "))),
        false => ui::item(Mark::Good, counts.join(", ")),
    }
}
