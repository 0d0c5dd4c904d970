use std::process::ExitCode;

use anyhow::Result;

use crate::error::problem;
use crate::git::Settings;
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, Installed};
use crate::ui::{self, Mark};

/// Undo `install`
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let was_declared = declared::uninstall(Settings::Global)?;
    if was_declared {
        ui::item(Mark::Good, "Removed our hooks from git's global config");
    }
    match (Installed::find(Settings::Global)?, dispatcher::hooks_path(Settings::Global)?) {
        (Some(installed), _) => {
            installed.restore_setting(Settings::Global)?;
            // 0.5 left its scripts behind, and a repository may point at them.
            if !installed.is_from_0_5() {
                installed.delete_files()?;
            }
            ui::item(Mark::Good, "Put the global core.hooksPath back as it was");
        }
        _ if was_declared => {}
        (None, Some(dir)) => {
            return Err(problem(
                format!("core.hooksPath is {dir}, which is not ours"),
                "there is nothing to uninstall; to unset it anyway: git config --global --unset core.hooksPath",
            ));
        }
        (None, None) => ui::item(Mark::Note, "No global hooks are installed"),
    }
    Ok(ExitCode::SUCCESS)
}
