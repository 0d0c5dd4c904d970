//! A folder of our scripts, named by `core.hooksPath`. That setting replaces every other hooks
//! folder, so there is a script for each hook that git has; `per_ref` has the exceptions.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{HOOKS_PATH, TRIGGERS, per_ref, script};
use crate::error::problem;
use crate::git::{Repository, Settings};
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
const SUBFOLDER: &str = ".codeindex-sync";
const RECORD: &str = ".codeindex-sync.json";
/// Holds a folder of dispatchers for each `install-repo`. It is beside git's own config, since a
/// repository's hooks must go on running when our state or config is deleted.
const REPO_HOOKS: &str = ".config/git/codeindex-sync-hooks";
/// A repository's own copy of `Record::original`, which outlives the scripts.
const BACKUP_KEY: &str = "codeindex-sync.originalHooksPath";

/// What was there before us. It lives with the scripts, so that neither outlasts the other.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    /// The setting as it was written at our level.
    original: Option<String>,
    /// The folders whose hooks ran, and so must go on running.
    displaced: Vec<String>,
    /// The outermost folder that we made.
    created: Option<Utf8PathBuf>,
    /// Other people's per-ref hooks, which keep their dispatchers for as long as they exist.
    #[serde(default)]
    per_ref_hooks: BTreeSet<Utf8PathBuf>,
}

/// The dispatchers that one level of git's config points to.
pub struct Installed {
    pub dir: Utf8PathBuf,
    record: Record,
    is_from_0_5: bool,
}

fn hooks() -> impl Iterator<Item = &'static str> {
    TRIGGERS.into_iter().chain(OTHER_HOOKS).chain(per_ref::HOOKS)
}

pub(super) fn is_executable(path: &Utf8Path) -> bool {
    path.is_file() && rustix::fs::access(path.as_std_path(), rustix::fs::Access::EXEC_OK).is_ok()
}

/// Where `install-repo` puts a repository's dispatchers. The inode tells it from an earlier one at
/// this path, which may have moved away and still use its folder.
pub fn home_for(repository: &Repository) -> Result<Utf8PathBuf> {
    let inode = repository.common_dir.metadata()?.ino();
    Ok(paths::home()?.join(REPO_HOOKS).join(format!("{}-{inode}", path_key(&repository.top))))
}

fn is_in(dir: &Utf8Path, parent: &str) -> bool {
    dir.parent().is_some_and(|above| above.ends_with(parent))
}

/// None unless it is one of our scripts.
pub(super) fn read_ours(file: &Utf8Path) -> Option<String> {
    file.is_file().then(|| std::fs::read_to_string(file).ok())?.filter(|text| text.contains(script::MARKER))
}

pub fn is_ours(dir: &Utf8Path) -> bool {
    TRIGGERS.iter().any(|hook| read_ours(&dir.join(hook)).is_some())
}

fn holds_foreign_hooks(dir: &Utf8Path) -> bool {
    hooks().map(|hook| dir.join(hook)).any(|file| file.symlink_metadata().is_ok() && read_ours(&file).is_none())
}

/// The folder that git takes hooks from, if a setting names one.
pub fn hooks_path(settings: Settings) -> Result<Option<String>> {
    settings.effective(HOOKS_PATH, "path")
}

impl Installed {
    pub fn find(settings: Settings) -> Result<Option<Self>> {
        let was_ours = |dir: &Utf8Path| {
            !dir.exists() && (is_in(dir, REPO_HOOKS) || is_in(dir, compat::hooks::REPO_HOOKS_IN_STATE))
        };
        let dir = settings.own(HOOKS_PATH)?.map(|dir| paths::expand(&dir)).filter(|dir| dir.is_absolute());
        let Some(dir) = dir.filter(|dir| is_ours(dir) || dir.join(RECORD).exists() || was_ours(dir)) else {
            return Ok(None);
        };
        let stored: Option<Record> = files::read_json(&dir.join(RECORD))?;
        let original = compat::hooks::original_hooks_path(&dir)?.or(settings.own(BACKUP_KEY)?);
        let displaced = original.iter().map(|original| paths::expand(original).into()).collect();
        let is_from_0_5 = stored.is_none();
        let mut record = stored.unwrap_or(Record { original, displaced, ..Record::default() });
        record.displaced.extend(holds_foreign_hooks(&dir).then(|| dir.to_string()));
        Ok(Some(Self { dir, record, is_from_0_5 }))
    }

