//! Keeps what a server has said of the tools that its entry exposes, so that listing them starts nothing.
//! Each job renews it.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::ProviderEntry;
use crate::state::{self, State, files};

#[derive(Clone)]
pub struct ToolList {
    file: Utf8PathBuf,
    exposed: Vec<String>,
    /// A digest of the server's address and of `exposed`.
    identity: String,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    identity: String,
    /// Of every tool that the server has.
    pub names: Vec<String>,
    /// The declarations of the exposed ones.
    pub tools: Vec<Value>,
}

impl ToolList {
    pub fn of(state: &State, entry: &ProviderEntry) -> Self {
        let exposed = Vec::from_iter(
            entry
                .backend
                .exposed_tools()
                .iter()
                .map(|exposure| exposure.tool.clone()),
        );
        Self {
            file: state
                .dir()
                .join("tools")
                .join(state::hashed_key(&entry.name, &entry.name) + ".json"),
            identity: state::hashed_key("", &json!([entry.server_identity(), exposed]).to_string()),
            exposed,
        }
    }

    /// None if the list is missing, damaged or of another server, since it can be asked for again.
    pub fn load(&self) -> Option<Listed> {
        let listed: Listed = serde_json::from_slice(&files::read(&self.file).ok()??).ok()?;
        (listed.identity == self.identity).then_some(listed)
    }

    /// `tools` are all that `tools/list` gave.
    pub fn store(&self, mut tools: Vec<Value>) -> Result<Listed> {
        let names = tools
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .map(Into::into)
            .collect();
        tools.retain(|tool| self.exposed.iter().any(|name| tool["name"] == *name));
        let listed = Listed {
            identity: self.identity.clone(),
            names,
            tools,
        };
        files::write_json(&self.file, &listed).map(|()| listed)
    }
}
