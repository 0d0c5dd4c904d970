//! A provider: a config entry, its plugin, and what that plugin is granted.

mod behaviour;
pub mod exposed;
mod freshness;
mod index_config;
pub mod installed;
pub mod link;
mod loader;
mod questions;
mod removal;
pub mod source;
mod upstream;
mod verification;
mod warm;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::Ignore;
use crate::config::ProviderEntry;
use crate::events::Events;
use crate::mcp::Server;
use crate::mcp::pool::Pool;
use crate::model::Target;
use crate::sandbox::{Access, Call, Data, Endpoint, Files, Grant, Limits, Plugin, Refused};
use crate::state::State;
use crate::track::IndexDir;
pub use behaviour::Behaviour;
pub use loader::Loader;
pub use removal::Removal;
pub use upstream::Upstream;
pub use verification::Verifier;

const WORK_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Provider {
    pub entry: ProviderEntry,
    pub plugin: Arc<Plugin>,
    pub grants: BTreeSet<Grant>,
    pub behaviour: Behaviour,
    /// The digest of a linked plugin. Each rebuild starts its indexes over, since its author may have changed anything.
    pub linked_build: Option<String>,
    /// Set under `plugin test`, which reports refusals itself.
    pub refused: Option<Refused>,
    pub state: State,
    pub events: Arc<dyn Events>,
    /// Where warm sessions are kept, in a process that keeps any.
    pub pool: Option<Arc<Pool>>,
}

impl Provider {
    pub fn new(
        loader: &Loader,
        entry: &ProviderEntry,
        plugin: Arc<Plugin>,
        grants: BTreeSet<Grant>,
    ) -> Self {
        Self {
            behaviour: Behaviour::of(entry, &plugin, &grants),
            entry: entry.clone(),
            linked_build: None,
            refused: None,
            plugin,
            grants,
            state: loader.state.clone(),
            events: loader.events.clone(),
            pool: loader.pool.clone(),
        }
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn target(&self, project: &Utf8Path) -> Target {
        Target::new(project, self.name())
    }

    pub fn slot(&self, project: &Utf8Path) -> IndexDir {
        IndexDir::of(&self.state, &self.target(project))
    }

    pub fn ignore(&self, project: &Utf8Path) -> Result<Ignore> {
        self.entry.ignored_files(project, self.state.dir())
    }

    /// The grants that the plugin asks for and does not have.
    pub fn withheld(&self) -> Vec<Grant> {
        self.plugin
            .manifest
            .needs
            .difference(&self.grants)
            .cloned()
            .collect()
    }

    /// A call with this provider's grants and limits, whose data folder is read-only.
    pub fn call(&self, project: Option<&Utf8Path>) -> Call {
        let entry = &self.entry;
        let settings = entry.plugin_settings();
        let mut access = Access {
            withheld: self.withheld(),
            ..Access::default()
        };
        for grant in &self.grants {
            match grant {
                Grant::Checkout => access.files = Some(self.files(project)),
                Grant::Data => {
                    access.data = project.map(|project| Data::read_only(&self.slot(project)))
                }
                Grant::Mcp => access.server = Some(Server::new(&self.state, entry, project)),
                Grant::Host(authority) => {
                    access.endpoints.extend(Endpoint::in_authority(authority))
                }
                Grant::HostInSetting(_) | Grant::HostInVariable(_) => {
                    access.endpoints.extend(host_named_by(entry, grant))
                }
                Grant::Variable(name) => access
                    .variables
                    .extend(entry.variable(name).map(|value| (name.clone(), value))),
            }
        }
        crate::log::hide_secrets(access.variables.iter().cloned());
        Call {
            provider: entry.name.clone(),
            plugin: entry.plugin().into(),
            settings: serde_json::Value::from(settings).to_string(),
            project: project.map(Into::into),
            access,
            limits: Limits {
                time: entry.timeout().unwrap_or(WORK_TIMEOUT),
                memory_bytes: entry.max_memory_bytes(),
                data_bytes: entry.max_data_bytes(),
            },
            refused: self.refused.clone(),
            progress: Some(self.events.begin_task(&entry.name)),
            ..Call::default()
        }
    }

    fn files(&self, project: Option<&Utf8Path>) -> Files {
        match project.map(|root| (root, self.ignore(root))) {
            Some((root, Ok(ignore))) => Files::OnDemand {
                root: root.into(),
                ignore,
            },
            _ => Files::NoProject,
        }
    }
}

/// The host in the setting or variable that the grant is for. None for any other grant.
pub fn host_named_by(entry: &ProviderEntry, grant: &Grant) -> Option<Endpoint> {
    match grant {
        Grant::HostInSetting(name) => {
            Endpoint::in_url(entry.plugin_settings().get(name)?.as_str()?)
        }
        Grant::HostInVariable(name) => Endpoint::in_url(&entry.variable(name)?),
        _ => None,
    }
}
