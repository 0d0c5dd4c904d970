//! The parts of a provider's entry that affect what its indexes hold.

use std::collections::BTreeMap;

use serde_json::json;

use super::Provider;
use crate::sandbox;
use crate::track::IndexConfig;

impl Provider {
    pub fn index_config(&self) -> IndexConfig {
        let (entry, manifest) = (&self.entry, &self.plugin.manifest);
        let mut settings = entry.without_hit_pointers().plugin_settings();
        settings.retain(|key, _| !manifest.ignored_settings.contains(key));
        // Credentials are left out, since a new API key still reaches the same index.
        let variables = entry
            .environment()
            .into_iter()
            .filter(|(name, value)| !is_credential(name, value) && !entry.fills_header_from(name));
        let (secret_looking, plain): (BTreeMap<_, _>, BTreeMap<_, _>) =
            variables.partition(|(name, _)| is_in_second_digest(name));
        let digest = |mut json: serde_json::Value| {
            json.sort_all_objects();
            sandbox::sha256(json.to_string().as_bytes())
        };
        let mut decisive = vec![
            json!(settings),
            json!(entry.command.as_deref().or(entry.url())),
        ];
        decisive.extend(
            [json!(entry.args()), json!(entry.cwd), json!(plain)]
                .into_iter()
                .chain(entry.written_path_map()),
        );
        IndexConfig {
            plugin: self
                .linked_build
                .iter()
                .fold(entry.plugin().into(), |name, build| {
                    format!("{name}@{build}")
                }),
            index_version: manifest.index_version,
            settings: digest(decisive.into()),
            variables: Some(digest(json!(secret_looking))),
        }
    }
}

/// Which of two stored digests a variable goes into. This list must never change: another digest would
/// make a backend index everything again.
fn is_in_second_digest(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSWORD"]
        .iter()
        .any(|word| name.contains(word))
}

/// Whether the variable is a credential. In doubt the answer is no: a wrong no costs one needless
/// update, while a wrong yes leaves an index stale.
fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let name = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
        .trim_end_matches("_ID");
    let is_setting = value.parse::<u32>().is_ok() || value.parse::<bool>().is_ok();
    ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD"]
        .iter()
        .any(|word| name.ends_with(word))
        && !is_setting
}

#[cfg(test)]
mod tests {
    use super::is_credential;

    #[test]
    fn a_credential_is_named_by_its_last_word() {
        for name in [
            "API_KEY",
            "apiKey",
            "PGPASSWORD",
            "HF_TOKEN",
            "CLIENT_SECRET_2",
            "AWS_ACCESS_KEY_ID",
        ] {
            assert!(is_credential(name, "s3same"), "{name}");
        }
        for (name, value) in [
            ("TOKENIZER", "bert"),
            ("MAX_TOKENS", "8k"),
            ("KEY_PREFIX", "v2"),
            ("MAX_TOKEN", "512"),
        ] {
            assert!(!is_credential(name, value), "{name}");
        }
    }
}
