//! The `worktrees` command, which lists, prunes and removes a repository's git worktrees.

use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::git::worktrees::Worktree;
use crate::ops::RemovalMode;
use crate::ops::worktrees::{self, WorktreesRequest, WorktreesStep};

const TABLE_HEADER: [&str; 3] = ["STATE", "WORKTREE", "BRANCH"];

/// List a repository's worktrees, and tidy them
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Make git forget the worktrees whose folder is missing
    #[arg(long)]
    prune: bool,

    /// List the worktrees whose upstream branch is gone, and that hold no work of their own
    #[arg(long)]
    gone: bool,

    /// With --gone, remove each one, with its ignored files and its branch
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = args.repo.folder()?;
    // If both flags are given, `--gone` takes the place of `--prune`.
    let request = if args.gone && args.apply {
        WorktreesRequest::Gone(RemovalMode::Apply)
    } else if args.gone {
        WorktreesRequest::Gone(RemovalMode::List)
    } else if args.prune {
        WorktreesRequest::Prune
    } else {
        WorktreesRequest::List
    };

    // Dropping the indexes of deleted worktrees needs the app. `worktrees::run` opens the app last,
    // so that a broken config does not stop the work on the worktrees.
    let should_drop_indexes = args.prune || args.apply;
    let open_app_to_drop_indexes = if should_drop_indexes {
        Some(open_app)
    } else {
        None
    };
    let steps = worktrees::run(
        &folder.checkout,
        request,
        open_app_to_drop_indexes,
        print_step,
    )?;

    let has_removable_worktree = steps
        .iter()
        .any(|step| matches!(step, WorktreesStep::Removable { .. }));
    if has_removable_worktree {
        ui::print_remedy("add --apply to remove them and their branches");
    }

    let has_failure = steps.iter().any(WorktreesStep::is_failure);
    Ok(exit_code(!has_failure))
}

fn print_step(step: &WorktreesStep) {
    match step {
        WorktreesStep::Pruned => {
            ui::print_item(Mark::Good, "Pruned the worktrees whose folders are missing");
        }
        WorktreesStep::Listed(worktrees) => {
            ui::print_table(TABLE_HEADER, worktrees.iter().map(table_row))
        }
        WorktreesStep::Kept {
            path,
            branch,
            reason,
        } => {
            ui::print_item(Mark::Note, format!("Keeping {path} ({branch}): {reason}"));
        }
        WorktreesStep::Removable { path, branch } => {
            let message = format!("{path} ({branch}): its upstream branch is gone");
            ui::print_item(Mark::Warning, message);
        }
        WorktreesStep::Removed { path, branch } => {
            let message = format!("Removed {path} and the branch {branch}");
            ui::print_item(Mark::Good, message);
        }
        WorktreesStep::RemovalFailed(failure) => ui::print_item(Mark::Bad, format!("{failure:#}")),
        WorktreesStep::NothingToRemove => {
            ui::print_item(Mark::Good, "There is no worktree to remove")
        }
        WorktreesStep::IndexLeft(message) => ui::print_item(Mark::Bad, message),
    }
}

/// Returns the cells for the columns of `TABLE_HEADER`.
fn table_row(worktree: &Worktree) -> [String; 3] {
    let state = if worktree.path.is_dir() {
        "live"
    } else {
        "dangling"
    };
    let branch = worktree.branch.as_deref().unwrap_or("(detached)");
    [
        state.to_owned(),
        worktree.path.to_string(),
        branch.to_owned(),
    ]
}
