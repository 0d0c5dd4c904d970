//! Lists a repository's worktrees, and removes those that are finished with.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Action, Steps};
use crate::app::App;
use crate::git::worktrees::{self, Worktree};
use crate::git::{Git, Repository};
use crate::worker::removal;

pub enum Step {
    Pruned,
    Listed(Vec<Worktree>),
    /// The worktree's upstream branch is gone, but removing the worktree would lose something.
    Kept {
        path: Utf8PathBuf,
        branch: String,
        reason: String,
    },
    /// A worktree that `Action::Apply` would remove.
    Removable {
        path: Utf8PathBuf,
        branch: String,
    },
    Removed {
        path: Utf8PathBuf,
        branch: String,
    },
    RemovalFailed(anyhow::Error),
    NothingToRemove,
    /// The index of a worktree that is gone could not be dropped. This is the line in the log.
    IndexLeft(String),
}

impl Step {
    pub fn is_failure(&self) -> bool {
        matches!(self, Step::RemovalFailed(_) | Step::IndexLeft(_))
    }
}

pub enum Request {
    List,
    /// Make git forget the worktrees whose folder is missing, and list the rest.
    Prune,
    /// List or remove the worktrees whose upstream branch is gone, as after a merged pull request.
    Gone(Action),
}

/// With `open_app`, the indexes of deleted worktrees are dropped afterwards. It is called last, so
/// that a broken config does not keep the worktrees from being tidied.
pub fn run(
    checkout: &Repository,
    request: Request,
    open_app: Option<impl FnOnce() -> Result<App>>,
    on_step: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let top = checkout.main_worktree().top;
        if let Request::Prune = request {
            Git::in_dir(&top).run(&["worktree", "prune", "--expire=now"])?;
            done.push(Step::Pruned);
        }
        match request {
            Request::List | Request::Prune => done.push(Step::Listed(worktrees::list(&top)?)),
            Request::Gone(action) => handle_gone(&top, action, done)?,
        }
        if let Some(open_app) = open_app {
            done.extend(
                removal::remove_indexes_of_deleted_worktrees(&open_app()?, Some(checkout))?
                    .into_iter()
                    .map(Step::IndexLeft),
            );
        }
        Ok(())
    })
}

fn handle_gone(top: &Utf8Path, action: Action, done: &mut Steps<Step>) -> Result<()> {
    let gone = worktrees::branches_whose_upstream_is_gone(top)?;
    // The first is the main worktree, which cannot be removed.
    for worktree in worktrees::list(top)?.into_iter().skip(1) {
        let Some(branch) = worktree
            .branch
            .clone()
            .filter(|branch| gone.contains(branch))
        else {
            continue;
        };
        done.push(
            match (
                worktree.reason_to_keep(top, &branch)?,
                worktree.path,
                action,
            ) {
                (Some(reason), path, _) => Step::Kept {
                    path,
                    branch,
                    reason,
                },
                (None, path, Action::List) => Step::Removable { path, branch },
                (None, path, Action::Apply) => remove(top, &path, &branch)
                    .map_or_else(Step::RemovalFailed, |()| Step::Removed { path, branch }),
            },
        );
    }
    if done.iter().all(|step| matches!(step, Step::Kept { .. })) {
        done.push(Step::NothingToRemove);
    }
    Ok(())
}

fn remove(top: &Utf8Path, worktree: &Utf8Path, branch: &str) -> Result<()> {
    Git::in_dir(top).run(&["worktree", "remove", worktree.as_str()])?;
    Git::in_dir(top)
        .run(&["branch", "-D", "--", branch])
        .map(drop)
}
