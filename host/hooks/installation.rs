//! Puts a folder of dispatchers in place, and points `core.hooksPath` at it.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::HOOKS_PATH;
use super::dispatcher::{
    BACKUP_KEY, Installed, Record, SUBFOLDER, holds_foreign_hooks, hooks_path,
};
use crate::error::problem;
use crate::git::{GitConfig, Repository};
use crate::paths;

/// Who picked the folder for the dispatchers.
#[derive(Clone, Copy, PartialEq)]
pub enum ChosenBy {
    /// Any other hooks in that folder are meant to run too.
    User,
    /// Any other hooks in that folder run only if they did before.
    Us,
}

/// The folders whose hooks run now.
fn in_use(settings: GitConfig) -> Result<Vec<String>> {
    let in_force = hooks_path(settings)?;
    // If our global dispatchers are in force, use the folders that they displaced, since the
    // dispatchers may be uninstalled later.
    let global = Installed::find(GitConfig::Global)?
        .filter(|global| in_force.as_deref() == Some(global.dir.as_str()));
    Ok(global.map_or(Vec::from_iter(in_force), |global| global.record.displaced))
}

/// Returns the folder that holds the scripts: `home`, or one inside it if `home` holds other hooks.
/// A per-ref hook gets a dispatcher only if one of the `known` repositories has such a hook.
pub fn install(
    settings: GitConfig,
    home: &Utf8Path,
    chosen_by: ChosenBy,
    known: &[Repository],
) -> Result<Utf8PathBuf> {
    let earlier = Installed::find(settings)?;
    let mut record = match &earlier {
        Some(earlier) => earlier.record.clone(),
        None => Record {
            original: settings.own_value(HOOKS_PATH)?,
            displaced: in_use(settings)?,
            ..Record::default()
        },
    };
    let is_shared = holds_foreign_hooks(home);
    let dir = if is_shared {
        home.join(SUBFOLDER)
    } else {
        home.to_owned()
    };
    record
        .displaced
        .extend((is_shared && chosen_by == ChosenBy::User).then(|| home.to_string()));
    record
        .displaced
        .retain(|folder| paths::resolve_symlinks(folder.as_ref()) != paths::resolve_symlinks(&dir));
    record.displaced.dedup();
    let earlier = earlier
        .filter(|earlier| paths::resolve_symlinks(&earlier.dir) != paths::resolve_symlinks(&dir));
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).last();
    record.created = missing
        .map(Into::into)
        .or(record.created.filter(|_| earlier.is_none()));

    let mut installed = Installed::new(dir.clone(), record);
    installed.note_per_ref_hooks(known);
    installed.write_files()?;
    if let Err(failure) = point_git_at(settings, &installed) {
        // If git used this folder before, it still does, so the scripts must stay.
        if hooks_path(settings)?.as_deref() != Some(dir.as_str()) {
            installed.delete_files()?;
        }
        return Err(failure);
    }
    earlier
        .iter()
        .try_for_each(Installed::delete_files)
        .context("cannot delete the earlier hooks")?;
    Ok(dir)
}

fn point_git_at(settings: GitConfig, installed: &Installed) -> Result<()> {
    let before = settings.own_value(HOOKS_PATH)?;
    settings.set(HOOKS_PATH, Some(installed.dir.as_str()))?;
    let in_force = hooks_path(settings)?.unwrap_or_default();
    let conflict = if in_force != installed.dir {
        problem(
            format!(
                "another of git's config files sets {HOOKS_PATH} to {in_force}, and overrides ours"
            ),
            format!(
                "find it with `git config --show-origin {HOOKS_PATH}`, and remove it there; or upgrade to git 2.54"
            ),
        )
    } else if let Some(file) = settings.find_overridden_include(HOOKS_PATH)? {
        problem(
            format!(
                "{file} sets {HOOKS_PATH} for some repositories, and ours would turn those hooks off"
            ),
            "use `install-repo` in each repository, or upgrade to git 2.54",
        )
    } else if let (GitConfig::Local(_), Some(original)) = (settings, &installed.record.original) {
        return settings.set(BACKUP_KEY, Some(original));
    } else {
        return Ok(());
    };
    settings.set(HOOKS_PATH, before.as_deref())?;
    Err(conflict)
}
