//! Hooks declared in git's config. They run besides any others, whatever `core.hooksPath` says.

use anyhow::Result;

use super::{TRIGGERS, script};
use crate::git::{self, GitConfig};

pub fn are_supported() -> Result<bool> {
    Ok(git::check_version()? >= (2, 54))
}

/// The config section for one hook. Each has its own, since git does not tell a declared hook which
/// event it runs for.
pub(super) fn section(hook: &str) -> String {
    format!("hook.codeindex-sync-{hook}")
}

pub fn install(settings: GitConfig) -> Result<()> {
    TRIGGERS.into_iter().try_for_each(|hook| {
        // The command is set first, since an event without a command makes every git command fail.
        settings.set(
            &format!("{}.command", section(hook)),
            Some(&format!("{}; notify", script::notify(hook)?)),
        )?;
        // If one hook of an event is not marked parallel, git runs all of that event's hooks in turn.
        settings.set(&format!("{}.parallel", section(hook)), Some("true"))?;
        settings.set(&format!("{}.event", section(hook)), Some(hook))
    })
}

/// Removes our declared hooks, and returns whether there were any.
pub fn uninstall(settings: GitConfig) -> Result<bool> {
    let mut found = false;
    for section in TRIGGERS.map(section) {
        found |= settings.remove_section_of(&format!("{section}.command"))?;
    }
    Ok(found)
}

pub fn is_in(settings: GitConfig) -> Result<bool> {
    Ok(settings
        .own_value(&format!("{}.command", section(TRIGGERS[0])))?
        .is_some())
}
