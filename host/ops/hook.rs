//! What a git hook does: it leaves a wake-up for the current checkout, and starts a drain. Git is
//! waiting meanwhile, so this takes no lock and loads no plugin.

use std::ffi::OsString;

use anyhow::Result;

use super::Folder;
use crate::git::{GitProcess, Repository};
use crate::hooks::TRIGGERS;
use crate::locations::Locations;
use crate::mcp::launch::SERVED_PROJECT_VARIABLE;
use crate::queue::wakeup;
use crate::state::State;
use crate::worker::{detach, follow};
use crate::{app, error, log};

/// The one hook that git runs in the middle of a command, and not at its end.
const INDEX_CHANGE: &str = "post-index-change";

pub struct Request<'a> {
    /// The hook's name, then git's arguments to it.
    pub words: &'a [OsString],
    /// The git process that ran the hook. None if an earlier version wrote the hook.
    pub git: Option<GitProcess>,
    pub starts_drain: bool,
}

pub fn run(places: &Locations, request: Request) -> Result<()> {
    let Some(hook) = hook_that_changed_files(&request) else {
        return Ok(());
    };
    let Some(Folder { checkout, .. }) =
        Folder::current().filter(|folder| !is_run_by_own_job(&folder.checkout))
    else {
        return Ok(());
    };
    let state = app::open_state(places)?;
    let wake = || {
        let has_work = leave_wakeups(
            places,
            &state,
            &checkout,
            hook,
            request.git.filter(|_| hook == INDEX_CHANGE),
        )?;
        if has_work && request.starts_drain {
            detach::start_drain(&state, &checkout.top).map(drop)
        } else {
            Ok(())
        }
    };
    // The hook's script throws our output away, so only the log can tell of a failure.
    wake().inspect_err(|failure| {
        log::event(
            "error",
            format!(
                "{} — {hook}: {}",
                checkout.top,
                error::format_with_remedy(failure)
            ),
        )
    })
}

/// The hook's name, if its running means that the working tree may have changed.
fn hook_that_changed_files(Request { words, git, .. }: &Request) -> Option<&'static str> {
    let name = TRIGGERS
        .into_iter()
        .find(|name| words.first().is_some_and(|word| word == name))?;
    // Git passes 1 if it changed files, and 0 if it changed only its index, as `git add` does.
    // `git sparse-checkout` passes 0 though it changes files.
    let changed_files = || {
        words.get(1).is_some_and(|flag| flag == "1")
            || git.is_some_and(|git| git.has_argument("sparse-checkout"))
    };
    (name != INDEX_CHANGE || changed_files()).then_some(name)
}

/// Whether the hook fired in a git command that our own server ran on the repository that it is
/// indexing. Waking for that would queue the project again for ever.
fn is_run_by_own_job(checkout: &Repository) -> bool {
    let project = std::env::var(SERVED_PROJECT_VARIABLE)
        .ok()
        .filter(|project| !project.is_empty());
    project
        .and_then(|project| Repository::find(project.as_ref()))
        .is_some_and(|own| own.common_dir == checkout.common_dir)
}

/// Leaves a wake-up for the checkout and each of its superprojects, if followed. Returns whether it left any.
fn leave_wakeups(
    places: &Locations,
    state: &State,
    checkout: &Repository,
    hook: &str,
    unfinished_git: Option<GitProcess>,
) -> Result<bool> {
    let config = app::load_config(places);
    let mut has_left_one = false;
    // A submodule's files are also its superproject's.
    for checkout in std::iter::successors(Some(checkout.clone()), Repository::superproject) {
        // With a broken config we cannot tell what is followed, so a later drain decides.
        if config.as_ref().map_or(Ok(true), |config| {
            follow::is_followed(state, config, &checkout)
        })? {
            wakeup::write(state, &checkout.top, hook, unfinished_git)?;
            has_left_one = true;
        }
    }
    config.map(|_| has_left_one)
}
