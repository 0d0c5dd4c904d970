//! Finds the files and settings outside a working tree that decide which untracked files git
//! ignores.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Git, Repository};
use crate::{locations, paths};

/// The config keys, in lower case, that can change which files git lists.
const KEYS_THAT_AFFECT_LISTING: [&str; 5] = [
    "core.excludesfile",
    "core.ignorecase",
    "core.sparsecheckout",
    "core.worktree",
    "core.bare",
];

/// The exit code with which git reports a fatal error.
const FATAL_EXIT_CODE: i32 = 128;

/// The inputs to git's ignore rules for a checkout, apart from its `.gitignore` files.
pub struct IgnoreSources {
    /// Every file that git reads its config from, or would read if the file existed.
    pub config_files: Vec<PathBuf>,
    /// The config entries that can change which files git lists, concatenated as git prints them.
    /// They serve only to detect that the config has changed.
    pub settings: Vec<u8>,
    /// The repository's `info/exclude`, and the user's global ignore file.
    pub ignore_files: [PathBuf; 2],
    /// Whether `core.ignoreCase` is true.
    pub ignores_case: bool,
}

impl IgnoreSources {
    /// Reads the sources from git's config. `new_git` must return a command that runs in
    /// `repository`.
    pub fn load(repository: &Repository, new_git: impl Fn() -> Git) -> Result<Self> {
        let mut config_files = standard_config_files(repository, new_git());

        // The listing alternates between an entry's origin and the entry, which is `key\nvalue`.
        let listing = new_git().run(&["config", "--list", "--null", "--show-origin"])?;
        let fields: Vec<&[u8]> = listing.split(|&byte| byte == 0).collect();
        let (field_pairs, _empty_last_field) = fields.as_chunks::<2>();

        let mut settings = Vec::new();
        for &[origin, entry] in field_pairs {
            let origin_file = parse_origin_file(repository, origin);
            let entry_text = String::from_utf8_lossy(entry);
            // A key without `=` in the config file is printed without a value.
            let (key, value) = entry_text.split_once('\n').unwrap_or((&entry_text, ""));

            // The key of an include is `include.path` or `includeif.<condition>.path`.
            if key.starts_with("include") {
                config_files.push(included_file(repository, origin_file.as_deref(), value));
            } else if KEYS_THAT_AFFECT_LISTING.contains(&key) {
                settings.extend_from_slice(entry);
            }
            if key.starts_with("includeif.onbranch:") {
                // This include depends on the current branch, so the file that names the branch
                // counts as a config file. That is `HEAD` or, with reftable, the list of tables.
                config_files.push(repository.git_dir.join("HEAD").into());
                config_files.push(repository.git_dir.join("reftable/tables.list").into());
            }
            if let Some(file) = origin_file {
                config_files.push(file);
            }
        }
        config_files.sort();
        config_files.dedup();

        let exclude_file: PathBuf = repository.common_dir.join("info/exclude").into();
        let user_ignore_file = user_ignore_file(repository, new_git())?;
        let ignore_case_value = read_config_value(new_git(), "bool", "core.ignoreCase")?;
        Ok(Self {
            config_files,
            settings,
            ignore_files: [exclude_file, user_ignore_file],
            ignores_case: ignore_case_value.is_some_and(|value| value.starts_with(b"true")),
        })
    }
}

/// Returns the config files that git looks for without any include, whether or not they exist. An
/// existing system config is left out, since `git config --show-origin` names that file.
fn standard_config_files(repository: &Repository, git: Git) -> Vec<PathBuf> {
    let mut files = user_config_files();
    files.push(repository.common_dir.join("config").into());
    files.push(repository.git_dir.join("config.worktree").into());
    if let Some(file) = missing_system_config_file(git) {
        files.push(file);
    }
    files
}

/// Returns the file that an origin from `git config --show-origin` names, or `None` if the entry
/// does not come from a file.
fn parse_origin_file(repository: &Repository, origin: &[u8]) -> Option<PathBuf> {
    let path = origin.strip_prefix(b"file:")?;
    // A path such as `.git/config` is relative to the checkout. `join` keeps an absolute path.
    Some(repository.top.as_std_path().join(OsStr::from_bytes(path)))
}

