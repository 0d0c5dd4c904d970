use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::model::Extent;
use crate::ops::sync::{self, Request};
use crate::worker::foreground::Attempts;

/// Bring a repository's indexes up to date, and follow it from now on
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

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
    let (provider, extent) = (args.provider.as_deref(), Extent::from(args.full));
    // The log says all that there is to say about each job.
    ui::show_log_on_stdout();
    if !args.all {
        let request = Request {
            provider,
            extent,
            attempts: Attempts::All,
            is_by_hand: true,
        };
        return Ok(exit_code(
            sync::run(&app, &args.repo.folder()?, request)?.is_success(),
        ));
    }
    let Some(drained) = sync::all(&app, provider, extent)? else {
        ui::item(
            Mark::Note,
            "Queued; a drain is already running and will do the work",
        );
        return Ok(ExitCode::SUCCESS);
    };
    super::drain::print(&drained);
    Ok(exit_code(
        drained.parked.is_empty() && drained.errors.is_empty(),
    ))
}
