//! Helpers that resolve, normalize and compare paths.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::error::problem;

/// Returns whether `folder` is a readable folder that is not empty.
pub fn has_entries(folder: impl AsRef<Path>) -> bool {
    match folder.as_ref().read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => false,
    }
}

/// Returns the user's home folder.
pub fn home_dir() -> Result<Utf8PathBuf> {
    let Some(home) = std::env::home_dir() else {
        return Err(problem("there is no home folder", "set HOME"));
    };
    to_utf8(home)
}

/// Returns whether `folder` is the user's home folder or one of its ancestors. The symlinks in
/// `folder` must already be resolved.
pub fn is_home_or_above(folder: &Utf8Path) -> bool {
    // `/` counts even if the home folder is unknown.
    if folder == "/" {
        return true;
    }
    home_dir().is_ok_and(|home| resolve_symlinks(&home).starts_with(folder))
}

/// Replaces a leading `~` with the home folder.
pub fn expand_tilde(path: &str) -> Utf8PathBuf {
    shellexpand::tilde(path).into_owned().into()
}

/// Makes a path absolute, starting from the current folder. Symlinks are not resolved.
pub fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let absolute_path =
        std::path::absolute(path).with_context(|| format!("cannot resolve \"{path}\""))?;
    to_utf8(absolute_path)
}

/// Makes an MCP server's command absolute if it is a path, because the server is not started in the
/// current folder. A name without a slash is returned unchanged.
pub fn resolve_command(command: &str) -> Result<String> {
    if !command.contains('/') {
        return Ok(command.into());
    }
    let absolute_path = absolute(&expand_tilde(command))?;
    Ok(absolute_path.into())
}

/// Returns the absolute path, with its symlinks resolved. If that fails, as it does for a path that
/// does not exist, the path is only normalized.
pub fn resolve_symlinks(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| normalize(path))
}

/// Joins a path that the user typed to the folder `base`, and resolves its symlinks. Fails if the
/// path does not exist.
pub fn resolve_existing(base: &Utf8Path, path: &Utf8Path) -> Result<Utf8PathBuf> {
    match base.join(path).canonicalize() {
        Ok(real_path) => to_utf8(real_path),
        Err(error) => Err(problem(
            format!("{path}: {error}"),
            "name a file or folder that exists",
        )),
    }
}

/// Like `resolve_existing`, for a path that may exist only at some commit. Symlinks are resolved in
/// the folders that exist. Returns the path, and the innermost of those folders.
pub fn resolve_possibly_missing(
    base: &Utf8Path,
    path: &Utf8Path,
) -> Result<(Utf8PathBuf, Utf8PathBuf)> {
    let full_path = absolute(&base.join(path))?;
    let folder = nearest_folder(&full_path);
    let real_folder = resolve_symlinks(folder);
    let real_path = normalize(&real_folder.join(full_path.strip_prefix(folder)?));
    Ok((real_path, real_folder))
}

/// Returns the innermost folder on disk at or above the absolute `path`.
pub fn nearest_folder(path: &Utf8Path) -> &Utf8Path {
    let folder = path.ancestors().find(|ancestor| ancestor.is_dir());
    folder.unwrap_or(Utf8Path::new("/"))
}

/// Simplifies a path without accessing the disk: `./a/b/../c/` becomes `a/c`. A `..` with no name
/// before it stays, as in `../a`.
pub fn normalize(path: &Utf8Path) -> Utf8PathBuf {
    let mut normalized = Utf8PathBuf::new();
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            // A `..` cancels the name before it.
            Utf8Component::ParentDir if normalized.file_name().is_some() => {
                normalized.pop();
            }
            _ => normalized.push(component),
        }
    }
    normalized
}

/// Converts a path to UTF-8, or fails with an error that names the path.
pub fn to_utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path).map_err(|path| {
        problem(
            format!("the path {} is not valid UTF-8", path.display()),
            "rename that folder",
        )
    })
}

/// Returns the folders that contain a relative path, outermost first: `a` and `a/b` for `a/b/c`.
pub fn parent_folders(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/')
        .map(|(slash_index, _)| &path[..slash_index])
}

/// Returns the prefix that all paths in `folder` start with, such as `src/` for `src`. An empty
/// `folder` means the project's top folder, and gives an empty prefix.
pub fn folder_prefix(folder: &str) -> String {
    if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    }
}

/// Returns whether the relative `path` is `folder` or is inside it. An empty `folder` means the top
/// folder, which contains every path.
pub fn is_within(path: &str, folder: &str) -> bool {
    if folder.is_empty() {
        return true;
    }
    match path.strip_prefix(folder) {
        // `src/a` is within `src`, but `src2` is not.
        Some(suffix) => suffix.is_empty() || suffix.starts_with('/'),
        None => false,
    }
}

/// Returns whether the relative `path` contains, or lies inside, any of `others`.
pub fn overlaps_any(path: &str, others: &[String]) -> bool {
    others
        .iter()
        .any(|other| is_within(path, other) || is_within(other, path))
}

/// Returns `path` relative to the folder `base`. Both must be absolute and normalized.
pub fn relative_to(path: &Utf8Path, base: &Utf8Path) -> Utf8PathBuf {
    let shared_count = path
        .components()
        .zip(base.components())
        .take_while(|(path_component, base_component)| path_component == base_component)
        .count();

    let mut relative_path = Utf8PathBuf::new();
    for _ in base.components().skip(shared_count) {
        relative_path.push("..");
    }
    for component in path.components().skip(shared_count) {
        relative_path.push(component);
    }
    relative_path
}

/// Returns the innermost folder that contains all the absolute `folders`, or `/` if there are none.
pub fn common_ancestor(folders: &[&Utf8Path]) -> Utf8PathBuf {
    if let Some(first) = folders.first() {
        for ancestor in first.ancestors() {
            if folders.iter().all(|folder| folder.starts_with(ancestor)) {
                return ancestor.into();
            }
        }
    }
    "/".into()
}
