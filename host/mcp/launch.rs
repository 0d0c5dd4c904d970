//! Works out how to start a server: its program, arguments, environment and working folder.
//!
//! This module also owns the file `path` in the state folder, which holds the user's `PATH`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::job_priority::JobPriorityLock;
use crate::config::{Backend, ProviderEntry, StdioServer};
use crate::error::problem;
use crate::state::{State, files};
use crate::{log, paths};

/// In an entry's `args`, `env` and `cwd`, this is replaced with the project's path.
const PROJECT_PLACEHOLDER: &str = "${projectPath}";

/// The environment variable that holds the project that a server was started for. If the server
/// runs git, our git hook inherits the variable and queues no job. Otherwise each job would queue
/// another.
pub const SERVED_PROJECT_VARIABLE: &str = "CODEINDEX_SYNC_SERVED_PROJECT";

/// An inherited variable with a shorter value is not checked for secrets. Redacting a value such as
/// the `true` of `USE_TOKEN=true` would garble the log.
const MIN_INHERITED_SECRET_BYTES: usize = 8;

/// Everything that the supervisor needs to start a server. It is sent to the supervisor as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub command: String,
    pub args: Vec<String>,
    /// Variables to add to the inherited environment.
    pub env: BTreeMap<String, String>,
    /// The working folder. `None` means a new, empty folder under `run_dir`.
    pub cwd: Option<Utf8PathBuf>,
    pub run_dir: Utf8PathBuf,
    /// The time between SIGTERM and SIGKILL.
    pub kill_after: Duration,
    /// Set only for a server that stays running between calls. The supervisor watches this lock,
    /// and stops the server when an indexing job of the same provider is waiting to run.
    #[serde(rename = "gives_way")]
    pub job_priority_lock: Option<JobPriorityLock>,
}

impl LaunchSpec {
    /// Resolves an entry's settings for `project`. This also creates `run_dir`, and tells the log
    /// to redact the secrets that the server will be given.
    pub fn new(
        state: &State,
        entry: &ProviderEntry,
        server: &StdioServer,
        project: Option<&Utf8Path>,
    ) -> Result<Self> {
        let env = build_environment(state, entry, project)?;
        entry.hide_secrets();
        hide_inherited_secrets();

        let mut args = Vec::new();
        for arg in &server.args {
            args.push(expand_setting(arg, entry, project)?);
        }

        Ok(Self {
            command: paths::expand_tilde(&server.command).into_string(),
            args,
            env,
            cwd: resolve_cwd(entry, server, project)?,
            run_dir: state.run_dir()?,
            kill_after: server.kill_after,
            job_priority_lock: None,
        })
    }
}

/// Expands `~` and `${projectPath}` in one of the settings of `entry`. Fails if the setting has
/// `${projectPath}` and there is no project.
fn expand_setting(
    setting: &str,
    entry: &ProviderEntry,
    project: Option<&Utf8Path>,
) -> Result<String> {
    let expanded = paths::expand_tilde(setting).into_string();
    if let Some(project) = project {
        return Ok(expanded.replace(PROJECT_PLACEHOLDER, project.as_str()));
    }
    if expanded.contains(PROJECT_PLACEHOLDER) {
        let name = &entry.name;
        return Err(problem(
            format!("{name} needs a project to start its server, and no project is given"),
            "run this inside a repository",
        ));
    }
    Ok(expanded)
}

/// Returns the variables that the server gets in addition to those that it inherits.
fn build_environment(
    state: &State,
    entry: &ProviderEntry,
    project: Option<&Utf8Path>,
) -> Result<BTreeMap<String, String>> {
    let mut env = BTreeMap::new();
    for (name, value) in &entry.env {
        env.insert(name.clone(), expand_setting(value, entry, project)?);
    }

    if !env.contains_key("PATH") {
        let path = search_path(state, project).to_string_lossy().into_owned();
        env.insert("PATH".to_owned(), path);
    }

    // The git hook takes an empty value as "no project".
    let served_project = project.map(Utf8Path::to_string).unwrap_or_default();
    env.insert(SERVED_PROJECT_VARIABLE.to_owned(), served_project);
    Ok(env)
}

