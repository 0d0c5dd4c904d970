//! Git's config, at the two levels that we install into.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::places;

#[derive(Clone, Copy)]
pub enum Settings<'a> {
    Global,
    /// Of the repository at this top level.
    Local(&'a Utf8Path),
}

impl Settings<'_> {
    fn dir(&self) -> &Utf8Path {
        match self {
            Settings::Global => "/".as_ref(),
            Settings::Local(top) => top,
        }
    }

    fn level(self) -> &'static str {
        if matches!(self, Settings::Global) { "--global" } else { "--local" }
    }

    fn read(self, args: &[&str]) -> Result<Option<String>> {
        let args = [&["config", "--null"], args].concat();
        let output = super::attempt(self.dir(), &args)?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        let value = super::succeeded(self.dir(), &args, output)?;
        Ok(Some(String::from_utf8_lossy(&value).trim_end_matches('\0').into()))
    }

    /// As it is written in this level's own file.
    pub fn own(self, key: &str) -> Result<Option<String>> {
        self.read(&[self.level(), "--get", key])
    }

    /// What git goes by, from any level or include, as a `path` or a `bool`.
    pub fn effective(self, key: &str, kind: &str) -> Result<Option<String>> {
        self.read(&["--type", kind, "--get", key])
    }

    /// Every key that matches the regex and its value, from any level or include.
    pub fn matching(self, keys: &str) -> Result<Vec<(String, String)>> {
        let listing = self.read(&["--get-regexp", keys])?.unwrap_or_default();
        let entries = listing.split('\0').filter_map(|entry| entry.split_once('\n'));
        Ok(entries.map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// A file that sets `key` in some repositories, by an `includeIf` that our own value comes after.
    pub fn overridden_include(self, key: &str) -> Result<Option<Utf8PathBuf>> {
        let wanted = format!(r"^(includeif\..*\.path|{})$", regex::escape(&key.to_lowercase()));
        let args = ["--global", "--show-origin", "--get-regexp", &wanted];
        let listing = if let Settings::Global = self { self.read(&args)?.unwrap_or_default() } else { String::new() };
        for [origin, entry] in listing.split('\0').collect::<Vec<_>>().as_chunks().0 {
            let Some((_, path)) = entry.split_once('\n').filter(|(name, _)| name.starts_with("includeif.")) else {
                break;
            };
            let file = Utf8Path::new(origin.trim_start_matches("file:")).with_file_name("").join(places::expand(path));
            if self.read(&["--file", file.as_str(), "--includes", "--get", key])?.is_some() {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// None unsets it.
    pub fn set(self, key: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.change(&["--replace-all", key, value]),
            None if self.own(key)?.is_some() => self.change(&["--unset-all", key]),
            None => Ok(()),
        }
    }

    pub fn remove_section(self, name: &str) -> Result<()> {
        self.change(&["--remove-section", name])
    }

    fn change(self, args: &[&str]) -> Result<()> {
        super::run(self.dir(), &[&["config", self.level()], args].concat()).map(drop)
    }
}

/// Such as (2, 54).
pub fn version() -> Result<(u32, u32)> {
    let text = super::text("/".as_ref(), &["version"])?;
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}
