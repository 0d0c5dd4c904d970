//! A component that has been fetched and loaded, but is not installed.

use std::sync::Arc;

use anyhow::Result;

use crate::app::App;
use crate::config::pin::normalize_digest;
use crate::error::problem;
use crate::provider::installed::InstalledPlugin;
use crate::provider::{Loader, source};
use crate::sandbox::{self, ComponentSource, Plugin};
use crate::state::State;
use crate::track;

/// What was compiled from it stays in the cache for a while, so that an author's next command need not compile it again.
pub struct Offer {
    pub plugin: Arc<Plugin>,
    /// The record that installing would store, with every grant that the plugin asks for.
    pub record: InstalledPlugin,
    pub(super) bytes: Vec<u8>,
}

impl Offer {
    /// `sha256` is what the user expects.
    pub(super) fn fetch(loader: &Loader, source: &str, sha256: Option<&str>) -> Result<Self> {
        let mut offer = Self::of(loader, source, source::fetch(source, None)?, sha256)?;
        offer.record.is_pinned = sha256.is_some();
        Ok(offer)
    }

    pub(super) fn of(
        loader: &Loader,
        source: &str,
        bytes: Vec<u8>,
        sha256: Option<&str>,
    ) -> Result<Self> {
        let digest = sandbox::sha256(&bytes);
        if let Some(expected) = sha256.filter(|expected| normalize_digest(expected) != digest) {
            return Err(problem(
                format!("its SHA-256 digest is {digest}, not {expected}"),
                "check the source and the digest with the plugin's author",
            ));
        }
        sandbox::inspect::check_component(&bytes)?;
        let plugin = loader.compile(ComponentSource::Bytes(&bytes))?;
        Ok(Self {
            record: InstalledPlugin::new(&plugin.manifest, digest, source::absolute(source)?),
            plugin: plugin.into(),
            bytes,
        })
    }

    /// Installs it in place of the plugin `old`. If that was another plugin altogether, its indexes go.
    pub(super) fn replace(&self, app: &App, old: &InstalledPlugin) -> Result<()> {
        let InstalledPlugin {
            name,
            digest,
            is_linked,
            ..
        } = old;
        let is_other = |plugin: Arc<Plugin>| plugin.manifest.name != self.plugin.manifest.name;
        if *digest != self.record.digest
            && !is_linked
            && app.loader.load_plugin(name).is_ok_and(is_other)
        {
            app.config
                .providers_of_plugin(name)
                .iter()
                .try_for_each(|entry| {
                    track::delete_index_dirs_for_provider(&app.state, &entry.name)
                })?;
        }
        self.install(&app.state)?;
        app.loader.discard_unused(digest)
    }

    pub(super) fn install(&self, state: &State) -> Result<()> {
        self.record.save_with_component(state, &self.bytes)
    }
}
