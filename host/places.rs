//! The user's folders, and the variables that move them.

use std::path::Path;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::error::problem;

const VARIABLES: [&str; 4] =
    ["CODEINDEX_SYNC_CONFIG", "CODEINDEX_SYNC_STATE", "CODEINDEX_SYNC_CACHE", "CODEINDEX_SYNC_ROOT"];

/// False for anything but a folder that can be read.
pub fn has_entries(folder: impl AsRef<Path>) -> bool {
    folder.as_ref().read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

pub fn home() -> Result<Utf8PathBuf> {
    utf8(std::env::home_dir().ok_or_else(|| problem("there is no home folder", "set HOME"))?)
}

pub fn config_file() -> Result<Utf8PathBuf> {
    let chosen = from_variable("CODEINDEX_SYNC_CONFIG")?;
    chosen.map_or_else(|| Ok(home()?.join(".config/codeindex-sync/config.json")), Ok)
}

pub fn is_config_named() -> bool {
    std::env::var_os("CODEINDEX_SYNC_CONFIG").is_some_and(|path| !path.is_empty())
}

pub fn state_dir() -> Result<Utf8PathBuf> {
    let chosen = from_variable("CODEINDEX_SYNC_STATE")?;
    chosen.map_or_else(|| Ok(home()?.join(".local/state/codeindex-sync")), Ok)
}

/// The variables that have moved our files, which hooks and timers must be given.
pub fn moved() -> Result<Vec<(&'static str, Utf8PathBuf)>> {
    let set = |name| Some(from_variable(name).transpose()?.map(|path| (name, path)));
    VARIABLES.into_iter().filter(|name| *name != "CODEINDEX_SYNC_ROOT").filter_map(set).collect()
}

/// Stops holding the current folder, unless one of our variables names a path relative to it.
pub fn leave_current_dir() -> Result<()> {
    let is_relative = |name| std::env::var(name).is_ok_and(|path| !path.is_empty() && expand(&path).is_relative());
    if !VARIABLES.into_iter().any(is_relative) {
        std::env::set_current_dir("/").context("cannot change to /")?;
    }
    Ok(())
}

/// The absolute path in a variable, unless that is unset or empty.
pub fn from_variable(name: &str) -> Result<Option<Utf8PathBuf>> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| absolute(&expand(utf8(value.into())?.as_str()))).transpose()
}

/// Expands a leading `~`.
pub fn expand(path: &str) -> Utf8PathBuf {
    shellexpand::tilde(path).into_owned().into()
}

pub fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    utf8(std::path::absolute(path).with_context(|| format!("cannot resolve \"{path}\""))?)
}

/// A command typed in a shell, as it must be named from the empty folder that servers start in.
pub fn program(command: &str) -> Result<String> {
    Ok(if command.contains('/') { absolute(&expand(command))?.into() } else { command.into() })
}

/// With symlinks resolved, as far as it exists.
pub fn real(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| lexical(path))
}

/// Without `.`, `..` or a trailing slash, and without looking at the disk.
pub fn lexical(path: &Utf8Path) -> Utf8PathBuf {
    let mut clean = Utf8PathBuf::new();
    for part in path.components() {
        match part {
            camino::Utf8Component::CurDir => {}
            camino::Utf8Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            _ => clean.push(part),
        }
    }
    clean
}

pub fn utf8(path: std::path::PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path)
        .map_err(|path| problem(format!("the path {} is not valid UTF-8", path.display()), "rename that folder"))
}
