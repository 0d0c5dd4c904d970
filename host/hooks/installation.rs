//! Writes a folder of dispatchers, and points `core.hooksPath` at it.
//!
//! A *dispatcher* is a script that runs the hook that git would otherwise have run. The folders
//! that hold those hooks are the *displaced* folders.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::HOOKS_PATH_KEY;
use super::dispatcher::{
    BACKUP_KEY, InstallRecord, InstalledDispatchers, SUBFOLDER, contains_foreign_hooks, hooks_path,
};
use crate::error::problem;
use crate::git::{GitConfig, Repository};
use crate::paths;

/// Who chose the folder for the dispatchers.
#[derive(Clone, Copy, PartialEq)]
pub enum ChosenBy {
    /// The user named the folder, so any other hooks in it are meant to run too.
    User,
    /// This program chose the folder, so any other hooks in it run only if they ran before.
    Program,
}

/// Installs dispatchers in git's global config or a repository's, replacing any earlier ones.
///
/// Returns the folder that holds the scripts. That is `base_dir`, or a subfolder if `base_dir`
/// holds other hooks. A hook that git runs once for each ref would slow git down, so it gets a
/// dispatcher only if a displaced folder or one of `known_repositories` has such a hook.
pub fn install(
    git_config: GitConfig,
    base_dir: &Utf8Path,
    chosen_by: ChosenBy,
    known_repositories: &[Repository],
) -> Result<Utf8PathBuf> {
    let previous_install = InstalledDispatchers::find(git_config)?;
    let mut record = match &previous_install {
        Some(previous_install) => previous_install.record.clone(),
        None => record_current_hooks(git_config)?,
    };

    let has_foreign_hooks = contains_foreign_hooks(base_dir);
    let scripts_dir = if has_foreign_hooks {
        base_dir.join(SUBFOLDER)
    } else {
        base_dir.to_owned()
    };

    if has_foreign_hooks && chosen_by == ChosenBy::User {
        record.displaced_folders.push(base_dir.to_string());
    }
    // A dispatcher must not run the hooks in its own folder, or it would call itself.
    record
        .displaced_folders
        .retain(|folder| !is_same_folder(Utf8Path::new(folder), &scripts_dir));
    // The list may have ended with `base_dir` before it was pushed above.
    record.displaced_folders.dedup();

    // A previous installation in the same folder is overwritten. In another folder, it must be
    // deleted.
    let obsolete_install = match previous_install {
        Some(previous) if !is_same_folder(&previous.dir, &scripts_dir) => Some(previous),
        _ => None,
    };

    // Record which folder this installation creates, so that it can be deleted with the scripts.
    if let Some(missing_dir) = outermost_missing_dir(&scripts_dir) {
        record.created_dir = Some(missing_dir.into());
    } else if obsolete_install.is_some() {
        // The copied record names a folder that was created for the obsolete installation.
        record.created_dir = None;
    }

    let mut dispatchers = InstalledDispatchers::new(scripts_dir.clone(), record);
    dispatchers.update_per_ref_hooks(known_repositories);
    write_and_activate(git_config, &dispatchers)?;

    if let Some(obsolete_install) = obsolete_install {
        obsolete_install
            .delete_files()
            .context("cannot delete the earlier hooks")?;
    }
    Ok(scripts_dir)
}

/// Returns the record for a first installation, which describes how hooks are set up now.
fn record_current_hooks(git_config: GitConfig) -> Result<InstallRecord> {
    Ok(InstallRecord {
        original_hooks_path: git_config.own_value(HOOKS_PATH_KEY)?,
        displaced_folders: active_hook_folders(git_config)?,
        ..InstallRecord::default()
    })
}

/// Returns the outermost folder that creating `dir` would create, or `None` if `dir` exists.
fn outermost_missing_dir(dir: &Utf8Path) -> Option<&Utf8Path> {
    dir.ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .last()
}

/// Writes the dispatchers' files, and points `core.hooksPath` at them. If the setting cannot be
/// changed, deletes the files again, unless git is using them.
fn write_and_activate(git_config: GitConfig, dispatchers: &InstalledDispatchers) -> Result<()> {
    dispatchers.write_files()?;
    if let Err(error) = set_hooks_path(git_config, dispatchers) {
        // If git used this folder before, it still does, so the scripts must stay.
        let is_in_use = hooks_path(git_config)?.as_deref() == Some(dispatchers.dir.as_str());
        if !is_in_use {
            dispatchers.delete_files()?;
        }
        return Err(error);
    }
    Ok(())
}

fn is_same_folder(a: &Utf8Path, b: &Utf8Path) -> bool {
    paths::resolve_symlinks(a) == paths::resolve_symlinks(b)
}

/// Returns the folders whose hooks currently run because of `core.hooksPath`.
fn active_hook_folders(git_config: GitConfig) -> Result<Vec<String>> {
    let effective_path = hooks_path(git_config)?;
    let global_dispatchers = InstalledDispatchers::find(GitConfig::Global)?;
    let Some(effective_path) = effective_path else {
        return Ok(Vec::new());
    };

    // If the path is that of our global dispatchers, return the folders that they displaced, since
    // the global dispatchers may be uninstalled while the new ones stay.
    if let Some(global_dispatchers) = global_dispatchers
        && effective_path == global_dispatchers.dir.as_str()
    {
        return Ok(global_dispatchers.record.displaced_folders);
    }
    Ok(vec![effective_path])
}

/// Points `core.hooksPath` at the dispatchers. If that conflicts with another config file, restores
/// the previous value and fails. In a repository's config, also saves the original value under
/// `BACKUP_KEY`, so that it can be restored even if the dispatchers' folder is deleted.
fn set_hooks_path(git_config: GitConfig, dispatchers: &InstalledDispatchers) -> Result<()> {
    let previous_value = git_config.own_value(HOOKS_PATH_KEY)?;
    git_config.set(HOOKS_PATH_KEY, Some(dispatchers.dir.as_str()))?;

    if let Some(conflict) = find_config_conflict(git_config, &dispatchers.dir)? {
        git_config.set(HOOKS_PATH_KEY, previous_value.as_deref())?;
        return Err(conflict);
    }

    if let GitConfig::Local(_) = git_config
        && let Some(original_path) = dispatchers.original_hooks_path()
    {
        git_config.set(BACKUP_KEY, Some(original_path))?;
    }
    Ok(())
}

/// Returns the error to report if another config file overrides the new `core.hooksPath`, or if the
/// new value overrides a conditional include. Returns `None` if there is no such conflict.
fn find_config_conflict(
    git_config: GitConfig,
    dispatchers_dir: &Utf8Path,
) -> Result<Option<anyhow::Error>> {
    let effective_path = hooks_path(git_config)?.unwrap_or_default();
    if Utf8Path::new(&effective_path) != dispatchers_dir {
        return Ok(Some(problem(
            format!(
                "another of git's config files sets {HOOKS_PATH_KEY} to {effective_path}, and overrides our setting"
            ),
            format!(
                "find it with `git config --show-origin {HOOKS_PATH_KEY}`, and remove it there; or upgrade to git 2.54"
            ),
        )));
    }

    if let Some(file) = git_config.find_overridden_include(HOOKS_PATH_KEY)? {
        return Ok(Some(problem(
            format!(
                "{file} sets {HOOKS_PATH_KEY} for some repositories, and our global setting would turn those hooks off"
            ),
            "use `install-repo` in each repository, or upgrade to git 2.54",
        )));
    }
    Ok(None)
}
