//! Finds, writes and deletes a folder of dispatchers that `core.hooksPath` points to.
//!
//! With that setting, git ignores every other hooks folder. So each hook that git has gets a
//! *dispatcher*: a script that runs the user's hook of the same name. The folder also holds an
//! `InstallRecord` as JSON.
//!
//! Git runs a *per-ref* hook once for each ref, so a dispatcher for it slows down a fetch. Such a
//! dispatcher is therefore active only if the user has that hook.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{HOOKS_PATH_KEY, TRIGGERS, per_ref, script};
use crate::git::{GitConfig, Repository};
use crate::state::{files, path_key};
use crate::{compat, paths};

/// The hooks that are in neither `TRIGGERS` nor `per_ref::HOOKS`.
const OTHER_HOOKS: [&str; 19] = [
    "applypatch-msg",
    "commit-msg",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-receive",
    "post-update",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "proc-receive",
    "push-to-checkout",
    "sendemail-validate",
];

/// The subfolder that the dispatchers go into if the chosen folder already holds other hooks.
pub(super) const SUBFOLDER: &str = ".codeindex-sync";

/// The name of the file that holds the `InstallRecord`.
const RECORD_FILE: &str = ".codeindex-sync.json";

/// The folder, relative to the home folder, that has a folder of dispatchers for each
/// `install-repo`. It is next to git's own config, because a repository's hooks must keep running
/// when this program's state or config is deleted.
const REPO_HOOKS_DIR: &str = ".config/git/codeindex-sync-hooks";

/// The git config key where a repository keeps a copy of `InstallRecord::original_hooks_path`, so
/// that the setting can be restored even if the dispatchers are deleted.
pub(super) const BACKUP_KEY: &str = "codeindex-sync.originalHooksPath";

/// Describes how hooks were set up before the dispatchers were installed. It is stored in the
/// dispatchers' folder, so that the record and the scripts are deleted together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct InstallRecord {
    /// The value that `core.hooksPath` had, at the config level where the dispatchers were
    /// installed.
    #[serde(rename = "original")]
    pub original_hooks_path: Option<String>,
    /// The folders whose hooks ran before the installation. The dispatchers keep running these
    /// hooks.
    #[serde(rename = "displaced")]
    pub displaced_folders: Vec<String>,
    /// The outermost folder that the installation created, or `None` if it created no folder.
    #[serde(rename = "created")]
    pub created_dir: Option<Utf8PathBuf>,
    /// The user's files for the hooks in `per_ref::HOOKS`. `write_files` activates the dispatcher
    /// for such a hook only if a file of that name is listed here.
    #[serde(default)]
    pub per_ref_hooks: BTreeSet<Utf8PathBuf>,
}

/// The dispatchers that one level of git's config points to.
pub struct InstalledDispatchers {
    /// The folder that holds the scripts.
    pub dir: Utf8PathBuf,
    pub(super) record: InstallRecord,
    /// Whether the folder has no valid record file. Version 0.5 wrote none, but the file may also
    /// have been damaged or deleted.
    lacks_record: bool,
}

impl InstalledDispatchers {
    pub(super) fn new(dir: Utf8PathBuf, record: InstallRecord) -> Self {
        Self {
            dir,
            record,
            lacks_record: false,
        }
    }

    /// Returns the installation that this level's `core.hooksPath` points to, even if its scripts
    /// have been deleted. Returns `None` if the setting is unset, or names some other folder.
    pub fn find(git_config: GitConfig) -> Result<Option<Self>> {
        let Some(configured_path) = git_config.own_value(HOOKS_PATH_KEY)? else {
            return Ok(None);
        };
        let dir = paths::expand_tilde(&configured_path);
        if !dir.is_absolute() || !is_installation_dir(&dir) {
            return Ok(None);
        }

        let stored_record: Option<InstallRecord> = files::read_json(&dir.join(RECORD_FILE))?;
        let fallback_record = reconstruct_record(git_config, &dir)?;
        let lacks_record = stored_record.is_none();
        let mut record = stored_record.unwrap_or(fallback_record);

        // Git also runs any hooks that other tools have put in the dispatchers' folder. List the
        // folder as displaced, so that those hooks keep running after a new installation.
        if contains_foreign_hooks(&dir) {
            record.displaced_folders.push(dir.to_string());
        }

        Ok(Some(Self {
            dir,
            record,
            lacks_record,
        }))
    }

