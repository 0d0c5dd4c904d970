//! Linked plugins, which are reloaded from their file whenever their author rebuilds it.
//!
//! Other users may share the config file, so the entries of linked plugins' providers are kept in
//! the state folder instead.

use std::collections::BTreeMap;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::Value;

use super::installed::{Additions, InstalledPlugin};
use super::{Loader, source};
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::sandbox::{self, ComponentSource};
use crate::state::lock::Lock;
use crate::state::{State, files};

/// The contents of `links.json`: for each linked plugin's name, the config entry of its provider.
type Entries = BTreeMap<String, Value>;

/// All entries are in one file, so that a hook needs one system call to learn that there are none.
fn entries_file(state: &State) -> Utf8PathBuf {
    state.dir().join("links.json")
}

/// Stores the provider entry of a linked plugin, or removes it if `entry` is None.
pub fn set_provider(state: &State, plugin: &str, entry: Option<Value>) -> Result<()> {
    let _lock = Lock::acquire(&state.lock_file("links"))?;
    let path = entries_file(state);
    let mut entries: Entries = files::read_json(&path)?.unwrap_or_default();
    match entry {
        Some(entry) => entries.insert(plugin.into(), entry),
        None => entries.remove(plugin),
    };
    if entries.is_empty() {
        return files::remove(&path);
    }
    files::write_json(&path, &entries)
}

/// Adds the provider of each linked plugin to `config`, unless an entry there has its name or its
/// plugin.
pub fn add_providers(state: &State, config: &mut Config) {
    // A read error is ignored, since searches and tool calls must work without the state folder.
    let Ok(Some(entries)) = files::read_json::<Entries>(&entries_file(state)) else {
        return;
    };
    for json in entries.values() {
        // An invalid entry is skipped, so that it cannot stop the other providers from working.
        let Ok(entry) = ProviderEntry::from_json(json) else {
            continue;
        };
        let is_configured = config
            .providers
            .iter()
            .any(|other| other.name == entry.name || other.plugin == entry.plugin);
        if !is_configured {
            config.providers.push(entry);
        }
    }
}

/// Installs the plugin's file again if it has changed, and returns the new installation, or else
/// `old`. Fails if the new build asks for something that needs the user's consent.
pub(super) fn reload(loader: &Loader, old: InstalledPlugin) -> Result<InstalledPlugin> {
    let path = &old.source;
    // Only a registry uses a pinned digest, and `path` is a local file.
    let no_pinned_digest = None;
    let bytes =
        source::fetch(path, no_pinned_digest).map_err(|error| broken_link_error(&old, &error))?;
    let digest = sandbox::sha256(&bytes);
    if digest == old.digest {
        return Ok(old);
    }

    sandbox::inspect::check_component(&bytes).map_err(|error| broken_link_error(&old, &error))?;
    let plugin = loader
        .compile(ComponentSource::Bytes(&bytes))
        .map_err(|error| broken_link_error(&old, &error))?;
    let mut new = InstalledPlugin::new(&plugin.manifest, digest, path.clone());
    new.check_same_kind(&old)?;
    // The new build keeps the user's grants. `additions` is what it asks for beyond the old build.
    let additions = new.inherit_from(&old);
    if !additions.is_empty() {
        return Err(needs_consent_error(&old, &additions));
    }

    new.save_with_component(&loader.state, &bytes)?;
    // Delete the old build's stored copy, unless another plugin has the same digest.
    loader.discard_unused(&old.digest)?;
    Ok(new)
}

fn broken_link_error(record: &InstalledPlugin, cause: &anyhow::Error) -> anyhow::Error {
    problem(
        format!("it is linked to {}: {cause:#}", record.source),
        format!(
            "build it again, or run: codeindex-sync plugin remove {}",
            record.name
        ),
    )
}

fn needs_consent_error(record: &InstalledPlugin, additions: &Additions) -> anyhow::Error {
    let mut requests = Vec::new();
    for need in &additions.needs {
        requests.push(need.action());
    }
    for tool in &additions.tools {
        requests.push(format!("offer a new or changed tool {}", tool.name));
    }
    problem(
        format!(
            "{} now asks to {}",
            record.source,
            requests.join(", and to ")
        ),
        format!(
            "review and allow the new build with: codeindex-sync plugin update {}",
            record.name
        ),
    )
}
