//! The `plugin list` and `plugin inspect` commands.
//!
//! A plugin's *record* holds its name, its permissions and its *source*: the path or URL that it
//! came from. The records returned here are safe to show, since their sources lack any credentials.

use std::sync::Arc;

use anyhow::Result;

use super::FetchedPlugin;
use crate::built_in;
use crate::provider::Loader;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::Plugin;

/// One plugin's record, and its compiled component.
pub struct InspectReport {
    pub record: InstalledPlugin,
    pub plugin: Arc<Plugin>,
}

/// Returns the records of the built-in providers, followed by those of the installed plugins. The
/// built-in languages have a command of their own.
pub fn list_plugins(loader: &Loader) -> Result<Vec<InstalledPlugin>> {
    let mut records = Vec::new();
    for built_in in built_in::PROVIDERS {
        records.push(loader.record(built_in.id)?);
    }
    for record in InstalledPlugin::all(&loader.state)? {
        records.push(record.without_secrets());
    }
    Ok(records)
}

/// Describes a built-in or installed plugin, or fetches a plugin from a source and describes that
/// plugin.
pub fn run(loader: &Loader, name_or_source: &str) -> Result<InspectReport> {
    // A plugin's name never has a slash or a dot.
    let is_source = name_or_source.contains(['/', '.']);
    if is_source {
        inspect_source(loader, name_or_source)
    } else {
        inspect_by_name(loader, name_or_source)
    }
}

fn inspect_by_name(loader: &Loader, name: &str) -> Result<InspectReport> {
    // An installed plugin takes precedence over a built-in plugin with the same name.
    let plugin_id = if let Some(built_in) = built_in::by_name(name)
        && !InstalledPlugin::exists(&loader.state, name)
    {
        // The id may differ from the name, as `built-in:symbols` does from `symbols`.
        built_in.id
    } else {
        name
    };
    Ok(InspectReport {
        record: loader.record(plugin_id)?.without_secrets(),
        plugin: loader.load_plugin(plugin_id)?,
    })
}

fn inspect_source(loader: &Loader, source: &str) -> Result<InspectReport> {
    let no_expected_sha256 = None;
    let fetched = FetchedPlugin::fetch(loader, source, no_expected_sha256)?;

    let mut record = fetched.record.without_secrets();
    // `fetch` fills in all the grants that the plugin asks for, but the user has given it none.
    record.grants.clear();
    Ok(InspectReport {
        record,
        plugin: fetched.plugin,
    })
}
