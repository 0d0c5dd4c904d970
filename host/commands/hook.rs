use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::commands::context::open_state;
use crate::git::{GitProcess, Repository};
use crate::hooks::TRIGGERS;
use crate::mcp::launch::SERVED_PROJECT;
use crate::places::Places;
use crate::queue::wakeup;
use crate::state::State;
use crate::worker::{detach, follow};
use crate::{error, log};

/// The one hook that git runs in the middle of a command.
const INDEX_CHANGE: &str = "post-index-change";

/// Queue the current repository; git hooks call this
#[derive(clap::Args)]
pub struct Args {
    /// Also start a drain in the background
    #[arg(long)]
    drain: bool,

    /// The id of the git process that runs the hook
    #[arg(long, hide = true)]
    git_pid: Option<i32>,

    /// The hook's name, then git's arguments to it
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "NAME")]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let git = args.git_pid.map(GitProcess);
    let Some(hook) = trigger(&args.words, git) else { return Ok(ExitCode::SUCCESS) };
    let Ok((repository, _)) = Repository::around(".".as_ref()) else { return Ok(ExitCode::SUCCESS) };
    if is_run_by_its_own_job(&repository) {
        return Ok(ExitCode::SUCCESS);
    }
    let state = open_state()?;
    let queued = enqueue(&state, &repository, hook, git.filter(|_| hook == INDEX_CHANGE));
    let woken = queued
        .and_then(|queued| if queued && args.drain { detach::start_drain(&state, &repository.top) } else { Ok(()) });
    woken.inspect_err(|failure| {
        log::event("error", format!("{} — {hook}: {}", repository.top, error::with_remedy(failure)));
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The hook's name, if it means that the working tree may have changed.
fn trigger(words: &[OsString], git: Option<GitProcess>) -> Option<&'static str> {
    let name = TRIGGERS.into_iter().find(|name| words.first().is_some_and(|word| word == name))?;
    // With 0, only git's index changed, as in `git add`; but `git sparse-checkout` passes 0 too.
    let changed_files =
        || words.get(1).is_some_and(|flag| flag == "1") || git.is_some_and(|git| git.has_argument("sparse-checkout"));
    (name != INDEX_CHANGE || changed_files()).then_some(name)
}

/// A server that runs git in its project would otherwise queue itself again, for ever.
fn is_run_by_its_own_job(repository: &Repository) -> bool {
    let project = std::env::var(SERVED_PROJECT).ok().filter(|project| !project.is_empty());
    project
        .and_then(|project| Repository::find(project.as_ref()))
        .is_some_and(|own| own.common_dir == repository.common_dir)
}

/// Returns whether there is anything for a drain to do.
fn enqueue(state: &State, repository: &Repository, hook: &str, unfinished_git: Option<GitProcess>) -> Result<bool> {
    let config = crate::app::load_config(&Places::from_environment()?);
    let mut queued = false;
    // A submodule's files are also its superproject's.
    for repository in std::iter::successors(Some(repository.clone()), Repository::superproject) {
        // While the config is broken nothing may be lost; the drain sorts these out later.
        if config.as_ref().map_or(Ok(true), |config| follow::is_followed(state, config, &repository))? {
            wakeup::leave(state, &repository.top, hook, unfinished_git)?;
            queued = true;
        }
    }
    config.map(|_| queued)
}
