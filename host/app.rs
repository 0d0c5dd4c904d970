//! [`App`]: the folders, the config and the loaded plugins that operations and the worker are
//! given.

use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::clock::Clock;
use crate::config::{Config, ConfigFile, ProviderEntry, Watch};
use crate::events::Events;
use crate::locations::Locations;
use crate::model::{Buffers, Target};
use crate::provider::installed::PluginRecords;
use crate::provider::{Loader, link};
use crate::queue::Queue;
use crate::state::State;
use crate::track::{IndexDir, LockedIndexDir, WatcherReliance, watch};
use crate::{compat, log};

/// The context in which an operation runs.
///
/// The config is read once, when the `App` is created. A long-running caller, such as the worker or
/// `serve`, gets a newer config from `reloaded` or `load`. Clones share the loaded plugins.
#[derive(Clone)]
pub struct App {
    pub locations: Locations,
    pub state: State,
    pub config: Arc<Config>,
    pub loader: Arc<Loader>,
    pub events: Arc<dyn Events>,
    pub clock: Clock,
    pub audience: Audience,
    /// What an editor has open. The tools of providers read these texts in place of the files on disk.
    pub buffers: Arc<Buffers>,
}

/// Who receives an operation's results.
#[derive(Clone)]
pub enum Audience {
    /// A person at the command line.
    User,
    /// An agent. The path is the folder in which its `serve` process was started.
    Agent(Utf8PathBuf),
}

impl App {
    /// Calls `open_state` and then `load`. Fails if the state folder or the config is unusable.
    pub fn open(locations: &Locations, events: Arc<dyn Events>) -> Result<Self> {
        let state = open_state(locations)?;
        let loader = Loader::new(&state, events);
        Self::load(locations, Arc::new(loader))
    }

    /// Reads the config, and migrates the state folder if an earlier release wrote it. Fails if the
    /// config is invalid, but not if the state folder is unusable.
    pub fn load(locations: &Locations, loader: Arc<Loader>) -> Result<Self> {
        let app = Self {
            config: Arc::new(load_config(locations)?),
            locations: locations.clone(),
            state: loader.state.clone(),
            events: loader.events.clone(),
            clock: Clock::System,
            audience: Audience::User,
            buffers: Arc::default(),
            loader,
        };

        // Queries must work even if the state folder is read-only, so a failure is only logged. The
        // next command tries again.
        if let Err(failure) = compat::migrate(&app.state, &app.config, app.queue()) {
            let message = format!("cannot migrate the state folder: {failure:#}");
            log::event("error", message);
        }
        Ok(app)
    }

    /// Returns a copy of this `App` with the config read again.
    pub fn reloaded(&self) -> Result<Self> {
        let config = load_config(&self.locations)?;
        Ok(Self {
            config: Arc::new(config),
            ..self.clone()
        })
    }

    /// Like `reloaded`, but keeps the old config if the config file is invalid.
    pub fn reloaded_if_valid(&self) -> Self {
        self.reloaded().unwrap_or_else(|_| self.clone())
    }

    /// Returns what a message to the user calls the provider named `provider`.
    pub fn provider_label(&self, provider: &str) -> String {
        match self.config.provider(provider) {
            Some(entry) => entry.label(&*self.events).into(),
            None => provider.into(),
        }
    }

    /// Returns whether a question first brings the provider's index up to date, as it does if the provider
    /// reaches no host and no server.
    pub fn catches_up_when_asked(&self, entry: &ProviderEntry) -> bool {
        let record = self.loader.record(&entry.plugin);
        record.is_ok_and(|record| !record.is_open_world())
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue::new(&self.state, &self.clock)
    }

    /// Returns the target's index directory, which may not exist yet.
    pub fn index_dir(&self, target: &Target) -> IndexDir {
        IndexDir::new(&self.state, target)
    }

    /// Locks the target's index directory. Waits for any job that is running on the target.
    pub fn lock_index_dir(&self, target: &Target) -> Result<LockedIndexDir> {
        self.index_dir(target).lock(&*self.events)
    }

    /// Returns how far to rely on a file watcher: `preferred`, or `WatcherReliance::None` if
    /// watchers are unsupported or turned off.
    pub fn watcher_reliance(&self, preferred: WatcherReliance) -> WatcherReliance {
        if watch::IS_SUPPORTED && self.config.watch != Watch::Never {
            preferred
        } else {
            WatcherReliance::None
        }
    }
}

/// Creates the state folder if necessary, and starts logging to it. An operation that must work
/// even with an invalid config calls this instead of `App::open`.
pub fn open_state(locations: &Locations) -> Result<State> {
    let state = State::new(locations);
    state.prepare()?;
    log::init(state.log_file());
    Ok(state)
}

/// Returns a handle to the config file that also accepts the forms of earlier releases.
pub fn config_file(locations: &Locations) -> ConfigFile<'_> {
    ConfigFile {
        locations,
        ignores_wrong_type: compat::config::ignores_wrong_type,
        upgrade_entry: compat::config::upgrade_entry,
    }
}

/// Reads the config, and completes it from the installed and linked plugins. Also sets the log's
/// size limit, and registers the secrets that the log must hide.
pub fn load_config(locations: &Locations) -> Result<Config> {
    let mut config = config_file(locations).load()?;
    let state = State::new(locations);
    link::add_providers(&state, &mut config);
    config.resolve_plugins(&PluginRecords(&state));

    log::set_max_bytes(config.log_max_bytes);
    for provider in &config.providers {
        provider.hide_secrets();
    }
    Ok(config)
}
