//! The `watch` commands, which start, stop, list and run the file watchers.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::context::{RepoArg, open_app, open_state};
use super::ui::{self, Mark};
use crate::git::Repository;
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
    /// Start a checkout's watcher, and wait until it is ready
    Start {
        #[command(flatten)]
        repo: RepoArg,
    },
    /// Stop a checkout's watcher, until a sync or search starts another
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
    /// Run a checkout's watcher in this process
    #[command(hide = true)]
    Run {
        // The checkout's top folder.
        top: Utf8PathBuf,

        /// End when unused for this long
        #[arg(long, default_value_t = DEFAULT_MAX_UNUSED_SECONDS)]
        max_unused_seconds: u64,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Start { repo } => start_watcher(&repo)?,
        Command::Stop { all: true, .. } => {
            let every_checkout = None;
            stop_watchers(every_checkout)?;
        }
        Command::Stop { all: false, repo } => {
            let folder = repo.folder()?;
            stop_watchers(Some(&folder.checkout))?;
        }
        Command::Status { json } => list_watchers(json)?,
        Command::Run {
            top,
            max_unused_seconds,
        } => {
            let max_unused = Duration::from_secs(max_unused_seconds);
            if let Err(failure) = run_watcher(&top, max_unused) {
                // Nobody reads a watcher's stderr, so the error is logged too.
                let description = error::format_with_remedy(&failure);
                log::event("error", format!("{top} — {description}"));
                return Err(failure);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn start_watcher(repo: &RepoArg) -> Result<()> {
    let app = open_app()?;
    let folder = repo.folder()?;
    let tracking = watch::start(&app, &folder.checkout)?;
    print_watch_status(&tracking);
    Ok(())
}

/// Stops the watcher of `checkout`, or every watcher if `checkout` is `None`.
fn stop_watchers(checkout: Option<&Repository>) -> Result<()> {
    let state = open_state()?;
    let stopped_checkouts = watch::stop(&state, checkout)?;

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

/// Runs the main loop of the watcher for the checkout at `top`, in this process.
fn run_watcher(top: &Utf8Path, max_unused: Duration) -> Result<()> {
    let app = open_app()?;
    watch::run(&app, top, max_unused)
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
