use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::context::open_state;
use crate::config::Config;
use crate::git::Repository;
use crate::hooks::TRIGGERS;
use crate::queue::wakeup;
use crate::state::State;
use crate::worker::{detach, follow};
use crate::{error, log};

/// Queue the current repository; git hooks call this
#[derive(clap::Args)]
pub struct Args {
    /// Also start a drain in the background
    #[arg(long)]
    drain: bool,

    /// The hook's name, then git's arguments to it
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "NAME")]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Some(hook) = trigger(&args.words) else { return Ok(ExitCode::SUCCESS) };
    let Ok((repository, _)) = Repository::around(".".as_ref()) else { return Ok(ExitCode::SUCCESS) };
    let state = open_state()?;
    let queued = enqueue(&state, &repository, hook);
    let woken = queued
        .and_then(|queued| if queued && args.drain { detach::start_drain(&state, &repository.top) } else { Ok(()) });
    woken.inspect_err(|failure| {
        log::event("error", format!("{} — {hook}: {}", repository.top, error::with_remedy(failure)));
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The hook's name, if it means that the working tree may have changed.
fn trigger(words: &[OsString]) -> Option<&'static str> {
    let name = TRIGGERS.into_iter().find(|name| words.first().is_some_and(|word| word == name))?;
    // With 0, only git's index changed, as in `git add` and `git status`.
    (name != "post-index-change" || words.get(1)? == "1").then_some(name)
}

/// Returns whether there is anything for a drain to do.
fn enqueue(state: &State, repository: &Repository, hook: &str) -> Result<bool> {
    let config = Config::load();
    let mut queued = false;
    // A submodule's files are also its superproject's.
    for repository in std::iter::successors(Some(repository.clone()), Repository::superproject) {
        // While the config is broken nothing may be lost; the drain sorts these out later.
        if config.as_ref().map_or(Ok(true), |config| follow::is_followed(state, config, &repository))? {
            wakeup::leave(state, &repository.top, hook)?;
            queued = true;
        }
    }
    config.map(|_| queued)
}
