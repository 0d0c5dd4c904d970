use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use crate::app::App;
use crate::log;
use crate::model::Trigger;
use crate::state::leftovers;
use crate::ui::{self, Mark};
use crate::worker::follow::{self, Following};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, discovery, drain, intake, removal};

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
    let App { state, config, loader: _, .. } = &app;
    log::echo_to(Some(ui::log_to_stdout));
    if args.all {
        return all(&app, &args);
    }
    let (repository, dir) = args.repo.resolve()?;
    let targets = config.targets(args.provider.as_deref(), &repository, &dir)?;
    if targets.is_empty() {
        log::event(
            "skip",
            format!("{} — unclaimed: no provider claims it; see `codeindex-sync claim`", repository.main().top),
        );
    }
    intake::enqueue_wakeups(&app, Some(&repository.top))?;
    targets
        .iter()
        .try_for_each(|target| follow::start(state, target, Following::for_flag(args.provider.as_deref())))?;
    let outcomes = foreground::sync(&app, &targets, args.full.into(), Attempts::All)?;
    let not_removed = removal::drop_unlisted_worktrees(&app, Some(&repository))?;
    Ok(exit_code(!outcomes.contains(&Outcome::Failed) && not_removed.is_empty()))
}

fn all(app: &App, args: &Args) -> Result<ExitCode> {
    let App { state, config, loader: _, .. } = app;
    let chosen = config.selected(args.provider.as_deref())?;
    for repository in discovery::followed(state, config)? {
        let targets = follow::targets(state, config, &repository)?;
        for target in targets.iter().filter(|target| chosen.iter().any(|entry| entry.name == target.provider)) {
            app.queue().request(target, if args.full { Trigger::User } else { Trigger::Timer }, args.full.into())?;
        }
    }
    if args.provider.is_none() {
        leftovers::delete_damaged(state)?;
    }
    let drained = drain::run(app, Duration::ZERO)?;
    leftovers::sweep(state)?;
    let Some(drained) = drained else {
        ui::item(Mark::Note, "Queued; a drain is already running and will do the work");
        return Ok(ExitCode::SUCCESS);
    };
    super::drain::print(&drained);
    Ok(exit_code(drained.parked.is_empty() && drained.errors.is_empty()))
}