/// Returns the file that a config include names. A relative path starts at the including file's
/// folder.
fn included_file(
    repository: &Repository,
    including_file: Option<&Path>,
    include_path: &str,
) -> PathBuf {
    let base_folder = including_file
        .and_then(Path::parent)
        .unwrap_or(repository.top.as_std_path());
    base_folder.join(paths::expand_tilde(include_path))
}

/// Returns the user's global ignore file: `core.excludesFile`, or else git's default.
fn user_ignore_file(repository: &Repository, git: Git) -> Result<PathBuf> {
    let Some(value) = read_config_value(git, "path", "core.excludesFile")? else {
        return Ok(user_git_config_dir().join("ignore"));
    };
    let path = value.strip_suffix(b"\0").unwrap_or(&value);
    Ok(repository.top.as_std_path().join(OsStr::from_bytes(path)))
}

/// Returns a config value followed by a NUL, or `None` if the key is unset.
fn read_config_value(git: Git, value_type: &str, key: &str) -> Result<Option<Vec<u8>>> {
    git.run_lookup(&["config", "--null", "--type", value_type, "--get", key])
}

/// Returns the path in an environment variable, or `None` if the variable is unset or empty.
fn path_from_variable(name: &str) -> Option<PathBuf> {
    match std::env::var_os(name) {
        Some(value) if !value.is_empty() => Some(value.into()),
        _ => None,
    }
}

/// Returns the folder of the user's git config and ignore file, which is usually `~/.config/git`.
fn user_git_config_dir() -> PathBuf {
    if let Some(config_home) = path_from_variable("XDG_CONFIG_HOME") {
        return config_home.join("git");
    }
    let home = path_from_variable("HOME").unwrap_or_default();
    home.join(".config/git")
}

/// Returns the user's usual config files, and the config files that environment variables name.
fn user_config_files() -> Vec<PathBuf> {
    // `GIT_CONFIG_GLOBAL` replaces the usual files, but git before 2.32 ignores that variable. So
    // the usual files are always listed.
    let home = path_from_variable("HOME").unwrap_or_default();
    let mut files = vec![
        home.join(".gitconfig"),
        user_git_config_dir().join("config"),
    ];

    for name in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"] {
        if let Some(file) = path_from_variable(name) {
            files.push(file);
        }
    }
    files
}

/// Returns the path of git's system config if that file does not exist, and `None` if it does.
///
/// The path depends on how git was built. Git's error message for the missing file is the only way
/// to learn the path that works in every version.
fn missing_system_config_file(git: Git) -> Option<PathBuf> {
    let args = ["config", "--system", "--list"];
    let Ok(output) = git.run_expecting(&args, &[FATAL_EXIT_CODE]) else {
        // Git exited with 0, so the file exists. If git cannot run, `load` fails at its next step.
        return None;
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    let (_, after_opening_quote) = stderr.split_once("unable to read config file '")?;
    let (path, _reason) = after_opening_quote.rsplit_once("': ")?;
    Some(path.into())
}

/// Returns a text that describes how this process's environment affects git's ignore rules. Git
/// lists the same files for two processes whose texts are equal.
pub fn describe_environment() -> String {
    let mut config_entries = locations::git_config_from_environment();
    config_entries.retain(|(key, _)| {
        // The keys are in lower case, except those with three parts, such as `includeIf.x.path`.
        KEYS_THAT_AFFECT_LISTING.contains(&key.as_str())
            || key.to_lowercase().starts_with("include")
    });
    let config_variables = [
        std::env::var_os("GIT_CONFIG_GLOBAL"),
        std::env::var_os("GIT_CONFIG_SYSTEM"),
        std::env::var_os("GIT_CONFIG_NOSYSTEM"),
    ];
    let home = path_from_variable("HOME");
    let config_dir = user_git_config_dir();
    format!("({home:?}, {config_dir:?}, {config_variables:?}, {config_entries:?})")
}
