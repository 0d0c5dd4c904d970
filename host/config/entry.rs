//! One provider's entry in the config, parsed into the form that the rest of the program uses.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::LanguageConfig;
use super::backend::Backend;
use super::marker::Marker;
use super::path_map::PathMap;
use super::raw::{LeftOut, RawEntry};
use super::recipe::Tools;
use super::routing::ProjectGlobs;
use super::validate::{self, ConfigError};
use crate::checkout::Ignore;
use crate::error::problem;
use crate::events::Events;
use crate::model::Target;
use crate::{built_in, error, git, log, paths};

const BYTES_PER_MIB: f64 = 1024.0 * 1024.0;
const DEFAULT_MEMORY_MIB: f64 = 1024.0;
const DEFAULT_DATA_MIB: f64 = 4096.0;

/// A named, configured use of a plugin. `RawEntry` describes the keys that it is parsed from.
#[derive(Clone)]
pub struct ProviderEntry {
    pub name: String,
    pub description: Option<String>,

    /// The id of a built-in plugin, or the name of an installed one.
    pub plugin: String,
    /// The SHA-256 that the plugin must have, if the config's `plugins` gives one.
    pub pinned_digest: Option<String>,
    /// Whether the plugin has the `exact-search` grant: it narrows a regex down to candidate files.
    /// Its index then only saves work, since reading every file gives the same answer.
    pub is_exact_search: bool,
    /// The JSON object that the plugin gets: the entry's `settings`, and its keys for calling an
    /// MCP server, such as `tools` and `repoArg`.
    pub settings: Map<String, Value>,
    pub env: BTreeMap<String, String>,
    pub limits: EntryLimits,
    /// The same for all entries of a config.
    pub language_config: Arc<LanguageConfig>,

    pub backend: Backend,
    pub path_map: PathMap,
    pub index_inputs: IndexInputs,

    /// Whether the provider runs in addition to a project's main provider, and does not compete for
    /// the project.
    pub alongside: bool,
    /// Whether the module `defaults` added the entry. Such an entry is not in the config file.
    pub is_default: bool,
    pub projects: ProjectGlobs,
    pub marker: Marker,
    /// None for the default. See `indexes_worktrees`.
    worktrees: Option<bool>,
    /// None for the default. See `syncs_on_save`.
    on_save: Option<bool>,

    /// The files that this provider never sees, written as in `.gitignore`.
    pub ignore: Vec<String>,
    /// The exact search providers whose `ignore` also applies to this provider.
    pub(super) inherits_ignore_from: Vec<ProviderEntry>,
    /// Whether the entry's `leavesOut` says that the server indexes only tracked files.
    leaves_out_untracked: bool,
    /// The entry's `indexPaths`, as written. See the method `index_paths`.
    index_paths: Vec<String>,
}

#[derive(Clone)]
pub struct EntryLimits {
    /// None for the default, which depends on the kind of call.
    pub timeout: Option<Duration>,
    pub memory_bytes: u64,
    pub data_bytes: u64,
}

/// The keys that decide what an index holds, as the user wrote them. An index starts over when
/// their digest changes, so the form of these values must stay the same in every release.
#[derive(Clone)]
pub struct IndexInputs {
    /// `ProviderEntry::settings` without the `hits` in `tools`, which only say how a reply is read.
    pub settings: Map<String, Value>,
    /// The server's `command` or `url`.
    pub address: Option<String>,
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub path_map: BTreeMap<String, String>,
}

impl ProviderEntry {
    pub(super) fn parse(raw: &RawEntry) -> Result<Self, ConfigError> {
        let plugin = raw.plugin.as_deref().unwrap_or(built_in::MCP.id);
        let backend = Backend::parse(raw, plugin)?;
        validate::check_entry(raw, plugin, &backend)?;
        Ok(Self::new(raw, plugin, backend))
    }

    /// Parses an entry that does not come from the config file, such as the one that `plugin add`
    /// writes.
    pub fn from_json(json: &Value) -> Result<Self> {
        let raw = RawEntry::deserialize(json)?;
        Self::parse(&raw).map_err(invalid_value_error)
    }

    /// Like `from_json`, but skips `validate::check_entry`, since the temporary entries of `probe`
    /// and `plugin test` may lack `tools`.
    pub fn from_json_unchecked(json: &Value) -> Result<Self> {
        let raw = RawEntry::deserialize(json)?;
        let plugin = raw.plugin.as_deref().unwrap_or(built_in::MCP.id);
        let backend = Backend::parse(&raw, plugin).map_err(invalid_value_error)?;
        Ok(Self::new(&raw, plugin, backend))
    }

