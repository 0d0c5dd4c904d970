//! A provider's server, ready to be started or connected to, for one project or for none.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::http::Endpoint;
use super::launch::Launch;
use super::right_of_way::{Claim, JobPriorityLock};
use super::tool_list::ToolList;
use crate::config::{Backend, LogLevel, ProviderEntry};
use crate::error::problem;
use crate::state::lock::Lock;
use crate::state::{self, State};

#[derive(Clone)]
pub(super) enum Address {
    Program(Launch),
    Url(Endpoint),
}

#[derive(Clone)]
pub struct Server {
    pub(super) address: Address,
    /// The project's path as the server has it.
    pub project: Option<Utf8PathBuf>,
    pub(super) install_hint: Option<String>,
    pub(super) logs_stderr: bool,
    pub(super) log_level: Option<LogLevel>,
    pub(super) revision: Option<String>,
    /// A file that exists while this server is known to refuse what we would try first: `initialize` over
    /// stdio, and going without it over HTTP.
    pub(super) era_note: Utf8PathBuf,
    pub(super) right_of_way: JobPriorityLock,
    /// Where the tools that the entry exposes are kept. None if it exposes none.
    pub(super) tool_list: Option<ToolList>,
    /// The job's lock, which the supervisor keeps until the server is gone.
    pub lock: Option<Arc<Lock>>,
}

impl Server {
    pub fn new(state: &State, entry: &ProviderEntry, project: Option<&Utf8Path>) -> Result<Self> {
        let name = &entry.name;
        let (address, notes, options) = match &entry.backend {
            Backend::Stdio(server) => (
                Address::Program(Launch::new(state, entry, server, project)?),
                "no-handshake",
                &server.options,
            ),
            Backend::Http(server) => {
                let endpoint = Endpoint {
                    url: server.url.clone(),
                    headers: server.resolve_headers(entry)?,
                };
                (Address::Url(endpoint), "handshake", &server.options)
            }
            Backend::None => {
                let remedy = "give its entry a \"command\" or a \"url\"";
                return Err(problem(
                    format!("provider \"{name}\" has no MCP server"),
                    remedy,
                ));
            }
        };
        Ok(Self {
            address,
            project: project.map(|project| entry.path_map.to_server(project.as_str()).into()),
            install_hint: options.install_hint.clone(),
            logs_stderr: options.logs_stderr,
            log_level: options.log_level,
            revision: options.protocol_version.clone(),
            era_note: state.dir().join(notes).join(state::hashed_key(
                name,
                &entry.server_identity().to_string(),
            )),
            right_of_way: JobPriorityLock::of(state, name),
            tool_list: (!entry.backend.exposed_tools().is_empty())
                .then(|| ToolList::of(state, entry)),
            lock: None,
        })
    }

    /// Shortens the wait between SIGTERM and SIGKILL.
    pub fn cap_kill_after(&mut self, kill_after: Duration) {
        if let Address::Program(launch) = &mut self.address {
            launch.kill_after = launch.kill_after.min(kill_after);
        }
    }

    /// For a call that changes the index, this waits until the provider's warm servers are gone.
    pub async fn claim(&self) -> Result<Option<Claim>> {
        Ok(if self.lock.is_some() {
            Some(self.right_of_way.claim().await?)
        } else {
            None
        })
    }

    pub(super) fn roots(&self) -> Value {
        let root = |project: &Utf8PathBuf| {
            let uri = url::Url::from_file_path(project).ok()?;
            Some(json!({"uri": uri.as_str(), "name": project.file_name()}))
        };
        json!({"roots": Vec::from_iter(self.project.as_ref().and_then(root))})
    }

    /// All that a session is opened with. It holds secrets, so it is only compared.
    pub(super) fn fingerprint(&self) -> Value {
        let address = match &self.address {
            Address::Program(launch) => json!(launch),
            Address::Url(Endpoint { url, headers }) => {
                json!([
                    url.as_str(),
                    Vec::from_iter(
                        headers
                            .iter()
                            .map(|(name, value)| (name.as_str(), value.as_bytes()))
                    )
                ])
            }
        };
        json!([
            address,
            self.project,
            self.logs_stderr,
            self.log_level,
            self.revision
        ])
    }
}