    /// Returns the installation in `dir`, or `None` if `dir` is relative or has no valid record
    /// file. Unlike `find`, this does not run git.
    pub(super) fn load_from_dir(dir: &Utf8Path) -> Option<Self> {
        if !dir.is_absolute() {
            return None;
        }
        let Ok(Some(json)) = files::read(&dir.join(RECORD_FILE)) else {
            return None;
        };
        let record: InstallRecord = serde_json::from_slice(&json).ok()?;
        Some(Self::new(dir.into(), record))
    }

    /// Returns whether `install-repo` wrote these dispatchers.
    pub fn is_for_one_repository(&self) -> bool {
        parent_ends_with(self.base_dir(), REPO_HOOKS_DIR) || self.is_in_state_folder()
    }

    /// Returns whether the dispatchers are in the state folder, where `install-repo` put them in
    /// versions 0.5 and 1.0.0.
    pub fn is_in_state_folder(&self) -> bool {
        parent_ends_with(self.base_dir(), compat::hooks::REPO_HOOKS_IN_STATE)
    }

    /// Returns whether the dispatchers fall back on the hooks in a repository's git folder.
    fn runs_repository_hooks(&self) -> bool {
        // A repository that had its own `core.hooksPath` did not run the hooks in its git folder.
        !self.is_for_one_repository() || self.record.original_hooks_path.is_none()
    }

    /// Returns the folder that was chosen for the dispatchers. That is the parent of `dir` if the
    /// dispatchers are in `SUBFOLDER`, and `dir` itself otherwise.
    pub fn base_dir(&self) -> &Utf8Path {
        if self.dir.ends_with(SUBFOLDER)
            && let Some(parent) = self.dir.parent()
        {
            return parent;
        }
        &self.dir
    }

    /// Returns whether `base_dir` holds other tools' hooks that would stop running if the original
    /// `core.hooksPath` were restored.
    pub fn has_dependent_foreign_hooks(&self) -> bool {
        let base_dir = self.base_dir();
        if !contains_foreign_hooks(base_dir) {
            return false;
        }

        let are_run_by_dispatchers = self
            .displaced_folders()
            .iter()
            .any(|folder| paths::expand_tilde(folder) == base_dir);
        let would_run_after_restoring = self
            .original_hooks_path()
            .is_some_and(|folder| paths::expand_tilde(folder) == base_dir);
        are_run_by_dispatchers && !would_run_after_restoring
    }

    /// Returns the `core.hooksPath` that the dispatchers replaced, or `None` if it was unset.
    pub fn original_hooks_path(&self) -> Option<&str> {
        self.record.original_hooks_path.as_deref()
    }

    /// Returns the folders whose hooks the dispatchers run.
    pub fn displaced_folders(&self) -> &[String] {
        &self.record.displaced_folders
    }

    /// Returns whether these dispatchers have no record file, and so are taken to be from 0.5.
    pub fn lacks_record(&self) -> bool {
        self.lacks_record
    }

    /// Restores the original `core.hooksPath`, and removes its backup from git's config.
    pub fn restore_hooks_path(&self, git_config: GitConfig) -> Result<()> {
        git_config.set(HOOKS_PATH_KEY, self.original_hooks_path())?;
        git_config.remove_section_of(BACKUP_KEY)?;
        Ok(())
    }

    /// Returns the user's hook file that the dispatcher for `hook` would run in `repository`.
    pub(super) fn find_user_hook(
        &self,
        hook: &str,
        repository: &Repository,
    ) -> Option<Utf8PathBuf> {
        // A relative folder starts at the checkout's top. `join` leaves an absolute one as it is.
        let mut folders: Vec<Utf8PathBuf> = self
            .displaced_folders()
            .iter()
            .map(|folder| repository.top.join(folder))
            .collect();
        if self.runs_repository_hooks() {
            folders.push(repository.common_dir.join("hooks"));
        }

        folders
            .iter()
            .map(|folder| folder.join(hook))
            .find(|file| is_executable(file))
    }

