//! A folder of our scripts, named by `core.hooksPath`. That setting replaces every other hooks
//! folder, so there is a script for each hook that git has; `per_ref` has the exceptions.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{HOOKS_PATH, TRIGGERS, per_ref, script};
use crate::git::{GitConfig, Repository};
use crate::state::{files, path_key};
use crate::{compat, paths};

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
/// Where the scripts go if their folder holds other people's hooks.
pub(super) const SUBFOLDER: &str = ".codeindex-sync";
const RECORD: &str = ".codeindex-sync.json";
/// Holds a folder of dispatchers for each `install-repo`. It is beside git's own config, since a
/// repository's hooks must go on running when our state or config is deleted.
const REPO_HOOKS: &str = ".config/git/codeindex-sync-hooks";
/// The git config key where a repository keeps a copy of `Record::original`, so that the setting can
/// be restored even if the scripts are deleted.
pub(super) const BACKUP_KEY: &str = "codeindex-sync.originalHooksPath";

/// How hooks were set up before we installed ours. It is stored in the dispatchers' folder, so that
/// the record and the scripts are deleted together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// The value that `core.hooksPath` had at the level of git's config that we install into.
    pub original: Option<String>,
    /// The folders whose hooks ran before we installed ours. The dispatchers go on running them.
    pub displaced: Vec<String>,
    /// The outermost folder that we made.
    pub created: Option<Utf8PathBuf>,
    /// Other people's per-ref hooks. While one of them exists, the dispatcher of its name stays active.
    #[serde(default)]
    pub per_ref_hooks: BTreeSet<Utf8PathBuf>,
}

/// The dispatchers that one level of git's config points to.
pub struct Installed {
    pub dir: Utf8PathBuf,
    pub(super) record: Record,
    /// The dispatchers have no `Record`, which means that 0.5 wrote them.
    is_from_0_5: bool,
}

fn hooks() -> impl Iterator<Item = &'static str> {
    TRIGGERS
        .into_iter()
        .chain(OTHER_HOOKS)
        .chain(per_ref::HOOKS)
}

pub(super) fn is_executable(path: &Utf8Path) -> bool {
    path.is_file() && rustix::fs::access(path.as_std_path(), rustix::fs::Access::EXEC_OK).is_ok()
}

/// Where `install-repo` puts a repository's dispatchers. The name includes the git folder's inode,
/// since an earlier repository at this path may have moved away and still use its own dispatchers.
pub fn home_for(repository: &Repository) -> Result<Utf8PathBuf> {
    let inode = repository.common_dir.metadata()?.ino();
    Ok(paths::home_dir()?
        .join(REPO_HOOKS)
        .join(format!("{}-{inode}", path_key(&repository.top))))
}

fn is_in(dir: &Utf8Path, parent: &str) -> bool {
    dir.parent().is_some_and(|above| above.ends_with(parent))
}

/// The text of the file, if it is one of our scripts.
pub(super) fn read_ours(file: &Utf8Path) -> Option<String> {
    file.is_file()
        .then(|| std::fs::read_to_string(file).ok())?
        .filter(|text| text.contains(script::SIGNATURE))
}

pub fn is_ours(dir: &Utf8Path) -> bool {
    TRIGGERS
        .iter()
        .any(|hook| read_ours(&dir.join(hook)).is_some())
}

pub(super) fn holds_foreign_hooks(dir: &Utf8Path) -> bool {
    hooks()
        .map(|hook| dir.join(hook))
        .any(|file| file.symlink_metadata().is_ok() && read_ours(&file).is_none())
}

/// The folder that git takes hooks from, if a setting names one.
pub fn hooks_path(settings: GitConfig) -> Result<Option<String>> {
    settings.effective_value(HOOKS_PATH, "path")
}

impl Installed {
    pub(super) fn new(dir: Utf8PathBuf, record: Record) -> Self {
        Self {
            dir,
            record,
            is_from_0_5: false,
        }
    }

    pub fn find(settings: GitConfig) -> Result<Option<Self>> {
        let was_ours = |dir: &Utf8Path| {
            !dir.exists()
                && (is_in(dir, REPO_HOOKS) || is_in(dir, compat::hooks::REPO_HOOKS_IN_STATE))
        };
        let dir = settings
            .own_value(HOOKS_PATH)?
            .map(|dir| paths::expand_tilde(&dir))
            .filter(|dir| dir.is_absolute());
        let Some(dir) =
            dir.filter(|dir| is_ours(dir) || dir.join(RECORD).exists() || was_ours(dir))
        else {
            return Ok(None);
        };
        let stored: Option<Record> = files::read_json(&dir.join(RECORD))?;
        let original =
            compat::hooks::original_hooks_path(&dir)?.or(settings.own_value(BACKUP_KEY)?);
        let displaced = original
            .iter()
            .map(|original| paths::expand_tilde(original).into())
            .collect();
        let is_from_0_5 = stored.is_none();
        let mut record = stored.unwrap_or(Record {
            original,
            displaced,
            ..Record::default()
        });
        record
            .displaced
            .extend(holds_foreign_hooks(&dir).then(|| dir.to_string()));
        Ok(Some(Self {
            dir,
            record,
            is_from_0_5,
        }))
    }

