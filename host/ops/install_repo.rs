//! The `install-repo` and `uninstall-repo` operations, which add and remove our git hooks in the
//! config of one repository.
//!
//! A recent git lets us *declare* hooks in its config. An older git gets *dispatchers*: scripts in
//! a folder that `core.hooksPath` points to, which run both our hook and the user's own.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::install::save_path_variable;
use super::{Folder, StepRecorder};
use crate::app::App;
use crate::compat;
use crate::git::{GitConfig, Repository};
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};
use crate::hooks::installation::{self, ChosenBy};
use crate::worker::follow::{self, FollowScope};

/// A step that `install` reports. `top` is the top folder of the main worktree.
pub enum InstallRepoStep {
    /// Our hooks were declared in the repository's git config.
    Declared { top: Utf8PathBuf },
    /// Dispatchers were written to `dir`, and the repository's `core.hooksPath` points there.
    WroteDispatchers { top: Utf8PathBuf, dir: Utf8PathBuf },
    /// No provider is set up to index the repository, so the hooks have nothing to do yet.
    Unclaimed,
}

/// Makes git run our hooks in the folder's repository, and makes the hooks sync the folder's
/// project. Also saves the user's `PATH` for the hooks.
pub fn install(
    app: &App,
    folder: &Folder,
    on_step: impl FnMut(&InstallRepoStep),
) -> Result<Vec<InstallRepoStep>> {
    let mut steps = StepRecorder::new(on_step);
    steps.record(install_hooks(&folder.checkout)?);
    save_path_variable(app)?;

    let targets = folder.targets(&app.config);
    if targets.is_empty() {
        steps.record(InstallRepoStep::Unclaimed);
    }
    for target in &targets {
        follow::start(&app.state, target, FollowScope::EveryProvider)?;
    }
    Ok(steps.into_vec())
}

/// Declares our hooks in the repository's config if git supports that, and otherwise installs
/// dispatchers.
fn install_hooks(checkout: &Repository) -> Result<InstallRepoStep> {
    let main_worktree = checkout.main_worktree();
    let top = main_worktree.top.clone();
    let git_config = GitConfig::Local(&main_worktree.top);

    if declared::are_supported()? {
        let no_new_dispatchers = None;
        disable_outdated_dispatchers(git_config, no_new_dispatchers)?;
        declared::install(git_config)?;
        return Ok(InstallRepoStep::Declared { top });
    }

    let base_dir = dispatcher::dir_for_repository(&main_worktree)?;
    disable_outdated_dispatchers(git_config, Some(&base_dir))?;
    // A hook that git runs once for each ref gets a dispatcher only if the user has that hook.
    let checkouts_to_search_for_hooks = [main_worktree.clone(), checkout.clone()];
    let base_dir_chosen_by = ChosenBy::Program;
    // The scripts go into `dir`, which is `base_dir`, or a subfolder if `base_dir` has other hooks.
    let dir = installation::install(
        git_config,
        &base_dir,
        base_dir_chosen_by,
        &checkouts_to_search_for_hooks,
    )?;
    Ok(InstallRepoStep::WroteDispatchers { top, dir })
}

/// Restores `core.hooksPath` if it points at dispatchers from an earlier `install-repo`, unless
/// those dispatchers are in `new_base_dir`. `new_base_dir` is `None` if no new dispatchers will be
/// installed.
///
/// The old dispatchers' files stay, because a copy of the repository may still use them.
fn disable_outdated_dispatchers(
    git_config: GitConfig,
    new_base_dir: Option<&Utf8Path>,
) -> Result<()> {
    if let Some(old_dispatchers) = InstalledDispatchers::find(git_config)?
        && old_dispatchers.is_for_one_repository()
        && new_base_dir != Some(old_dispatchers.base_dir())
    {
        old_dispatchers.restore_hooks_path(git_config)?;
    }
    Ok(())
}

/// The result of `uninstall`.
pub struct UninstallRepoReport {
    /// The top folder of the main worktree, whose git config all worktrees share.
    pub top: Utf8PathBuf,
    /// Whether the repository had hooks from `install-repo`.
    pub had_hooks: bool,
}

/// Removes our hooks from the config of the checkout's repository.
pub fn uninstall(checkout: &Repository) -> Result<UninstallRepoReport> {
    let main_worktree = checkout.main_worktree();
    let had_declared_hooks = declared::uninstall(GitConfig::Local(&main_worktree.top))?;
    let had_dispatchers = remove_dispatchers(&main_worktree)?;
    Ok(UninstallRepoReport {
        top: main_worktree.top,
        had_hooks: had_declared_hooks || had_dispatchers,
    })
}

/// Removes the dispatchers that `install-repo` installed. Returns whether the repository used any.
fn remove_dispatchers(repository: &Repository) -> Result<bool> {
    let git_config = GitConfig::Local(&repository.top);
    let Some(dispatchers) = InstalledDispatchers::find(git_config)? else {
        return Ok(false);
    };
    let is_from_install_repo = dispatchers.is_for_one_repository();
    if !is_from_install_repo {
        return Ok(false);
    }

    dispatchers.restore_hooks_path(git_config)?;
    // A copy of a repository points at the original's dispatchers, which must stay.
    if is_own_dispatcher_dir(repository, dispatchers.base_dir())? {
        dispatchers.delete_files()?;
    }
    Ok(true)
}

/// Returns whether this version or an earlier one would choose `base_dir` for the repository's
/// dispatchers.
fn is_own_dispatcher_dir(repository: &Repository, base_dir: &Utf8Path) -> Result<bool> {
    let has_name_from_earlier_version =
        compat::hooks::is_named_after_checkout(base_dir, &repository.top);
    if has_name_from_earlier_version {
        return Ok(true);
    }
    Ok(base_dir == dispatcher::dir_for_repository(repository)?)
}
