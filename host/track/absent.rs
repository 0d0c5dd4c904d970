//! What a repository has, but its working tree lacks. Most checkouts have neither kind, so each function
//! begins with a look at one file.

use anyhow::Result;
use bstr::ByteSlice;
use camino::Utf8Path;

use crate::checkout::names;
use crate::git::{Git, Repository};

/// The submodules that are not checked out, at any depth. Paths are relative to `top`.
pub fn submodules(top: &Utf8Path) -> Vec<String> {
    let mut absent = Vec::new();
    for path in declared_submodules(top) {
        let folder = top.join(&path);
        // Git keeps an empty folder for such a submodule.
        if folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
        {
            absent.push(path);
        } else if folder.join(".git").exists()
            && folder.canonicalize().is_ok_and(|real| real == folder)
        {
            absent.extend(
                submodules(&folder)
                    .into_iter()
                    .map(|inner| format!("{path}/{inner}")),
            );
        }
    }
    absent
}

/// Reads `.gitmodules` as git writes it, since starting git would cost each question a third more.
fn declared_submodules(top: &Utf8Path) -> Vec<String> {
    let file = top.join(".gitmodules");
    if !file.is_file() {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for line in std::fs::read(file).unwrap_or_default().lines() {
        let Some((key, value)) = line.split_once_str("=") else {
            continue;
        };
        let path = value
            .trim()
            .to_str_lossy()
            .trim_matches(['"', '/'])
            .to_owned();
        let stays_inside = path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        if key.trim().eq_ignore_ascii_case(b"path") && stays_inside {
            paths.push(path);
        }
    }
    paths
}

/// The topmost files and folders that a sparse checkout leaves out. Paths are relative to its top.
pub fn outside_sparse_checkout(checkout: &Repository) -> Result<Vec<String>> {
    if !checkout.git_dir.join("info/sparse-checkout").exists() {
        return Ok(Vec::new());
    }
    let mut absent: Vec<String> = Vec::new();
    for entry in Git::in_dir(&checkout.top)
        .run(&["ls-files", "-z", "-t"])?
        .split(|byte| *byte == 0)
    {
        let Some(name) = entry.strip_prefix(b"S ") else {
            continue;
        };
        let path = names::to_text(name);
        if absent
            .last()
            .is_some_and(|last| crate::paths::is_within(&path, last))
        {
            continue;
        }
        let ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        let is_missing = |part: &&str| {
            checkout
                .top
                .as_std_path()
                .join(names::to_path(part))
                .symlink_metadata()
                .is_err()
        };
        absent.extend(
            ends.map(|end| &path[..end])
                .find(is_missing)
                .map(String::from),
        );
    }
    Ok(absent)
}
