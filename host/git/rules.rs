//! The files outside a working tree that decide which of its untracked files git ignores.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Git, Repository};

pub struct IgnoreSources {
    /// Every file that git reads its config from, or would if it existed.
    pub config_files: Vec<PathBuf>,
    /// The entries of the config that can change what git lists, as git prints them.
    pub settings: Vec<u8>,
    /// `info/exclude`, and the user's ignore file.
    pub ignore_files: [PathBuf; 2],
    /// `core.ignoreCase` is on.
    pub ignores_case: bool,
}

impl IgnoreSources {
    /// `git` makes a command for the `repository`.
    pub fn of(repository: &Repository, git: impl Fn() -> Git) -> Result<Self> {
        let Repository {
            top,
            git_dir,
            common_dir,
        } = repository;
        let mut config_files = user_config_files();
        config_files.extend([
            common_dir.join("config").into(),
            git_dir.join("config.worktree").into(),
        ]);
        config_files.extend(missing_system_config(git()));
        let mut settings = Vec::new();
        let listing = git().run(&["config", "--list", "--null", "--show-origin"])?;
        for [origin, entry] in Vec::from_iter(listing.split(|&byte| byte == 0))
            .as_chunks()
            .0
        {
            let file = origin
                .strip_prefix(b"file:")
                .map(|file| top.as_std_path().join(OsStr::from_bytes(file)));
            let text = String::from_utf8_lossy(entry);
            let (key, value) = text.split_once('\n').unwrap_or((&text, ""));
            if key.starts_with("include") {
                let beside = file
                    .as_deref()
                    .and_then(Path::parent)
                    .unwrap_or(top.as_ref());
                config_files.push(beside.join(crate::paths::expand_tilde(value)));
                if key.starts_with("includeif.onbranch:") {
                    // With reftable, the file `HEAD` never changes, and the list of tables does.
                    config_files.extend(
                        ["HEAD", "reftable/tables.list"].map(|name| git_dir.join(name).into()),
                    );
                }
            } else if affects_listing(key) {
                settings.extend_from_slice(entry);
            }
            config_files.extend(file);
        }
        config_files.sort();
        config_files.dedup();
        let value = |kind, key| git().look_up(&["config", "--null", "--type", kind, "--get", key]);
        let user_ignore_file = match value("path", "core.excludesFile")? {
            Some(path) => top
                .as_std_path()
                .join(OsStr::from_bytes(path.strip_suffix(b"\0").unwrap_or(&path))),
            None => user_folder().join("ignore"),
        };
        let ignores_case =
            value("bool", "core.ignoreCase")?.is_some_and(|value| value.starts_with(b"true"));
        let ignore_files = [common_dir.join("info/exclude").into(), user_ignore_file];
        Ok(Self {
            config_files,
            settings,
            ignore_files,
            ignores_case,
        })
    }
}

/// `key` is in lower case.
fn affects_listing(key: &str) -> bool {
    [
        "core.excludesfile",
        "core.ignorecase",
        "core.sparsecheckout",
        "core.worktree",
        "core.bare",
    ]
    .contains(&key)
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(Into::into)
}

fn user_folder() -> PathBuf {
    variable("XDG_CONFIG_HOME")
        .unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".config"))
        .join("git")
}

/// Git before 2.32 ignores the two variables, so the usual files count whether or not those are set.
fn user_config_files() -> Vec<PathBuf> {
    let mut files = vec![
        variable("HOME").unwrap_or_default().join(".gitconfig"),
        user_folder().join("config"),
    ];
    files.extend(variable("GIT_CONFIG_GLOBAL"));
    files.extend(variable("GIT_CONFIG_SYSTEM"));
    files
}

/// Where this git would read the system's config, if there is no such file yet. That depends on how git
/// was built, and only its complaint tells in every version.
fn missing_system_config(git: Git) -> Option<PathBuf> {
    let complaint = git
        .finish(&["config", "--system", "--list"], &[128])
        .ok()?
        .stderr;
    let complaint = String::from_utf8_lossy(&complaint);
    let (_, quoted) = complaint.split_once("unable to read config file '")?;
    Some(quoted.rsplit_once("': ")?.0.into())
}

/// Describes what our environment adds to git's ignore rules. Two processes with the same
/// description are shown the same files.
pub fn environment() -> String {
    let mut entries = crate::locations::git_config_from_environment();
    entries.retain(|(key, _)| affects_listing(key) || key.to_lowercase().starts_with("include"));
    let files = [
        "GIT_CONFIG_GLOBAL",
        "GIT_CONFIG_SYSTEM",
        "GIT_CONFIG_NOSYSTEM",
    ]
    .map(std::env::var_os);
    format!("{:?}", (variable("HOME"), user_folder(), files, entries))
}
