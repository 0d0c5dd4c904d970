//! Decides whether a stored index is still valid, or must start over because its config or its
//! files changed.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::Provider;
use crate::config::{Backend, ProviderEntry};
use crate::language_table::LanguageTable;
use crate::sandbox;
use crate::track::{Baseline, IndexConfig, IndexDir, LastJob, StoredBaseline};

/// Loads the stored [`Baseline`], which says what the index holds. It is unusable if the provider's
/// config, or the index's own files, have changed since it was stored. The files whose language has
/// changed since then are marked dirty.
pub fn load_baseline(provider: &Provider, index_dir: &IndexDir) -> Result<StoredBaseline> {
    // A job stores the baseline and then the languages, so they are read in the opposite order. Old
    // languages with a new baseline only mark too many files.
    let mut indexed_languages = LanguageTable::default();
    if provider.languages.is_some() {
        indexed_languages = index_dir.load_languages()?;
    }

    let mut baseline = match index_dir.load_baseline()? {
        StoredBaseline::Usable(baseline) => baseline,
        other => return Ok(other),
    };
    if let Some(reason) = reason_to_start_over(provider, index_dir, &baseline)? {
        return Ok(StoredBaseline::Unusable {
            reason,
            outdated: baseline,
        });
    }

    if let Some(languages) = &provider.languages
        && *languages.table() != indexed_languages
    {
        let project = &index_dir.target().project;
        let paths = languages.affected_paths(indexed_languages, project, &baseline.snapshot)?;
        baseline.dirty.extend(paths);
        baseline.has_outdated_languages = true;
    }
    Ok(StoredBaseline::Usable(baseline))
}

fn reason_to_start_over(
    provider: &Provider,
    index_dir: &IndexDir,
    baseline: &Baseline,
) -> Result<Option<&'static str>> {
    if let Some(reason) = baseline
        .index_config
        .difference_from(&index_config(provider))
    {
        return Ok(Some(reason));
    }
    if is_data_lost(index_dir, baseline) {
        return Ok(Some(
            "the index files were damaged or deleted outside a job",
        ));
    }
    if is_backend_index_lost(&provider.entry, index_dir, baseline) {
        return Ok(Some("the backend's index was deleted or replaced"));
    }
    if was_restored_without_backend(provider, index_dir)? {
        return Ok(Some(
            "its record was restored from elsewhere, without the server's own index",
        ));
    }
    Ok(None)
}

/// Returns whether the plugin's data folder is no longer as the last job left it.
fn is_data_lost(index_dir: &IndexDir, baseline: &Baseline) -> bool {
    let data_dir = index_dir.data_dir();
    match baseline.last_job {
        LastJob::Succeeded => !baseline.index_files.is_data_intact(&data_dir),
        // An unfinished job may have changed any data file, so only the loss of all of them counts.
        LastJob::Unfinished | LastJob::StartingOver => baseline.index_files.is_data_gone(&data_dir),
    }
}

/// Returns whether a file in the entry's `indexPaths` has been deleted or replaced.
fn is_backend_index_lost(entry: &ProviderEntry, index_dir: &IndexDir, baseline: &Baseline) -> bool {
    if let Some(in_place_flags) = baseline.index_files.backend_files_in_place() {
        let are_all_in_place = in_place_flags.iter().all(|&is_in_place| is_in_place);
        return !are_all_in_place;
    }
    // A baseline from version 1.0.0 did not record these files, so the index counts as lost only if
    // none of them exists.
    let paths = entry.index_paths(&index_dir.target().project);
    !paths.is_empty() && !paths.iter().any(|path| path.exists())
}

/// Returns whether the provider runs a stdio server, and its index directory was copied from
/// another state folder, as a CI cache does. Such a server keeps its index outside the state
/// folder, so that index was not copied.
fn was_restored_without_backend(provider: &Provider, index_dir: &IndexDir) -> Result<bool> {
    if !runs_stdio_server(provider) {
        return Ok(false);
    }
    let Some(recorded_id) = index_dir.load_record()?.and_then(|record| record.state_id) else {
        return Ok(false);
    };
    Ok(recorded_id != provider.state.id()?)
}

