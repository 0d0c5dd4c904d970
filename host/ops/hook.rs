//! The `hook` operation, which our git hooks run. It writes a [`wakeup`] file, which records that
//! the current checkout has changed, and starts a `drain` process, which turns wake-ups into jobs
//! and runs them. Git waits for the hook, so this code takes no lock and loads no plugin.

use std::ffi::OsString;

use anyhow::Result;
use camino::Utf8Path;

use super::Folder;
use crate::git::{GitProcess, Repository};
use crate::hooks::TRIGGERS;
use crate::locations::Locations;
use crate::mcp::launch::SERVED_PROJECT_VARIABLE;
use crate::queue::wakeup;
use crate::state::State;
use crate::worker::{detach, follow};
use crate::{app, error, log};

/// The only one of our hooks that git runs in the middle of a command. The others run at its end.
const POST_INDEX_CHANGE: &str = "post-index-change";

/// One call of a git hook.
pub struct HookRequest<'a> {
    /// The hook's name, followed by git's arguments to the hook.
    pub name_and_arguments: &'a [OsString],
    /// The git process that ran the hook. It is `None` for a hook that version 1.0.0 of this
    /// program wrote, which does not pass git's pid.
    pub git: Option<GitProcess>,
    /// Whether to start a drain in the background if a wake-up was written.
    pub starts_drain: bool,
}

/// Handles one call of a git hook. Does nothing if git cannot have changed the working tree, or if
/// one of our own jobs ran the git command.
pub fn run(locations: &Locations, request: HookRequest) -> Result<()> {
    let Some(hook_name) = trigger_name(&request) else {
        return Ok(());
    };
    if hook_name == POST_INDEX_CHANGE && !index_change_affects_files(&request) {
        return Ok(());
    }
    let Some(folder) = Folder::current() else {
        return Ok(());
    };
    let checkout = &folder.checkout;
    if is_caused_by_own_job(checkout) {
        return Ok(());
    }

    let state = app::open_state(locations)?;
    let result = write_wakeups_and_start_drain(locations, &state, checkout, hook_name, &request);
    if let Err(failure) = &result {
        // The hook's script discards our output, so the log is the only place to report a failure.
        let message = error::format_with_remedy(failure);
        log::event(
            "error",
            format!("{} — {hook_name}: {message}", checkout.top),
        );
    }
    result
}

/// Returns the hook's name, or `None` if the hook is not one of `TRIGGERS`.
fn trigger_name(request: &HookRequest) -> Option<&'static str> {
    let name = request.name_and_arguments.first()?.to_str()?;
    TRIGGERS.into_iter().find(|trigger| *trigger == name)
}

/// Returns whether a call of the `post-index-change` hook means that the working tree has changed.
fn index_change_affects_files(request: &HookRequest) -> bool {
    // Git passes 1 if it changed files, and 0 if it changed only its index, as `git add` does.
    if let [_hook_name, changed_files_flag, ..] = request.name_and_arguments
        && changed_files_flag == "1"
    {
        return true;
    }

    // `git sparse-checkout` passes 0 although it changes files.
    request
        .git
        .is_some_and(|git| git.has_argument("sparse-checkout"))
}

/// Returns whether the git command was run by a server that is indexing this repository for us. A
/// wake-up for such a command would make each job queue another job, without end.
fn is_caused_by_own_job(checkout: &Repository) -> bool {
    let Ok(served_project) = std::env::var(SERVED_PROJECT_VARIABLE) else {
        return false;
    };
    if served_project.is_empty() {
        return false;
    }

    match Repository::find(Utf8Path::new(&served_project)) {
        Some(served_repository) => served_repository.common_dir == checkout.common_dir,
        None => false,
    }
}

/// Writes a wake-up for each of `checkout` and its superprojects that is *followed*, which means
/// that hooks keep it indexed. If any was written and the request asks for a drain, starts a drain.
fn write_wakeups_and_start_drain(
    locations: &Locations,
    state: &State,
    checkout: &Repository,
    hook_name: &str,
    request: &HookRequest,
) -> Result<()> {
    // If git is still in the middle of its command, the job must wait for git to exit.
    let unfinished_git = if hook_name == POST_INDEX_CHANGE {
        request.git
    } else {
        None
    };
    let affected_checkouts = checkout_and_superprojects(checkout);

    let config = match app::load_config(locations) {
        Ok(config) => config,
        Err(failure) => {
            // Without the config we cannot tell what is followed, so every checkout gets a wake-up,
            // and a later drain decides. No drain is started, since it would fail in the same way.
            for affected in &affected_checkouts {
                wakeup::write(state, &affected.top, hook_name, unfinished_git)?;
            }
            return Err(failure);
        }
    };

    let mut has_written_wakeup = false;
    for affected in &affected_checkouts {
        if follow::is_followed(state, &config, affected)? {
            wakeup::write(state, &affected.top, hook_name, unfinished_git)?;
            has_written_wakeup = true;
        }
    }

    if has_written_wakeup && request.starts_drain {
        detach::start_drain(state, &checkout.top)?;
    }
    Ok(())
}

/// Returns `checkout`, followed by each repository that contains it as a submodule, innermost
/// first. A submodule's files also belong to those superprojects.
fn checkout_and_superprojects(checkout: &Repository) -> Vec<Repository> {
    let mut checkouts = Vec::new();
    let mut next_checkout = Some(checkout.clone());
    while let Some(current) = next_checkout {
        next_checkout = current.superproject();
        checkouts.push(current);
    }
    checkouts
}
