//! The locations of the config, the state and the cache, and the environment variables that
//! override them.

use std::ffi::OsString;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::paths;

const CONFIG_VARIABLE: &str = "CODEINDEX_SYNC_CONFIG";
const STATE_VARIABLE: &str = "CODEINDEX_SYNC_STATE";
const CACHE_VARIABLE: &str = "CODEINDEX_SYNC_CACHE";
const ROOT_VARIABLE: &str = "CODEINDEX_SYNC_ROOT";
const WATCH_VARIABLE: &str = "CODEINDEX_SYNC_WATCH";

/// All of this program's environment variables that hold a path.
const PATH_VARIABLES: [&str; 4] = [
    CONFIG_VARIABLE,
    STATE_VARIABLE,
    CACHE_VARIABLE,
    ROOT_VARIABLE,
];

/// Where this program keeps its files, according to the environment. The paths are absolute.
#[derive(Clone)]
pub struct Locations {
    pub config_file: Utf8PathBuf,
    /// Whether `CODEINDEX_SYNC_CONFIG` is set, in which case the user expects the file to exist.
    pub is_config_overridden: bool,
    pub state_dir: Utf8PathBuf,
    /// Whether `CODEINDEX_SYNC_STATE` is set, in which case the folder may also hold the user's
    /// files.
    pub is_state_overridden: bool,
    /// The folder for compiled plugins.
    pub cache_dir: Utf8PathBuf,
    /// The raw value of `CODEINDEX_SYNC_ROOT`. `Locations::root` validates it.
    pub root_variable: Option<OsString>,
    /// The raw value of `CODEINDEX_SYNC_WATCH`, which overrides the config's `watch`.
    pub watch_variable: Option<OsString>,
}

impl Locations {
    pub fn from_environment() -> Result<Self> {
        let config_override = path_from_variable(CONFIG_VARIABLE)?;
        let state_override = path_from_variable(STATE_VARIABLE)?;
        let is_config_overridden = config_override.is_some();
        let is_state_overridden = state_override.is_some();

        let state_dir = match state_override {
            Some(dir) => dir,
            None => paths::home_dir()?.join(".local/state/codeindex-sync"),
        };
        let config_file = match config_override {
            Some(file) => file,
            None => paths::home_dir()?.join(".config/codeindex-sync/config.json"),
        };
        let cache_dir = match path_from_variable(CACHE_VARIABLE)? {
            Some(dir) => dir,
            None => state_dir.join("cache"),
        };

        Ok(Self {
            config_file,
            is_config_overridden,
            state_dir,
            is_state_overridden,
            cache_dir,
            root_variable: std::env::var_os(ROOT_VARIABLE),
            watch_variable: std::env::var_os(WATCH_VARIABLE),
        })
    }

    /// Returns the path in `CODEINDEX_SYNC_ROOT`, which overrides the config's `root`.
    ///
    /// An invalid value fails here and not in `from_environment`, so that git hooks can still
    /// request jobs, as they do when the config is invalid.
    pub fn root(&self) -> Result<Option<Utf8PathBuf>> {
        parse_path(self.root_variable.clone())
    }
}