    /// Updates the record's list of the user's per-ref hooks. Adds the hooks in the displaced
    /// folders and in `known_repositories`, and removes the files that are no longer executable.
    pub(super) fn update_per_ref_hooks(&mut self, known_repositories: &[Repository]) {
        let mut hook_files = self.record.per_ref_hooks.clone();
        for hook in per_ref::HOOKS {
            // An absolute folder applies to every repository, even if no repository is known.
            for folder in self.displaced_folders() {
                let folder = Utf8Path::new(folder);
                if folder.is_absolute() {
                    hook_files.insert(folder.join(hook));
                }
            }
            for repository in known_repositories {
                if let Some(file) = self.find_user_hook(hook, repository) {
                    hook_files.insert(file);
                }
            }
        }

        hook_files.retain(|file| is_executable(file));
        self.record.per_ref_hooks = hook_files;
    }

    /// Writes the record file and all the scripts. Deletes the active dispatcher of any per-ref
    /// hook that the user does not have.
    pub(super) fn write_files(&self) -> Result<()> {
        files::write_json(&self.dir.join(RECORD_FILE), &self.record)?;

        let runs_repository_hooks = self.runs_repository_hooks();
        for hook in all_hooks() {
            let code = script::dispatcher(hook, self.displaced_folders(), runs_repository_hooks)?;
            if per_ref::HOOKS.contains(&hook) {
                self.write_per_ref_script(hook, &code)?;
            } else {
                self.write_script(hook, &code)?;
            }
        }
        Ok(())
    }

    /// Writes a per-ref dispatcher under its dormant name, which git does not run. Writes it under
    /// the hook's real name too if the user has that hook, and otherwise deletes that copy.
    fn write_per_ref_script(&self, hook: &str, code: &str) -> Result<()> {
        self.write_script(&per_ref::dormant_name(hook), code)?;

        let user_has_hook = self
            .record
            .per_ref_hooks
            .iter()
            .any(|file| file.file_name() == Some(hook));
        if user_has_hook {
            self.write_script(hook, code)
        } else {
            files::remove(&self.dir.join(hook))
        }
    }

    fn write_script(&self, file_name: &str, code: &str) -> Result<()> {
        let path = self.dir.join(file_name);
        // `replace_user_file` keeps an existing file's mode, so first delete a script that is no
        // longer executable.
        if !is_executable(&path) {
            files::remove(&path)?;
        }
        files::replace_user_file(&path, files::EXECUTABLE_MODE, |file| {
            file.write_all(code.as_bytes())
        })
    }

    /// Deletes the dispatchers, their record, and the folders that were created for them. Other
    /// files are left in place.
    pub fn delete_files(&self) -> Result<()> {
        let mut scripts: Vec<Utf8PathBuf> = all_hooks().map(|hook| self.dir.join(hook)).collect();
        // Version 0.5 kept an extra copy of the dispatcher.
        scripts.push(self.dir.join(compat::hooks::SPARE_SCRIPT));
        for hook in per_ref::HOOKS {
            scripts.push(self.dir.join(per_ref::dormant_name(hook)));
        }
        scripts.retain(|file| is_dispatcher(file));

        for file in &scripts {
            files::remove(file)?;
        }
        files::remove(&self.dir.join(RECORD_FILE))?;
        files::remove(&self.dir.join(compat::hooks::ORIGINAL_PATH_FILE))?;

        self.remove_created_dirs();
        Ok(())
    }

    /// Deletes the folders that the installation created, from the innermost outwards, while they
    /// are empty.
    fn remove_created_dirs(&self) {
        let outermost_dir = match &self.record.created_dir {
            Some(created_dir) => created_dir,
            // 0.5 did not record which folders it created, so only its own folder is deleted.
            None if self.lacks_record => &self.dir,
            None => return,
        };

        for dir in self.dir.ancestors() {
            if !dir.starts_with(outermost_dir) {
                break;
            }
            // `remove_dir` fails on a folder that is not empty, and so leaves that folder in place.
            if std::fs::remove_dir(dir).is_err() {
                break;
            }
        }
    }
}

