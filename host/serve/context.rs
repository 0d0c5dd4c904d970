//! The state that every tool call of the server is given.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::access::AccessPolicy;
use super::call_events::CallEvents;
use crate::app::{App, Audience};
use crate::locations::Locations;
use crate::provider::Loader;

/// What a tool needs to do its work. The server has one, and makes a copy for each call.
pub struct ToolContext {
    pub locations: Locations,
    /// The loader lives as long as the server, so that each plugin is loaded once.
    pub loader: Arc<Loader>,
    pub access: AccessPolicy,
    /// How long a call waits for indexing before it replies that indexing is not finished.
    pub indexing_timeout: Duration,
}

impl ToolContext {
    /// Returns a copy for one call, whose work reports to `events`.
    pub(super) fn with_events(&self, events: CallEvents) -> Self {
        let loader = self.loader.with_events(Arc::new(events));
        Self {
            locations: self.locations.clone(),
            loader: Arc::new(loader),
            access: self.access.clone(),
            indexing_timeout: self.indexing_timeout,
        }
    }

    /// Returns an `App` whose results are meant for the agent, and not for a user at a shell. Each
    /// call loads a new `App`, since the config may be edited while the server runs.
    pub(super) fn load_app(&self) -> Result<App> {
        let mut app = App::load(&self.locations, self.loader.clone())?;
        app.audience = Audience::Agent(self.access.start_dir.clone());
        Ok(app)
    }

    /// Returns whether any provider can reach a host or a server, which MCP calls "open world".
    /// If the config or a plugin's permissions cannot be read, returns `true`, so that the client
    /// is never wrongly told that a tool stays on this machine.
    pub(super) fn has_open_world_provider(&self) -> bool {
        let Ok(app) = self.load_app() else {
            return true;
        };
        app.config
            .providers
            .iter()
            .any(|entry| !app.catches_up_when_asked(entry))
    }
}