/// Returns the state folder's id, which a job records for `was_restored_without_backend`. Returns
/// None unless the provider runs a stdio server.
pub fn state_id_to_record(provider: &Provider) -> Result<Option<String>> {
    if !runs_stdio_server(provider) {
        return Ok(None);
    }
    Ok(Some(provider.state.id()?))
}

fn runs_stdio_server(provider: &Provider) -> bool {
    provider.runs_server() && provider.entry.backend.is_stdio()
}

/// Returns the digests of everything in the provider's entry and manifest that affects what its
/// indexes hold.
pub fn index_config(provider: &Provider) -> IndexConfig {
    let entry = &provider.entry;
    let manifest = &provider.plugin.manifest;
    let inputs = &entry.index_inputs;

    let mut settings = inputs.settings.clone();
    settings.retain(|key, _| !manifest.ignored_settings.contains(key));

    let variables = group_variables(entry);
    let mut digest_inputs = vec![
        json!(settings),
        json!(inputs.address),
        json!(inputs.args),
        json!(inputs.cwd),
        json!(variables.plain),
    ];
    // An entry without `pathMap` must keep the digest that it had before that key existed.
    if !inputs.path_map.is_empty() {
        digest_inputs.push(json!(inputs.path_map));
    }

    // A linked plugin is one that its author is working on, so each build counts as another plugin.
    let plugin = match &provider.linked_build {
        Some(build_digest) => format!("{}@{build_digest}", entry.plugin),
        None => entry.plugin.clone(),
    };
    IndexConfig {
        plugin,
        index_version: manifest.index_version,
        settings: digest(Value::Array(digest_inputs)),
        variables: Some(digest(json!(variables.named_like_secrets))),
    }
}

/// The variables in an entry's `env` that may affect its indexes: all but the credentials.
/// They go into two digests, because version 1.0.0 left `named_like_secrets` out of its only one.
#[derive(Default)]
struct IndexVariables<'a> {
    /// These are part of `IndexConfig::settings`.
    plain: BTreeMap<&'a String, &'a String>,
    /// These make up `IndexConfig::variables`. An example is `TOKENIZER`, which contains `TOKEN`
    /// but is no credential.
    named_like_secrets: BTreeMap<&'a String, &'a String>,
}

fn group_variables(entry: &ProviderEntry) -> IndexVariables<'_> {
    let mut variables = IndexVariables::default();
    for (name, value) in &entry.env {
        // Credentials are left out of the digests, since a new API key still reaches the same
        // index.
        if is_credential(name, value) || is_sent_in_header(entry, name) {
            continue;
        }
        if is_named_like_secret(name) {
            variables.named_like_secrets.insert(name, value);
        } else {
            variables.plain.insert(name, value);
        }
    }
    variables
}

fn digest(mut json: Value) -> String {
    json.sort_all_objects();
    sandbox::sha256(json.to_string().as_bytes())
}

fn is_sent_in_header(entry: &ProviderEntry, variable: &str) -> bool {
    match &entry.backend {
        Backend::Http(server) => server.sends_variable(variable),
        Backend::None | Backend::Stdio(_) => false,
    }
}

/// Returns whether a variable goes into `IndexConfig::variables` rather than
/// `IndexConfig::settings`. This rule must never change, since a different digest would make a
/// backend index everything again.
fn is_named_like_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSWORD"]
        .iter()
        .any(|word| name.contains(word))
}

/// Returns whether a variable is a credential. Returns false in doubt: mistaking a credential for a
/// setting costs one needless update, while the opposite mistake leaves an index stale.
fn is_credential(name: &str, value: &str) -> bool {
    // A number or a boolean is a setting, as in `MAX_TOKEN=512`.
    if value.parse::<u32>().is_ok() || value.parse::<bool>().is_ok() {
        return false;
    }
    let name = name.to_ascii_uppercase();
    // Drop the suffix of a name such as `CLIENT_SECRET_2` or `AWS_ACCESS_KEY_ID`.
    let name = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
        .trim_end_matches("_ID");
    ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD"]
        .iter()
        .any(|word| name.ends_with(word))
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
