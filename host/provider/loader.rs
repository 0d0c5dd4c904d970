//! Finds, compiles and remembers plugins.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::installed::{self, Installed};
use super::{Provider, link};
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::events::Events;
use crate::mcp::pool::Pool;
use crate::sandbox::{Code, NoAnswer, Plugin, Sandbox};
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
        Self {
            state: state.clone(),
            events,
            sandbox: Arc::default(),
            plugins: Arc::default(),
            pool: None,
        }
    }

    /// A loader that shares this one's plugins, and whose providers report to someone else.
    pub fn reporting_to(&self, events: Arc<dyn Events>) -> Self {
        Self {
            events,
            ..self.clone()
        }
    }

    /// A loader that shares this one's plugins, and whose providers keep their warm sessions in `pool`.
    pub fn with_pool(&self, pool: Arc<Pool>) -> Self {
        Self {
            pool: Some(pool),
            ..self.clone()
        }
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let sandbox = Sandbox::new(self.state.cache_dir())?;
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    /// Nothing installs itself: a plugin that is missing, or is not the one that the config pins, is an error.
    pub fn load(&self, entry: &ProviderEntry) -> Result<Provider> {
        self.check_pin(entry)?;
        let (plugin, record) = self.plugin(entry.plugin())?;
        let linked_build = record.is_linked.then_some(record.digest);
        Ok(Provider {
            linked_build,
            ..Provider::new(self, entry, plugin, record.grants)
        })
    }

    /// Fails unless the entry's plugin is built in, or installed as the config pins it. Nothing is compiled.
    pub fn check_installed(&self, entry: &ProviderEntry) -> Result<()> {
        self.check_pin(entry)?;
        if built_in::find(entry.plugin()).is_none() {
            Installed::named(&self.state, entry.plugin())?;
        }
        Ok(())
    }

    /// A link stands in for the pinned plugin, since its author made it on purpose.
    pub fn check_pin(&self, entry: &ProviderEntry) -> Result<()> {
        let (name, Some(pinned)) = (entry.plugin(), &entry.pinned_digest) else {
            return Ok(());
        };
        let fault = match Installed::find(&self.state, name)? {
            Some(installed) if installed.is_linked || installed.digest == *pinned => return Ok(()),
            Some(Installed { digest, .. }) => {
                format!("has the SHA-256 {digest}, and the config pins {pinned}")
            }
            None => "is named in the config, and is not installed".into(),
        };
        Err(problem(
            format!("the plugin \"{name}\" {fault}"),
            "run: codeindex-sync plugin install",
        ))
    }

    /// Loads the provider and asks it one question. A failure to load becomes `NoAnswer::Failed`.
    pub fn ask<T>(
        &self,
        entry: &ProviderEntry,
        question: impl FnOnce(&Provider) -> Result<T, NoAnswer>,
    ) -> Result<T, NoAnswer> {
        question(
            &self
                .load(entry)
                .map_err(|failure| NoAnswer::Failed(error::with_remedy(&failure)))?,
        )
    }

    /// The plugin, and a record with its grants. A built-in is granted what it asks for, and any other plugin what
    /// the user allowed.
    pub fn plugin(&self, name: &str) -> Result<(Arc<Plugin>, Installed)> {
        let context = || format!("cannot load the plugin \"{name}\"");
        if let Some(built_in) = built_in::find(name) {
            let plugin = self
                .load_once(name, Code::BuiltIn(built_in))
                .with_context(context)?;
            let grants = plugin.manifest.needs.clone();
            return Ok((
                plugin,
                Installed {
                    grants,
                    ..Installed::default()
                },
            ));
        }
        let record = self.record(name)?;
        let (digest, path) = (
            &record.digest,
            installed::component_file(&self.state, &record.digest),
        );
        Ok((
            self.load_once(
                digest,
                Code::File {
                    path: &path,
                    digest,
                },
            )
            .with_context(context)?,
            record,
        ))
    }

    /// What is known of a plugin without loading it. Only a linked one that has been rebuilt is compiled.
    pub fn record(&self, name: &str) -> Result<Installed> {
        let Some(built_in) = built_in::find(name) else {
            let record = Installed::named(&self.state, name)?;
            let context = || format!("cannot load the plugin \"{name}\"");
            return if record.is_linked {
                link::follow(self, record).with_context(context)
            } else {
                Ok(record)
            };
        };
        let record: Installed = serde_json::from_str(built_in.record)?;
        Ok(Installed {
            source: "built-in".into(),
            grants: record.needs.clone(),
            ..record
        })
    }

    /// Deletes a component and what was compiled from it, unless an installed plugin has it.
    pub fn discard_unused(&self, digest: &str) -> Result<()> {
        if digest.is_empty()
            || Installed::all(&self.state)?
                .iter()
                .any(|plugin| plugin.digest == digest)
        {
            return Ok(());
        }
        crate::state::files::remove(&installed::component_file(&self.state, digest))?;
        self.sandbox()?.evict(digest)
    }

    /// Loads code through the cache of compiled plugins, and keeps that from growing.
    pub fn compile(&self, code: Code) -> Result<Plugin> {
        // A failure to prune is ignored, since the next compilation tries again.
        self.sandbox()?.load(code, || drop(self.prune_cache()))
    }

    pub fn prune_cache(&self) -> Result<()> {
        let installed = Installed::all(&self.state)?;
        self.sandbox()?
            .prune(installed.iter().map(|plugin| plugin.digest.as_str()))
    }

    fn load_once(&self, key: &str, code: Code) -> Result<Arc<Plugin>> {
        let plugins = || self.plugins.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plugin) = plugins().get(key) {
            return Ok(plugin.clone());
        }
        // The map is not locked during the load, so that compiling one plugin does not hold up the others.
        let plugin = Arc::new(self.compile(code)?);
        plugins().insert(key.into(), plugin.clone());
        Ok(plugin)
    }
}
