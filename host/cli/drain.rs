use std::process::ExitCode;

use anyhow::Result;

use super::context::open_loader;
use super::exit_code;
use super::ui::{self, Mark};
use crate::locations::Locations;
use crate::ops::drain::{self, Report, StartedBy};
use crate::worker::drain::Drained;
use crate::{error, formatting, log};

/// Work through the queue
#[derive(clap::Args)]
pub struct Args {
    /// A hook started us: stay to retry busy jobs
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (places, loader) = (Locations::from_environment()?, open_loader()?);
    let started_by = if args.detached {
        StartedBy::Hook
    } else {
        StartedBy::User
    };
    ui::show_log_on_stdout();
    let report = drain::run(&places, loader, started_by).inspect_err(|failure| {
        // Nobody reads the stderr of a drain that a hook or a timer started, so the log gets the error too.
        ui::stop_showing_log();
        log::event("error", error::format_with_remedy(failure));
    })?;
    match report {
        Report::LeftToOtherDrain => ui::item(
            Mark::Note,
            "Another drain is already running, and will do the work",
        ),
        Report::LeftToOldDrain { pid } => ui::item(
            Mark::Note,
            format!(
                "A codeindex-sync 0.5 drain (pid {pid}) is already running, and holds its queue"
            ),
        ),
        Report::Drained(drained) => {
            print(&drained);
            // A job that was parked is no failure of the drain: it is on record, and `status` shows it.
            return Ok(exit_code(drained.errors.is_empty()));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print(
    Drained {
        tally,
        parked,
        put_off,
        errors,
    }: &Drained,
) {
    let mut counts: Vec<_> = tally
        .iter()
        .map(|(outcome, count)| format!("{count} {}", outcome.name()))
        .collect();
    counts.extend(
        (!put_off.is_empty())
            .then(|| format!("{} left until a busy server's Retry-After", put_off.len())),
    );
    match !parked.is_empty() {
        _ if !errors.is_empty() => {
            let errors = formatting::pluralize(errors.len(), "error");
            ui::item(
                Mark::Bad,
                format!(
                    "{}; see `codeindex-sync log`",
                    [counts, vec![errors]].concat().join(", ")
                ),
            );
        }
        _ if counts.is_empty() => ui::item(Mark::Note, "The queue is empty"),
        true => ui::item(
            Mark::Warning,
            format!("{}; see `codeindex-sync status`", counts.join(", ")),
        ),
        false => ui::item(Mark::Good, counts.join(", ")),
    }
}
