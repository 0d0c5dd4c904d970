//! What an operation works with: the user's folders, their config, and the plugins.

use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::clock::Clock;
use crate::config::{Config, ConfigFile, Watch};
use crate::events::Events;
use crate::locations::Locations;
use crate::model::Target;
use crate::provider::installed::PluginRecords;
use crate::provider::{Loader, link};
use crate::queue::Queue;
use crate::state::State;
use crate::track::{IndexDir, LockedIndexDir, WatcherReliance, watch};
use crate::{compat, log};

/// An `App` holds the config as of one moment. A caller that lives long, such as a drain or `serve`,
/// gets a newer one from `reloaded` or `load`. Clones share the loaded plugins.
#[derive(Clone)]
pub struct App {
    pub places: Locations,
    pub state: State,
    pub config: Arc<Config>,
    pub loader: Arc<Loader>,
    pub events: Arc<dyn Events>,
    pub clock: Clock,
    pub audience: Audience,
}

/// Who gets the answers.
#[derive(Clone)]
pub enum Audience {
    User,
    /// An agent, whose `serve` was started in this folder.
    Agent(Utf8PathBuf),
}

impl App {
    /// Creates the state folder if need be, and reads the config. It fails if either is unusable.
    pub fn open(places: &Locations, events: Arc<dyn Events>) -> Result<Self> {
        let state = open_state(places)?;
        Self::load(places, Loader::new(&state, events).into())
    }

    /// Reads the config. The loader's state folder need not be usable.
    pub fn load(places: &Locations, loader: Arc<Loader>) -> Result<Self> {
        let app = Self {
            config: load_config(places)?.into(),
            places: places.clone(),
            state: loader.state.clone(),
            events: loader.events.clone(),
            clock: Clock::System,
            audience: Audience::User,
            loader,
        };
        // A question must be answered even in a read-only state folder. The next command tries again.
        if let Err(failure) = compat::migrate(&app.state, &app.config, app.queue()) {
            log::event(
                "error",
                format!("cannot migrate the state folder: {failure:#}"),
            );
        }
        Ok(app)
    }

    /// A copy of this `App` with the config read again.
    pub fn reloaded(&self) -> Result<Self> {
        Ok(Self {
            config: load_config(&self.places)?.into(),
            ..self.clone()
        })
    }

    /// Like `reloaded`, for work that should go on with the old config while the file is broken.
    pub fn reloaded_if_valid(&self) -> Self {
        self.reloaded().unwrap_or_else(|_| self.clone())
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue::new(&self.state, &self.clock)
    }

    pub fn slot(&self, target: &Target) -> IndexDir {
        IndexDir::new(&self.state, target)
    }

    /// `wanted`, unless the user has turned watchers off.
    pub fn reliance(&self, wanted: WatcherReliance) -> WatcherReliance {
        if watch::IS_SUPPORTED && self.config.watch != Watch::Never {
            wanted
        } else {
            WatcherReliance::None
        }
    }

    /// Waits for any job that is running on the target.
    pub fn lock_slot(&self, target: &Target) -> Result<LockedIndexDir> {
        self.slot(target).lock(&*self.events)
    }
}

/// Creates the state folder if need be, and sends the log there. Operations that must work
/// whatever is in the config start from this, and not from an `App`.
pub fn open_state(places: &Locations) -> Result<State> {
    let state = State::new(places);
    state.prepare()?;
    log::init(state.log_file());
    Ok(state)
}

pub fn config_file(places: &Locations) -> ConfigFile<'_> {
    ConfigFile {
        places,
        ignores_wrong_type: compat::config::ignores_wrong_type,
        upgrade_entry: compat::config::upgrade_entry,
    }
}

/// Reads the config, and tells the log its size limit and the secrets to hide.
pub fn load_config(places: &Locations) -> Result<Config> {
    let mut config = config_file(places).load()?;
    let state = State::new(places);
    link::add_providers(&state, &mut config);
    config.resolve_plugins(&PluginRecords(&state));

    log::set_max_bytes(config.log_max_bytes);
    for provider in &config.providers {
        provider.hide_secrets();
    }
    Ok(config)
}
