//! Plugins that follow a file as their author rebuilds it. The config may be shared, so it knows nothing of
//! them, and their providers' entries are kept in the state folder.

use std::collections::BTreeMap;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::Value;

use super::installed::Installed;
use super::{Loader, source};
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::sandbox::{self, Code};
use crate::state::lock::Lock;
use crate::state::{State, files};

/// Provider entries, by the name of their plugin.
type Entries = BTreeMap<String, Value>;

/// One file for them all, since every hook looks for it.
fn file(state: &State) -> Utf8PathBuf {
    state.dir().join("links.json")
}

/// None for `entry` forgets the plugin's provider.
pub fn set_provider(state: &State, plugin: &str, entry: Option<Value>) -> Result<()> {
    let _lock = Lock::wait(&state.lock_file("links"))?;
    let mut entries: Entries = files::read_json(&file(state))?.unwrap_or_default();
    entries.remove(plugin);
    entries.extend(entry.map(|entry| (plugin.into(), entry)));
    if entries.is_empty() {
        files::remove(&file(state))
    } else {
        files::write_json(&file(state), &entries)
    }
}

/// Adds the provider of each linked plugin that the config does not use. A state folder that cannot be read has none.
pub fn add_providers(state: &State, config: &mut Config) {
    let entries: Entries = files::read_json(&file(state))
        .ok()
        .flatten()
        .unwrap_or_default();
    for entry in entries
        .into_values()
        .filter_map(|entry| serde_json::from_value::<ProviderEntry>(entry).ok())
    {
        if config
            .providers
            .iter()
            .all(|other| other.name != entry.name && other.plugin() != entry.plugin())
        {
            config.providers.push(entry);
        }
    }
}

/// Installs what the linked file now holds, unless that needs the user's consent.
pub(super) fn follow(loader: &Loader, old: Installed) -> Result<Installed> {
    let Installed {
        name, source: path, ..
    } = &old;
    let unusable = |failure: anyhow::Error| {
        let remedy = format!("build it again, or run: codeindex-sync plugin remove {name}");
        problem(format!("it is linked to {path}: {failure:#}"), remedy)
    };
    let bytes = source::fetch(path, None).map_err(unusable)?;
    let digest = sandbox::sha256(&bytes);
    if digest == old.digest {
        return Ok(old);
    }
    let plugin = sandbox::inspect::check(&bytes)
        .and_then(|()| loader.compile(Code::Bytes(&bytes)))
        .map_err(unusable)?;
    let mut new = Installed::new(&plugin.manifest, digest, path.clone());
    let news = new.succeed(&old);
    if !news.is_empty() {
        let wishes = news.needs.iter().map(|need| need.action());
        let wishes = wishes.chain(
            news.tools
                .iter()
                .map(|tool| format!("offer a new or changed tool {}", tool.name)),
        );
        return Err(problem(
            format!(
                "{path} now asks to {}",
                Vec::from_iter(wishes).join(", and to ")
            ),
            format!("see that and allow it with: codeindex-sync plugin update {name}"),
        ));
    }
    new.save_with(&loader.state, &bytes)?;
    loader.discard_unused(&old.digest).map(|()| new)
}
