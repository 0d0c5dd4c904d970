use std::process::ExitCode;

use anyhow::Result;

use super::context::RepoArg;
use crate::compat;
use crate::git::{Repository, Settings};
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, Installed};
use crate::ui::{self, Mark};

/// Undo `install-repo`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let repository = args.repo.resolve()?.0.main();
    let top = &repository.top;
    if declared::uninstall(Settings::Local(top))? | remove_dispatchers(&repository)? {
        ui::item(Mark::Good, format!("Put the hooks of {top} back as they were"));
    } else {
        ui::item(Mark::Note, format!("{top} has no hooks from install-repo"));
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether the repository used any of `install-repo`'s.
fn remove_dispatchers(repository: &Repository) -> Result<bool> {
    let top = &repository.top;
    let settings = Settings::Local(top);
    let Some(installed) = Installed::find(settings)?.filter(Installed::is_for_one_repository) else { return Ok(false) };
    installed.restore_setting(settings)?;
    // A copy of a repository points at the original's scripts, which must stay.
    let is_from_earlier = compat::hooks::is_folder_of(installed.home(), top);
    if is_from_earlier || installed.home() == dispatcher::home_for(repository)? {
        installed.delete_files()?;
    }
    Ok(true)
}
