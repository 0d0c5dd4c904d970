//! A provider: a config entry, its plugin, and what that plugin is granted.

pub mod builtin;
pub mod installed;
mod questions;
mod removal;
mod shape;
pub mod source;
mod verification;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::checkout::Ignore;
use crate::config::ProviderEntry;
use crate::error;
use crate::events::Events;
use crate::mcp::Server;
use crate::model::Target;
use crate::sandbox::{self, Access, Call, Code, Data, Endpoint, Files, Grant, Limits, NoAnswer, Plugin, Sandbox};
use crate::state::State;
use crate::state::slot::Slot;
use installed::Installed;
use questions::quoting;
pub use removal::Removal;
pub use verification::Verifier;

const WORK_TIMEOUT: Duration = Duration::from_secs(3600);

/// Loads providers, starting the engine only when one is needed and each plugin only once.
pub struct Loader {
    pub state: State,
    pub events: Arc<dyn Events>,
    sandbox: OnceLock<Sandbox>,
    /// By built-in name or digest.
    plugins: Mutex<HashMap<String, Arc<Plugin>>>,
}

impl Loader {
    pub fn new(state: &State, events: Arc<dyn Events>) -> Self {
        Self { state: state.clone(), events, sandbox: OnceLock::new(), plugins: Mutex::default() }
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

    /// Loads the provider for one question; a plugin that does not load is one more way to fail.
    pub fn ask<T>(
        &self,
        entry: &ProviderEntry,
        question: impl FnOnce(&Provider) -> Result<T, NoAnswer>,
    ) -> Result<T, NoAnswer> {
        question(&self.load(entry).map_err(|failure| NoAnswer::Failed(error::with_remedy(&failure)))?)
    }

    /// A built-in is granted what it asks for, and any other plugin what the user allowed.
    pub fn plugin(&self, name: &str) -> Result<(Arc<Plugin>, BTreeSet<Grant>)> {
        let loaded = if let Some(bytes) = builtin::find(name) {
            self.once(name, Code::BuiltIn(bytes)).map(|plugin| (plugin.clone(), plugin.manifest.needs.clone()))
        } else {
            let Installed { digest, grants, .. } = Installed::named(&self.state, name)?;
            let path = installed::component_file(&self.state, &digest);
            self.once(&digest, Code::File { path: &path, digest: &digest }).map(|plugin| (plugin, grants))
        };
        loaded.with_context(|| format!("cannot load the plugin \"{name}\""))
    }

    /// A built-in's is made up as if it were installed.
    pub fn record(&self, name: &str) -> Result<Installed> {
        let Some(bytes) = builtin::find(name) else { return Installed::named(&self.state, name) };
        Ok(Installed::new(&self.plugin(name)?.0.manifest, sandbox::sha256(bytes), "built-in".into()))
    }

    /// Deletes a component and what was compiled from it, unless an installed plugin has it.
    pub fn discard_unused(&self, digest: &str) -> Result<()> {
        if digest.is_empty() || Installed::all(&self.state)?.iter().any(|plugin| plugin.digest == digest) {
            return Ok(());
        }
        crate::state::files::remove(&installed::component_file(&self.state, digest))?;
        self.sandbox()?.evict(digest)
    }

    fn once(&self, key: &str, code: Code) -> Result<Arc<Plugin>> {
        let plugins = || self.plugins.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plugin) = plugins().get(key) {
            return Ok(plugin.clone());
        }
        // Not under the lock: compiling one plugin must not hold up the others.
        let plugin = Arc::new(self.sandbox()?.load(code)?);
        plugins().insert(key.into(), plugin.clone());
        Ok(plugin)
    }
}

#[derive(Clone)]
pub struct Provider {
    pub entry: ProviderEntry,
    pub plugin: Arc<Plugin>,
    pub grants: BTreeSet<Grant>,
    pub state: State,
    pub events: Arc<dyn Events>,
}

impl Provider {
    pub fn new(loader: &Loader, entry: &ProviderEntry, plugin: Arc<Plugin>, grants: BTreeSet<Grant>) -> Self {
        Self { entry: entry.clone(), plugin, grants, state: loader.state.clone(), events: loader.events.clone() }
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn target(&self, project: &Utf8Path) -> Target {
        Target::new(project, self.name())
    }

    pub fn slot(&self, project: &Utf8Path) -> Slot {
        Slot::of(&self.state, &self.target(project))
    }

    pub fn ignore(&self, project: &Utf8Path) -> Result<Ignore> {
        self.entry.ignored_files(project, self.state.dir())
    }

    /// Whether a server reads the checkout by itself, where we cannot see what it reads.
    pub fn reads_unseen(&self) -> bool {
        self.grants.contains(&Grant::Mcp) && self.entry.command.is_some()
    }

    pub fn withheld(&self) -> Vec<Grant> {
        self.plugin.manifest.needs.difference(&self.grants).cloned().collect()
    }

    /// A call with this provider's grants and limits, whose data folder is read-only.
    pub fn call(&self, project: Option<&Utf8Path>) -> Call {
        let entry = &self.entry;
        let settings = entry.plugin_settings();
        let mut access = Access { withheld: self.withheld(), ..Access::default() };
        for grant in &self.grants {
            match grant {
                Grant::Checkout => access.files = Some(self.files(project)),
                Grant::Data => {
                    access.data = project.map(|project| Data { dir: self.slot(project).data_dir(), writable: false })
                }
                Grant::Mcp => access.server = Some(self.server(project).map_err(|error| error::with_remedy(&error))),
                Grant::Host(authority) => access.endpoints.extend(Endpoint::in_authority(authority)),
                Grant::HostInSetting(name) => {
                    access.endpoints.extend(settings.get(name).and_then(|url| Endpoint::in_url(url.as_str()?)));
                }
                Grant::HostInVariable(name) => {
                    access.endpoints.extend(entry.variable(name).and_then(|url| Endpoint::in_url(&url)))
                }
                Grant::Variable(name) => {
                    access.variables.extend(entry.variable(name).map(|value| (name.clone(), value)))
                }
            }
        }
        crate::log::hide_secrets(access.variables.iter().cloned());
        Call {
            provider: entry.name.clone(),
            plugin: entry.plugin().into(),
            settings: serde_json::Value::from(settings).to_string(),
            project: project.map(Into::into),
            trigger: crate::queue::MANUAL.into(),
            access,
            limits: Limits {
                time: entry.timeout().unwrap_or(WORK_TIMEOUT),
                memory_bytes: entry.max_memory_bytes(),
                data_bytes: entry.max_data_bytes(),
            },
            events: Some(self.events.clone()),
            ..Call::default()
        }
    }

    fn files(&self, project: Option<&Utf8Path>) -> Files {
        match project.map(|root| (root, self.ignore(root))) {
            Some((root, Ok(ignore))) => Files::OnDemand { root: root.into(), ignore },
            _ => Files::NoProject,
        }
    }

    fn server(&self, project: Option<&Utf8Path>) -> Result<Server> {
        let command = self.entry.command.as_deref().ok_or_else(|| {
            error::problem(format!("provider \"{}\" has no MCP server", self.name()), "give its entry a \"command\"")
        })?;
        Server::new(&self.state, &self.entry, command, project)
    }
}
