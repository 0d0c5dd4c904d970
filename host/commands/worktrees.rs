use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;

use super::context::{RepoArg, open_app};
use super::exit_code;
use crate::git::{Git, worktrees};
use crate::ui::{self, Mark};
use crate::worker::removal;

/// List a repository's worktrees, and tidy them
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Make git forget those whose folder is missing
    #[arg(long)]
    prune: bool,

    /// List those whose upstream branch is gone, and that hold no work of their own
    #[arg(long)]
    gone: bool,

    /// With --gone, remove each one, with its ignored files and its branch
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (repository, _) = args.repo.resolve()?;
    let top = repository.main().top;
    let mut succeeded = true;
    if args.gone {
        succeeded = gone(&top, args.apply)?;
    } else {
        if args.prune {
            Git::at(&top).run(&["worktree", "prune", "--expire=now"])?;
            ui::item(Mark::Good, "Pruned the worktrees whose folders are missing");
        }
        let row = |worktree: worktrees::Worktree| {
            let state = if worktree.path.is_dir() { "live" } else { "dangling" };
            [state.into(), worktree.path.into(), worktree.branch.unwrap_or("(detached)".into())]
        };
        ui::table(["STATE", "WORKTREE", "BRANCH"], worktrees::list(&top)?.into_iter().map(row));
    }
    if args.prune || args.apply {
        let app = open_app()?;
        for failure in removal::drop_unlisted_worktrees(&app, Some(&repository))? {
            ui::item(Mark::Bad, failure);
            succeeded = false;
        }
    }
    Ok(exit_code(succeeded))
}

/// Returns whether every removal succeeded.
fn gone(top: &Utf8Path, apply: bool) -> Result<bool> {
    let branches = worktrees::branches_whose_upstream_is_gone(top)?;
    let (mut found, mut succeeded) = (false, true);
    for worktree in worktrees::list(top)?.iter().skip(1) {
        let Some(branch) = worktree.branch.as_deref().filter(|branch| branches.iter().any(|gone| gone == branch))
        else {
            continue;
        };
        let path = worktree.path.as_str();
        if let Some(reason) = worktree.reason_to_keep(top, branch)? {
            ui::item(Mark::Note, format!("Keeping {path} ({branch}): {reason}"));
            continue;
        }
        found = true;
        if !apply {
            ui::item(Mark::Warning, format!("{path} ({branch}): its upstream branch is gone"));
            continue;
        }
        match Git::at(top)
            .run(&["worktree", "remove", path])
            .and_then(|_| Git::at(top).run(&["branch", "-D", "--", branch]))
        {
            Ok(_) => ui::item(Mark::Good, format!("Removed {path} and the branch {branch}")),
            Err(failure) => {
                ui::item(Mark::Bad, format!("{failure:#}"));
                succeeded = false;
            }
        }
    }
    if !found {
        ui::item(Mark::Good, "There is no worktree to remove");
    } else if !apply {
        ui::remedy("add --apply to remove them and their branches");
    }
    Ok(succeeded)
}
