//! Git's config, at the two levels that we install into.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Git, version};
use crate::paths;

#[derive(Clone, Copy)]
pub enum Settings<'a> {
    Global,
    /// The config of the repository whose top level is this path.
    Local(&'a Utf8Path),
}

/// One setting, and the file that holds it.
struct Entry {
    file: Utf8PathBuf,
    /// In lower case, except for any subsection.
    key: String,
    value: String,
}

impl Settings<'_> {
    fn dir(&self) -> &Utf8Path {
        match self {
            Settings::Global => "/".as_ref(),
            Settings::Local(top) => top,
        }
    }

    fn level(self) -> &'static str {
        if matches!(self, Settings::Global) {
            "--global"
        } else {
            "--local"
        }
    }

    fn read(self, args: &[&str]) -> Result<Option<String>> {
        version::supported()?;
        let value = Git::at(self.dir()).look_up(&[&["config", "--null"], args].concat())?;
        Ok(value.map(|value| {
            String::from_utf8_lossy(&value)
                .trim_end_matches('\0')
                .into()
        }))
    }

    /// What this level's own files say about the keys that match a regex, in git's order.
    fn own_entries(self, keys: &str) -> Result<Vec<Entry>> {
        version::supported()?;
        let (git, level): (_, &[&str]) = match self {
            // Git reads two global files, while `--global` means only one of them.
            Settings::Global => (Git::at("/").with_variable("GIT_CONFIG_NOSYSTEM", "1"), &[]),
            Settings::Local(top) => (Git::at(top), &["--local"]),
        };
        let args = [
            &["config"],
            level,
            &[
                "--null",
                "--no-includes",
                "--show-origin",
                "--get-regexp",
                keys,
            ],
        ]
        .concat();
        let listing =
            String::from_utf8_lossy(&git.look_up(&args)?.unwrap_or_default()).into_owned();
        let entry = |[origin, entry]: &[&str; 2]| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            Some(Entry {
                file: self.dir().join(origin.strip_prefix("file:")?),
                key: key.into(),
                value: value.into(),
            })
        };
        Ok(listing
            .split('\0')
            .collect::<Vec<_>>()
            .as_chunks()
            .0
            .iter()
            .filter_map(entry)
            .collect())
    }

    /// The files of this level that set `key`. The value in the last one wins.
    fn files_with(self, key: &str) -> Result<Vec<Utf8PathBuf>> {
        let mut files = Vec::from_iter(
            self.own_entries(&exactly(key))?
                .into_iter()
                .map(|entry| entry.file),
        );
        files.dedup();
        Ok(files)
    }

    /// The value of `key` in this level's own files, as it is written there. Includes are not followed.
    pub fn own(self, key: &str) -> Result<Option<String>> {
        Ok(self
            .own_entries(&exactly(key))?
            .pop()
            .map(|entry| entry.value))
    }

    /// The value of `key` that git uses, from any level or include. `kind` is `path` or `bool`.
    pub fn effective(self, key: &str, kind: &str) -> Result<Option<String>> {
        self.read(&["--type", kind, "--get", key])
    }

    /// Every key that matches the regex and its value, from any level or include.
    pub fn matching(self, keys: &str) -> Result<Vec<(String, String)>> {
        let listing = self.read(&["--get-regexp", keys])?.unwrap_or_default();
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'));
        Ok(entries
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }

    /// A file that sets `key` for some repositories through an `includeIf`, and that our global value
    /// overrides by coming later.
    pub fn overridden_include(self, key: &str) -> Result<Option<Utf8PathBuf>> {
        let Settings::Global = self else {
            return Ok(None);
        };
        let mut entries = self.own_entries(&format!(r"^includeif\..*\.path$|{}", exactly(key)))?;
        let is_include = |entry: &Entry| entry.key.starts_with("includeif.");
        entries.truncate(
            entries
                .iter()
                .rposition(|entry| !is_include(entry))
                .unwrap_or(entries.len()),
        );
        for include in entries.into_iter().filter(is_include) {
            let file = include
                .file
                .with_file_name("")
                .join(paths::expand_tilde(&include.value));
            if self
                .read(&["--file", file.as_str(), "--includes", "--get", key])?
                .is_some()
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// Sets `key` in the file of this level whose value wins, or adds it to the level. None unsets it.
    pub fn set(self, key: &str, value: Option<&str>) -> Result<()> {
        match (self.files_with(key)?.pop(), value) {
            (Some(file), Some(value)) => {
                self.change(&["--file", file.as_str(), "--replace-all", key, value])
            }
            (Some(file), None) => self.change(&["--file", file.as_str(), "--unset-all", key]),
            (None, Some(value)) => self.change(&[self.level(), key, value]),
            (None, None) => Ok(()),
        }
    }

    /// Removes the section that `key` is in, from every file that has the key. Returns whether any did.
    pub fn remove_section_of(self, key: &str) -> Result<bool> {
        let (section, files) = (
            key.rsplit_once('.').map_or(key, |(section, _)| section),
            self.files_with(key)?,
        );
        files.iter().try_for_each(|file| {
            self.change(&["--file", file.as_str(), "--remove-section", section])
        })?;
        Ok(!files.is_empty())
    }

    fn change(self, args: &[&str]) -> Result<()> {
        Git::at(self.dir())
            .run(&[&["config"], args].concat())
            .map(drop)
    }
}

/// A regex that matches only `key`. Dots must be the only special characters in the key.
fn exactly(key: &str) -> String {
    format!("^{}$", key.to_lowercase().replace('.', r"\."))
}
