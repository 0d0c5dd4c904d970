//! The plugins that the user has added. Each has a *component* (its `.wasm` file) and a record. The
//! record lists its *needs*, the permissions that it asks for, and its *grants*, those that it has.
//!
//! A damaged component is noticed by its SHA-256, and a damaged record when it is parsed. The
//! plugin's jobs then fail, with a remedy that names `plugin update`.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::built_in;
use crate::config::PluginCatalog;
use crate::config::pin::is_valid_name;
use crate::error::problem;
use crate::language_table::LanguageSpec;
use crate::sandbox::{self, Grant, Manifest, Tool};
use crate::state::State;
use crate::state::files::{self, Keyed};

/// A plugin's record, which is stored as `plugins/<name>.json`. The component is
/// `plugins/<digest>.wasm`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InstalledPlugin {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The component's SHA-256, in hex.
    #[serde(rename = "sha256")]
    pub digest: String,
    /// Where `plugin update` looks.
    pub source: String,
    /// Whether the user named the digest that the plugin must have. Updating to a different digest
    /// then needs their consent.
    #[serde(rename = "pinned")]
    pub has_user_digest: bool,
    /// The grants that the plugin asked for. The user has seen these, and may have revoked some.
    pub needs: BTreeSet<Grant>,
    pub grants: BTreeSet<Grant>,
    /// The tools that the user has seen.
    #[serde(default)]
    pub tools: Vec<Tool>,
    /// The languages that the plugin reads. Empty for a provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub languages: Vec<LanguageSpec>,
    /// Whether the source is a local file that is loaded again whenever it is rebuilt.
    #[serde(default, rename = "linked", skip_serializing_if = "std::ops::Not::not")]
    pub is_linked: bool,
}

/// What a new version of a plugin asks for that the user has not consented to.
pub struct Additions {
    pub needs: BTreeSet<Grant>,
    /// The tools that are new, or that differ in anything that an agent is told.
    pub tools: Vec<Tool>,
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        self.needs.is_empty() && self.tools.is_empty()
    }
}

impl Keyed for InstalledPlugin {
    fn key(&self) -> String {
        self.name.clone()
    }
}

impl InstalledPlugin {
    /// Returns the record of a plugin that is granted all that it asks for.
    pub fn new(manifest: &Manifest, digest: String, source: String) -> Self {
        Self {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            description: manifest.summary.clone(),
            digest,
            source,
            has_user_digest: false,
            needs: manifest.needs.clone(),
            grants: manifest.needs.clone(),
            tools: manifest.tools.clone(),
            languages: manifest.languages.clone(),
            is_linked: false,
        }
    }