    /// The dispatchers in `dir`, if they have a record. It asks nothing of git.
    pub(super) fn recorded_in(dir: &Utf8Path) -> Option<Self> {
        let record =
            Some(dir).filter(|dir| dir.is_absolute()).and_then(|dir| files::read(&dir.join(RECORD)).ok()?)?;
        Some(Self { dir: dir.into(), record: serde_json::from_slice(&record).ok()?, is_from_0_5: false })
    }

    /// Whether `install-repo` wrote them.
    pub fn is_for_one_repository(&self) -> bool {
        is_in(self.home(), REPO_HOOKS) || self.is_in_state_folder()
    }

    pub fn is_in_state_folder(&self) -> bool {
        is_in(self.home(), compat::hooks::REPO_HOOKS_IN_STATE)
    }

    /// Whether they fall back on the hooks in a repository's git folder.
    pub(super) fn runs_own_hooks(&self) -> bool {
        !self.is_for_one_repository() || self.record.original.is_none()
    }

    /// The folder that was asked for.
    pub fn home(&self) -> &Utf8Path {
        self.dir.parent().filter(|_| self.dir.ends_with(SUBFOLDER)).unwrap_or(&self.dir)
    }

    /// Whether other people's hooks would stop running without it.
    pub fn is_shared(&self) -> bool {
        let is_home = |dir: &String| paths::expand(dir) == self.home();
        holds_foreign_hooks(self.home())
            && self.record.displaced.iter().any(is_home)
            && !self.record.original.iter().any(is_home)
    }

    /// The setting that they took over.
    pub fn original(&self) -> Option<&str> {
        self.record.original.as_deref()
    }

    pub fn displaced(&self) -> &[String] {
        &self.record.displaced
    }

    pub fn is_from_0_5(&self) -> bool {
        self.is_from_0_5
    }

    pub fn restore_setting(&self, settings: Settings) -> Result<()> {
        settings.set(HOOKS_PATH, self.record.original.as_deref())?;
        settings.remove_section_of(BACKUP_KEY).map(drop)
    }

    fn note_per_ref_hooks(&mut self, known: &[Repository]) {
        let (displaced, or_own) = (self.displaced(), self.runs_own_hooks());
        let mut found = self.record.per_ref_hooks.clone();
        for hook in per_ref::HOOKS {
            let everyones = displaced.iter().filter(|folder| folder.starts_with('/'));
            found.extend(everyones.map(|folder| Utf8Path::new(folder).join(hook)));
            found.extend(known.iter().filter_map(|repository| per_ref::find(hook, repository, displaced, or_own)));
        }
        found.retain(|file| is_executable(file));
        self.record.per_ref_hooks = found;
    }

