use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::context::{RepoArg, open_app, open_state};
use super::ui::{self, Mark};
use crate::ops::watch::{self, Concern, Method, Tracking};
use crate::{error, log};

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
    /// Be the watcher of a checkout
    #[command(hide = true)]
    Run {
        top: Utf8PathBuf,

        /// End when unused for this long
        #[arg(long, default_value_t = 4 * 3600)]
        max_unused_seconds: u64,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Start { repo } => print(&watch::start(&open_app()?, &repo.folder()?.checkout)?),
        Command::Stop { repo, all } => {
            let folder = (!all).then(|| repo.folder()).transpose()?;
            let stopped = watch::stop(
                &open_state()?,
                folder.as_ref().map(|folder| &folder.checkout),
            )?;
            stopped
                .iter()
                .for_each(|top| ui::item(Mark::Good, format!("Stopped the watcher of {top}")));
            if stopped.is_empty() {
                ui::item(Mark::Note, "No watcher was running");
            }
        }
        Command::Status { json } => match watch::status(&open_app()?, |_| true)? {
            checkouts if json => ui::json(&serde_json::json!({"checkouts": checkouts}))?,
            checkouts if checkouts.is_empty() => {
                ui::item(Mark::Note, "No watcher is running, and nothing is indexed")
            }
            checkouts => checkouts.iter().for_each(print),
        },
        Command::Run {
            top,
            max_unused_seconds,
        } => {
            let ran = open_app()
                .and_then(|app| watch::run(&app, &top, Duration::from_secs(max_unused_seconds)));
            // Nobody reads a watcher's stderr.
            ran.inspect_err(|failure| {
                log::event(
                    "error",
                    format!("{top} — {}", error::format_with_remedy(failure)),
                )
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print(tracking: &Tracking) {
    let (mark, remedy) = match &tracking.method {
        Method::Watched { .. } => (Mark::Good, &None),
        Method::Starting => (Mark::Note, &None),
        Method::Scanned {
            concern: Concern::Failure,
            remedy,
            ..
        } => (Mark::Warning, remedy),
        Method::Scanned { remedy, .. } => (Mark::Note, remedy),
    };
    ui::item(mark, tracking.describe());
    remedy.iter().for_each(ui::remedy);
}
