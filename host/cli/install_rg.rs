//! The `install-rg` and `uninstall-rg` commands, which add and remove our replacement for `rg`.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::ui::{self, Mark};
use crate::ops::install_rg::{self, InstallRgReport};
use crate::paths;

const PATH_REMEDY: &str = "put the folder first on PATH, or give this path to each program";

/// Put a program named rg in a folder, so that editors and agents use the index
#[derive(clap::Args)]
pub struct InstallArgs {
    /// A folder that comes before ripgrep's on PATH
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Utf8PathBuf,
}

pub fn run_install(args: InstallArgs) -> Result<ExitCode> {
    let folder = paths::expand_tilde(args.folder.as_str());
    print_report(&install_rg::install(&folder)?);
    Ok(ExitCode::SUCCESS)
}

pub fn print_report(installed: &InstallRgReport) {
    ui::print_item(Mark::Good, format!("Made {}", installed.script_path));

    // Warn if a program that looks `rg` up on `PATH` would not find the new script.
    if let Some(other_rg) = &installed.other_rg {
        let message = format!("The first rg on PATH is still {}", other_rg.display());
        ui::print_item(Mark::Warning, message);
        ui::print_remedy(PATH_REMEDY);
    } else if !installed.is_on_path {
        ui::print_item(Mark::Warning, "The folder of the new rg is not on PATH");
        ui::print_remedy(PATH_REMEDY);
    }
}

/// Take our rg out of a folder
#[derive(clap::Args)]
pub struct UninstallArgs {
    /// The folder that was given to install-rg
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Utf8PathBuf,
}

pub fn run_uninstall(args: UninstallArgs) -> Result<ExitCode> {
    let folder = paths::expand_tilde(args.folder.as_str());
    match install_rg::uninstall(&folder)? {
        Some(script_path) => ui::print_item(Mark::Good, format!("Removed {script_path}")),
        None => ui::print_item(Mark::Note, format!("There is no rg in {}", args.folder)),
    }
    Ok(ExitCode::SUCCESS)
}
