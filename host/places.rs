//! Where the config and the state are kept, and the variables that move them.

use std::ffi::OsString;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::paths;

const CONFIG: &str = "CODEINDEX_SYNC_CONFIG";
const STATE: &str = "CODEINDEX_SYNC_STATE";
const CACHE: &str = "CODEINDEX_SYNC_CACHE";
const ROOT: &str = "CODEINDEX_SYNC_ROOT";
const WATCH: &str = "CODEINDEX_SYNC_WATCH";

/// Its paths are absolute.
#[derive(Clone)]
pub struct Places {
    pub config_file: Utf8PathBuf,
    /// A variable names the config file, so the user expects that file to exist.
    pub is_config_named: bool,
    pub state_dir: Utf8PathBuf,
    /// A variable names the state folder, so it may hold other files than ours.
    pub is_state_named: bool,
    /// Holds compiled plugins.
    pub cache_dir: Utf8PathBuf,
    /// The unchecked value behind `root`.
    pub root_variable: Option<OsString>,
    /// The unchecked value that overrides the config's `watch`.
    pub watch_variable: Option<OsString>,
}

impl Places {
    pub fn from_environment() -> Result<Self> {
        let or_in_home = |named: Option<Utf8PathBuf>, default| {
            named.map_or_else(|| anyhow::Ok(paths::home()?.join(default)), Ok)
        };
        let named_config = from_variable(CONFIG)?;
        let named_state = from_variable(STATE)?;
        let is_state_named = named_state.is_some();
        let state_dir = or_in_home(named_state, ".local/state/codeindex-sync")?;
        Ok(Self {
            is_config_named: named_config.is_some(),
            config_file: or_in_home(named_config, ".config/codeindex-sync/config.json")?,
            cache_dir: from_variable(CACHE)?.unwrap_or_else(|| state_dir.join("cache")),
            state_dir,
            is_state_named,
            root_variable: std::env::var_os(ROOT),
            watch_variable: std::env::var_os(WATCH),
        })
    }

    /// Overrides the config's `root`. A bad value fails only here, as a broken config does, so that
    /// hooks still leave their wake-ups.
    pub fn root(&self) -> Result<Option<Utf8PathBuf>> {
        resolve(self.root_variable.clone())
    }
}

/// What an agent's entry and the timer must set, since they start us without the user's shell: the
/// variables that move our files, and those by which git finds the user's ignore rules.
pub fn variables_to_pass_on() -> Result<Vec<(String, String)>> {
    let mut variables = Vec::new();
    let paths = [
        CONFIG,
        STATE,
        CACHE,
        ROOT,
        "XDG_CONFIG_HOME",
        "GIT_CONFIG_GLOBAL",
        "GIT_CONFIG_SYSTEM",
    ];
    for (name, path) in those_set(&paths)? {
        variables.push((name.to_owned(), path.into()));
    }
    for name in [WATCH, "GIT_CONFIG_NOSYSTEM"] {
        if let Ok(value) = std::env::var(name) {
            variables.push((name.to_owned(), value));
        }
    }
    // Other entries of git's config may hold a token, which must not be written into a file.
    let mut count = 0;
    for (key, value) in git_config_in_variables() {
        if key == "core.excludesfile" || key.starts_with("include") {
            variables.push((format!("GIT_CONFIG_KEY_{count}"), key));
            variables.push((format!("GIT_CONFIG_VALUE_{count}"), value));
            count += 1;
        }
    }
    if count > 0 {
        variables.push(("GIT_CONFIG_COUNT".into(), count.to_string()));
    }
    Ok(variables)
}

/// The entries of git's config that `GIT_CONFIG_COUNT` announces. A key without a subsection is in lower case.
pub fn git_config_in_variables() -> Vec<(String, String)> {
    let count = std::env::var("GIT_CONFIG_COUNT")
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(0_u32);
    let mut entries = Vec::new();
    for number in 0..count {
        let Ok(key) = std::env::var(format!("GIT_CONFIG_KEY_{number}")) else {
            break;
        };
        let value = std::env::var(format!("GIT_CONFIG_VALUE_{number}")).unwrap_or_default();
        let has_subsection = key.matches('.').count() > 1;
        entries.push((
            if has_subsection {
                key
            } else {
                key.to_lowercase()
            },
            value,
        ));
    }
    entries
}

/// The variables that have moved our files, which hooks must be given too.
pub fn variables_in_use() -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    those_set(&[CONFIG, STATE, CACHE])
}

/// Each of our variables that holds a path, made absolute for a process that starts in another folder.
pub fn absolute_variables() -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    those_set(&[CONFIG, STATE, CACHE, ROOT])
}

fn those_set(names: &[&'static str]) -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    names
        .iter()
        .filter_map(|&name| Some(from_variable(name).transpose()?.map(|path| (name, path))))
        .collect()
}

/// Changes to `/`, so that we keep no folder in use. Does nothing if one of our variables is a relative path.
pub fn leave_current_dir() -> Result<()> {
    let is_relative = |name| {
        std::env::var(name).is_ok_and(|path| !path.is_empty() && paths::expand(&path).is_relative())
    };
    if ![CONFIG, STATE, CACHE, ROOT].into_iter().any(is_relative) {
        std::env::set_current_dir("/").context("cannot change to /")?;
    }
    Ok(())
}

/// The absolute path in a variable, unless that is unset or empty.
fn from_variable(name: &str) -> Result<Option<Utf8PathBuf>> {
    resolve(std::env::var_os(name))
}

fn resolve(value: Option<OsString>) -> Result<Option<Utf8PathBuf>> {
    let value = value.filter(|value| !value.is_empty());
    value
        .map(|value| paths::absolute(&paths::expand(paths::utf8(value.into())?.as_str())))
        .transpose()
}
