//! The hooks that git runs once for each ref. A dispatcher for such a hook makes a fetch of many
//! branches many times slower, so it is active only if someone has a hook for it to run.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::dispatcher::{self, Installed, is_executable};
use crate::error::shell_quote;
use crate::git::{GitConfig, Repository};

pub const REFERENCE_TRANSACTION: &str = "reference-transaction";
pub const HOOKS: [&str; 2] = [REFERENCE_TRANSACTION, "update"];

/// The name that the dispatcher of `hook` has while nothing needs it.
pub fn dormant_name(hook: &str) -> String {
    format!(".dormant-{hook}")
}

/// Someone's hook that our dispatchers keep from running.
pub struct Shadowed {
    pub cause: String,
    pub remedy: String,
}

/// The hook that a dispatcher would run in this repository. `displaced` and `or_repo_hooks` are as in
/// `script::dispatcher`.
pub(super) fn find(
    hook: &str,
    repository: &Repository,
    displaced: &[String],
    or_repo_hooks: bool,
) -> Option<Utf8PathBuf> {
    let folders = displaced.iter().map(|folder| repository.top.join(folder));
    let folders = folders.chain(or_repo_hooks.then(|| repository.common_dir.join("hooks")));
    folders
        .map(|folder| folder.join(hook))
        .find(|file| is_executable(file))
}

pub fn shadowed(repository: &Repository) -> Result<Vec<Shadowed>> {
    let dir = dispatcher::hooks_path(GitConfig::Local(&repository.top))?;
    let Some(installed) = dir.and_then(|dir| Installed::recorded_in(Utf8Path::new(&dir))) else {
        return Ok(Vec::new());
    };
    let remedy = match installed.is_for_one_repository() {
        true => format!(
            "run: codeindex-sync install-repo {}",
            shell_quote(&repository.top)
        ),
        false => format!("in {}, run: codeindex-sync install", repository.top),
    };
    let missing = HOOKS
        .into_iter()
        .filter(|hook| !is_executable(&installed.dir.join(hook)));
    let hooks = missing.filter_map(|hook| {
        find(
            hook,
            repository,
            installed.displaced(),
            installed.runs_own_hooks(),
        )
    });
    let cause =
        |file| format!("the hook {file} does not run, since core.hooksPath names our dispatchers");
    Ok(hooks
        .map(|file| Shadowed {
            cause: cause(file),
            remedy: remedy.clone(),
        })
        .collect())
}
