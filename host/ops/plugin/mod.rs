//! The `plugin` commands, with a submodule for each. This module holds `FetchedPlugin`, which every
//! command that reads a plugin from a source starts with.

pub mod add;
pub mod grant;
pub mod inspect;
pub mod install;
pub mod new;
pub mod pin;
pub mod publish;
pub mod remove;
pub mod test;
pub mod update;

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

/// A plugin that has been fetched and compiled, but is not installed.
///
/// Its compiled code stays in the cache for a while, so that an author's next command need not
/// compile the plugin again.
pub struct FetchedPlugin {
    pub plugin: Arc<Plugin>,
    /// The record that installing would store. It grants every permission that the plugin asks for.
    pub record: InstalledPlugin,
    /// The content of the `.wasm` file.
    component: Vec<u8>,
}

impl FetchedPlugin {
    /// Fetches and compiles a plugin. `expected_sha256` is the digest that the user gave, if any.
    fn fetch(loader: &Loader, source: &str, expected_sha256: Option<&str>) -> Result<Self> {
        // Ask a registry for whatever the source's tag points to, and not for a digest. `compile`
        // then compares the result with `expected_sha256`.
        let any_digest = None;
        let component = source::fetch(source, any_digest)?;

        let mut fetched = Self::compile(loader, source, component, expected_sha256)?;
        fetched.record.has_user_digest = expected_sha256.is_some();
        Ok(fetched)
    }

    /// Checks and compiles a component that came from `source`.
    fn compile(
        loader: &Loader,
        source: &str,
        component: Vec<u8>,
        expected_sha256: Option<&str>,
    ) -> Result<Self> {
        let digest = sandbox::sha256(&component);
        if let Some(expected) = expected_sha256
            && normalize_digest(expected) != digest
        {
            return Err(problem(
                format!("the plugin's SHA-256 digest is {digest}, not {expected}"),
                "check the source and the digest with the plugin's author",
            ));
        }

        sandbox::inspect::check_component(&component)?;
        let plugin = loader.compile(ComponentSource::Bytes(&component))?;
        let record = InstalledPlugin::new(&plugin.manifest, digest, source::absolute(source)?);
        Ok(Self {
            plugin: plugin.into(),
            record,
            component,
        })
    }

    /// Stores the component and its record in the state folder.
    fn install(&self, state: &State) -> Result<()> {
        self.record.save_with_component(state, &self.component)
    }

    /// Installs this plugin in place of the plugin in `old_record`, and deletes the old component
    /// unless it is still in use. If the old plugin is a different plugin, and not just another
    /// version, its indexes are deleted too.
    fn install_in_place_of(&self, app: &App, old_record: &InstalledPlugin) -> Result<()> {
        if self.is_different_plugin_from(app, old_record) {
            for entry in app.config.providers_of_plugin(&old_record.name) {
                track::delete_index_dirs_for_provider(&app.state, &entry.name)?;
            }
        }
        self.install(&app.state)?;
        app.loader.discard_unused(&old_record.digest)
    }

    /// Returns whether the two plugins are known to have different names in their manifests. The
    /// old plugin must be loaded to tell, since the user can choose the name in its record.
    fn is_different_plugin_from(&self, app: &App, old_record: &InstalledPlugin) -> bool {
        let is_same_component = old_record.digest == self.record.digest;
        // Loading a linked plugin gives the current build of its local file, not the old build.
        if is_same_component || old_record.is_linked {
            return false;
        }
        match app.loader.load_plugin(&old_record.name) {
            Ok(old_plugin) => old_plugin.manifest.name != self.plugin.manifest.name,
            Err(_) => false,
        }
    }
}
