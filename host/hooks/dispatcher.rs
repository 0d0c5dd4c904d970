//! A folder of our scripts, named by `core.hooksPath`. That setting replaces every other hooks
//! folder, so there is a script for each hook that git has.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{HOOKS_PATH, TRIGGERS, script};
use crate::error::problem;
use crate::git::Settings;
use crate::places;
use crate::state::{REPO_HOOKS, files};

const OTHER_HOOKS: [&str; 21] = [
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
    "reference-transaction",
    "sendemail-validate",
    "update",
];
/// Where the scripts go if their folder holds other people's hooks.
const SUBFOLDER: &str = ".codeindex-sync";
const RECORD: &str = ".codeindex-sync.json";
/// A repository's own copy of `Record::original`, which outlives the state folder.
const BACKUP_SECTION: &str = "codeindex-sync";
const BACKUP_KEY: &str = "codeindex-sync.originalHooksPath";
const ORIGINAL_IN_0_5: &str = ".original-hooks-path";
const SPARE_SCRIPT_IN_0_5: &str = "codeindex-sync-dispatch";

/// What was there before us. It lives with the scripts, so that neither outlasts the other.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    /// The setting as it was written at our level.
    original: Option<String>,
    /// The folders whose hooks ran, and so must go on running.
    displaced: Vec<String>,
    /// The outermost folder that we made.
    created: Option<Utf8PathBuf>,
}

/// The dispatchers that one level of git's config points to.
pub struct Installed {
    pub dir: Utf8PathBuf,
    record: Record,
    is_from_0_5: bool,
}

fn hooks() -> impl Iterator<Item = &'static str> {
    TRIGGERS.into_iter().chain(OTHER_HOOKS)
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
        let was_ours =
            |dir: &Utf8Path| !dir.exists() && dir.parent().is_some_and(|parent| parent.ends_with(REPO_HOOKS));
        let dir = settings.own(HOOKS_PATH)?.map(|dir| places::expand(&dir)).filter(|dir| dir.is_absolute());
        let Some(dir) = dir.filter(|dir| is_ours(dir) || dir.join(RECORD).exists() || was_ours(dir)) else {
            return Ok(None);
        };
        let stored: Option<Record> = files::read_json(&dir.join(RECORD))?;
        let in_0_5 =
            files::read(&dir.join(ORIGINAL_IN_0_5))?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
        let original = in_0_5.filter(|original| !original.is_empty()).or(settings.own(BACKUP_KEY)?);
        let displaced = original.iter().map(|original| places::expand(original).into()).collect();
        let is_from_0_5 = stored.is_none();
        let mut record = stored.unwrap_or(Record { original, displaced, created: None });
        record.displaced.extend(holds_foreign_hooks(&dir).then(|| dir.to_string()));
        Ok(Some(Self { dir, record, is_from_0_5 }))
    }

    /// The folder that was asked for.
    pub fn home(&self) -> &Utf8Path {
        self.dir.parent().filter(|_| self.dir.ends_with(SUBFOLDER)).unwrap_or(&self.dir)
    }

    /// Whether other people's hooks would stop running without it.
    pub fn is_shared(&self) -> bool {
        let is_home = |dir: &String| places::expand(dir) == self.home();
        holds_foreign_hooks(self.home())
            && self.record.displaced.iter().any(is_home)
            && !self.record.original.iter().any(is_home)
    }

    pub fn displaced(&self) -> &[String] {
        &self.record.displaced
    }

    pub fn is_from_0_5(&self) -> bool {
        self.is_from_0_5
    }

    pub fn restore_setting(&self, settings: Settings) -> Result<()> {
        settings.set(HOOKS_PATH, self.record.original.as_deref())?;
        settings.own(BACKUP_KEY)?.map_or(Ok(()), |_| settings.remove_section(BACKUP_SECTION))
    }

    /// Deletes what is ours, and nothing else.
    pub fn delete_files(&self) -> Result<()> {
        let scripts = hooks().chain([SPARE_SCRIPT_IN_0_5]).map(|hook| self.dir.join(hook));
        let scripts: Vec<_> = scripts.filter(|file| read_ours(file).is_some()).collect();
        let records = [RECORD, ORIGINAL_IN_0_5].map(|name| self.dir.join(name));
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
/// only if they did before, or if the user `chose` that folder for git.
pub fn install(settings: Settings, home: &Utf8Path, chose: bool) -> Result<Utf8PathBuf> {
    let earlier = Installed::find(settings)?;
    let mut record = match &earlier {
        Some(earlier) => earlier.record.clone(),
        None => Record { original: settings.own(HOOKS_PATH)?, displaced: in_use(settings)?, created: None },
    };
    let is_shared = holds_foreign_hooks(home);
    let dir = if is_shared { home.join(SUBFOLDER) } else { home.to_owned() };
    record.displaced.extend((is_shared && chose).then(|| home.to_string()));
    record.displaced.retain(|folder| places::real(folder.as_ref()) != places::real(&dir));
    record.displaced.dedup();
    let earlier = earlier.filter(|earlier| places::real(&earlier.dir) != places::real(&dir));
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).last();
    record.created = missing.map(Into::into).or(record.created.filter(|_| earlier.is_none()));

    let or_own = matches!(settings, Settings::Global) || record.original.is_none();
    files::write_json(&dir.join(RECORD), &record)?;
    for hook in hooks() {
        let script = script::dispatcher(hook, &record.displaced, or_own)?;
        files::replace(&dir.join(hook), |file| {
            file.write_all(script.as_bytes()).and_then(|()| file.set_permissions(PermissionsExt::from_mode(0o755)))
        })?;
    }
    let installed = Installed { dir: dir.clone(), record, is_from_0_5: false };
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
