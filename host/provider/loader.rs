//! Finds, compiles and remembers plugins.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::Provider;
use super::installed::{self, Installed};
use crate::config::ProviderEntry;
use crate::events::Events;
use crate::mcp::pool::Pool;
use crate::sandbox::{Code, Grant, NoAnswer, Plugin, Sandbox};
use crate::state::State;
use crate::{built_in, error};

/// Loads providers, starting the engine only when one is needed and each plugin only once.
#[derive(Clone)]
pub struct Loader {
    pub state: State,
    pub events: Arc<dyn Events>,
    sandbox: Arc<OnceLock<Sandbox>>,
    /// Keyed by a built-in's name, or by an installed plugin's digest.
    plugins: Arc<Mutex<HashMap<String, Arc<Plugin>>>>,
    /// Set in a process that lives long enough to keep sessions warm.
    pub(super) pool: Option<Arc<Pool>>,
}

impl Loader {
    pub fn new(state: &State, events: Arc<dyn Events>) -> Self {
        Self { state: state.clone(), events, sandbox: Arc::default(), plugins: Arc::default(), pool: None }
    }

    /// A loader that shares this one's plugins, and whose providers report to someone else.
    pub fn reporting_to(&self, events: Arc<dyn Events>) -> Self {
        Self { events, ..self.clone() }
    }

    /// A loader that shares this one's plugins, and whose providers keep their warm sessions in `pool`.
    pub fn with_pool(&self, pool: Arc<Pool>) -> Self {
        Self { pool: Some(pool), ..self.clone() }
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let sandbox = Sandbox::new(self.state.cache_dir())?;
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    pub fn load(&self, entry: &ProviderEntry) -> Result<Provider> {
        let (plugin, grants) = self.plugin(entry.plugin())?;
        Ok(Provider::new(self, entry, plugin, grants))
    }

    /// Loads the provider and asks it one question. A failure to load becomes `NoAnswer::Failed`.
    pub fn ask<T>(
        &self,
        entry: &ProviderEntry,
        question: impl FnOnce(&Provider) -> Result<T, NoAnswer>,
    ) -> Result<T, NoAnswer> {
        question(&self.load(entry).map_err(|failure| NoAnswer::Failed(error::with_remedy(&failure)))?)
    }

    /// A built-in is granted what it asks for, and any other plugin what the user allowed.
    pub fn plugin(&self, name: &str) -> Result<(Arc<Plugin>, BTreeSet<Grant>)> {
        let loaded = if let Some(built_in) = built_in::find(name) {
            self.load_once(name, Code::BuiltIn(built_in)).map(|plugin| (plugin.clone(), plugin.manifest.needs.clone()))
        } else {
            let Installed { digest, grants, .. } = Installed::named(&self.state, name)?;
            let path = installed::component_file(&self.state, &digest);
            self.load_once(&digest, Code::File { path: &path, digest: &digest }).map(|plugin| (plugin, grants))
        };
        loaded.with_context(|| format!("cannot load the plugin \"{name}\""))
    }

    /// What is known of a plugin without loading it.
    pub fn record(&self, name: &str) -> Result<Installed> {
        let Some(built_in) = built_in::find(name) else { return Installed::named(&self.state, name) };
        let record: Installed = serde_json::from_str(built_in.record)?;
        Ok(Installed { source: "built-in".into(), grants: record.needs.clone(), ..record })
    }

    /// Deletes a component and what was compiled from it, unless an installed plugin has it.
    pub fn discard_unused(&self, digest: &str) -> Result<()> {
        if digest.is_empty() || Installed::all(&self.state)?.iter().any(|plugin| plugin.digest == digest) {
            return Ok(());
        }
        crate::state::files::remove(&installed::component_file(&self.state, digest))?;
        self.sandbox()?.evict(digest)
    }

    fn load_once(&self, key: &str, code: Code) -> Result<Arc<Plugin>> {
        let plugins = || self.plugins.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plugin) = plugins().get(key) {
            return Ok(plugin.clone());
        }
        // The map is not locked during the load, so that compiling one plugin does not hold up the others.
        let plugin = Arc::new(self.sandbox()?.load(code)?);
        plugins().insert(key.into(), plugin.clone());
        Ok(plugin)
    }
}
