//! One entry of `providers`.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Exposure;
use super::recipe::{Recipe, Tools};
use crate::built_in::{self, Role};
use crate::checkout::Ignore;
use crate::{log, paths};

/// MCP's revisions, oldest first. All but the last begin with `initialize`.
pub const MCP_REVISIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    "2025-11-25",
    "2026-07-28",
];

const MIB: f64 = 1024.0 * 1024.0;

/// A named, configured use of a plugin.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderEntry {
    /// What commands and the log call this provider.
    pub name: String,
    pub description: Option<String>,
    /// `local`, `symbols`, `ranked`, or a plugin added with `plugin add`. With `command` or `url`, the default is `mcp`.
    pub(super) plugin: Option<String>,
    /// Handed to the plugin as they are.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// Run in addition to whichever provider gets the project.
    #[serde(default)]
    pub alongside: bool,
    /// Index linked worktrees as projects of their own. The default is true for the built-in indexes only.
    worktrees: Option<bool>,
    /// Sync once edits pause. True also gets the project a watcher, whatever its size. The default is
    /// true for the built-in indexes wherever a watcher runs, and false for the rest.
    on_save: Option<bool>,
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
    pub env: BTreeMap<String, Word>,
    /// The deadline of a call: by default an hour for indexing, and 30 seconds for questions.
    pub(super) timeout_ms: Option<f64>,
    /// The plugin's memory cap, in MiB. The default is 1024.
    pub(super) max_memory_mb: Option<f64>,
    /// The cap on the plugin's data folder for each project, in MiB. The default is 4096.
    pub(super) max_data_mb: Option<f64>,

    /// The MCP server to start.
    pub command: Option<String>,
    /// In place of `command`: a shared server's Streamable HTTP endpoint.
    pub(super) url: Option<String>,
    /// Sent with each request to `url`. A value may hold `${env:NAME}` and `${file:PATH}`.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, Word>,
    /// Allow a plain http `url` that is not on loopback.
    #[serde(default)]
    pub(super) allow_http: bool,
    /// Folders on this machine, each with the path that the server has for it.
    #[serde(default)]
    pub(super) path_map: BTreeMap<String, String>,
    /// Under `serve`, keep the session this long after a question.
    pub(super) keep_warm_ms: Option<f64>,
    /// The server's own tools to offer through `tools`, `call` and `serve`.
    #[serde(default)]
    pub expose: Vec<Exposure>,
    #[serde(default)]
    args: Vec<Word>,
    /// Where the server starts. The default is an empty private folder.
    pub cwd: Option<String>,
    /// How to install the server, shown when `command` is not found.
    pub install_hint: Option<String>,
    pub tools: Option<Tools>,
    /// The argument that carries the project's path. The default is `projectPath`.
    repo_arg: Option<String>,
    /// Words in a reply that mean "someone else is indexing".
    pub busy_markers: Option<Vec<String>>,
    /// Text in a reply that means "started, not finished".
    async_index_markers: Option<Vec<String>>,
    /// Text in a status that means "still running".
    progress_markers: Option<Vec<String>>,
    /// Text in a status that means "the work of this session is done".
    pub completion_markers: Option<Vec<String>>,
    /// Text in any reply that means failure, whatever `isError` says.
    pub failure_markers: Option<Vec<String>>,
    /// The longest pause between polls. The default is 2000.
    pub(super) poll_interval_ms: Option<f64>,
    /// How long a server gets between SIGTERM and SIGKILL. The default is 75000.
    pub(super) kill_after_ms: Option<f64>,
    /// Log the server's stderr. The default is true.
    stderr: Option<bool>,
    /// Ask the server to log from this level up.
    pub log_level: Option<LogLevel>,
    /// Speak this MCP revision, instead of finding out.
    pub protocol_version: Option<String>,

    /// The SHA-256 that the config's `plugins` has for this provider's plugin.
    #[serde(skip)]
    pub pinned_digest: Option<String>,
    /// For `symbols` and `ranked`: the entries of the built-in search, whose `ignore` holds here too.
    #[serde(skip)]
    pub(super) search_entries: Vec<ProviderEntry>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub(super) unknown: Map<String, Value>,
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
pub enum Word {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Word {
    pub(super) fn text(&self) -> String {
        match self {
            Word::Text(text) => text.clone(),
            Word::Number(number) => number.to_string(),
            Word::Flag(flag) => flag.to_string(),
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

impl ProviderEntry {
    pub fn of_plugin(name: &str, plugin: &str) -> Self {
        Self {
            name: name.into(),
            plugin: Some(plugin.into()),
            ..Self::default()
        }
    }

    pub fn with_timeout_ms(self, timeout_ms: f64) -> Self {
        Self {
            timeout_ms: Some(timeout_ms),
            ..self
        }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), Word::Text(value.into()));
        self
    }

    /// How a reply is read has no bearing on what the index holds.
    pub fn without_hit_pointers(&self) -> Self {
        let mut entry = self.clone();
        let steps = match entry.tools.as_mut().and_then(|tools| tools.search.as_mut()) {
            Some(Recipe::List(steps)) => &mut steps[..],
            single => single.map(std::slice::from_mut).unwrap_or_default(),
        };
        for recipe in steps {
            match recipe {
                Recipe::Step(step) if step.is_name_with_hits() => {
                    *recipe = Recipe::Tool(step.tool.clone())
                }
                Recipe::Step(step) => step.hits = None,
                _ => {}
            }
        }
        entry
    }

    pub fn plugin(&self) -> &str {
        self.plugin
            .as_deref()
            .unwrap_or(built_in::SERVER_DRIVER.name)
    }

    /// The role of the provider's plugin. None unless the plugin is built in.
    pub fn role(&self) -> Option<Role> {
        built_in::find(self.plugin()).map(|built_in| built_in.role)
    }

    pub fn args(&self) -> Vec<String> {
        self.args.iter().map(Word::text).collect()
    }

    pub fn environment(&self) -> BTreeMap<String, String> {
        self.env
            .iter()
            .map(|(name, value)| (name.clone(), value.text()))
            .collect()
    }

    /// From now on, the log redacts whatever is secret in this entry.
    pub fn hide_secrets(&self) {
        log::hide_secrets(self.environment());
        log::hide_secrets(self.url.iter().map(|url| ("url", url)));
        log::hide_secrets_in_arguments(&self.args());
        for (name, value) in &self.settings {
            log::hide_secrets(value.as_str().map(|text| (name, text)));
        }
    }

    /// What decides which server the entry reaches.
    pub fn server_identity(&self) -> Value {
        json!([
            self.command.as_deref().or(self.url()),
            self.args(),
            self.environment()
        ])
    }

    /// A variable's value from the entry's `env`, or else from our own environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env
            .get(name)
            .map(Word::text)
            .or_else(|| std::env::var(name).ok())
    }

