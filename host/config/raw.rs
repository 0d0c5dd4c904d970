//! The config file's keys, exactly as users write them.
//!
//! The doc comments on these types are the descriptions in `docs/config.schema.json`. The rest of
//! the program uses `Config` and `ProviderEntry`, which are parsed from these once. Counts and
//! sizes are `f64` here, which accepts any JSON number, and become integers in that step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Exposure;
use super::pin::Pin;
use super::recipe::Tools;
use crate::log;

/// The configuration of codeindex-sync.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "Config")]
pub struct RawConfig {
    /// Hooks follow every repository in or under this folder. Once any provider is
    /// configured, the default is `~/workspace`.
    pub root: Option<String>,
    /// Paths under `root` that hooks leave alone, such as `**/vendor/**`.
    pub exclude_paths: Vec<String>,
    /// The first one that claims a project gets it, along with those marked `alongside`.
    pub providers: Vec<RawEntry>,
    /// The plugins that `plugin install` fetches, by name. `plugin add` and `plugin update` write these.
    pub plugins: BTreeMap<String, Pin>,
    /// For each glob, such as `*.tpl` or `scripts/*`, the language of the files that match, or `none`.
    /// The longest glob that matches decides. `codeindex-sync languages` lists the names.
    pub languages: BTreeMap<String, String>,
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
    pub unknown_keys: Map<String, Value>,
}

impl Default for RawConfig {
    fn default() -> Self {
        Self {
            root: None,
            exclude_paths: vec![
                "**/.claude/worktrees/**".into(),
                "**/.codex/worktrees/**".into(),
            ],
            providers: Vec::new(),
            plugins: BTreeMap::new(),
            languages: BTreeMap::new(),
            max_attempts: 3.0,
            backoff_seconds: 10.0,
            log_max_bytes: log::DEFAULT_MAX_BYTES as f64,
            watch: Watch::Auto,
            unknown_keys: Map::new(),
        }
    }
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

/// A named, configured use of a plugin.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ProviderEntry")]
pub struct RawEntry {
    /// What commands and the log call this provider.
    pub name: String,
    pub description: Option<String>,
    /// `local`, `symbols`, `ranked`, or a plugin added with `plugin add`. With `command` or `url`, the default is `mcp`.
    pub plugin: Option<String>,
    /// Handed to the plugin as they are.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// Run in addition to whichever provider gets the project.
    #[serde(default)]
    pub alongside: bool,
    /// Index linked worktrees as projects of their own. The default is true for an exact search, `symbols` and `ranked`.
    pub worktrees: Option<bool>,
    /// Sync once edits pause. True also gets the project a watcher, whatever its size. The default is
    /// true for an exact search, `symbols` and `ranked` wherever a watcher runs, and false for the rest.
    pub on_save: Option<bool>,
    /// Claim only projects that hold one of these files.
    #[serde(default)]
    pub detect_files: Vec<String>,
    /// What `claim` writes to the first of `detectFiles`; `${name}` becomes the project's id.
    pub marker_content: Option<String>,
    /// How to tell the server a project's id when removing an index whose marker is gone.
    pub id_variable: Option<IdVariable>,
    /// A regex that the whole id must match, for a backend that refuses other ids.
    pub id_pattern: Option<String>,
    /// Where the backend keeps a project's index, relative to the project. If such a file is
    /// deleted or replaced, the next sync rebuilds the index.
    #[serde(default)]
    pub index_paths: Vec<String>,
    /// The files that the backend does not index. `status` names them.
    pub leaves_out: Option<Vec<LeftOut>>,
    /// Claim only projects in or under paths that match one of these globs.
    #[serde(default)]
    pub projects: Vec<String>,
    /// Files that this provider never sees, written as in `.gitignore`.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Variables for the MCP server, or for a plugin that is granted them.
    #[serde(default)]
    pub env: BTreeMap<String, Scalar>,
    /// The deadline of a call: by default an hour for indexing, and 30 seconds for questions.
    pub timeout_ms: Option<f64>,
    /// The plugin's memory cap, in MiB. The default is 1024.
    pub max_memory_mb: Option<f64>,
    /// The cap on the plugin's data folder for each project, in MiB. The default is 4096.
    pub max_data_mb: Option<f64>,

    /// The MCP server to start.
    pub command: Option<String>,
    /// In place of `command`: a shared server's Streamable HTTP endpoint.
    pub url: Option<String>,
    /// Sent with each request to `url`. A value may hold `${env:NAME}` and `${file:PATH}`.
    #[serde(default)]
    pub headers: BTreeMap<String, Scalar>,
    /// Allow a plain http `url` that is not on loopback.
    #[serde(default)]
    pub allow_http: bool,
    /// Folders on this machine, each with the path that the server has for it.
    #[serde(default)]
    pub path_map: BTreeMap<String, String>,
    /// Under `serve`, keep the session this long after a question.
    pub keep_warm_ms: Option<f64>,
    /// The server's own tools to offer through `tools`, `call` and `serve`.
    #[serde(default)]
    pub expose: Vec<Exposure>,
    #[serde(default)]
    pub args: Vec<Scalar>,
    /// Where the server starts. The default is an empty private folder.
    pub cwd: Option<String>,
    /// How to install the server, shown when `command` is not found.
    pub install_hint: Option<String>,
    pub tools: Option<Tools>,
    /// The argument that carries the project's path. The default is `projectPath`.
    pub repo_arg: Option<String>,
    /// Words in a reply that mean "someone else is indexing".
    pub busy_markers: Option<Vec<String>>,
    /// Text in a reply that means "started, not finished".
    pub async_index_markers: Option<Vec<String>>,
    /// Text in a status that means "still running".
    pub progress_markers: Option<Vec<String>>,
    /// Text in a status that means "the work of this session is done".
    pub completion_markers: Option<Vec<String>>,
    /// Text in any reply that means failure, whatever `isError` says.
    pub failure_markers: Option<Vec<String>>,
    /// The longest pause between polls. The default is 2000.
    pub poll_interval_ms: Option<f64>,
    /// How long a server gets between SIGTERM and SIGKILL. The default is 75000.
    pub kill_after_ms: Option<f64>,
    /// Log the server's stderr. The default is true.
    pub stderr: Option<bool>,
    /// Ask the server to log from this level up.
    pub log_level: Option<LogLevel>,
    /// Speak this MCP revision, instead of finding out.
    pub protocol_version: Option<String>,

    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown_keys: Map<String, Value>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdVariable {
    /// The variable that overrides the id in the marker.
    pub name: String,
    /// The id is what follows this text in the collection that the server lists.
    pub in_collection_after: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LeftOut {
    /// Files that have not been added to git.
    Untracked,
}

/// Text, or a number or boolean that someone did not quote.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "invalid type: expected a string")]
#[schemars(rename = "Word")]
pub enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Bool(bool),
}

impl Scalar {
    pub fn to_text(&self) -> String {
        match self {
            Scalar::Text(text) => text.clone(),
            Scalar::Number(number) => number.to_string(),
            Scalar::Bool(value) => value.to_string(),
        }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    #[serde(alias = "warn")]
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}
