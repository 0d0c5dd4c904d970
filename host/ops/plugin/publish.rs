//! The `plugin publish` command: checks that a plugin loads, and then pushes it to a registry.

use anyhow::Result;

use super::FetchedPlugin;
use crate::provider::installed::{self, InstalledPlugin};
use crate::provider::{Loader, source};

/// Publishes the component in `file`. Returns the record that installing the plugin would store,
/// with the published location as its `source`. Nothing is installed.
pub fn run(loader: &Loader, file: &str, destination: &str) -> Result<InstalledPlugin> {
    let any_sha256 = None;
    let fetched = FetchedPlugin::fetch(loader, file, any_sha256)?;
    let mut record = fetched.record;
    installed::check_name_syntax(&record.name)?;

    record.source = source::publish(&fetched.component, &fetched.plugin.manifest, destination)?;
    Ok(record)
}