/// Tells the log to redact the secrets in this process's environment, which the server inherits and
/// may print.
fn hide_inherited_secrets() {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        // A value that starts with `/` is taken for a path, as in `PWD` or `SSH_AUTH_SOCK`, whose
        // names would otherwise suggest a secret.
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && value.len() >= MIN_INHERITED_SECRET_BYTES
            && !value.starts_with('/')
        {
            variables.push((name, value));
        }
    }
    log::hide_secrets_in_variables(variables);
}

/// Returns the server's working folder, or `None` if it is to start in a new, empty folder.
fn resolve_cwd(
    entry: &ProviderEntry,
    server: &StdioServer,
    project: Option<&Utf8Path>,
) -> Result<Option<Utf8PathBuf>> {
    let Some(cwd) = server.cwd.as_deref() else {
        return Ok(None);
    };
    // If `cwd` refers to a project that has been deleted, use an empty folder instead. The server
    // must still start, so that the project's index can be removed.
    if cwd.contains(PROJECT_PLACEHOLDER)
        && let Some(project) = project
        && !project.exists()
    {
        return Ok(None);
    }

    let home = paths::home_dir()?;
    let expanded = expand_setting(cwd, entry, project)?;
    // A relative `cwd` is relative to the home folder. `join` keeps an absolute `cwd` as it is.
    Ok(Some(home.join(expanded)))
}

/// Returns whether the entry's server cannot be started without a project.
pub fn needs_project(entry: &ProviderEntry) -> bool {
    let Backend::Stdio(server) = &entry.backend else {
        return false;
    };
    let mut settings: Vec<&String> = server.args.iter().collect();
    settings.extend(entry.env.values());
    if let Some(cwd) = &server.cwd {
        settings.push(cwd);
    }
    settings
        .iter()
        .any(|setting| setting.contains(PROJECT_PLACEHOLDER))
}

/// Returns the message to show when a provider cannot list its projects.
pub fn cannot_list_projects_message(entry: &ProviderEntry) -> String {
    let name = &entry.name;
    let has_list_tool = entry
        .backend
        .tools()
        .is_some_and(|tools| tools.list.is_some());
    if has_list_tool && needs_project(entry) {
        format!(
            "{name} cannot list its projects, as its entry has {PROJECT_PLACEHOLDER} in cwd, args or env, so its server cannot start without a project"
        )
    } else {
        format!("{name} cannot list its projects")
    }
}

fn saved_path_file(state: &State) -> Utf8PathBuf {
    state.dir().join("path")
}

/// Saves the user's `PATH` for hooks and timers, which may run with a minimal `PATH`.
pub fn save_path(state: &State, checkout: Option<&Utf8Path>) -> Result<()> {
    let path = search_path(state, checkout);
    files::write(&saved_path_file(state), path.as_encoded_bytes())
}

/// Returns the `PATH` that `save_path` saved, or `None` if `install` has not been run or the file
/// cannot be read.
pub fn saved_path(state: &State) -> Option<OsString> {
    match files::read(&saved_path_file(state)) {
        Ok(Some(bytes)) => Some(OsString::from_vec(bytes)),
        Ok(None) | Err(_) => None,
    }
}

/// Returns this process's `PATH` followed by the saved `PATH`, without duplicates. Leaves out the
/// folders in which a repository could put a program: every relative folder and, if a `checkout` is
/// given, any `node_modules/.bin` under it.
pub fn search_path(state: &State, checkout: Option<&Utf8Path>) -> OsString {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let saved = saved_path(state).unwrap_or_default();

    let mut dirs: Vec<PathBuf> = Vec::new();
    for dir in std::env::split_paths(&inherited).chain(std::env::split_paths(&saved)) {
        if is_safe_search_dir(&dir, checkout) && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    // Joining fails only for a folder with a `:` in its name, which `split_paths` never yields.
    std::env::join_paths(dirs).unwrap_or_default()
}

fn is_safe_search_dir(dir: &Path, checkout: Option<&Utf8Path>) -> bool {
    // A NUL byte, from a damaged `path` file, would keep any process from starting.
    let has_nul = dir.as_os_str().as_encoded_bytes().contains(&0);
    // Through this folder, a repository could supply its own copy of the server's program.
    let is_checkout_npm_bin = dir.ends_with("node_modules/.bin")
        && checkout.is_some_and(|checkout| dir.starts_with(checkout));
    dir.is_absolute() && !has_nul && !is_checkout_npm_bin
}
