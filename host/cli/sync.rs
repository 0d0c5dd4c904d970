//! The `sync` command, which updates the indexes of one project or of every followed project. A
//! project is *followed* if hooks and `sync --all` keep its indexes up to date.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers::print_gaps;
use super::context::{area_of, open_app};
use super::drain::print_drain_summary;
use super::exit_code;
use super::ui::{self, Mark};
use crate::app::App;
use crate::model::Extent;
use crate::ops::sync::{self, SyncRequest};
use crate::worker::foreground::Attempts;

/// Bring a repository's indexes up to date, and follow it from now on
#[derive(clap::Args)]
pub struct Args {
    /// A folder in the repository, or a folder of repositories [default: the current one]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    repo: Vec<Utf8PathBuf>,

    /// Discard the index and build it again
    #[arg(long)]
    full: bool,

    /// Run only this provider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// Catch up every followed project
    #[arg(long, conflicts_with = "repo")]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    // The log already reports each job, so it serves as this command's output.
    ui::show_log_on_stdout();

    if args.all {
        sync_all_projects(&app, &args)
    } else {
        sync_named_projects(&app, &args)
    }
}

fn sync_named_projects(app: &App, args: &Args) -> Result<ExitCode> {
    let area = area_of(&args.repo)?;
    let request = SyncRequest {
        provider: args.provider.as_deref(),
        extent: Extent::from(args.full),
        // The user waits for the result, so a failed job is retried before the command ends.
        attempts: Attempts::All,
        // Unlike an agent's sync, this one may add the project to a shared server.
        is_from_user: true,
    };
    let report = sync::run(app, &area, request)?;
    print_gaps(&report.gaps)?;
    Ok(exit_code(report.is_success()))
}

fn sync_all_projects(app: &App, args: &Args) -> Result<ExitCode> {
    let extent = Extent::from(args.full);
    // `run_all` queues the jobs, and then drains the queue: it runs the queued jobs. It returns
    // `None` if another process is draining the queue already.
    let Some(summary) = sync::run_all(app, args.provider.as_deref(), extent)? else {
        let message = "Queued; a drain is already running and will do the work";
        ui::print_item(Mark::Note, message);
        return Ok(ExitCode::SUCCESS);
    };

    print_drain_summary(&summary);
    // A job is parked when it has failed and has no attempts left.
    let is_success = summary.parked.is_empty() && summary.errors.is_empty();
    Ok(exit_code(is_success))
}
