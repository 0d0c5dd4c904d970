//! Caches a server's declarations of its *exposed* tools, which the provider's config entry lists
//! under `expose`. Listing these tools then does not start the server. Each indexing job refreshes
//! the cache.
//!
//! Each provider has one file under `tools/` in the state folder, which holds `ListedTools` as
//! JSON.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::ProviderEntry;
use crate::state::{self, State, files};

/// A handle to one provider's cache file.
#[derive(Clone)]
pub struct ToolListCache {
    file: Utf8PathBuf,
    /// The server's names for the tools that the entry exposes.
    exposed_names: Vec<String>,
    /// A digest of `exposed_names`, and of the settings that decide which server the entry reaches.
    identity: String,
}

/// What is kept of a server's response to `tools/list`.
#[derive(Serialize, Deserialize)]
pub struct ListedTools {
    /// The `ToolListCache::identity` at the time of storing. `load` ignores the file if it differs.
    identity: String,
    /// The names of all the server's tools.
    pub names: Vec<String>,
    /// The declarations of the exposed tools only.
    pub tools: Vec<Value>,
}

impl ToolListCache {
    pub fn for_entry(state: &State, entry: &ProviderEntry) -> Self {
        let exposed_names: Vec<String> = entry
            .backend
            .exposed_tools()
            .iter()
            .map(|exposed| exposed.tool.clone())
            .collect();
        let file_name = state::provider_key(&entry.name) + ".json";
        let identity_json = json!([entry.server_identity(), exposed_names]);
        // `hashed_key` returns `<label>-<hash>`, and only the hash is needed.
        let no_label = "";
        Self {
            file: state.dir().join("tools").join(file_name),
            exposed_names,
            identity: state::hashed_key(no_label, &identity_json.to_string()),
        }
    }

    /// Returns `None` if the file is missing or damaged, or was stored for other settings. That is
    /// no error, because the server can be asked again.
    pub fn load(&self) -> Option<ListedTools> {
        let Ok(Some(bytes)) = files::read(&self.file) else {
            return None;
        };
        let listed: ListedTools = serde_json::from_slice(&bytes).ok()?;
        if listed.identity != self.identity {
            return None;
        }
        Some(listed)
    }

    /// Caches the result of `tools/list`, and returns what was stored.
    pub fn store(&self, all_tools: Vec<Value>) -> Result<ListedTools> {
        let names: Vec<String> = all_tools
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .map(str::to_owned)
            .collect();
        let exposed_tools: Vec<Value> = all_tools
            .into_iter()
            .filter(|tool| self.is_exposed(tool))
            .collect();

        let listed = ListedTools {
            identity: self.identity.clone(),
            names,
            tools: exposed_tools,
        };
        files::write_json(&self.file, &listed)?;
        Ok(listed)
    }

    fn is_exposed(&self, tool: &Value) -> bool {
        self.exposed_names.iter().any(|name| tool["name"] == *name)
    }
}