/// Returns the environment variables to write into the files that start this program: the
/// systemd unit or launchd agent of `schedule`, and an agent's MCP server entry.
///
/// A timer or an agent starts this program without the user's shell. So it needs this program's own
/// variables, and the variables by which git finds the user's ignore rules.
pub fn variables_to_pass_on() -> Result<Vec<(String, String)>> {
    let mut variables: Vec<(String, String)> = Vec::new();

    let git_path_variables = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];
    let mut path_variables = read_path_variables(&PATH_VARIABLES)?;
    path_variables.extend(read_path_variables(&git_path_variables)?);
    for (name, path) in path_variables {
        variables.push((name.to_owned(), path.into()));
    }

    // These variables hold no path, so their values are passed on as they are.
    for name in [WATCH_VARIABLE, "GIT_CONFIG_NOSYSTEM"] {
        if let Ok(value) = std::env::var(name) {
            variables.push((name.to_owned(), value));
        }
    }

    // Only the git config entries that affect ignore rules are passed on. Any other entry may hold
    // a token, which must not be written into a file.
    let mut entry_count = 0;
    for (key, value) in git_config_from_environment() {
        // A file that `include` or `includeIf` names may set `core.excludesFile` too.
        let lowercase_key = key.to_lowercase();
        if lowercase_key == "core.excludesfile" || lowercase_key.starts_with("include") {
            variables.push((format!("GIT_CONFIG_KEY_{entry_count}"), key));
            variables.push((format!("GIT_CONFIG_VALUE_{entry_count}"), value));
            entry_count += 1;
        }
    }
    if entry_count > 0 {
        variables.push(("GIT_CONFIG_COUNT".into(), entry_count.to_string()));
    }

    Ok(variables)
}

/// Returns the git config keys and values that `GIT_CONFIG_COUNT`, `GIT_CONFIG_KEY_<n>` and
/// `GIT_CONFIG_VALUE_<n>` define. A key without a subsection is converted to lower case.
pub fn git_config_from_environment() -> Vec<(String, String)> {
    let count_text = std::env::var("GIT_CONFIG_COUNT").unwrap_or_default();
    let entry_count: u32 = count_text.parse().unwrap_or(0);

    let mut entries = Vec::new();
    for index in 0..entry_count {
        let Ok(mut key) = std::env::var(format!("GIT_CONFIG_KEY_{index}")) else {
            // `GIT_CONFIG_COUNT` is too high, or the key is not UTF-8.
            break;
        };
        let value = std::env::var(format!("GIT_CONFIG_VALUE_{index}")).unwrap_or_default();

        // Git ignores case in a key, except in the middle part of `section.subsection.name`.
        let has_subsection = key.matches('.').count() > 1;
        if !has_subsection {
            key = key.to_lowercase();
        }
        entries.push((key, value));
    }
    entries
}

/// Returns the variables that currently relocate the config, the state or the cache. Hooks need
/// the same values.
pub fn variables_for_hooks() -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    read_path_variables(&[CONFIG_VARIABLE, STATE_VARIABLE, CACHE_VARIABLE])
}

/// Returns this program's path variables with absolute values, for a child process that starts in
/// another folder.
pub fn absolute_variables() -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    read_path_variables(&PATH_VARIABLES)
}

/// Changes the current folder to `/`, so that this process keeps no folder in use. Does nothing if
/// one of this program's variables holds a relative path, since that path would then name a
/// different file.
pub fn leave_current_dir() -> Result<()> {
    for name in PATH_VARIABLES {
        if let Ok(path) = std::env::var(name)
            && !path.is_empty()
            && paths::expand_tilde(&path).is_relative()
        {
            return Ok(());
        }
    }
    std::env::set_current_dir("/").context("cannot change to /")
}

/// Returns the name and the absolute path of each variable in `names` that is set and not empty.
fn read_path_variables(names: &[&'static str]) -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    let mut variables = Vec::new();
    for &name in names {
        if let Some(path) = path_from_variable(name)? {
            variables.push((name, path));
        }
    }
    Ok(variables)
}

/// Returns the absolute path in an environment variable, or `None` if the variable is unset or
/// empty.
pub fn path_from_variable(name: &str) -> Result<Option<Utf8PathBuf>> {
    parse_path(std::env::var_os(name))
}

/// Converts a variable's value to an absolute path. Returns `None` if the value is missing or
/// empty.
fn parse_path(value: Option<OsString>) -> Result<Option<Utf8PathBuf>> {
    let Some(value) = value else {
        return Ok(None);
    };
    if value.is_empty() {
        return Ok(None);
    }

    let path = paths::to_utf8(value.into())?;
    let expanded_path = paths::expand_tilde(path.as_str());
    Ok(Some(paths::absolute(&expanded_path)?))
}
