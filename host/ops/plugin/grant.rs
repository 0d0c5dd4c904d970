//! Changes what an installed plugin may do. Both functions return all the grants that it now has.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::error::problem;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::Grant;
use crate::state::State;

pub fn grant(state: &State, name: &str, grants: Vec<Grant>) -> Result<BTreeSet<Grant>> {
    let mut plugin = InstalledPlugin::require(state, name)?;
    plugin.grants.extend(grants);
    plugin.save(state).map(|()| plugin.grants)
}

/// Changes nothing if the plugin lacks any of the `grants`, since that is likely a typing mistake.
pub fn revoke(state: &State, name: &str, grants: &[Grant]) -> Result<BTreeSet<Grant>> {
    let mut plugin = InstalledPlugin::require(state, name)?;
    if let Some(grant) = grants.iter().find(|grant| !plugin.grants.remove(grant)) {
        return Err(problem(
            format!("{name} has no grant {grant}"),
            format!("see: codeindex-sync plugin inspect {name}"),
        ));
    }
    plugin.save(state).map(|()| plugin.grants)
}
