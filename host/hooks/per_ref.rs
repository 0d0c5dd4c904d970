//! The hooks that git runs once for each ref.
//!
//! A *dispatcher* is our script that git runs as a hook, and that runs the user's own hook. Running
//! one for each ref makes a fetch of many branches many times slower. So a per-ref dispatcher is
//! stored under a *dormant* name, which git does not run. It gets the hook's real name only if the
//! user has a hook of that name.

use anyhow::Result;
use camino::Utf8Path;

use super::dispatcher::{self, InstalledDispatchers, is_executable};
use crate::error::shell_quote;
use crate::git::{GitConfig, Repository};

pub const REFERENCE_TRANSACTION: &str = "reference-transaction";
/// The names of all per-ref hooks.
pub const HOOKS: [&str; 2] = [REFERENCE_TRANSACTION, "update"];

/// Returns the file name of the inactive copy of the dispatcher for `hook`.
pub fn dormant_name(hook: &str) -> String {
    format!(".dormant-{hook}")
}

/// A warning about a per-ref hook of the user's that does not run, because its dispatcher is
/// dormant.
pub struct ShadowedHook {
    pub cause: String,
    pub remedy: String,
}

/// Returns the repository's per-ref hooks that do not run, because their dispatchers are dormant.
pub fn find_shadowed_hooks(repository: &Repository) -> Result<Vec<ShadowedHook>> {
    let Some(hooks_dir) = dispatcher::hooks_path(GitConfig::Local(&repository.top))? else {
        // `core.hooksPath` is not set, so git runs the repository's hooks directly.
        return Ok(Vec::new());
    };
    let Some(dispatchers) = InstalledDispatchers::load_from_dir(Utf8Path::new(&hooks_dir)) else {
        // `core.hooksPath` names a folder that is not ours.
        return Ok(Vec::new());
    };

    let remedy = if dispatchers.is_for_one_repository() {
        format!(
            "run: codeindex-sync install-repo {}",
            shell_quote(&repository.top)
        )
    } else {
        format!("in {}, run: codeindex-sync install", repository.top)
    };

    let mut shadowed_hooks = Vec::new();
    for hook in HOOKS {
        let is_dispatcher_active = is_executable(&dispatchers.dir.join(hook));
        if !is_dispatcher_active && let Some(file) = dispatchers.find_user_hook(hook, repository) {
            shadowed_hooks.push(ShadowedHook {
                cause: format!(
                    "the hook {file} does not run, since core.hooksPath names our dispatchers"
                ),
                remedy: remedy.clone(),
            });
        }
    }
    Ok(shadowed_hooks)
}
