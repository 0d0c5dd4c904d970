//! Pushes a plugin to a registry, once it is known to load.

use anyhow::Result;

use super::Offer;
use crate::provider::installed::{self, Installed};
use crate::provider::{Loader, source};

/// The record's source is where the plugin now is.
pub fn run(loader: &Loader, file: &str, destination: &str) -> Result<Installed> {
    let Offer {
        plugin,
        record,
        bytes,
    } = Offer::fetch(loader, file, None)?;
    installed::check_form(&record.name)?;
    Ok(Installed {
        source: source::publish(&bytes, &plugin.manifest, destination)?,
        ..record
    })
}
