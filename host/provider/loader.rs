//! Finds, compiles and caches plugins.
//!
//! A plugin's *record* ([`InstalledPlugin`]) holds its name, its SHA-256 digest and its
//! permissions. The config may *pin* a plugin to one digest. A *linked* plugin is reloaded from its
//! file whenever its author rebuilds it. Where a method takes a plugin's `name`, a built-in is
//! called by its id.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::installed::{self, InstalledPlugin};
use super::{Provider, link};
use crate::built_in::{self, BuiltIn};
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::events::Events;
use crate::language_table::Language;
use crate::mcp::pool::SessionPool;
use crate::sandbox::{ComponentSource, Plugin, PluginError, Sandbox};
use crate::state::{State, files};

/// Loads providers. The WASM engine starts on first use, and each plugin is loaded once. Clones of
/// a `Loader` share the engine and the loaded plugins.
#[derive(Clone)]
pub struct Loader {
    pub state: State,
    pub events: Arc<dyn Events>,
    sandbox: Arc<OnceLock<Sandbox>>,
    /// Keyed by a built-in's id, or by an installed plugin's digest.
    plugins: Arc<Mutex<HashMap<String, Arc<Plugin>>>>,
    /// The messages that `warn_once` has shown.
    shown_warnings: Arc<Mutex<HashSet<String>>>,
    /// Keeps MCP sessions open between searches and tool calls. Only `serve` has a pool.
    pub(super) pool: Option<Arc<SessionPool>>,
}

impl Loader {
    pub fn new(state: &State, events: Arc<dyn Events>) -> Self {
        Self {
            state: state.clone(),
            events,
            sandbox: Arc::default(),
            plugins: Arc::default(),
            shown_warnings: Arc::default(),
            pool: None,
        }
    }

    /// Returns a clone whose providers report progress and warnings to `events`.
    pub fn with_events(&self, events: Arc<dyn Events>) -> Self {
        Self {
            events,
            shown_warnings: Arc::default(),
            ..self.clone()
        }
    }

