//! Files that are private to the user, and replaced whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// How the name of a file begins while it is being written.
pub(super) const TEMPORARY: &str = ".tmp-codeindex-sync-";
/// The modes of new files, before the umask.
pub const PRIVATE: u32 = 0o600;
pub const ORDINARY: u32 = 0o666;
pub const EXECUTABLE: u32 = 0o755;
/// The extension of a damaged file that was set aside.
pub(super) const DAMAGED: &str = "damaged";

/// A value that is stored as JSON, in a file or a folder that is named after its `key`.
pub trait Keyed: DeserializeOwned {
    fn key(&self) -> String;
}

pub fn create_dir(dir: &Utf8Path) -> Result<()> {
    let created = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir);
    created.with_context(|| format!("cannot create {dir}"))
}

/// Creates the folder, or closes an existing one to other users.
pub fn make_private(dir: &Utf8Path) -> Result<()> {
    create_dir(dir)?;
    fs::set_permissions(dir, fs::Permissions::from_mode(0o700))
        .with_context(|| format!("cannot make {dir} private"))
}

pub fn write(path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Lets `fill` write a file aside, then renames it into place.
pub fn replace(path: &Utf8Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<()> {
    replace_from(path.parent().context("a file needs a folder")?, path, fill)
}

/// Like `replace`, but the temporary file is made in `dir`.
pub fn replace_from(
    dir: &Utf8Path,
    path: &Utf8Path,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    create_dir(dir)?;
    fill_and_rename(locked_temporary(dir), path, fill)
}

/// Like `replace`, for a file of the user's own. A file that exists keeps its mode. A new one gets
/// `new_mode`, less the umask.
pub fn replace_for_user(
    path: &Utf8Path,
    new_mode: u32,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    let dir = path.parent().context("a file needs a folder")?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}"))?;
    let existing = path.metadata().ok().map(|meta| meta.permissions());
    let first_mode = if existing.is_some() {
        PRIVATE
    } else {
        new_mode
    };
    fill_and_rename(locked_temporary_with_mode(dir, first_mode), path, |file| {
        fill(file)?;
        existing.map_or(Ok(()), |permissions| file.set_permissions(permissions))
    })
}

fn fill_and_rename(
    temporary: io::Result<NamedTempFile>,
    path: &Utf8Path,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    let written = temporary.and_then(|mut aside| {
        fill(aside.as_file_mut())?;
        Ok(aside.persist(path)?)
    });
    written
        .map(drop)
        .with_context(|| format!("cannot write {path}"))
}

/// Makes a temporary file, and locks it so that `leftovers::sweep` spares it.
pub fn locked_temporary(dir: &Utf8Path) -> io::Result<NamedTempFile> {
    locked_temporary_with_mode(dir, PRIVATE)
}

fn locked_temporary_with_mode(dir: &Utf8Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let permissions = fs::Permissions::from_mode(mode);
        let aside = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .permissions(permissions)
            .tempfile_in(dir)?;
        // A failure is ignored: on a file system without locks, a sweep cannot lock the file either.
        let _ = aside.as_file().lock();
        if aside.as_file().metadata()?.nlink() > 0 {
            return Ok(aside);
        }
    }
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

pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Result<Option<T>> {
    read_or_set_aside(path, |bytes| {
        serde_json::from_slice(bytes).map_err(|error| error.to_string())
    })
}

/// Reads a `Keyed` value. One whose key does not fit its path counts as damaged, since no update
/// would ever reach that file.
pub fn read_keyed<T: Keyed>(path: &Utf8Path) -> Result<Option<T>> {
    read_or_set_aside(path, |bytes| {
        let value: T = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        let key = value.key();
        let is_its_name = |name: &str| {
            name.strip_prefix(&key)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        path.iter()
            .rev()
            .take(2)
            .any(is_its_name)
            .then_some(value)
            .ok_or("its content does not fit its name".into())
    })
}

/// A damaged file is set aside and logged, so that it cannot block everything else for good.
fn read_or_set_aside<T>(
    path: &Utf8Path,
    parse: impl Fn(&[u8]) -> Result<T, String>,
) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    parse(&bytes).map(Some).or_else(|fault| {
        let aside = path.with_extension(DAMAGED);
        unless_missing(fs::rename(path, &aside))
            .with_context(|| format!("{path} is damaged: {fault}"))?;
        crate::log::event(
            "error",
            format!("{path} is damaged ({fault}); moved to {aside}"),
        );
        Ok(None)
    })
}

pub fn was_set_aside(path: &Utf8Path) -> bool {
    path.with_extension(DAMAGED).exists()
}

/// Deletes the damaged copy of `path`. Call this once the file has been written anew.
pub fn remove_set_aside(path: &Utf8Path) -> Result<()> {
    remove(&path.with_extension(DAMAGED))
}

/// Reads every JSON file in `dir`. Damaged ones are set aside and left out.
pub fn read_all_keyed<T: Keyed>(dir: &Utf8Path) -> Result<Vec<T>> {
    list(dir, ".json")?
        .iter()
        .filter_map(|path| read_keyed(path).transpose())
        .collect()
}

/// The entries of `dir` whose names end in `suffix`, sorted. Empty if `dir` is missing.
pub fn list(dir: &Utf8Path, suffix: &str) -> Result<Vec<Utf8PathBuf>> {
    let entries =
        unless_missing(dir.read_dir_utf8()).with_context(|| format!("cannot list {dir}"))?;
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.into_path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.as_str().ends_with(suffix))
        .collect();
    paths.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    Ok(paths)
}

pub fn remove(path: &Utf8Path) -> Result<()> {
    unless_missing(fs::remove_file(path))
        .map(drop)
        .with_context(|| format!("cannot delete {path}"))
}

pub fn remove_dir(dir: &Utf8Path) -> Result<()> {
    unless_missing(fs::remove_dir_all(dir))
        .map(drop)
        .with_context(|| format!("cannot delete {dir}"))
}
