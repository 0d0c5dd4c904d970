//! What a server is started with: its program, arguments, environment and folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::right_of_way::JobPriorityLock;
use crate::config::{Backend, ProviderEntry, StdioServer};
use crate::error::problem;
use crate::paths;
use crate::state::{State, files};

const PROJECT_PATH: &str = "${projectPath}";

/// The variable that tells a hook that a server ran git, and for which project.
pub const SERVED_PROJECT: &str = "CODEINDEX_SYNC_SERVED_PROJECT";

/// What the supervisor needs to start a server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    /// Added to the inherited environment.
    pub env: BTreeMap<String, String>,
    /// None for a new, empty folder under `run_dir`.
    pub cwd: Option<Utf8PathBuf>,
    pub run_dir: Utf8PathBuf,
    pub kill_after: Duration,
    /// Set for a server that is kept warm.
    pub gives_way: Option<JobPriorityLock>,
}

impl Launch {
    pub fn new(
        state: &State,
        entry: &ProviderEntry,
        server: &StdioServer,
        project: Option<&Utf8Path>,
    ) -> Result<Self> {
        let fill = |text: &str| {
            let text = paths::expand_tilde(text).into_string();
            match project {
                Some(project) => Ok(text.replace(PROJECT_PATH, project.as_str())),
                None if text.contains(PROJECT_PATH) => Err(problem(
                    format!(
                        "{} starts its server for one project, and none is given",
                        entry.name
                    ),
                    "run this inside a repository",
                )),
                None => Ok(text),
            }
        };
        let env = entry
            .env
            .clone()
            .into_iter()
            .map(|(name, value)| Ok((name, fill(&value)?)));
        let mut env = env.collect::<Result<BTreeMap<_, _>>>()?;
        let path = search_path(state, project).to_string_lossy().into_owned();
        env.entry("PATH".into()).or_insert(path);
        env.insert(
            SERVED_PROJECT.into(),
            project.map(Utf8Path::to_string).unwrap_or_default(),
        );
        entry.hide_secrets();
        // The server inherits our variables too, and may print them.
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        crate::log::hide_secrets_in_variables(
            inherited.filter(|(_, value)| value.len() >= 8 && !value.starts_with('/')),
        );
        Ok(Self {
            command: paths::expand_tilde(&server.command).into(),
            args: server
                .args
                .iter()
                .map(|arg| fill(arg))
                .collect::<Result<_>>()?,
            env,
            cwd: server
                .cwd
                .as_deref()
                // The index of a deleted project can still be removed, from an empty folder.
                .filter(|cwd| !cwd.contains(PROJECT_PATH) || project.is_none_or(Utf8Path::exists))
                .map(|cwd| Ok::<_, anyhow::Error>(paths::home_dir()?.join(fill(cwd)?)))
                .transpose()?,
            run_dir: state.run_dir()?,
            kill_after: server.kill_after,
            gives_way: None,
        })
    }
}

/// Whether the entry's server cannot be started without a project.
pub fn needs_project(entry: &ProviderEntry) -> bool {
    let Backend::Stdio(server) = &entry.backend else {
        return false;
    };
    let mut texts = server
        .args
        .iter()
        .chain(entry.env.values())
        .chain(&server.cwd);
    texts.any(|text| text.contains(PROJECT_PATH))
}

/// What to tell the user when a provider gives no list of its projects.
pub fn why_no_listing(entry: &ProviderEntry) -> String {
    let has_tool = entry
        .backend
        .tools()
        .is_some_and(|tools| tools.list.is_some());
    let cause = format!(
        ", as its entry has {PROJECT_PATH} in cwd, args or env, and so starts for one project"
    );
    format!(
        "{} cannot list its projects{}",
        entry.name,
        if has_tool && needs_project(entry) {
            &cause
        } else {
            ""
        }
    )
}

fn saved_path_file(state: &State) -> Utf8PathBuf {
    state.dir().join("path")
}

/// Keeps the user's PATH for hooks and timers, which may run with a bare one.
pub fn save_path(state: &State, checkout: Option<&Utf8Path>) -> Result<()> {
    files::write(
        &saved_path_file(state),
        search_path(state, checkout).as_encoded_bytes(),
    )
}

/// The PATH that `save_path` kept. None before `install`.
pub fn saved_path(state: &State) -> Option<OsString> {
    files::read(&saved_path_file(state))
        .ok()?
        .map(std::os::unix::ffi::OsStringExt::from_vec)
}

/// Our PATH, then the saved one, without the places where a checkout could put a program.
pub fn search_path(state: &State, checkout: Option<&Utf8Path>) -> OsString {
    let [inherited, saved] =
        [std::env::var_os("PATH"), saved_path(state)].map(Option::unwrap_or_default);
    let is_shipped = |dir: &Path| {
        dir.ends_with("node_modules/.bin") && checkout.is_some_and(|top| dir.starts_with(top))
    };
    let mut dirs: Vec<PathBuf> = Vec::new();
    for dir in std::env::split_paths(&inherited).chain(std::env::split_paths(&saved)) {
        // A NUL, from a damaged file, would keep any process from starting.
        let is_usable = dir.is_absolute() && !dir.as_os_str().as_encoded_bytes().contains(&0);
        if is_usable && !is_shipped(&dir) && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    std::env::join_paths(dirs).unwrap_or_default()
}
