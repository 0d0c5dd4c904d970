//! Resolving and tidying paths.

use std::path::Path;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::error::problem;

/// Whether this is a readable folder with anything in it.
pub fn has_entries(folder: impl AsRef<Path>) -> bool {
    folder
        .as_ref()
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}

pub fn home() -> Result<Utf8PathBuf> {
    utf8(std::env::home_dir().ok_or_else(|| problem("there is no home folder", "set HOME"))?)
}

/// `folder` has its symlinks resolved.
pub fn is_home_or_above(folder: &Utf8Path) -> bool {
    folder == "/" || home().is_ok_and(|home| real(&home).starts_with(folder))
}

/// Expands a leading `~`.
pub fn expand(path: &str) -> Utf8PathBuf {
    shellexpand::tilde(path).into_owned().into()
}

pub fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    utf8(std::path::absolute(path).with_context(|| format!("cannot resolve \"{path}\""))?)
}

/// Makes a command absolute if it is a path, since servers start in an empty folder. A bare name
/// stays as it is.
pub fn program(command: &str) -> Result<String> {
    Ok(if command.contains('/') {
        absolute(&expand(command))?.into()
    } else {
        command.into()
    })
}

/// The path with its symlinks resolved or, if it does not exist, just tidied.
pub fn real(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| lexical(path))
}

/// A path that the user typed, taken from the folder `base` and with its symlinks resolved. It must exist.
pub fn existing(base: &Utf8Path, path: &Utf8Path) -> Result<Utf8PathBuf> {
    let missing = |error| {
        problem(
            format!("{path}: {error}"),
            "name a file or folder that exists",
        )
    };
    utf8(base.join(path).canonicalize().map_err(missing)?)
}

/// Drops `.`, `..` and a trailing slash, without looking at the disk.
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
    Utf8PathBuf::from_path_buf(path).map_err(|path| {
        problem(
            format!("the path {} is not valid UTF-8", path.display()),
            "rename that folder",
        )
    })
}

/// The folders that lead to a relative path, outermost first.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// What the paths in a folder start with. The empty path is the top folder.
pub fn prefix_of(folder: &str) -> String {
    if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    }
}

/// Whether the relative `path` is `folder` or lies under it. The empty folder holds everything.
pub fn is_within(path: &str, folder: &str) -> bool {
    match path.strip_prefix(folder) {
        Some(rest) => folder.is_empty() || rest.is_empty() || rest.starts_with('/'),
        None => false,
    }
}

/// The way from the folder `base` to `path`. Both are absolute and tidy.
pub fn relative(path: &Utf8Path, base: &Utf8Path) -> Utf8PathBuf {
    let shared = path
        .components()
        .zip(base.components())
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    base.components()
        .skip(shared)
        .map(|_| camino::Utf8Component::ParentDir)
        .chain(path.components().skip(shared))
        .collect()
}
