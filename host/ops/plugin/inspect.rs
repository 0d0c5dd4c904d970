//! Describes plugins, without any credentials that their sources hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::Offer;
use crate::built_in;
use crate::provider::Loader;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::Plugin;

pub struct Report {
    pub record: InstalledPlugin,
    pub plugin: Arc<Plugin>,
}

/// The built-in plugins, and then the installed ones.
pub fn all(loader: &Loader) -> Result<Vec<InstalledPlugin>> {
    let built_in = built_in::ALL
        .iter()
        .map(|built_in| loader.record(built_in.id))
        .collect::<Result<Vec<_>>>()?;
    Ok(built_in
        .into_iter()
        .chain(
            InstalledPlugin::all(&loader.state)?
                .iter()
                .map(InstalledPlugin::without_secrets),
        )
        .collect())
}

/// A word with a slash or a dot is a source to fetch from, since no plugin's name has those.
pub fn one(loader: &Loader, name_or_source: &str) -> Result<Report> {
    if !name_or_source.contains(['/', '.']) {
        let built_in = built_in::by_name(name_or_source)
            .filter(|_| !InstalledPlugin::exists(&loader.state, name_or_source));
        let id = built_in.map_or(name_or_source, |built_in| built_in.id);
        return Ok(Report {
            record: loader.record(id)?.without_secrets(),
            plugin: loader.load_plugin(id)?,
        });
    }
    let offer = Offer::fetch(loader, name_or_source, None)?;
    Ok(Report {
        record: InstalledPlugin {
            grants: BTreeSet::new(),
            ..offer.record.without_secrets()
        },
        plugin: offer.plugin,
    })
}
