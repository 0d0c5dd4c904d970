//! The `worktrees` operation, which lists a repository's git worktrees, and removes the worktrees
//! that are no longer needed.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{RemovalMode, StepRecorder};
use crate::app::App;
use crate::git::worktrees::{self, Worktree};
use crate::git::{Git, Repository};
use crate::worker::removal;

/// What `run` is to do.
pub enum WorktreesRequest {
    /// List all worktrees.
    List,
    /// Make git forget the worktrees whose folder is missing, and list the others.
    Prune,
    /// List or remove the worktrees whose upstream branch is gone, as it is after a merged pull
    /// request.
    Gone(RemovalMode),
}

/// A step that `run` reports.
pub enum WorktreesStep {
    /// Git has forgotten the worktrees whose folder is missing.
    Pruned,
    /// The list of all the repository's worktrees.
    Listed(Vec<Worktree>),
    /// The worktree's upstream branch is gone, but removing the worktree would lose something.
    Kept {
        path: Utf8PathBuf,
        branch: String,
        reason: String,
    },
    /// `RemovalMode::Apply` would remove this worktree.
    Removable { path: Utf8PathBuf, branch: String },
    /// The worktree and its branch were removed.
    Removed { path: Utf8PathBuf, branch: String },
    /// Git failed to remove a worktree or its branch.
    RemovalFailed(anyhow::Error),
    /// No worktree can be removed.
    NothingToRemove,
    /// The index of a deleted worktree could not be dropped. The text is the logged message.
    IndexLeft(String),
}

impl WorktreesStep {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::RemovalFailed(_) | Self::IndexLeft(_))
    }
}

/// Lists, prunes or removes the worktrees of the checkout's repository.
///
/// If `open_app` is given, the indexes of deleted worktrees are dropped afterwards. `open_app` is
/// called last, so that a broken config does not prevent the work on the worktrees.
pub fn run(
    checkout: &Repository,
    request: WorktreesRequest,
    open_app: Option<impl FnOnce() -> Result<App>>,
    on_step: impl FnMut(&WorktreesStep),
) -> Result<Vec<WorktreesStep>> {
    let mut steps = StepRecorder::new(on_step);
    let main_top = checkout.main_worktree().top;

    match request {
        WorktreesRequest::List => {
            steps.record(WorktreesStep::Listed(worktrees::list(&main_top)?));
        }
        WorktreesRequest::Prune => {
            Git::in_dir(&main_top).run(&["worktree", "prune", "--expire=now"])?;
            steps.record(WorktreesStep::Pruned);
            steps.record(WorktreesStep::Listed(worktrees::list(&main_top)?));
        }
        WorktreesRequest::Gone(mode) => clean_up_worktrees(&main_top, mode, &mut steps)?,
    }

    if let Some(open_app) = open_app {
        let app = open_app()?;
        let failure_messages = removal::remove_indexes_of_deleted_worktrees(&app, Some(checkout))?;
        for message in failure_messages {
            steps.record(WorktreesStep::IndexLeft(message));
        }
    }
    Ok(steps.into_vec())
}

/// Lists or removes the worktrees whose upstream branch is gone. `main_top` is the top folder of
/// the main worktree.
fn clean_up_worktrees(
    main_top: &Utf8Path,
    mode: RemovalMode,
    steps: &mut StepRecorder<WorktreesStep>,
) -> Result<()> {
    let gone_branches = worktrees::branches_whose_upstream_is_gone(main_top)?;
    // Skip the first entry: it is the main worktree, which cannot be removed.
    let linked_worktrees = worktrees::list(main_top)?.into_iter().skip(1);

    let mut has_removable_worktree = false;
    for worktree in linked_worktrees {
        let Some(branch) = worktree.branch.clone() else {
            continue;
        };
        if !gone_branches.contains(&branch) {
            continue;
        }

        let reason_to_keep = worktree.reason_to_keep(main_top, &branch)?;
        let path = worktree.path;
        if let Some(reason) = reason_to_keep {
            steps.record(WorktreesStep::Kept {
                path,
                branch,
                reason,
            });
            continue;
        }

        has_removable_worktree = true;
        let step = match mode {
            RemovalMode::List => WorktreesStep::Removable { path, branch },
            RemovalMode::Apply => match remove_worktree_and_branch(main_top, &path, &branch) {
                Ok(()) => WorktreesStep::Removed { path, branch },
                Err(failure) => WorktreesStep::RemovalFailed(failure),
            },
        };
        steps.record(step);
    }

    if !has_removable_worktree {
        steps.record(WorktreesStep::NothingToRemove);
    }
    Ok(())
}

fn remove_worktree_and_branch(
    main_top: &Utf8Path,
    worktree_path: &Utf8Path,
    branch: &str,
) -> Result<()> {
    Git::in_dir(main_top).run(&["worktree", "remove", worktree_path.as_str()])?;
    Git::in_dir(main_top).run(&["branch", "-D", "--", branch])?;
    Ok(())
}
