use std::process::ExitCode;

use anyhow::Result;

use super::context::RepoArg;
use super::ui::{self, Mark};
use crate::ops::uninstall_repo::{self, Report};

/// Undo `install-repo`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match uninstall_repo::run(&args.repo.folder()?.checkout)? {
        Report {
            top,
            had_hooks: true,
        } => ui::item(
            Mark::Good,
            format!("Put the hooks of {top} back as they were"),
        ),
        Report {
            top,
            had_hooks: false,
        } => ui::item(Mark::Note, format!("{top} has no hooks from install-repo")),
    }
    Ok(ExitCode::SUCCESS)
}
