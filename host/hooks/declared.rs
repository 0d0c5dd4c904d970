//! Hooks that are declared in git's config. Git runs them in addition to any hook scripts,
//! regardless of `core.hooksPath`.

use anyhow::Result;

use super::{TRIGGERS, script};
use crate::git::{self, GitConfig};

/// The first git version that runs declared hooks.
const MIN_GIT_VERSION: (u32, u32) = (2, 54);

/// Returns whether the installed git runs declared hooks.
pub fn are_supported() -> Result<bool> {
    Ok(git::check_version()? >= MIN_GIT_VERSION)
}

/// Returns the config section that declares `hook`. Each hook has its own section, because git does
/// not tell a declared hook which event it runs for.
pub(super) fn config_section(hook: &str) -> String {
    format!("hook.codeindex-sync-{hook}")
}

/// Declares this program's hooks at one level of git's config: the user's or a repository's.
pub fn install(git_config: GitConfig) -> Result<()> {
    for hook in TRIGGERS {
        let section = config_section(hook);
        // The command defines a shell function `notify`, which runs this program, and calls it.
        let notify_definition = script::notify_function(hook)?;
        let command = format!("{notify_definition}; notify");

        // The command is set first, since an event without a command makes every git command fail.
        git_config.set(&command_key(hook), Some(&command))?;
        // Git runs an event's hooks in parallel only if all of them are marked so. Without this
        // mark, our hook would make the user's hooks run one at a time.
        git_config.set(&format!("{section}.parallel"), Some("true"))?;
        git_config.set(&format!("{section}.event"), Some(hook))?;
    }
    Ok(())
}

/// Removes this program's declared hooks from one level of git's config. Returns whether there were
/// any.
pub fn uninstall(git_config: GitConfig) -> Result<bool> {
    let mut removed_any = false;
    for hook in TRIGGERS {
        let was_removed = git_config.remove_section_of(&command_key(hook))?;
        if was_removed {
            removed_any = true;
        }
    }
    Ok(removed_any)
}

/// Returns whether this level of git's config declares this program's hooks. Only the first hook is
/// checked, since `install` declares them all together.
pub fn are_installed(git_config: GitConfig) -> Result<bool> {
    let command = git_config.own_value(&command_key(TRIGGERS[0]))?;
    Ok(command.is_some())
}

/// Returns the config key that holds the shell command of `hook`.
fn command_key(hook: &str) -> String {
    format!("{}.command", config_section(hook))
}
