//! Files that are private to the user, and replaced whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn create_dir(dir: &Utf8Path) -> Result<()> {
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(dir);
    created.with_context(|| format!("cannot create {dir}"))
}

/// Creates the folder, or closes an existing one to other users.
pub fn make_private(dir: &Utf8Path) -> Result<()> {
    create_dir(dir)?;
    fs::set_permissions(dir, fs::Permissions::from_mode(0o700)).with_context(|| format!("cannot make {dir} private"))
}

pub fn write(path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Lets `fill` write a file aside, then renames it into place.
pub fn replace(path: &Utf8Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<()> {
    let dir = path.parent().context("a file needs a folder")?;
    create_dir(dir)?;
    let written = tempfile::NamedTempFile::new_in(dir).and_then(|mut aside| {
        fill(aside.as_file_mut())?;
        Ok(aside.persist(path)?)
    });
    written.map(drop).with_context(|| format!("cannot write {path}"))
}

pub fn write_json(path: &Utf8Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn read(path: &Utf8Path) -> Result<Option<Vec<u8>>> {
    unless_missing(fs::read(path)).with_context(|| format!("cannot read {path}"))
}

/// A damaged file is set aside and logged, so that it cannot block everything else for good.
pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    serde_json::from_slice(&bytes).map(Some).or_else(|error| {
        let aside = path.with_extension("damaged");
        unless_missing(fs::rename(path, &aside)).with_context(|| format!("{path} is damaged: {error}"))?;
        crate::log::event("error", format!("{path} is damaged ({error}); moved to {aside}"));
        Ok(None)
    })
}

/// Every readable file in `dir` whose name ends in `suffix`.
pub fn read_all_json<T: DeserializeOwned>(dir: &Utf8Path, suffix: &str) -> Result<Vec<T>> {
    list(dir, suffix)?.iter().filter_map(|path| read_json(path).transpose()).collect()
}

/// The entries of `dir` whose names end in `suffix`, sorted. None if it is missing.
pub fn list(dir: &Utf8Path, suffix: &str) -> Result<Vec<Utf8PathBuf>> {
    let entries = unless_missing(dir.read_dir_utf8()).with_context(|| format!("cannot list {dir}"))?;
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.into_path());
    let mut paths: Vec<_> = paths.filter(|path| path.as_str().ends_with(suffix)).collect();
    paths.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    Ok(paths)
}

pub fn remove(path: &Utf8Path) -> Result<()> {
    unless_missing(fs::remove_file(path)).map(drop).with_context(|| format!("cannot delete {path}"))
}

pub fn remove_dir(dir: &Utf8Path) -> Result<()> {
    unless_missing(fs::remove_dir_all(dir)).map(drop).with_context(|| format!("cannot delete {dir}"))
}