    fn write_files(&self) -> Result<()> {
        files::write_json(&self.dir.join(RECORD), &self.record)?;
        let (displaced, or_own) = (self.displaced(), self.runs_own_hooks());
        for hook in hooks() {
            let script = script::dispatcher(hook, displaced, or_own)?;
            let write = |name: &str| {
                files::replace(&self.dir.join(name), |file| {
                    file.write_all(script.as_bytes())?;
                    file.set_permissions(PermissionsExt::from_mode(0o755))
                })
            };
            if per_ref::HOOKS.contains(&hook) {
                write(&per_ref::dormant_name(hook))?;
                if !self.record.per_ref_hooks.iter().any(|file| file.ends_with(hook)) {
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
        let scripts = hooks().chain([compat::hooks::SPARE_SCRIPT]).map(|hook| self.dir.join(hook));
        let scripts = scripts.chain(per_ref::HOOKS.map(|hook| self.dir.join(per_ref::dormant_name(hook))));
        let scripts: Vec<_> = scripts.filter(|file| read_ours(file).is_some()).collect();
        let records = [RECORD, compat::hooks::ORIGINAL_PATH_FILE].map(|name| self.dir.join(name));
        scripts.iter().chain(&records).try_for_each(|file| files::remove(file))?;
        let created = self.record.created.as_ref().or(self.is_from_0_5.then_some(&self.dir));
        let made_by_us = self.dir.ancestors().take_while(|dir| created.is_some_and(|created| dir.starts_with(created)));
        // One that holds anything else stays.
        let _ = made_by_us.into_iter().try_for_each(std::fs::remove_dir);
        Ok(())
    }
}

/// The folders whose hooks run now.
fn in_use(settings: Settings) -> Result<Vec<String>> {
    let in_force = hooks_path(settings)?;
    // Our global dispatchers may be uninstalled one day, so look past them.
    let global = Installed::find(Settings::Global)?.filter(|global| in_force.as_deref() == Some(global.dir.as_str()));
    Ok(global.map_or(Vec::from_iter(in_force), |global| global.record.displaced))
}

/// Returns the folder that holds the scripts: `home`, or one inside it. Other hooks in `home` run
/// only if they did before, or if the user `chose` that folder for git. The `known`
/// repositories decide which per-ref hooks get a dispatcher.
pub fn install(settings: Settings, home: &Utf8Path, chose: bool, known: &[Repository]) -> Result<Utf8PathBuf> {
    let earlier = Installed::find(settings)?;
    let mut record = match &earlier {
        Some(earlier) => earlier.record.clone(),
        None => Record { original: settings.own(HOOKS_PATH)?, displaced: in_use(settings)?, ..Record::default() },
    };
    let is_shared = holds_foreign_hooks(home);
    let dir = if is_shared { home.join(SUBFOLDER) } else { home.to_owned() };
    record.displaced.extend((is_shared && chose).then(|| home.to_string()));
    record.displaced.retain(|folder| paths::real(folder.as_ref()) != paths::real(&dir));
    record.displaced.dedup();
    let earlier = earlier.filter(|earlier| paths::real(&earlier.dir) != paths::real(&dir));
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).last();
    record.created = missing.map(Into::into).or(record.created.filter(|_| earlier.is_none()));

    let mut installed = Installed { dir: dir.clone(), record, is_from_0_5: false };
    installed.note_per_ref_hooks(known);
    installed.write_files()?;
    if let Err(failure) = point_git_at(settings, &installed) {
        // If git used this folder before, it still does.
        if hooks_path(settings)?.as_deref() != Some(dir.as_str()) {
            installed.delete_files()?;
        }
        return Err(failure);
    }
    earlier.iter().try_for_each(Installed::delete_files).context("cannot delete the earlier hooks")?;
    Ok(dir)
}

fn point_git_at(settings: Settings, installed: &Installed) -> Result<()> {
    let before = settings.own(HOOKS_PATH)?;
    settings.set(HOOKS_PATH, Some(installed.dir.as_str()))?;
    let in_force = hooks_path(settings)?.unwrap_or_default();
    let conflict = if in_force != installed.dir {
        problem(
            format!("another of git's config files sets {HOOKS_PATH} to {in_force}, and overrides ours"),
            format!(
                "find it with `git config --show-origin {HOOKS_PATH}`, and remove it there; or upgrade to git 2.54"
            ),
        )
    } else if let Some(file) = settings.overridden_include(HOOKS_PATH)? {
        problem(
            format!("{file} sets {HOOKS_PATH} for some repositories, and ours would turn those hooks off"),
            "use `install-repo` in each repository, or upgrade to git 2.54",
        )
    } else if let (Settings::Local(_), Some(original)) = (settings, &installed.record.original) {
        return settings.set(BACKUP_KEY, Some(original));
    } else {
        return Ok(());
    };
    settings.set(HOOKS_PATH, before.as_deref())?;
    Err(conflict)
}