    /// Returns an entry that has only a name and a plugin.
    pub fn for_plugin(name: &str, plugin: &str) -> Self {
        let raw = RawEntry {
            name: name.into(),
            ..RawEntry::default()
        };
        Self::new(&raw, plugin, Backend::None)
    }

    fn new(raw: &RawEntry, plugin: &str, backend: Backend) -> Self {
        let mut env = BTreeMap::new();
        for (name, value) in &raw.env {
            env.insert(name.clone(), value.to_text());
        }
        let limits = EntryLimits {
            timeout: raw.timeout_ms.map(duration_from_millis),
            memory_bytes: bytes_from_mib(raw.max_memory_mb.unwrap_or(DEFAULT_MEMORY_MIB)),
            data_bytes: bytes_from_mib(raw.max_data_mb.unwrap_or(DEFAULT_DATA_MIB)),
        };
        let tools_without_hits = raw.tools.as_ref().map(Tools::without_hit_pointers);
        let index_inputs = IndexInputs {
            settings: plugin_settings(raw, tools_without_hits),
            address: backend.address().map(String::from),
            args: raw.args.iter().map(|arg| arg.to_text()).collect(),
            cwd: raw.cwd.clone(),
            path_map: raw.path_map.clone(),
        };
        let leaves_out = raw.leaves_out.as_deref().unwrap_or_default();

        Self {
            name: raw.name.clone(),
            description: raw.description.clone(),
            plugin: plugin.into(),
            // `Config::parse` sets this.
            pinned_digest: None,
            // `Config::resolve_plugins` sets these two.
            is_exact_search: false,
            language_config: Arc::default(),
            settings: plugin_settings(raw, raw.tools.clone()),
            env,
            limits,
            backend,
            path_map: PathMap::parse(&raw.path_map),
            index_inputs,
            alongside: raw.alongside,
            is_default: false,
            projects: ProjectGlobs {
                globs: raw.projects.clone(),
            },
            marker: Marker::from_raw(raw),
            worktrees: raw.worktrees,
            on_save: raw.on_save,
            ignore: raw.ignore.clone(),
            inherits_ignore_from: Vec::new(),
            leaves_out_untracked: leaves_out.contains(&LeftOut::Untracked),
            index_paths: raw.index_paths.clone(),
        }
    }

