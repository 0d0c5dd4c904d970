//! The config file: its types, how it is read and edited, and which provider gets which project.

pub mod edit;
mod expose;
mod file;
mod marker;
mod on_demand;
mod parse;
mod path_map;
pub mod pin;
pub mod presets;
mod provider;
pub mod recipe;
pub mod remote;
mod routing;
mod validate;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{log, paths};
pub use expose::{Exposure, ExposureRules};
pub use file::ConfigFile;
use pin::Pin;
pub use provider::{LogLevel, MCP_REVISIONS, ProviderEntry};

/// The name of the provider that exists without any config.
pub const DEFAULT_PROVIDER: &str = "local";

/// The configuration of codeindex-sync.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Hooks follow every repository in or under this folder. Once any provider is
    /// configured, the default is `~/workspace`.
    root: Option<String>,
    /// Paths under `root` that hooks leave alone, such as `**/vendor/**`.
    pub exclude_paths: Vec<String>,
    /// The first one that claims a project gets it, along with those marked `alongside`.
    pub providers: Vec<ProviderEntry>,
    /// The plugins that `plugin install` fetches, by name. `plugin add` and `plugin update` write these.
    pub plugins: BTreeMap<String, Pin>,
    /// How often a failing job is tried before it is parked.
    pub max_attempts: f64,
    /// The pause after the first failure. It doubles with each further one.
    pub backoff_seconds: f64,
    /// The size at which `sync.log` is rotated.
    pub log_max_bytes: f64,
    /// When a checkout gets a watcher, which spares searches and syncs from scanning it.
    pub watch: Watch,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: Map<String, Value>,
    /// The built-in providers that no entry configures. They get only the projects where they were asked for.
    #[serde(skip)]
    pub on_demand: Vec<ProviderEntry>,
    /// What was ignored in the file, for `doctor`.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    /// Set if the config file is empty, or a variable names one that is missing. Every command warns of it.
    #[serde(skip)]
    pub missing_file: Option<Warning>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Watch {
    /// If the project is large or a provider sets `onSave`, and the variable `CI` is not set.
    Auto,
    /// Whatever the project's size, and in CI too.
    Always,
    /// Every search and sync scans.
    Never,
}

#[derive(Clone)]
pub struct Warning {
    pub message: String,
    pub remedy: String,
    /// The warning is surely about a mistake. False for an unknown key that resembles none of ours,
    /// and for a missing or empty file, since those may be intended.
    pub is_mistake: bool,
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} → {}", self.message, self.remedy)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            root: None,
            exclude_paths: vec![
                "**/.claude/worktrees/**".into(),
                "**/.codex/worktrees/**".into(),
            ],
            providers: Vec::new(),
            plugins: BTreeMap::new(),
            max_attempts: 3.0,
            backoff_seconds: 10.0,
            log_max_bytes: log::DEFAULT_MAX_BYTES as f64,
            watch: Watch::Auto,
            unknown: Map::new(),
            on_demand: Vec::new(),
            warnings: Vec::new(),
            missing_file: None,
        }
    }
}

impl Config {
    fn absent(cause: String, remedy: &str) -> Self {
        let message = format!("{cause}, so no provider but the built-in search is configured");
        Self {
            missing_file: Some(Warning {
                message,
                remedy: remedy.into(),
                is_mistake: false,
            }),
            ..Self::default()
        }
    }

    /// Set if the provider may be unknown only because the config file is missing or empty. Its jobs
    /// and indexes must then be kept for when the file is back.
    pub fn why_unconfigured(&self, provider: &str) -> Option<&Warning> {
        self.missing_file
            .as_ref()
            .filter(|_| self.provider(provider).is_none())
    }

    pub fn root(&self) -> Option<Utf8PathBuf> {
        let root = paths::expand(self.root.as_deref().filter(|root| !root.is_empty())?);
        // A relative root must not depend on where a hook happens to run.
        Some(paths::real(&paths::home().unwrap_or_default().join(root)))
    }

    pub fn provider(&self, name: &str) -> Option<&ProviderEntry> {
        self.every_provider().find(|provider| provider.name == name)
    }

    pub fn providers_with(&self, plugin: &str) -> Vec<&ProviderEntry> {
        self.providers
            .iter()
            .filter(|entry| entry.plugin() == plugin)
            .collect()
    }

    /// Like `provider`, for a name that the user typed.
    pub fn named(&self, name: &str) -> Result<&ProviderEntry> {
        self.provider(name).ok_or_else(|| {
            let remedy = format!("choose one of: {}", self.names());
            crate::error::problem(
                format!("no provider named \"{name}\" is configured"),
                remedy,
            )
        })
    }

    fn names(&self) -> String {
        self.providers
            .iter()
            .map(|provider| provider.name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The error for a command that needs one provider when several could be meant.
    pub fn ambiguity(&self) -> anyhow::Error {
        crate::error::problem(
            "several providers could be meant",
            format!("add --provider with one of: {}", self.names()),
        )
    }

    /// The provider with this name or, given None, every configured provider.
    pub fn selected(&self, name: Option<&str>) -> Result<Vec<&ProviderEntry>> {
        name.map_or_else(
            || Ok(self.providers.iter().collect()),
            |name| Ok(vec![self.named(name)?]),
        )
    }

    pub fn max_attempts(&self) -> u32 {
        (self.max_attempts.ceil() as u32).max(1)
    }

    pub fn backoff(&self, failures: u32) -> Duration {
        const LONGEST: f64 = 86_400.0;
        let seconds = self.backoff_seconds * 2f64.powi(failures.clamp(1, 64) as i32 - 1);
        Duration::from_secs_f64(seconds.clamp(0.0, LONGEST))
    }

    pub fn schema() -> Value {
        schemars::schema_for!(Config).into()
    }
}

pub fn default_root() -> Result<Utf8PathBuf> {
    Ok(paths::home()?.join("workspace"))
}
