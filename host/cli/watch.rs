//! The `watch` commands, which start, stop, list and run the file watchers.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::context::{RepoArg, open_app, open_state};
use super::ui::{self, Mark};
use crate::ops::Area;
use crate::ops::watch::{self, CheckoutTracking, ScanConcern, TrackingMethod};
use crate::{error, log};

/// By default, a watcher exits after four hours without use.
const DEFAULT_MAX_UNUSED_SECONDS: u64 = 4 * 60 * 60;

/// Start, stop or list the watchers that spare searches from scanning
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start the watcher of a checkout or a folder of them, and wait until it is ready
    Start {
        #[command(flatten)]
        repo: RepoArg,
    },
    /// Stop the watcher of a checkout or a folder of them, until a sync or search starts another
    Stop {
        #[command(flatten)]
        repo: RepoArg,

        /// Stop every watcher
        #[arg(long, conflicts_with = "repo")]
        all: bool,
    },
    /// Show which checkouts are watched, and why the others are scanned
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run a watcher in this process
    #[command(hide = true)]
    Run {
        // The top folder of each checkout.
        #[arg(required = true)]
        tops: Vec<Utf8PathBuf>,

        /// End when unused for this long
        #[arg(long, default_value_t = DEFAULT_MAX_UNUSED_SECONDS)]
        max_unused_seconds: u64,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Start { repo } => return start_watcher(&repo),
        Command::Stop { all: true, .. } => {
            let every_checkout = None;
            stop_watchers(every_checkout)?;
        }
        Command::Stop { all: false, repo } => {
            stop_watchers(Some(&Area::at(&repo.path())?.checkout_tops()))?;
        }
        Command::Status { json } => list_watchers(json)?,
        Command::Run {
            tops,
            max_unused_seconds,
        } => {
            let max_unused = Duration::from_secs(max_unused_seconds);
            if let Err(failure) = run_watcher(&tops, max_unused) {
                // Nobody reads a watcher's stderr, so the error is logged too.
                let description = error::format_with_remedy(&failure);
                log::event("error", format!("{} — {description}", tops[0]));
                return Err(failure);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn start_watcher(repo: &RepoArg) -> Result<ExitCode> {
    let app = open_app()?;
    let tops = Area::at(&repo.path())?.checkout_tops();
    let mut failures = Vec::new();
    for result in watch::start(&app, &tops)? {
        match result {
            Ok(tracking) => print_watch_status(&tracking),
            Err(failure) => failures.push(failure),
        }
    }

    let Some(last_failure) = failures.pop() else {
        return Ok(ExitCode::SUCCESS);
    };
    for failure in &failures {
        ui::print_error(failure);
    }
    Err(last_failure)
}

/// Stops the watchers of the checkouts at `tops`, or every watcher if `tops` is `None`.
fn stop_watchers(tops: Option<&[Utf8PathBuf]>) -> Result<()> {
    let state = open_state()?;
    let stopped_checkouts = watch::stop(&state, tops)?;

    if stopped_checkouts.is_empty() {
        ui::print_item(Mark::Note, "No watcher was running");
    }
    for top in &stopped_checkouts {
        ui::print_item(Mark::Good, format!("Stopped the watcher of {top}"));
    }
    Ok(())
}

/// Prints the status of every checkout that has an index or a watcher.
fn list_watchers(is_json: bool) -> Result<()> {
    let app = open_app()?;
    let include_every_checkout = |_: &Utf8Path| true;
    let checkouts = watch::status(&app, include_every_checkout)?;

    if is_json {
        return ui::print_json(&json!({"checkouts": checkouts}));
    }
    if checkouts.is_empty() {
        ui::print_item(Mark::Note, "No watcher is running, and nothing is indexed");
    }
    for tracking in &checkouts {
        print_watch_status(tracking);
    }
    Ok(())
}

fn run_watcher(tops: &[Utf8PathBuf], max_unused: Duration) -> Result<()> {
    let app = open_app()?;
    watch::run(&app, tops, max_unused)
}

/// Prints how changes in a checkout are found, by a watcher or by scanning its files, with the
/// remedy if there is one.
pub fn print_watch_status(tracking: &CheckoutTracking) {
    let description = tracking.describe();
    match &tracking.method {
        TrackingMethod::Watched { .. } => ui::print_item(Mark::Good, description),
        TrackingMethod::Starting => ui::print_item(Mark::Note, description),
        TrackingMethod::Scanned {
            concern, remedy, ..
        } => {
            let has_watcher_failed = *concern == ScanConcern::Failure;
            let mark = if has_watcher_failed {
                Mark::Warning
            } else {
                Mark::Note
            };
            ui::print_item(mark, description);
            if let Some(remedy) = remedy {
                ui::print_remedy(remedy);
            }
        }
    }
}
