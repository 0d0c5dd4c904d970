//! Reads and changes git's config, at the two levels where hooks are installed: global and local.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Git, check_version};
use crate::paths;

/// One level of git's config.
#[derive(Clone, Copy)]
pub enum GitConfig<'a> {
    /// The user's config, which applies to all repositories.
    Global,
    /// The config of the repository that has this top-level folder.
    Local(&'a Utf8Path),
}

/// One config setting, and the file that contains it.
struct ConfigEntry {
    file: Utf8PathBuf,
    /// The key in lower case, except for its subsection.
    key: String,
    value: String,
}

impl ConfigEntry {
    fn is_conditional_include(&self) -> bool {
        self.key.starts_with("includeif.")
    }
}

impl GitConfig<'_> {
    /// Returns the folder that git runs in for this level, and that relative paths start from.
    pub fn base_dir(&self) -> &Utf8Path {
        match self {
            // `/` is outside any repository, so no repository's config applies there.
            GitConfig::Global => Utf8Path::new("/"),
            GitConfig::Local(top) => top,
        }
    }

    /// Returns the value of `key` exactly as it is written in this level's own files, or `None` if
    /// they do not set it. Includes are not followed.
    pub fn own_value(self, key: &str) -> Result<Option<String>> {
        let mut entries = self.own_entries(&exact_key_regex(key))?;
        // If a key is set several times, git uses the last value.
        Ok(entries.pop().map(|last_entry| last_entry.value))
    }

    /// Returns the value of `key` that git uses, from any level or include. `value_type` is `path`
    /// or `bool`.
    pub fn effective_value(self, key: &str, value_type: &str) -> Result<Option<String>> {
        self.query(&["--type", value_type, "--get", key])
    }

    /// Returns the key and value of every entry whose key matches the regex, from any level or
    /// include.
    pub fn matching_entries(self, key_regex: &str) -> Result<Vec<(String, String)>> {
        let listing = self
            .query(&["--get-regexp", key_regex])?
            .unwrap_or_default();

        let mut entries = Vec::new();
        for entry in listing.split('\0') {
            // An entry is `key\nvalue`. A key that has no value is left out.
            if let Some((key, value)) = entry.split_once('\n') {
                entries.push((key.to_owned(), value.to_owned()));
            }
        }
        Ok(entries)
    }

    /// Returns a file that an `includeIf` includes, and whose value of `key` is overridden by a
    /// value further down in the global config.
    ///
    /// The global config must set `key`. Always returns `None` for the local level.
    pub fn find_overridden_include(self, key: &str) -> Result<Option<Utf8PathBuf>> {
        let GitConfig::Global = self else {
            return Ok(None);
        };

        // Each entry is either a conditional include or a value of `key`.
        let key_regex = format!(r"^includeif\..*\.path$|{}", exact_key_regex(key));
        let mut entries = self.own_entries(&key_regex)?;

        // Only the includes before the last value are overridden.
        let last_value_index = entries
            .iter()
            .rposition(|entry| !entry.is_conditional_include());
        if let Some(index) = last_value_index {
            entries.truncate(index);
        }

        for entry in entries {
            if !entry.is_conditional_include() {
                continue;
            }
            // A relative include starts from the folder of the file that includes it.
            let mut including_folder = entry.file;
            including_folder.pop();
            let included_file = including_folder.join(paths::expand_tilde(&entry.value));
            let value =
                self.query(&["--file", included_file.as_str(), "--includes", "--get", key])?;
            if value.is_some() {
                return Ok(Some(included_file));
            }
        }
        Ok(None)
    }

    /// Sets `key` at this level, or unsets it if `value` is `None`. If several of the level's files
    /// have the key, changes the file whose value takes precedence.
    pub fn set(self, key: &str, value: Option<&str>) -> Result<()> {
        let last_file = self.files_with_key(key)?.pop();
        match (last_file, value) {
            (Some(file), Some(value)) => {
                self.modify(&["--file", file.as_str(), "--replace-all", key, value])
            }
            (Some(file), None) => self.modify(&["--file", file.as_str(), "--unset-all", key]),
            (None, Some(value)) => self.modify(&[self.level_flag(), key, value]),
            (None, None) => Ok(()),
        }
    }

    /// Removes the whole section that contains `key`, from each of this level's files that has the
    /// key. Returns whether any file had the key.
    pub fn remove_section_of(self, key: &str) -> Result<bool> {
        let section = match key.rsplit_once('.') {
            Some((section, _name)) => section,
            None => key,
        };
        let files = self.files_with_key(key)?;
        for file in &files {
            self.modify(&["--file", file.as_str(), "--remove-section", section])?;
        }
        Ok(!files.is_empty())
    }

    fn level_flag(self) -> &'static str {
        match self {
            GitConfig::Global => "--global",
            GitConfig::Local(_) => "--local",
        }
    }

    /// Returns the files of this level that set `key`. The value in the last file takes precedence.
    fn files_with_key(self, key: &str) -> Result<Vec<Utf8PathBuf>> {
        let entries = self.own_entries(&exact_key_regex(key))?;
        let mut files: Vec<Utf8PathBuf> = entries.into_iter().map(|entry| entry.file).collect();
        files.dedup();
        Ok(files)
    }

    /// Returns the entries in this level's own files whose keys match the regex, in the order in
    /// which git reads them.
    fn own_entries(self, key_regex: &str) -> Result<Vec<ConfigEntry>> {
        check_version()?;

        let mut git = Git::in_dir(self.base_dir());
        let mut args = vec!["config"];
        match self {
            // Git reads two global files, but `--global` selects only one of them. So read every
            // level instead, with the system config turned off. `base_dir` has no local config.
            GitConfig::Global => git = git.with_env("GIT_CONFIG_NOSYSTEM", "1"),
            GitConfig::Local(_) => args.push("--local"),
        }
        args.extend([
            "--null",
            "--no-includes",
            "--show-origin",
            "--get-regexp",
            key_regex,
        ]);
        let stdout = git.run_lookup(&args)?.unwrap_or_default();

        // The listing alternates between an entry's origin and the entry, which is `key\nvalue`.
        let listing = String::from_utf8_lossy(&stdout);
        let fields: Vec<&str> = listing.split('\0').collect();
        let (field_pairs, _) = fields.as_chunks::<2>();

        let mut entries = Vec::new();
        for &[origin, entry] in field_pairs {
            let Some(file) = origin.strip_prefix("file:") else {
                // The entry comes from the environment or from `git -c`.
                continue;
            };
            // A key without a value, which git reads as `true`, has no `\n`.
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            entries.push(ConfigEntry {
                // Git prints a local file's path as a relative one, such as `.git/config`.
                file: self.base_dir().join(file),
                key: key.into(),
                value: value.into(),
            });
        }
        Ok(entries)
    }

    /// Runs `git config --null` to read the config. Returns its output, or `None` if no key
    /// matched.
    fn query(self, query_args: &[&str]) -> Result<Option<String>> {
        check_version()?;

        let mut args = vec!["config", "--null"];
        args.extend_from_slice(query_args);
        let Some(stdout) = Git::in_dir(self.base_dir()).run_lookup(&args)? else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&stdout);
        Ok(Some(text.trim_end_matches('\0').into()))
    }

    /// Runs `git config` to change the config.
    fn modify(self, config_args: &[&str]) -> Result<()> {
        let mut args = vec!["config"];
        args.extend_from_slice(config_args);
        Git::in_dir(self.base_dir()).run(&args)?;
        Ok(())
    }
}

/// Returns a regex that matches only `key`. Dots must be the only special characters in the key.
fn exact_key_regex(key: &str) -> String {
    let escaped_key = key.to_lowercase().replace('.', r"\.");
    format!("^{escaped_key}$")
}
