//! Everything that one call into a plugin is told and allowed.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;

use super::{Endpoint, Files, Grant, Limits};
use crate::events::Events;
use crate::mcp::Server;
use crate::state::lock::Lock;

#[derive(Default)]
pub struct Call {
    pub provider: String,
    /// The name that `plugin grant` knows the plugin by.
    pub plugin: String,
    /// A JSON object.
    pub settings: String,
    pub project: Option<Utf8PathBuf>,
    pub head: Option<String>,
    pub trigger: String,
    pub start_over: bool,
    pub full: bool,
    pub repair: bool,
    pub access: Access,
    pub limits: Limits,
    /// Who hears of the call's progress.
    pub events: Option<Arc<dyn Events>>,
}

/// The grants, resolved for one provider and project. The default allows nothing.
#[derive(Default)]
pub struct Access {
    pub files: Option<Files>,
    pub data: Option<Data>,
    /// The server, or why there is none to start.
    pub server: Option<Result<Server, String>>,
    pub endpoints: Vec<Endpoint>,
    pub variables: Vec<(String, String)>,
    /// What the plugin asks for and does not have.
    pub withheld: Vec<Grant>,
}

pub struct Data {
    pub dir: Utf8PathBuf,
    pub writable: bool,
}

#[derive(Clone, Default)]
pub struct Query {
    pub text: String,
    pub regex: String,
    pub limit: u32,
}

impl Call {
    /// Makes this a call that changes the index, under the lock that allows it to.
    pub fn writing(mut self, lock: &Arc<Lock>) -> Self {
        if let Some(data) = &mut self.access.data {
            data.writable = true;
        }
        if let Some(Ok(server)) = &mut self.access.server {
            server.lock = Some(lock.clone());
        }
        self
    }

    /// Bounds the call and, after it, the wait for its server to go.
    pub fn within(mut self, time: Duration, kill_after: Duration) -> Self {
        self.limits.time = self.limits.time.min(time);
        if let Some(Ok(server)) = &mut self.access.server {
            server.hurry(kill_after);
        }
        self
    }
}
