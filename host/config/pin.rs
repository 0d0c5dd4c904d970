//! The config's `plugins`: a [`Pin`] for each plugin, which gives its source and the SHA-256 that
//! it must have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::built_in;

const SHA256_HEX_DIGITS: usize = 64;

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
        let is_name_of_built_in = built_in::by_id(name).is_some();
        if !is_valid_name(name) || is_name_of_built_in {
            return Err("a plugin's name is up to 40 of a-z, 0-9, - and _, \
                        starts with a letter, and is not a built-in's");
        }
        let digest = self.digest();
        let is_hexadecimal = digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        if digest.len() != SHA256_HEX_DIGITS || !is_hexadecimal {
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