    /// Returns a variable's value from the entry's `env`, or else from this process's environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        match self.env.get(name) {
            Some(value) => Some(value.clone()),
            None => std::env::var(name).ok(),
        }
    }

    /// Makes the log redact the secrets in this entry from now on.
    pub fn hide_secrets(&self) {
        log::hide_secrets_in_variables(self.env.clone());
        match &self.backend {
            Backend::None => {}
            Backend::Stdio(server) => log::hide_secrets_in_arguments(&server.args),
            Backend::Http(server) => log::hide_secrets_in_variables([("url", &server.written_url)]),
        }
        for (name, value) in &self.settings {
            if let Some(text) = value.as_str() {
                log::hide_secrets_in_variables([(name, text)]);
            }
        }
    }

    /// Returns the values that decide which server the entry reaches, for use as a cache key.
    pub fn server_identity(&self) -> Value {
        json!([self.backend.address(), self.index_inputs.args, self.env])
    }

    /// Returns whether the provider accepts `project`. The project must match `projects`, and must
    /// have a [`Marker`] file if the entry requires one.
    pub fn claims(&self, project: &Utf8Path) -> bool {
        if self.marker.is_required() && !self.marker.exists_in(project) {
            return false;
        }
        self.projects.matches(project)
    }

    /// Returns this provider's target for a project that the user named. It fails unless the
    /// provider claims the project.
    pub fn target_in(&self, project: &Utf8Path) -> Result<Target> {
        let name = &self.name;
        if !self.claims(project) {
            let remedy = format!(
                "widen its `projects`, or run: codeindex-sync claim --provider {}",
                error::shell_quote(name)
            );
            return Err(problem(format!("{name} does not claim {project}"), remedy));
        }
        Ok(Target::new(project, name))
    }

    /// Returns whether the plugin is `symbols` or `ranked`, whose tools are also commands of ours.
    pub fn has_built_in_tools(&self) -> bool {
        super::defaults::is_tool_plugin(&self.plugin)
    }

    /// Returns whether the provider answers commands such as `search` and `def`, which need an
    /// index of the current working tree, uncommitted edits included.
    pub fn follows_working_tree(&self) -> bool {
        self.is_exact_search || self.has_built_in_tools()
    }

    /// Returns what a message calls this provider. Someone who typed `ask` has never heard of `ranked`, so a
    /// built-in provider goes by the command that it answers.
    pub fn label<'a>(&'a self, events: &'a dyn Events) -> &'a str {
        let is_built_in = self.has_built_in_tools() || self.plugin == built_in::LOCAL.id;
        match events.question_command() {
            Some(command) if is_built_in => command,
            _ => &self.name,
        }
    }

    /// Returns whether a linked worktree is a project of its own. If not, the main worktree is
    /// indexed in its place.
    pub fn indexes_worktrees(&self) -> bool {
        self.worktrees.unwrap_or(self.follows_working_tree())
    }

    /// Returns whether a running watcher queues this provider's job once edits pause.
    pub fn syncs_on_save(&self) -> bool {
        self.on_save.unwrap_or(self.follows_working_tree())
    }

    /// Returns whether the entry sets `onSave` to true explicitly. That asks for a watcher even in
    /// a project that is too small to get one by default.
    pub fn has_explicit_on_save(&self) -> bool {
        self.on_save == Some(true)
    }

    /// Returns the entry's `indexPaths` as absolute paths: where the backend keeps its index of
    /// `project`.
    pub fn index_paths(&self, project: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.index_paths
            .iter()
            .map(|path| project.join(paths::expand_tilde(path)))
            .collect()
    }

    /// Returns the rules for the files of `project` that this provider does not get.
    pub fn ignored_files(&self, project: &Utf8Path, state_dir: &Utf8Path) -> Result<Ignore> {
        let mut globs = self.ignore.clone();
        // A repository of dotfiles may contain our own state folder, which must not be indexed.
        if let Ok(path_in_project) = paths::resolve_symlinks(state_dir).strip_prefix(project) {
            globs.push(format!("/{}/", globset::escape(path_in_project.as_str())));
        }

        let mut ignore = Ignore::new(&globs)?;
        ignore.add_list(self.inherited_ignore(project))?;
        // In a checkout that contains the home folder, the untracked files include private keys.
        ignore.hides_untracked = git::is_in_home_checkout(project);
        // Files that are left out are named by `status`, whereas hidden files are not.
        ignore.leaves_out_untracked = self.leaves_out_untracked;
        Ok(ignore)
    }

    /// Returns the `ignore` globs that this provider inherits in `project`. They come from the
    /// first exact search provider that claims the project.
    pub fn inherited_ignore(&self, project: &Utf8Path) -> &[String] {
        for search_provider in &self.inherits_ignore_from {
            if search_provider.claims(project) {
                return &search_provider.ignore;
            }
        }
        // No exact search claims the project. Use the first, as `Config::search_provider` does.
        match self.inherits_ignore_from.first() {
            Some(search_provider) => &search_provider.ignore,
            None => &[],
        }
    }
}

fn invalid_value_error(error: ConfigError) -> anyhow::Error {
    problem(error.to_string(), "correct that value")
}

/// Merges the keys for calling an MCP server with the entry's `settings`, which take
/// precedence. `tools` is used in place of `raw.tools`.
fn plugin_settings(raw: &RawEntry, tools: Option<Tools>) -> Map<String, Value> {
    let server_keys = [
        ("tools", json!(tools)),
        ("repoArg", json!(raw.repo_arg)),
        ("busyMarkers", json!(raw.busy_markers)),
        ("asyncIndexMarkers", json!(raw.async_index_markers)),
        ("progressMarkers", json!(raw.progress_markers)),
        ("completionMarkers", json!(raw.completion_markers)),
        ("failureMarkers", json!(raw.failure_markers)),
        ("pollIntervalMs", json!(raw.poll_interval_ms)),
    ];
    let mut settings = Map::new();
    for (key, value) in server_keys {
        if !value.is_null() {
            settings.insert(key.into(), value);
        }
    }
    settings.extend(raw.settings.clone());
    settings
}

pub(super) fn duration_from_millis(milliseconds: f64) -> Duration {
    Duration::from_millis(milliseconds.ceil() as u64)
}

fn bytes_from_mib(mebibytes: f64) -> u64 {
    (mebibytes * BYTES_PER_MIB) as u64
}
