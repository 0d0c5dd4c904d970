//! Takes our hooks out of one repository's config.

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::compat;
use crate::git::{GitConfig, Repository};
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};

pub struct Report {
    /// The main worktree, whose config all worktrees share.
    pub top: Utf8PathBuf,
    pub had_hooks: bool,
}

pub fn run(checkout: &Repository) -> Result<Report> {
    let main = checkout.main_worktree();
    let had_declared_hooks = declared::uninstall(GitConfig::Local(&main.top))?;
    Ok(Report {
        had_hooks: remove_dispatchers(&main)? || had_declared_hooks,
        top: main.top,
    })
}

/// Returns whether the repository used dispatchers from `install-repo`.
fn remove_dispatchers(repository: &Repository) -> Result<bool> {
    let top = &repository.top;
    let settings = GitConfig::Local(top);
    let Some(installed) =
        InstalledDispatchers::find(settings)?.filter(InstalledDispatchers::is_for_one_repository)
    else {
        return Ok(false);
    };
    installed.restore_hooks_path(settings)?;
    // A copy of a repository points at the original's scripts, which must stay.
    let is_from_earlier = compat::hooks::is_named_after_checkout(installed.base_dir(), top);
    if is_from_earlier || installed.base_dir() == dispatcher::dir_for_repository(repository)? {
        installed.delete_files()?;
    }
    Ok(true)
}
