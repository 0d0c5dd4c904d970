//! The config: how it is read and edited, and which provider gets which project.
//!
//! `file` reads the JSON into the types in `raw`, `validate` checks those, and `Config::parse`
//! turns them into the types that the rest of the program uses. `defaults` then adds the providers
//! that need no entry.

mod backend;
mod defaults;
pub mod edit;
mod entry;
mod expose;
mod file;
pub mod http;
pub mod jsonc;
mod marker;
mod path_map;
pub mod pin;
pub mod presets;
pub mod raw;
pub mod recipe;
mod routing;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::Value;

use crate::error::problem;
use crate::paths;
pub use backend::{Backend, MCP_REVISIONS, StdioServer};
pub use defaults::PluginCatalog;
pub use entry::ProviderEntry;
pub use expose::{Exposure, ExposureRules};
pub use file::ConfigFile;
use pin::Pin;
use raw::RawConfig;
pub use raw::{LogLevel, Watch};
use validate::ConfigError;

/// The longest pause between two attempts at a job, however often it has failed.
const MAX_BACKOFF_SECONDS: f64 = 86_400.0;

/// The user's config, parsed and validated. `RawConfig` describes the keys.
#[derive(Clone)]
pub struct Config {
    root: Option<String>,
    pub exclude_paths: Vec<String>,
    /// The providers that `sync` and hooks route projects to, in order of precedence.
    pub providers: Vec<ProviderEntry>,
    /// The built-in providers that no entry configures. Each indexes a project only after a command
    /// such as `def` has used the provider there.
    pub on_demand: Vec<ProviderEntry>,
    /// The source and SHA-256 of each plugin that the config lists, by the plugin's name.
    pub plugins: BTreeMap<String, Pin>,
    pub languages: Arc<LanguageConfig>,
    pub max_attempts: u32,
    backoff_seconds: f64,
    pub log_max_bytes: u64,
    pub watch: Watch,
    /// The keys that were ignored, for `doctor`.
    pub warnings: Vec<ConfigWarning>,
    /// The warning that every command prints if the config file is empty, or if
    /// `CODEINDEX_SYNC_CONFIG` names a missing file.
    pub missing_file_warning: Option<ConfigWarning>,
}

/// What the config says about language plugins.
#[derive(Default)]
pub struct LanguageConfig {
    /// The key `languages`: for each glob, the name of a language.
    pub names_by_glob: BTreeMap<String, String>,
    /// The SHA-256 that each pinned plugin must have, by the plugin's name. A plugin that a provider
    /// runs is no language, and is left out.
    pub pinned_digests: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct ConfigWarning {
    pub message: String,
    pub remedy: String,
    /// Whether the cause is certainly a mistake. An unknown key that resembles none of ours may be
    /// intended, and so may a missing or empty file.
    pub is_mistake: bool,
}

impl std::fmt::Display for ConfigWarning {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} → {}", self.message, self.remedy)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::without_providers(&RawConfig::default())
    }
}

impl Config {
    fn parse(raw: &RawConfig) -> Result<Self, ConfigError> {
        validate::check_config(raw)?;
        let mut config = Self::without_providers(raw);
        for (index, raw_entry) in raw.providers.iter().enumerate() {
            // `under` prepends a key, so the error is located at `providers`, then `index`.
            let mut entry = ProviderEntry::parse(raw_entry)
                .map_err(|error| error.under(index).under("providers"))?;
            entry.pinned_digest = raw.plugins.get(&entry.plugin).map(Pin::digest);
            config.providers.push(entry);
        }
        config.warnings = validate::warn_of_ignored_keys(raw, &config);
        Ok(config)
    }

    fn without_providers(raw: &RawConfig) -> Self {
        let mut languages = LanguageConfig::default();
        for (glob, name) in &raw.languages {
            // People write `Python` as readily as `python`.
            let name = name.to_ascii_lowercase();
            languages.names_by_glob.insert(glob.clone(), name);
        }
        for (name, pin) in &raw.plugins {
            let is_provider = raw
                .providers
                .iter()
                .any(|entry| entry.plugin.as_ref() == Some(name));
            if !is_provider {
                languages.pinned_digests.insert(name.clone(), pin.digest());
            }
        }
        Self {
            root: raw.root.clone(),
            exclude_paths: raw.exclude_paths.clone(),
            providers: Vec::new(),
            on_demand: Vec::new(),
            plugins: raw.plugins.clone(),
            languages: Arc::new(languages),
            // The file may hold any number, such as 2.5 or 0, but a job is tried at least once.
            max_attempts: (raw.max_attempts.ceil() as u32).max(1),
            backoff_seconds: raw.backoff_seconds,
            log_max_bytes: raw.log_max_bytes as u64,
            watch: raw.watch,
            warnings: Vec::new(),
            missing_file_warning: None,
        }
    }

