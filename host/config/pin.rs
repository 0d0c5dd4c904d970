//! The config's `plugins`: a [`Pin`] for each plugin, which gives its source and the SHA-256 that
//! it must have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
        normalize_digest(&self.sha256)
    }

    /// Checks this pin, and the plugin name that it is stored under.
    pub(super) fn check(&self, name: &str) -> Result<(), &'static str> {
        if !is_valid_name(name) || built_in::by_id(name).is_some() {
            return Err("a plugin's name is up to 40 of a-z, 0-9, - and _, \
                        starts with a letter, and is not a built-in's");
        }
        let digest = self.digest();
        if digest.len() != 64 || !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("its sha256 must be 64 hexadecimal digits");
        }
        if self.source.trim().is_empty() {
            return Err("its source must not be empty");
        }
        Ok(())
    }
}

/// Returns a SHA-256 in lower case, without spaces around it or a `sha256:` prefix.
pub fn normalize_digest(written: &str) -> String {
    let digest = written.trim().to_ascii_lowercase();
    digest.trim_start_matches("sha256:").into()
}

/// Returns whether a plugin's name is safe as a file name and as a log tag.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= 40
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_')
}