    /// Returns a record with only a name, to use in place of a missing or damaged record. It has no
    /// grants.
    pub fn blank(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Carries the user's choices over from `old`, the record of the version that this one
    /// replaces. Returns what this version adds. The added needs are granted here, so the caller
    /// must get consent before it saves the record.
    pub fn inherit_from(&mut self, old: &Self) -> Additions {
        let mut new_needs = BTreeSet::new();
        for need in &self.needs {
            // This includes a need whose grant the user has revoked, which must stay revoked.
            let is_known_to_user = old.needs.contains(need) || old.grants.contains(need);
            if !is_known_to_user {
                new_needs.insert(need.clone());
            }
        }

        self.grants = new_needs.clone();
        for grant in &old.grants {
            // A grant that was never a need came from `plugin grant`, and stays.
            let is_no_longer_needed = old.needs.contains(grant) && !self.needs.contains(grant);
            if !is_no_longer_needed {
                self.grants.insert(grant.clone());
            }
        }

        // The user may have installed the plugin under another name than its manifest's.
        self.name = old.name.clone();
        self.has_user_digest = self.has_user_digest || old.has_user_digest;
        self.is_linked = old.is_linked;

        let mut new_tools = self.tools.clone();
        new_tools.retain(|tool| !old.tools.contains(tool));
        Additions {
            needs: new_needs,
            tools: new_tools,
        }
    }

    pub fn is_language(&self) -> bool {
        !self.languages.is_empty()
    }

    /// Fails if one of this plugin and the `old` build that it is to replace is a language, and the
    /// other a provider. Only a provider has an entry in the config.
    pub fn check_same_kind(&self, old: &Self) -> Result<()> {
        // A blank record has no digest, and does not say what kind it was.
        if old.digest.is_empty() || self.is_language() == old.is_language() {
            return Ok(());
        }
        Err(problem(
            format!(
                "an update cannot turn {} from a language into a provider, or the reverse",
                old.name
            ),
            "remove the plugin, and add the new one",
        ))
    }

    /// Returns whether the stored component still has the recorded digest.
    pub fn is_intact(&self, state: &State) -> bool {
        match std::fs::read(component_file(state, &self.digest)) {
            Ok(bytes) => sandbox::sha256(&bytes) == self.digest,
            Err(_) => false,
        }
    }

    /// Returns whether the plugin can reach a network host or an MCP server, or asks to.
    pub fn is_open_world(&self) -> bool {
        self.needs
            .union(&self.grants)
            .any(Grant::allows_external_access)
    }

    /// Returns a copy that is safe to show: its source has no password or token.
    pub fn without_secrets(&self) -> Self {
        Self {
            source: super::source::redacted(&self.source),
            ..self.clone()
        }
    }

    pub fn all(state: &State) -> Result<Vec<Self>> {
        files::read_all_keyed(&plugins_dir(state))
    }

    /// Returns whether the user has added a plugin with this name, even if its record is now
    /// damaged.
    pub fn exists(state: &State, name: &str) -> bool {
        if !is_valid_name(name) {
            return false;
        }
        Self::is_damaged(state, name) || record_file(state, name).exists()
    }

    /// Returns None if there is no such plugin, or if its record is damaged.
    pub fn find(state: &State, name: &str) -> Result<Option<Self>> {
        // The name becomes part of a path.
        if !is_valid_name(name) {
            return Ok(None);
        }
        files::read_keyed(&record_file(state, name))
    }

    /// Like `find`, but fails with the reason why there is no record.
    pub fn require(state: &State, name: &str) -> Result<Self> {
        if let Some(record) = Self::find(state, name)? {
            return Ok(record);
        }
        if Self::is_damaged(state, name) {
            return Err(problem(
                format!("the record of the plugin \"{name}\" is damaged"),
                format!("fetch it again with: codeindex-sync plugin update {name} <source>"),
            ));
        }
        if built_in::by_name(name).is_some() {
            return Err(problem(
                format!("\"{name}\" is built in"),
                "it is installed, updated and removed with codeindex-sync itself",
            ));
        }
        Err(problem(
            format!("no plugin named \"{name}\" is installed"),
            "see `codeindex-sync plugin list`, or add it with `codeindex-sync plugin add <source>`",
        ))
    }

    /// Like `require`, but a damaged record gives a blank one, so that the plugin can be replaced
    /// or removed.
    pub fn require_or_blank(state: &State, name: &str) -> Result<Self> {
        // `find` comes first, since reading a damaged record is what marks it as damaged.
        if Self::find(state, name)?.is_none() && Self::is_damaged(state, name) {
            return Ok(Self::blank(name));
        }
        Self::require(state, name)
    }

    /// Returns whether an earlier read found the record damaged, and so renamed its file.
    fn is_damaged(state: &State, name: &str) -> bool {
        is_valid_name(name) && files::has_damaged_copy(&record_file(state, name))
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let path = record_file(state, &self.name);
        files::write_json(&path, self)?;
        files::remove_damaged_copy(&path)
    }

    pub fn save_with_component(&self, state: &State, component: &[u8]) -> Result<()> {
        files::write(&component_file(state, &self.digest), component)?;
        self.save(state)
    }

    /// Deletes the record. The component stays, since it may also be installed under another name.
    pub fn delete(&self, state: &State) -> Result<()> {
        let path = record_file(state, &self.name);
        files::remove(&path)?;
        files::remove_damaged_copy(&path)
    }
}

/// Tells the config about the built-in and installed plugins, from their records. No plugin is
/// loaded, since a hook has no time for that, and a search must still answer if loading fails.
pub struct PluginRecords<'a>(pub &'a State);

impl PluginCatalog for PluginRecords<'_> {
    fn is_installed(&self, name: &str) -> bool {
        InstalledPlugin::exists(self.0, name)
    }

    /// Returns whether the plugin has the `exact-search` grant, and none for a network host or an
    /// MCP server. It must stay local, since every `rg` calls it and every save may run its job.
    fn is_exact_search(&self, plugin: &str) -> bool {
        let grants = self.grants_of(plugin).unwrap_or_default();
        grants.contains(&Grant::ExactSearch) && !grants.iter().any(Grant::allows_external_access)
    }
}

impl PluginRecords<'_> {
    /// Returns None if the plugin has no readable record. Whoever loads the plugin reports that.
    fn grants_of(&self, plugin: &str) -> Option<BTreeSet<Grant>> {
        /// The part of an `InstalledPlugin` that is needed. Parsing its tools would slow every
        /// command.
        #[derive(Deserialize)]
        struct Grants {
            needs: BTreeSet<Grant>,
            grants: BTreeSet<Grant>,
        }

        // A built-in is granted all that it asks for.
        if let Some(built_in) = built_in::by_id(plugin) {
            let record: Grants = serde_json::from_str(built_in.record).ok()?;
            return Some(record.needs);
        }
        if !is_valid_name(plugin) {
            return None;
        }
        let bytes = std::fs::read(record_file(self.0, plugin)).ok()?;
        let record: Grants = serde_json::from_slice(&bytes).ok()?;
        Some(record.grants)
    }
}

fn plugins_dir(state: &State) -> Utf8PathBuf {
    state.dir().join("plugins")
}

fn record_file(state: &State, name: &str) -> Utf8PathBuf {
    plugins_dir(state).join(format!("{name}.json"))
}

pub fn component_file(state: &State, digest: &str) -> Utf8PathBuf {
    plugins_dir(state).join(format!("{digest}.wasm"))
}

pub fn check_name_syntax(name: &str) -> Result<()> {
    if !is_valid_name(name) {
        return Err(problem(
            format!("{name:?} is not a valid name for a plugin"),
            "choose a --name of up to 40 of a-z, 0-9, - and _, starting with a letter",
        ));
    }
    Ok(())
}

/// Fails unless a plugin can be installed under `name`.
pub fn check_name(name: &str) -> Result<()> {
    if built_in::by_id(name).is_some() {
        return Err(problem(
            format!("\"{name}\" is the name of a built-in plugin"),
            "choose another --name",
        ));
    }
    check_name_syntax(name)
}
