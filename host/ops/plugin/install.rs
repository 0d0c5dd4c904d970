//! The `plugin install` command: fetches and installs the plugins for which the config has a
//! [`Pin`] (a source and a SHA-256). It never writes the config.

use anyhow::Result;

use super::{FetchedPlugin, pin};
use crate::app::App;
use crate::config::pin::Pin;
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;

/// What happened to one pinned plugin.
pub enum InstallOutcome {
    AlreadyInstalled(InstalledPlugin),
    /// The user has linked their own build in place of the pinned one, and the link stays.
    Linked(InstalledPlugin),
    Installed(InstalledPlugin),
    Failed(anyhow::Error),
}

/// Installs each pinned plugin that is missing, damaged or a different build. A failure does not
/// stop the other plugins.
///
/// A fetched plugin is installed only if `get_consent` succeeds. Each outcome is passed to
/// `on_outcome` as soon as it is known.
pub fn run(
    app: &App,
    get_consent: impl Fn(&FetchedPlugin) -> Result<()>,
    mut on_outcome: impl FnMut(&InstallOutcome),
) -> Vec<InstallOutcome> {
    let mut outcomes = Vec::new();
    for (name, pin) in &app.config.plugins {
        let outcome = match install_pinned_plugin(app, name, pin, &get_consent) {
            Ok(outcome) => outcome,
            Err(failure) => {
                InstallOutcome::Failed(failure.context(format!("cannot install {name}")))
            }
        };
        on_outcome(&outcome);
        outcomes.push(outcome);
    }
    outcomes
}

fn install_pinned_plugin(
    app: &App,
    name: &str,
    pin: &Pin,
    get_consent: impl Fn(&FetchedPlugin) -> Result<()>,
) -> Result<InstallOutcome> {
    let pinned_digest = pin.digest();
    let old_record = match InstalledPlugin::find(&app.state, name)? {
        Some(record) if record.is_linked => return Ok(InstallOutcome::Linked(record)),
        Some(record) if record.digest == pinned_digest && record.is_intact(&app.state) => {
            return Ok(InstallOutcome::AlreadyInstalled(record));
        }
        outdated_or_missing => outdated_or_missing,
    };

    let source = pin::source_to_fetch(app, pin, old_record.as_ref());
    let component = source::fetch(&source, Some(&pinned_digest))?;
    let mut fetched =
        FetchedPlugin::compile(&app.loader, &source, component, Some(&pinned_digest))?;

    let old_record = old_record.unwrap_or(InstalledPlugin::blank(name));
    // Keep the user's earlier choices, such as grants. `inherit_from` returns what the new build
    // adds, which is ignored because `get_consent` asks about the whole plugin.
    fetched.record.inherit_from(&old_record);
    get_consent(&fetched)?;
    fetched.install_in_place_of(app, &old_record)?;
    Ok(InstallOutcome::Installed(fetched.record))
}
