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
    let built_in = built_in::ALL.iter().map(|built_in| loader.record(built_in.name)).collect::<Result<Vec<_>>>()?;
    Ok(built_in.into_iter().chain(Installed::all(&loader.state)?.iter().map(Installed::without_secrets)).collect())
}

/// A word with a slash or a dot is a source to fetch from, since no plugin's name has those.
pub fn one(loader: &Loader, name_or_source: &str) -> Result<Report> {
    if !name_or_source.contains(['/', '.']) {
        return Ok(Report {
            record: loader.record(name_or_source)?.without_secrets(),
            plugin: loader.plugin(name_or_source)?.0,
        });
    }
    let offer = Offer::fetch(loader, name_or_source, None)?;
    Ok(Report {
        record: Installed { grants: BTreeSet::new(), ..offer.record.without_secrets() },
        plugin: offer.plugin.clone(),
    })
}