    /// The dispatchers in `dir`, if they have a record. Unlike `find`, this does not run git.
    pub(super) fn recorded_in(dir: &Utf8Path) -> Option<Self> {
        let record = Some(dir)
            .filter(|dir| dir.is_absolute())
            .and_then(|dir| files::read(&dir.join(RECORD)).ok()?)?;
        Some(Self::new(dir.into(), serde_json::from_slice(&record).ok()?))
    }

    /// Whether `install-repo` wrote these dispatchers.
    pub fn is_for_one_repository(&self) -> bool {
        is_in(self.home(), REPO_HOOKS) || self.is_in_state_folder()
    }

    pub fn is_in_state_folder(&self) -> bool {
        is_in(self.home(), compat::hooks::REPO_HOOKS_IN_STATE)
    }

    /// Whether the dispatchers fall back on the hooks in a repository's git folder.
    pub(super) fn runs_own_hooks(&self) -> bool {
        !self.is_for_one_repository() || self.record.original.is_none()
    }

    /// The folder that was chosen for the dispatchers. They are in its `SUBFOLDER` if it holds other hooks.
    pub fn home(&self) -> &Utf8Path {
        self.dir
            .parent()
            .filter(|_| self.dir.ends_with(SUBFOLDER))
            .unwrap_or(&self.dir)
    }

    /// Whether the dispatchers' home holds other people's hooks, which would stop running if the
    /// original `core.hooksPath` were restored.
    pub fn is_shared(&self) -> bool {
        let is_home = |dir: &String| paths::expand_tilde(dir) == self.home();
        holds_foreign_hooks(self.home())
            && self.record.displaced.iter().any(is_home)
            && !self.record.original.iter().any(is_home)
    }

    /// The `core.hooksPath` that the dispatchers replaced.
    pub fn original(&self) -> Option<&str> {
        self.record.original.as_deref()
    }

    pub fn displaced(&self) -> &[String] {
        &self.record.displaced
    }

    pub fn is_from_0_5(&self) -> bool {
        self.is_from_0_5
    }

    pub fn restore_setting(&self, settings: GitConfig) -> Result<()> {
        settings.set(HOOKS_PATH, self.record.original.as_deref())?;
        settings.remove_section_of(BACKUP_KEY).map(drop)
    }

    pub(super) fn note_per_ref_hooks(&mut self, known: &[Repository]) {
        let (displaced, or_repo_hooks) = (self.displaced(), self.runs_own_hooks());
        let mut found = self.record.per_ref_hooks.clone();
        for hook in per_ref::HOOKS {
            let everyones = displaced.iter().filter(|folder| folder.starts_with('/'));
            found.extend(everyones.map(|folder| Utf8Path::new(folder).join(hook)));
            found.extend(known.iter().filter_map(|repository| {
                per_ref::find(hook, repository, displaced, or_repo_hooks)
            }));
        }
        found.retain(|file| is_executable(file));
        self.record.per_ref_hooks = found;
    }

    pub(super) fn write_files(&self) -> Result<()> {
        files::write_json(&self.dir.join(RECORD), &self.record)?;
        let (displaced, or_repo_hooks) = (self.displaced(), self.runs_own_hooks());
        for hook in hooks() {
            let script = script::dispatcher(hook, displaced, or_repo_hooks)?;
            let write = |name: &str| {
                let path = self.dir.join(name);
                // A script that has lost its right to run must not keep that mode.
                if !is_executable(&path) {
                    files::remove(&path)?;
                }
                files::replace_user_file(&path, files::EXECUTABLE_MODE, |file| {
                    file.write_all(script.as_bytes())
                })
            };
            if per_ref::HOOKS.contains(&hook) {
                write(&per_ref::dormant_name(hook))?;
                if !self
                    .record
                    .per_ref_hooks
                    .iter()
                    .any(|file| file.ends_with(hook))
                {
                    files::remove(&self.dir.join(hook))?;
                    continue;
                }
            }
            write(hook)?;
        }
        Ok(())
    }

    /// Deletes what is ours, and nothing else.
    pub fn delete_files(&self) -> Result<()> {
        let scripts = hooks()
            .chain([compat::hooks::SPARE_SCRIPT])
            .map(|hook| self.dir.join(hook));
        let scripts =
            scripts.chain(per_ref::HOOKS.map(|hook| self.dir.join(per_ref::dormant_name(hook))));
        let scripts: Vec<_> = scripts.filter(|file| read_ours(file).is_some()).collect();
        let records = [RECORD, compat::hooks::ORIGINAL_PATH_FILE].map(|name| self.dir.join(name));
        scripts
            .iter()
            .chain(&records)
            .try_for_each(|file| files::remove(file))?;
        let created = self
            .record
            .created
            .as_ref()
            .or(self.is_from_0_5.then_some(&self.dir));
        let made_by_us = self
            .dir
            .ancestors()
            .take_while(|dir| created.is_some_and(|created| dir.starts_with(created)));
        // `remove_dir` fails on a folder that still holds something, and so leaves it in place.
        let _ = made_by_us.into_iter().try_for_each(std::fs::remove_dir);
        Ok(())
    }
}
