//! The plugins that a teammate could not get from the config.

use anyhow::Result;

use super::{Finding, Severity};
use crate::app::App;
use crate::provider::installed::InstalledPlugin;

pub fn check(app: &App) -> Result<Vec<Finding>> {
    let finding = |InstalledPlugin {
                       name,
                       source,
                       is_linked,
                       ..
                   }| match (is_linked, app.config.plugins.contains_key(&name)) {
        (false, true) => None,
        (true, false) => Some(Finding::note(format!(
            "The plugin {name} is linked to {source}"
        ))),
        (true, true) => Some(Finding::with_remedy(
            Severity::Warning,
            format!("The plugin {name} is linked to {source}, in place of the pinned one"),
            format!(
                "to go back: codeindex-sync plugin remove {name} && codeindex-sync plugin install"
            ),
        )),
        (false, false) => Some(Finding::with_remedy(
            Severity::Note,
            format!("The plugin {name} is not pinned, so nobody can get it from this config"),
            format!("run: codeindex-sync plugin pin {name}"),
        )),
    };
    Ok(InstalledPlugin::all(&app.state)?
        .into_iter()
        .filter_map(finding)
        .collect())
}
