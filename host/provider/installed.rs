//! Plugins that the user has added: their bytes, stored by digest, and their grants.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::built_in;
use crate::config::pin::is_valid_name;
use crate::error::problem;
use crate::sandbox::{self, Grant, Manifest, Tool};
use crate::state::State;
use crate::state::files::{self, Keyed};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Installed {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The component's SHA-256, in hex.
    #[serde(rename = "sha256")]
    pub digest: String,
    /// Where `plugin update` looks.
    pub source: String,
    /// The user gave a digest, so updating to a different one needs their consent.
    #[serde(rename = "pinned")]
    pub is_pinned: bool,
    /// What the plugin asked for, which the user has seen.
    pub needs: BTreeSet<Grant>,
    pub grants: BTreeSet<Grant>,
    /// The tools that the user has seen.
    #[serde(default)]
    pub tools: Vec<Tool>,
    /// The source is a file that is followed as it is rebuilt.
    #[serde(default, rename = "linked", skip_serializing_if = "std::ops::Not::not")]
    pub is_linked: bool,
}

/// What a new version of a plugin has that the user has not been asked about.
pub struct News {
    pub needs: BTreeSet<Grant>,
    /// The tools that are new, or differ in anything that an agent is told.
    pub tools: Vec<Tool>,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.needs.is_empty() && self.tools.is_empty()
    }
}

impl Keyed for Installed {
    fn key(&self) -> String {
        self.name.clone()
    }
}

fn record_file(state: &State, name: &str) -> Utf8PathBuf {
    dir(state).join(format!("{name}.json"))
}

fn dir(state: &State) -> Utf8PathBuf {
    state.dir().join("plugins")
}

pub fn component_file(state: &State, digest: &str) -> Utf8PathBuf {
    dir(state).join(format!("{digest}.wasm"))
}

pub fn check_form(name: &str) -> Result<()> {
    let remedy = "choose a --name of up to 40 of a-z, 0-9, - and _, starting with a letter";
    if is_valid_name(name) {
        Ok(())
    } else {
        Err(problem(
            format!("{name:?} is not a valid name for a plugin"),
            remedy,
        ))
    }
}

pub fn check_name(name: &str) -> Result<()> {
    match built_in::find(name) {
        Some(_) => Err(problem(
            format!("\"{name}\" is the name of a built-in plugin"),
            "choose another --name",
        )),
        None => check_form(name),
    }
}

impl Installed {
    /// The record of a plugin that is granted all that it asks for.
    pub fn new(manifest: &Manifest, digest: String, source: String) -> Self {
        let Manifest {
            name,
            version,
            summary: description,
            needs,
            tools,
            ..
        } = manifest.clone();
        Self {
            name,
            version,
            description,
            digest,
            source,
            is_pinned: false,
            grants: needs.clone(),
            needs,
            tools,
            is_linked: false,
        }
    }

    /// Stands in for a record that is missing or damaged. It has no grants.
    pub fn blank(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// Makes this record the successor of `old`. What was revoked stays revoked, and what is no longer asked for lapses.
    pub fn succeed(&mut self, old: &Self) -> News {
        let needs = BTreeSet::from_iter(
            self.needs
                .difference(&old.needs)
                .filter(|need| !old.grants.contains(need))
                .cloned(),
        );
        let kept = old
            .grants
            .iter()
            .filter(|grant| self.needs.contains(grant) || !old.needs.contains(grant));
        self.grants = kept.chain(&needs).cloned().collect();
        (self.name, self.is_pinned, self.is_linked) = (
            old.name.clone(),
            self.is_pinned || old.is_pinned,
            old.is_linked,
        );
        News {
            needs,
            tools: self
                .tools
                .iter()
                .filter(|tool| !old.tools.contains(tool))
                .cloned()
                .collect(),
        }
    }

    /// Whether the stored component is still the one that was added.
    pub fn is_intact(&self, state: &State) -> bool {
        std::fs::read(component_file(state, &self.digest))
            .is_ok_and(|bytes| sandbox::sha256(&bytes) == self.digest)
    }

    pub fn save_with(&self, state: &State, component: &[u8]) -> Result<()> {
        files::write(&component_file(state, &self.digest), component)?;
        self.save(state)
    }

    /// Whether the plugin can reach a host or a server, or asks to.
    pub fn is_open_world(&self) -> bool {
        self.needs.union(&self.grants).any(Grant::reaches_outside)
    }

    /// Whether the user has added a plugin with this name, even if its record is now damaged.
    pub fn exists(state: &State, name: &str) -> bool {
        Self::is_damaged(state, name) || (is_valid_name(name) && record_file(state, name).exists())
    }

    /// A copy that is safe to show: its source has no password or token.
    pub fn without_secrets(&self) -> Self {
        Self {
            source: super::source::redacted(&self.source),
            ..self.clone()
        }
    }

    pub fn all(state: &State) -> Result<Vec<Self>> {
        files::read_all_keyed(&dir(state))
    }

    pub fn find(state: &State, name: &str) -> Result<Option<Self>> {
        if !is_valid_name(name) {
            return Ok(None);
        }
        files::read_keyed(&record_file(state, name))
    }

    fn is_damaged(state: &State, name: &str) -> bool {
        is_valid_name(name) && files::was_set_aside(&record_file(state, name))
    }

    /// Like `named`, but a damaged record gives a blank one, so that it can be replaced or removed.
    pub fn named_or_blank(state: &State, name: &str) -> Result<Self> {
        match Self::find(state, name)? {
            None if Self::is_damaged(state, name) => Ok(Self::blank(name)),
            _ => Self::named(state, name),
        }
    }

    pub fn named(state: &State, name: &str) -> Result<Self> {
        Self::find(state, name)?.ok_or_else(|| match built_in::named(name) {
            _ if Self::is_damaged(state, name) => problem(
                format!("the record of the plugin \"{name}\" is damaged"),
                format!("fetch it again with: codeindex-sync plugin update {name} <source>"),
            ),
            Some(_) => problem(format!("\"{name}\" is built in"), "it comes and goes with codeindex-sync itself"),
            None => problem(
                format!("no plugin named \"{name}\" is installed"),
                "see `codeindex-sync plugin list`, or add it with `codeindex-sync plugin add <source>`",
            ),
        })
    }

    pub fn save(&self, state: &State) -> Result<()> {
        files::write_json(&record_file(state, &self.name), self)?;
        files::remove_set_aside(&record_file(state, &self.name))
    }

    pub fn delete(&self, state: &State) -> Result<()> {
        files::remove(&record_file(state, &self.name))?;
        files::remove_set_aside(&record_file(state, &self.name))
    }
}
