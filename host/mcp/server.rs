//! Resolves a provider's entry into the settings for starting its MCP server, or connecting to it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use url::Url;

use super::http::HttpEndpoint;
use super::job_priority::{JobPriorityGuard, JobPriorityLock};
use super::launch::LaunchSpec;
use super::tool_list::ToolListCache;
use crate::config::{Backend, LogLevel, ProviderEntry};
use crate::error::problem;
use crate::state::lock::Lock;
use crate::state::{self, State};

/// How to reach a server: by starting a program, or over HTTP.
#[derive(Clone)]
pub(super) enum ServerAddress {
    Program(LaunchSpec),
    Url(HttpEndpoint),
}

impl ServerAddress {
    fn from_entry(
        state: &State,
        entry: &ProviderEntry,
        project: Option<&Utf8Path>,
    ) -> Result<Self> {
        match &entry.backend {
            Backend::Stdio(server) => {
                let launch = LaunchSpec::new(state, entry, server, project)?;
                Ok(Self::Program(launch))
            }
            Backend::Http(server) => Ok(Self::Url(HttpEndpoint {
                url: server.url.clone(),
                headers: server.resolve_headers(entry)?,
            })),
            Backend::None => Err(no_server_error(entry)),
        }
    }

    fn fingerprint(&self) -> Value {
        match self {
            Self::Program(launch) => json!(launch),
            Self::Url(endpoint) => {
                let headers: Vec<(&str, &[u8])> = endpoint
                    .headers
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.as_bytes()))
                    .collect();
                json!([endpoint.url.as_str(), headers])
            }
        }
    }
}

fn no_server_error(entry: &ProviderEntry) -> anyhow::Error {
    problem(
        format!("provider \"{}\" has no MCP server", entry.name),
        "give its entry a \"command\" or a \"url\"",
    )
}

/// The settings of a provider's server, for one project or for none. Creating this value starts
/// nothing: `Session::spawn` does that.
#[derive(Clone)]
pub struct Server {
    pub(super) address: ServerAddress,
    /// The project's path as the server sees it, after the entry's path mapping.
    pub project: Option<Utf8PathBuf>,
    /// The remedy to show if the server's program is not found.
    pub(super) install_hint: Option<String>,
    pub(super) logs_stderr: bool,
    pub(super) log_level: Option<LogLevel>,
    /// The entry's `protocolVersion`. If it is `None`, the revision is negotiated.
    pub(super) configured_revision: Option<String>,
    /// The path of an empty file that exists while the server is known to refuse our usual first
    /// request, so that later sessions skip that request. The usual request differs by transport:
    ///
    /// - Over stdio, it is under `no-handshake/`, and means that the server refuses `initialize`.
    /// - Over HTTP, it is under `handshake/`, and means that the server requires `initialize`.
    pub(super) handshake_marker: Utf8PathBuf,
    pub(super) job_priority_lock: JobPriorityLock,
    /// Caches the tools that the entry lists under `expose`. `None` if it lists none.
    pub(super) tool_list_cache: Option<ToolListCache>,
    /// The lock on the index, if the server is for an indexing job. The supervisor, the process
    /// that starts the server, holds this lock until the server is gone.
    pub job_lock: Option<Arc<Lock>>,
}

impl Server {
    pub fn new(state: &State, entry: &ProviderEntry, project: Option<&Utf8Path>) -> Result<Self> {
        let Some(options) = entry.backend.options() else {
            return Err(no_server_error(entry));
        };
        let address = ServerAddress::from_entry(state, entry, project)?;
        let mapped_project =
            project.map(|project| entry.path_map.to_server(project.as_str()).into());

        let marker_dir = match &address {
            ServerAddress::Program(_) => "no-handshake",
            ServerAddress::Url(_) => "handshake",
        };
        let marker_name = state::hashed_key(&entry.name, &entry.server_identity().to_string());

        let tool_list_cache = if options.expose.is_empty() {
            None
        } else {
            Some(ToolListCache::for_entry(state, entry))
        };

        Ok(Self {
            address,
            project: mapped_project,
            install_hint: options.install_hint.clone(),
            logs_stderr: options.logs_stderr,
            log_level: options.log_level,
            configured_revision: options.protocol_version.clone(),
            handshake_marker: state.dir().join(marker_dir).join(marker_name),
            job_priority_lock: JobPriorityLock::for_provider(state, &entry.name),
            tool_list_cache,
            job_lock: None,
        })
    }

    /// Limits the wait between SIGTERM and SIGKILL to at most `kill_after`.
    pub fn cap_kill_after(&mut self, kill_after: Duration) {
        if let ServerAddress::Program(launch) = &mut self.address {
            launch.kill_after = launch.kill_after.min(kill_after);
        }
    }

    /// Makes the provider's pooled servers, which keep running between calls, stop for an indexing
    /// job, and waits until they are gone. Returns `None` at once if this server is not for a job.
    pub async fn acquire_job_priority(&self) -> Result<Option<JobPriorityGuard>> {
        let is_for_job = self.job_lock.is_some();
        if !is_for_job {
            return Ok(None);
        }
        let guard = self.job_priority_lock.lock_for_job().await?;
        Ok(Some(guard))
    }

    /// Returns the result to send for the server's `roots/list` request: the project, or no roots.
    pub(super) fn roots(&self) -> Value {
        if let Some(project) = &self.project
            && let Ok(uri) = Url::from_file_path(project)
        {
            return json!({"roots": [{"uri": uri.as_str(), "name": project.file_name()}]});
        }
        json!({"roots": []})
    }

    /// Returns all the settings that a session is opened with, so that the pool can tell whether
    /// they have changed. The value holds secrets, so it must not be logged or stored.
    pub(super) fn fingerprint(&self) -> Value {
        json!([
            self.address.fingerprint(),
            self.project,
            self.logs_stderr,
            self.log_level,
            self.configured_revision
        ])
    }
}
