//! Describes plugins, without any credentials that their sources hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::Offer;
use crate::built_in;
use crate::provider::Loader;
use crate::provider::installed::Installed;
use crate::sandbox::Plugin;

pub struct Report {
    pub record: Installed,
    pub plugin: Arc<Plugin>,
}

/// The built-in plugins, and then the installed ones.
pub fn all(loader: &Loader) -> Result<Vec<Installed>> {
    let built_in = built_in::ALL
        .iter()
        .map(|built_in| loader.record(built_in.id))
        .collect::<Result<Vec<_>>>()?;
    Ok(built_in
        .into_iter()
        .chain(
            Installed::all(&loader.state)?
                .iter()
                .map(Installed::without_secrets),
        )
        .collect())
}

/// A word with a slash or a dot is a source to fetch from, since no plugin's name has those.
pub fn one(loader: &Loader, name_or_source: &str) -> Result<Report> {
    if !name_or_source.contains(['/', '.']) {
        let built_in = built_in::named(name_or_source)
            .filter(|_| !Installed::exists(&loader.state, name_or_source));
        let id = built_in.map_or(name_or_source, |built_in| built_in.id);
        return Ok(Report {
            record: loader.record(id)?.without_secrets(),
            plugin: loader.plugin(id)?.0,
        });
    }
    let offer = Offer::fetch(loader, name_or_source, None)?;
    Ok(Report {
        record: Installed {
            grants: BTreeSet::new(),
            ..offer.record.without_secrets()
        },
        plugin: offer.plugin,
    })
}