    /// Whether the provider's index only saves work, so that reading every file gives the same answers.
    pub fn is_exact_search(&self) -> bool {
        self.role() == Some(Role::ExactSearch)
    }

    /// Whether the provider's index is a built-in one, which is quick to update and shared by worktrees.
    fn has_built_in_index(&self) -> bool {
        matches!(self.role(), Some(Role::ExactSearch | Role::OnDemand))
    }

    pub fn indexes_worktrees(&self) -> bool {
        self.worktrees.unwrap_or(self.has_built_in_index())
    }

    pub fn syncs_on_save(&self) -> bool {
        self.on_save.unwrap_or(self.has_built_in_index())
    }

    /// Whether the user has asked for `onSave`, which needs a watcher.
    pub fn needs_watcher(&self) -> bool {
        self.on_save == Some(true)
    }

    pub fn index_paths(&self, project: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.index_paths
            .iter()
            .map(|path| project.join(paths::expand(path)))
            .collect()
    }

    /// The files that this provider does not get. They include the state folder, which a repository
    /// of dotfiles may hold.
    pub fn ignored_files(
        &self,
        project: &Utf8Path,
        state_dir: &Utf8Path,
    ) -> anyhow::Result<Ignore> {
        let state_dir = paths::real(state_dir);
        let ours = state_dir
            .strip_prefix(project)
            .ok()
            .map(|path| format!("/{}/", globset::escape(path.as_str())));
        let mut ignore = Ignore::new(&Vec::from_iter(self.ignore.iter().cloned().chain(ours)))?;
        ignore.add_list(self.hidden_from_search(project))?;
        ignore.hides_untracked = crate::git::is_in_checkout_of_home(project);
        ignore.leaves_out_untracked = self
            .leaves_out
            .iter()
            .flatten()
            .any(|kind| *kind == LeftOut::Untracked);
        Ok(ignore)
    }

    /// The globs that hide files from this provider because they hide them from the built-in search.
    pub fn hidden_from_search(&self, project: &Utf8Path) -> &[String] {
        let claimant = self
            .search_entries
            .iter()
            .find(|search| search.claims(project));
        claimant
            .or(self.search_entries.first())
            .map_or(&[], |search| &search.ignore)
    }

    pub fn logs_stderr(&self) -> bool {
        self.stderr.unwrap_or(true)
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(milliseconds)
    }

    /// None if sessions are not kept, as with a `keepWarmMs` of 0.
    pub fn keep_warm(&self) -> Option<Duration> {
        self.keep_warm_ms
            .map(milliseconds)
            .filter(|time| !time.is_zero())
    }

    pub fn repo_arg(&self) -> &str {
        self.repo_arg.as_deref().unwrap_or("projectPath")
    }

    /// Whether a recipe that builds the index has this placeholder in its arguments.
    pub fn indexes_with(&self, placeholder: &str) -> bool {
        let recipes = self
            .tools
            .iter()
            .flat_map(|tools| tools.index.iter().chain([&tools.update]));
        let mut arguments = recipes
            .flat_map(|recipe| recipe.steps())
            .flat_map(|step| step.arguments.values());
        arguments.any(|value| value.to_string().contains(&format!("${{{placeholder}}}")))
    }

    pub fn kill_after(&self) -> Duration {
        milliseconds(self.kill_after_ms.unwrap_or(75_000.0))
    }

    pub fn max_memory_bytes(&self) -> u64 {
        (self.max_memory_mb.unwrap_or(1024.0) * MIB) as u64
    }

    pub fn max_data_bytes(&self) -> u64 {
        (self.max_data_mb.unwrap_or(4096.0) * MIB) as u64
    }

    /// What the plugin gets: `settings`, and the entry's own keys that say how a server is driven.
    pub fn plugin_settings(&self) -> Map<String, Value> {
        let driving = [
            ("tools", json!(self.tools)),
            ("repoArg", json!(self.repo_arg)),
            ("busyMarkers", json!(self.busy_markers)),
            ("asyncIndexMarkers", json!(self.async_index_markers)),
            ("progressMarkers", json!(self.progress_markers)),
            ("completionMarkers", json!(self.completion_markers)),
            ("failureMarkers", json!(self.failure_markers)),
            ("pollIntervalMs", json!(self.poll_interval_ms)),
        ];
        let given = driving.into_iter().filter(|(_, value)| !value.is_null());
        given
            .map(|(key, value)| (key.to_owned(), value))
            .chain(self.settings.clone())
            .collect()
    }
}

fn milliseconds(count: f64) -> Duration {
    Duration::from_millis(count.ceil() as u64)
}