/// Returns whether dispatchers were installed in `dir`, even if they have since been deleted.
fn is_installation_dir(dir: &Utf8Path) -> bool {
    if contains_dispatchers(dir) || dir.join(RECORD_FILE).exists() {
        return true;
    }
    // A deleted folder from `install-repo` is recognised by its location.
    !dir.exists()
        && (parent_ends_with(dir, REPO_HOOKS_DIR)
            || parent_ends_with(dir, compat::hooks::REPO_HOOKS_IN_STATE))
}

/// Builds a record for dispatchers that have no record file. The original `core.hooksPath` comes
/// from the file that version 0.5 saved it in, or else from `BACKUP_KEY`.
fn reconstruct_record(git_config: GitConfig, dir: &Utf8Path) -> Result<InstallRecord> {
    let path_saved_by_0_5 = compat::hooks::original_hooks_path(dir)?;
    let backup_path = git_config.own_value(BACKUP_KEY)?;
    let Some(original_path) = path_saved_by_0_5.or(backup_path) else {
        return Ok(InstallRecord::default());
    };

    let displaced_folder: String = paths::expand_tilde(&original_path).into();
    Ok(InstallRecord {
        original_hooks_path: Some(original_path),
        displaced_folders: vec![displaced_folder],
        ..InstallRecord::default()
    })
}

/// Returns the names of all hooks that get a dispatcher.
fn all_hooks() -> impl Iterator<Item = &'static str> {
    TRIGGERS
        .into_iter()
        .chain(OTHER_HOOKS)
        .chain(per_ref::HOOKS)
}

/// Returns the folder for the dispatchers that `install-repo` writes for `repository`.
///
/// The folder's name includes the inode of the git folder, because an earlier repository at the
/// same path may have been moved away and may still use its own dispatchers.
pub fn dir_for_repository(repository: &Repository) -> Result<Utf8PathBuf> {
    let inode = repository.common_dir.metadata()?.ino();
    let folder_name = format!("{}-{inode}", path_key(&repository.top));
    Ok(paths::home_dir()?.join(REPO_HOOKS_DIR).join(folder_name))
}

/// Returns the `core.hooksPath` that git uses, or `None` if no config file sets it.
pub fn hooks_path(git_config: GitConfig) -> Result<Option<String>> {
    // With this type, git expands a leading `~`.
    let value_type = "path";
    git_config.effective_value(HOOKS_PATH_KEY, value_type)
}

/// Returns the text of the file if it is a dispatcher, and `None` otherwise.
pub(super) fn read_dispatcher(file: &Utf8Path) -> Option<String> {
    if !file.is_file() {
        return None;
    }
    match std::fs::read_to_string(file) {
        Ok(text) if text.contains(script::SIGNATURE) => Some(text),
        _ => None,
    }
}

pub(super) fn is_dispatcher(file: &Utf8Path) -> bool {
    read_dispatcher(file).is_some()
}

/// Returns whether `dir` has a dispatcher for at least one of the `TRIGGERS`.
pub fn contains_dispatchers(dir: &Utf8Path) -> bool {
    TRIGGERS.iter().any(|hook| is_dispatcher(&dir.join(hook)))
}

/// Returns whether `dir` has a hook that this program did not write.
pub(super) fn contains_foreign_hooks(dir: &Utf8Path) -> bool {
    all_hooks()
        .map(|hook| dir.join(hook))
        .any(|file| file.symlink_metadata().is_ok() && !is_dispatcher(&file))
}

/// Returns whether `path` is a regular file that the user may execute.
pub(super) fn is_executable(path: &Utf8Path) -> bool {
    path.is_file() && rustix::fs::access(path.as_std_path(), rustix::fs::Access::EXEC_OK).is_ok()
}

fn parent_ends_with(dir: &Utf8Path, suffix: &str) -> bool {
    dir.parent().is_some_and(|parent| parent.ends_with(suffix))
}
