//! Finds the parts of a repository that are absent from its working tree: submodules that are not
//! checked out, and paths outside a sparse checkout.
//!
//! Most checkouts have neither, so each function first checks for `.gitmodules` or
//! `info/sparse-checkout`, and returns at once if that file is missing.

use anyhow::Result;
use bstr::ByteSlice;
use camino::Utf8Path;

use crate::checkout::names;
use crate::git::{Git, Repository};
use crate::paths;

/// Returns the submodules that are not checked out, at any depth. The paths are relative to `top`.
pub fn submodules(top: &Utf8Path) -> Vec<String> {
    let mut absent_paths = Vec::new();
    for path in declared_submodules(top) {
        let folder = top.join(&path);
        if is_empty_folder(&folder) {
            // Git keeps an empty folder for a submodule that is not checked out.
            absent_paths.push(path);
        } else if folder.join(".git").exists() && is_canonical(&folder) {
            // The submodule is checked out, but its own submodules may not be. `is_canonical` rules
            // out a symlink, which could lead out of the checkout or into a loop.
            for inner_path in submodules(&folder) {
                absent_paths.push(format!("{path}/{inner_path}"));
            }
        }
    }
    absent_paths
}

fn is_empty_folder(path: &Utf8Path) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => false,
    }
}

/// Returns whether `path` exists and leads through no symlink.
fn is_canonical(path: &Utf8Path) -> bool {
    path.canonicalize()
        .is_ok_and(|canonical| canonical == path.as_std_path())
}

/// Returns the submodule paths in `.gitmodules`, except any that could lead outside `top`.
///
/// This parses only the syntax that git itself writes. Running git to parse the file would make
/// each query a third slower.
fn declared_submodules(top: &Utf8Path) -> Vec<String> {
    let gitmodules_file = top.join(".gitmodules");
    if !gitmodules_file.is_file() {
        return Vec::new();
    }
    let Ok(content) = std::fs::read(gitmodules_file) else {
        return Vec::new();
    };

    let mut submodule_paths = Vec::new();
    for line in content.lines() {
        let Some((key, value)) = line.split_once_str("=") else {
            continue;
        };
        if !key.trim().eq_ignore_ascii_case(b"path") {
            continue;
        }
        let value = value.trim().to_str_lossy();
        let path = value.trim_matches(['"', '/']);
        let stays_inside = path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        if stays_inside {
            submodule_paths.push(path.to_owned());
        }
    }
    submodule_paths
}

/// Returns the topmost files and folders that a sparse checkout leaves out. The paths are relative
/// to the checkout's top level.
pub fn outside_sparse_checkout(checkout: &Repository) -> Result<Vec<String>> {
    if !checkout.git_dir.join("info/sparse-checkout").exists() {
        return Ok(Vec::new());
    }
    let listing = Git::in_dir(&checkout.top).run(&["ls-files", "-z", "-t"])?;

    let mut absent_paths: Vec<String> = Vec::new();
    for entry in listing.split(|byte| *byte == 0) {
        // `ls-files -t` tags a file with `S` if it has the skip-worktree bit, which a sparse
        // checkout sets on the files that it leaves out.
        let Some(name) = entry.strip_prefix(b"S ") else {
            continue;
        };
        let path = names::to_text(name);
        // The listing is sorted, so the files of a missing folder follow one another.
        if let Some(last_absent_path) = absent_paths.last()
            && paths::is_within(&path, last_absent_path)
        {
            continue;
        }
        // A user can also set the bit on a file that exists, which is then not absent.
        if let Some(missing_path) = topmost_missing_path(&checkout.top, &path) {
            absent_paths.push(missing_path.to_owned());
        }
    }
    Ok(absent_paths)
}

/// For the path `a/b/c`, returns the first of `a`, `a/b` and `a/b/c` that is missing from `top`.
fn topmost_missing_path<'a>(top: &Utf8Path, path: &'a str) -> Option<&'a str> {
    for (slash_index, _) in path.match_indices('/') {
        let folder = &path[..slash_index];
        if is_missing(top, folder) {
            return Some(folder);
        }
    }
    if is_missing(top, path) {
        return Some(path);
    }
    None
}

fn is_missing(top: &Utf8Path, path: &str) -> bool {
    let full_path = top.as_std_path().join(names::to_path(path));
    full_path.symlink_metadata().is_err()
}
