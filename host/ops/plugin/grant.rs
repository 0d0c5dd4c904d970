//! The `plugin grant` and `plugin revoke` commands, which change an installed plugin's *grants*:
//! the permissions that the user has given it.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::error::problem;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::Grant;
use crate::state::State;

/// Adds `grants` to the plugin, and returns all the grants that it then has.
pub fn grant(state: &State, name: &str, grants: Vec<Grant>) -> Result<BTreeSet<Grant>> {
    let mut record = InstalledPlugin::require(state, name)?;
    if record.is_language() {
        return Err(problem(
            format!("{name} is a language, and can have no grants"),
            "it needs none: it is handed the text of each of its files",
        ));
    }
    record.grants.extend(grants);
    record.save(state)?;
    Ok(record.grants)
}

/// Removes `grants` from the plugin, and returns the grants that it still has. Fails without
/// changing anything if the plugin lacks one of the `grants`, since that is likely a typing
/// mistake.
pub fn revoke(state: &State, name: &str, grants: &[Grant]) -> Result<BTreeSet<Grant>> {
    let mut record = InstalledPlugin::require(state, name)?;
    for grant in grants {
        let was_granted = record.grants.remove(grant);
        if !was_granted {
            return Err(problem(
                format!("{name} has no grant {grant}"),
                format!("see: codeindex-sync plugin inspect {name}"),
            ));
        }
    }
    record.save(state)?;
    Ok(record.grants)
}