    /// Returns the default config, with a warning that the config file is missing or empty.
    fn for_missing_file(cause: String, remedy: &str) -> Self {
        let warning = ConfigWarning {
            message: format!("{cause}, so no provider but the built-in search is configured"),
            remedy: remedy.into(),
            is_mistake: false,
        };
        Self {
            missing_file_warning: Some(warning),
            ..Self::default()
        }
    }

    /// Returns the warning if the config file is missing or empty, and `provider` is unknown. The
    /// file may have configured that provider, so the caller must keep the provider's jobs and
    /// indexes until the file is back.
    pub fn missing_file_warning_for(&self, provider: &str) -> Option<&ConfigWarning> {
        if self.provider(provider).is_some() {
            return None;
        }
        self.missing_file_warning.as_ref()
    }

    /// Returns the folder under which hooks follow every repository. Returns None if `root` is
    /// unset or empty.
    pub fn root(&self) -> Option<Utf8PathBuf> {
        let root = self.root.as_deref()?;
        if root.is_empty() {
            return None;
        }
        // A relative root starts at home, so that it does not depend on where a hook runs. Without
        // a home folder, `home` is the empty path, and an absolute root still works.
        let home = paths::home_dir().unwrap_or_default();
        Some(paths::resolve_symlinks(
            &home.join(paths::expand_tilde(root)),
        ))
    }

    /// Returns the configured providers, followed by the on-demand ones.
    pub fn every_provider(&self) -> impl Iterator<Item = &ProviderEntry> {
        self.providers.iter().chain(&self.on_demand)
    }

    pub fn provider(&self, name: &str) -> Option<&ProviderEntry> {
        self.every_provider().find(|entry| entry.name == name)
    }

    /// Like `provider`, but an unknown name is an error that lists the configured providers.
    pub fn require_provider(&self, name: &str) -> Result<&ProviderEntry> {
        match self.provider(name) {
            Some(entry) => Ok(entry),
            None => Err(problem(
                format!("no provider named \"{name}\" is configured"),
                format!("choose one of: {}", self.provider_names()),
            )),
        }
    }

    /// Returns the configured providers that run `plugin`.
    pub fn providers_of_plugin(&self, plugin: &str) -> Vec<&ProviderEntry> {
        self.providers
            .iter()
            .filter(|entry| entry.plugin == plugin)
            .collect()
    }

    /// Returns the first provider that runs `plugin`, even an on-demand one.
    pub fn first_provider_of_plugin(&self, plugin: &str) -> Option<&ProviderEntry> {
        self.every_provider().find(|entry| entry.plugin == plugin)
    }

    /// Returns the provider that `--provider` names or, without that flag, every configured
    /// provider.
    pub fn select_providers(&self, name: Option<&str>) -> Result<Vec<&ProviderEntry>> {
        match name {
            Some(name) => Ok(vec![self.require_provider(name)?]),
            None => Ok(self.providers.iter().collect()),
        }
    }

    /// Returns the error for a command that needs one provider when several could be meant.
    pub fn ambiguous_provider_error(&self) -> anyhow::Error {
        problem(
            "several providers could be meant",
            format!("add --provider with one of: {}", self.provider_names()),
        )
    }

    fn provider_names(&self) -> String {
        let names: Vec<&str> = self.providers.iter().map(|entry| &*entry.name).collect();
        names.join(", ")
    }

    /// Returns how long a job waits after its latest failure. The pause doubles with each failure.
    pub fn backoff(&self, failures: u32) -> Duration {
        // The first failure doubles nothing. The cap of 64 keeps `powi` from returning infinity.
        let doublings = failures.clamp(1, 64) as i32 - 1;
        let seconds = self.backoff_seconds * 2f64.powi(doublings);
        Duration::from_secs_f64(seconds.clamp(0.0, MAX_BACKOFF_SECONDS))
    }

    /// Returns the JSON Schema of the config file.
    pub fn schema() -> Value {
        schemars::schema_for!(RawConfig).into()
    }
}

/// Returns the root that applies once a provider is configured, if the config names none.
pub fn default_root() -> Result<Utf8PathBuf> {
    Ok(paths::home_dir()?.join("workspace"))
}
