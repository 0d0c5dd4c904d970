//! Pushes a plugin to a registry, once it is known to load.

use anyhow::Result;

use super::Offer;
use crate::provider::installed::{self, InstalledPlugin};
use crate::provider::{Loader, source};

/// The record's source is where the plugin now is.
pub fn run(loader: &Loader, file: &str, destination: &str) -> Result<InstalledPlugin> {
    let Offer {
        plugin,
        record,
        bytes,
    } = Offer::fetch(loader, file, None)?;
    installed::check_name_syntax(&record.name)?;
    Ok(InstalledPlugin {
        source: source::publish(&bytes, &plugin.manifest, destination)?,
        ..record
    })
}
