//! The `install-repo` and `uninstall-repo` commands, which add and remove our git hooks in one
//! repository.

use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use crate::ops::install_repo::{self, InstallRepoStep};

/// Install our git hooks in one repository
#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run_install(args: InstallArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let folder = args.repo.folder()?;
    install_repo::install(&app, &folder, print_install_step)?;
    Ok(ExitCode::SUCCESS)
}

fn print_install_step(step: &InstallRepoStep) {
    match step {
        InstallRepoStep::Declared { top } => {
            let message =
                format!("Declared our hooks in the git config of {top}; other hooks run as before");
            ui::print_item(Mark::Good, message);
        }
        InstallRepoStep::WroteDispatchers { top, dir } => {
            let message =
                format!("Pointed the core.hooksPath of {top} at {dir}; its other hooks still run");
            ui::print_item(Mark::Good, message);
            ui::print_line("  If a tool such as husky sets it again, run this command again.");
        }
        InstallRepoStep::Unclaimed => {
            let message = "No provider claims this repository yet; see `codeindex-sync claim`";
            ui::print_item(Mark::Warning, message);
        }
    }
}

/// Undo `install-repo`
#[derive(clap::Args)]
pub struct UninstallArgs {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run_uninstall(args: UninstallArgs) -> Result<ExitCode> {
    let folder = args.repo.folder()?;
    let report = install_repo::uninstall(&folder.checkout)?;

    if report.had_hooks {
        let message = format!("Put the hooks of {} back as they were", report.top);
        ui::print_item(Mark::Good, message);
    } else {
        let message = format!("{} has no hooks from install-repo", report.top);
        ui::print_item(Mark::Note, message);
    }
    Ok(ExitCode::SUCCESS)
}
