use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::context::RepoArg;
use super::{Context, exit_code};
use crate::log::{self, Echo};
use crate::queue::Request;
use crate::state::litter;
use crate::ui::{self, Mark};
use crate::worker::follow::{self, Following};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{Outcome, drain, removal};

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
    let context = Context::new()?;
    let Context { state, config, loader } = &context;
    log::echo_to(Echo::Stdout);
    if args.all {
        return all(&context, &args);
    }
    let (repository, dir) = args.repo.resolve()?;
    let targets = config.targets(args.provider.as_deref(), &repository, &dir)?;
    if targets.is_empty() {
        log::event(
            "skip",
            format!("{} — unclaimed: no provider claims it; see `codeindex-sync claim`", repository.main().top),
        );
    }
    follow::absorb_wakeups(state, config, Some(&repository.top))?;
    let outcomes = foreground::sync(
        loader,
        config,
        &targets,
        Following::for_flag(args.provider.as_deref()),
        args.full,
        Attempts::All,
    )?;
    let not_removed = removal::drop_unlisted_worktrees(loader, config, Some(&repository))?;
    Ok(exit_code(!outcomes.contains(&Outcome::Failed) && not_removed.is_empty()))
}

fn all(context: &Context, args: &Args) -> Result<ExitCode> {
    let Context { state, config, loader } = context;
    let chosen = config.selected(args.provider.as_deref())?;
    for repository in follow::all(state, config)? {
        let targets = follow::targets(state, config, &repository)?;
        for target in targets.iter().filter(|target| chosen.iter().any(|entry| entry.name == target.provider)) {
            context.queue().enqueue(target, if args.full { Request::manual(true) } else { Request::routine(false) })?;
        }
    }
    if args.provider.is_none() {
        litter::delete_damaged(state)?;
    }
    let drained = drain::run(loader, Duration::ZERO)?;
    litter::sweep(state)?;
    let Some(drained) = drained else {
        ui::item(Mark::Note, "Queued; a drain is already running and will do the work");
        return Ok(ExitCode::SUCCESS);
    };
    super::drain::print(&drained);
    Ok(exit_code(drained.parked.is_empty() && drained.errors.is_empty()))
}