    /// Returns a clone whose providers keep their MCP sessions in `pool`.
    pub fn with_pool(&self, pool: Arc<SessionPool>) -> Self {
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

    /// Loads the entry's plugin. Nothing is installed automatically: a plugin that is missing, or
    /// is not the build that the config pins, is an error.
    pub fn load(&self, entry: &ProviderEntry) -> Result<Provider> {
        self.check_pin(entry)?;
        self.load_with_plugin(entry, &entry.plugin)
    }

    /// Returns a provider that has this entry, but runs the plugin called `name`, which need not be
    /// `entry.plugin`. The entry's pin is not checked.
    pub(super) fn load_with_plugin(&self, entry: &ProviderEntry, name: &str) -> Result<Provider> {
        if let Some(built_in) = built_in::by_id(name) {
            let plugin = self.load_built_in(built_in)?;
            // A built-in is granted all that it asks for.
            let grants = plugin.manifest.needs.clone();
            return Provider::new(self, entry, plugin, grants);
        }

        let record = self.record(name)?;
        let plugin = self.load_installed(&record.name, &record.digest)?;
        let mut provider = Provider::new(self, entry, plugin, record.grants)?;
        if record.is_linked {
            // With this digest, each rebuild of the plugin makes its indexes start over.
            provider.linked_build = Some(record.digest);
        }
        Ok(provider)
    }

    /// Loads the built-in or installed plugin called `name`, without a provider.
    pub fn load_plugin(&self, name: &str) -> Result<Arc<Plugin>> {
        if let Some(built_in) = built_in::by_id(name) {
            return self.load_built_in(built_in);
        }
        self.load_installed(name, &self.record(name)?.digest)
    }

    /// Loads the very build that `language` names, even if a linked plugin has a newer one.
    pub(super) fn load_language(&self, language: &Language) -> Result<Arc<Plugin>> {
        match built_in::by_id(&language.plugin) {
            Some(built_in) => self.load_built_in(built_in),
            None => self.load_installed(&language.plugin, &language.digest),
        }
    }

    /// Shows a warning, unless this loader has shown it before. A command loads its provider several
    /// times.
    pub(super) fn warn_once(&self, message: String) {
        let shown_warnings = self.shown_warnings.lock();
        let mut shown_warnings = shown_warnings.unwrap_or_else(PoisonError::into_inner);
        if !shown_warnings.contains(&message) {
            self.events.warning(&message);
            shown_warnings.insert(message);
        }
    }

    fn load_built_in(&self, built_in: &BuiltIn) -> Result<Arc<Plugin>> {
        self.load_once(built_in.id, ComponentSource::BuiltIn(built_in))
            .with_context(|| cannot_load(built_in.id))
    }

    fn load_installed(&self, name: &str, digest: &str) -> Result<Arc<Plugin>> {
        let source = ComponentSource::File {
            path: &installed::component_file(&self.state, digest),
            digest,
        };
        self.load_once(digest, source)
            .with_context(|| cannot_load(name))
    }

    /// Fails unless the entry's plugin is built in, or installed as the config pins it. Nothing is
    /// compiled.
    pub fn check_installed(&self, entry: &ProviderEntry) -> Result<()> {
        self.check_pin(entry)?;
        if built_in::by_id(&entry.plugin).is_none() {
            InstalledPlugin::require(&self.state, &entry.plugin)?;
        }
        Ok(())
    }

    /// Fails if the config pins the entry's plugin, and another build or none is installed.
    pub fn check_pin(&self, entry: &ProviderEntry) -> Result<()> {
        let Some(pinned) = &entry.pinned_digest else {
            return Ok(());
        };
        let name = &entry.plugin;
        let cause = match InstalledPlugin::find(&self.state, name)? {
            // A linked plugin is under development, so its digest need not match the pin.
            Some(record) if record.is_linked || record.digest == *pinned => return Ok(()),
            Some(record) => format!(
                "has the SHA-256 {}, and the config pins {pinned}",
                record.digest
            ),
            None => "is named in the config, and is not installed".into(),
        };
        Err(problem(
            format!("the plugin \"{name}\" {cause}"),
            "run: codeindex-sync plugin install",
        ))
    }

    /// Loads the entry's provider, and passes it to `question`. A failure to load becomes
    /// [`PluginError::Failed`].
    pub fn ask<T>(
        &self,
        entry: &ProviderEntry,
        question: impl FnOnce(&Provider) -> Result<T, PluginError>,
    ) -> Result<T, PluginError> {
        match self.load(entry) {
            Ok(provider) => question(&provider),
            Err(failure) => Err(PluginError::Failed(error::format_with_remedy(&failure))),
        }
    }

    /// Returns the record of a built-in or installed plugin. If the plugin is linked and has been
    /// rebuilt, the new build is compiled and installed first. Otherwise nothing is compiled.
    pub fn record(&self, name: &str) -> Result<InstalledPlugin> {
        if let Some(built_in) = built_in::by_id(name) {
            let mut record: InstalledPlugin = serde_json::from_str(built_in.record)?;
            record.source = "built-in".into();
            record.grants = record.needs.clone();
            return Ok(record);
        }
        let record = InstalledPlugin::require(&self.state, name)?;
        if record.is_linked {
            return link::reload(self, record).with_context(|| cannot_load(name));
        }
        Ok(record)
    }

    /// Deletes a component and its compiled code, unless an installed plugin uses it.
    pub fn discard_unused(&self, digest: &str) -> Result<()> {
        // The digest is empty if the plugin's record was damaged, so the component is unknown.
        if digest.is_empty() {
            return Ok(());
        }
        let records = InstalledPlugin::all(&self.state)?;
        if records.iter().any(|record| record.digest == digest) {
            return Ok(());
        }
        files::remove(&installed::component_file(&self.state, digest))?;
        self.sandbox()?.remove_from_cache(digest)
    }

    /// Compiles a component, unless its compiled code is cached. Prunes the cache after adding to
    /// it.
    pub fn compile(&self, source: ComponentSource) -> Result<Plugin> {
        let on_cache_write = || {
            // A failure to prune is ignored, since the next compilation tries again.
            let _ = self.prune_cache();
        };
        self.sandbox()?.load(source, on_cache_write)
    }

    /// Deletes the compiled code that no built-in or installed plugin uses.
    pub fn prune_cache(&self) -> Result<()> {
        let records = InstalledPlugin::all(&self.state)?;
        let digests = records.iter().map(|record| record.digest.as_str());
        self.sandbox()?.prune_cache(digests)
    }

    fn load_once(&self, key: &str, source: ComponentSource) -> Result<Arc<Plugin>> {
        if let Some(plugin) = self.lock_plugins().get(key) {
            return Ok(plugin.clone());
        }
        // `plugins` is not locked during compilation, so that one plugin does not hold up the
        // others.
        let plugin = Arc::new(self.compile(source)?);
        self.lock_plugins().insert(key.into(), plugin.clone());
        Ok(plugin)
    }

    fn lock_plugins(&self) -> MutexGuard<'_, HashMap<String, Arc<Plugin>>> {
        self.plugins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn cannot_load(name: &str) -> String {
    format!("cannot load the plugin \"{name}\"")
}
