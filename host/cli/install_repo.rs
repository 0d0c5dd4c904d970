use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use crate::ops::install_repo::{self, Step};

/// Make git wake us in one repository
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    install_repo::run(&open_app()?, &args.repo.folder()?, |step| match step {
        Step::Declared { top } => ui::item(
            Mark::Good,
            format!("Declared our hooks in the git config of {top}; other hooks run as before"),
        ),
        Step::WroteDispatchers { top, dir } => {
            ui::item(
                Mark::Good,
                format!("Pointed the core.hooksPath of {top} at {dir}; its other hooks still run"),
            );
            ui::line("  If a tool such as husky sets it again, run this command again.");
        }
        Step::Unclaimed => ui::item(
            Mark::Warning,
            "No provider claims this repository yet; see `codeindex-sync claim`",
        ),
    })?;
    Ok(ExitCode::SUCCESS)
}
