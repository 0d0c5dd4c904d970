//! The config's `plugins`: where each plugin comes from, and which build of it is meant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::built_in;

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Pin {
    /// A file, an https URL, or oci://registry/name:tag. A relative path starts at the config's folder.
    pub source: String,
    /// The component's SHA-256.
    pub sha256: String,
}

impl Pin {
    pub fn digest(&self) -> String {
        plain_digest(&self.sha256)
    }

    /// What is wrong with this pin of the plugin `name`.
    pub(super) fn fault(&self, name: &str) -> Option<&'static str> {
        let digest = self.digest();
        if !is_valid_name(name) || built_in::find(name).is_some() {
            Some(
                "a plugin's name is up to 40 of a-z, 0-9, - and _, starts with a letter, and is not a built-in's",
            )
        } else if digest.len() != 64 || !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Some("its sha256 must be 64 hexadecimal digits")
        } else {
            self.source
                .trim()
                .is_empty()
                .then_some("its source must not be empty")
        }
    }
}

impl Config {
    /// Gives each provider the pin of its plugin, so that loading it can check that.
    pub(super) fn hand_out_pins(&mut self) {
        for entry in &mut self.providers {
            entry.pinned_digest = self.plugins.get(entry.plugin()).map(Pin::digest);
        }
    }
}

/// A SHA-256 as we write it, from any way that people do.
pub fn plain_digest(written: &str) -> String {
    written
        .trim()
        .to_ascii_lowercase()
        .trim_start_matches("sha256:")
        .into()
}

/// Whether a plugin's name is safe as a file name and as a log tag.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= 40
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_')
}
