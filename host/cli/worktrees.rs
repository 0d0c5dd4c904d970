use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::git::worktrees::Worktree;
use crate::ops::Action;
use crate::ops::worktrees::{self, Request, Step};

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
    let request = match args {
        Args {
            gone: true,
            apply: true,
            ..
        } => Request::Gone(Action::Apply),
        Args { gone: true, .. } => Request::Gone(Action::List),
        Args { prune: true, .. } => Request::Prune,
        _ => Request::List,
    };
    let open_app = (args.prune || args.apply).then_some(open_app);
    let steps = worktrees::run(&args.repo.folder()?.checkout, request, open_app, print)?;
    if steps
        .iter()
        .any(|step| matches!(step, Step::Removable { .. }))
    {
        ui::remedy("add --apply to remove them and their branches");
    }
    Ok(exit_code(!steps.iter().any(Step::is_failure)))
}

fn print(step: &Step) {
    match step {
        Step::Pruned => ui::item(Mark::Good, "Pruned the worktrees whose folders are missing"),
        Step::Listed(worktrees) => {
            ui::table(["STATE", "WORKTREE", "BRANCH"], worktrees.iter().map(row))
        }
        Step::Kept {
            path,
            branch,
            reason,
        } => ui::item(Mark::Note, format!("Keeping {path} ({branch}): {reason}")),
        Step::Removable { path, branch } => ui::item(
            Mark::Warning,
            format!("{path} ({branch}): its upstream branch is gone"),
        ),
        Step::Removed { path, branch } => ui::item(
            Mark::Good,
            format!("Removed {path} and the branch {branch}"),
        ),
        Step::RemovalFailed(failure) => ui::item(Mark::Bad, format!("{failure:#}")),
        Step::NothingToRemove => ui::item(Mark::Good, "There is no worktree to remove"),
        Step::IndexLeft(line) => ui::item(Mark::Bad, line),
    }
}

fn row(Worktree { path, branch, .. }: &Worktree) -> [String; 3] {
    let state = if path.is_dir() { "live" } else { "dangling" };
    [
        state.into(),
        path.to_string(),
        branch.clone().unwrap_or("(detached)".into()),
    ]
}
