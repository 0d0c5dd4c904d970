//! Finds the spelling by which git knows a path.
//!
//! On macOS, and on some Linux file systems, `Src`, `src` and `SRC` are one folder, and an accent may be
//! encoded in two ways. Git keeps a path as it was first added, whatever the disk or a user calls it.

use camino::{Utf8Path, Utf8PathBuf};
use unicode_normalization::UnicodeNormalization;

use super::files::{FileListing, ListedPath};
use super::{Git, Repository};
use crate::paths;

/// Returns whether the checkout's file system takes names that differ only in case for the same.
pub fn ignores_case(checkout: &Repository) -> bool {
    checkout.top.join(".GIT").exists()
}

/// Returns `relative_path`, which starts from the absolute `base`, with its names spelled as git lists them.
pub fn as_listed(base: &Utf8Path, relative_path: &Utf8Path) -> Utf8PathBuf {
    if relative_path == "" {
        return Utf8PathBuf::new();
    }
    let path = base.join(relative_path);
    let Some(checkout) = Repository::find(paths::nearest_folder(&path)) else {
        return relative_path.into();
    };
    let mut path_in_checkout = paths::relative_to(&path, &checkout.top).into_string();
    // On macOS, git lists every name with its accents composed.
    if cfg!(target_os = "macos") {
        path_in_checkout = path_in_checkout.nfc().collect();
    }

    // If git fails, the scan of the project fails too, and says why.
    if ignores_case(&checkout)
        && let Ok(listing) = FileListing::tracked(Git::in_dir(&checkout.top))
    {
        let mut tracked_paths = Vec::new();
        for entry in listing.iter() {
            if let ListedPath::Tracked(bytes) = entry {
                tracked_paths.push(String::from_utf8_lossy(bytes).into_owned());
            }
        }
        path_in_checkout = respell(&path_in_checkout, &tracked_paths);
    }
    let respelled_path = checkout.top.join(path_in_checkout);
    respelled_path.iter().skip(base.iter().count()).collect()
}

/// Returns `path` with each name spelled as in the sorted `tracked_paths`, as far as those have it.
pub fn respell(path: &str, tracked_paths: &[String]) -> String {
    let mut respelled = String::new();
    for name in path.split('/') {
        let prefix = paths::folder_prefix(&respelled);
        let tracked_name = find_tracked_name(name, &prefix, tracked_paths).unwrap_or(name);
        respelled = prefix + tracked_name;
    }
    respelled
}

/// Returns the name that `name` stands for among those that follow `prefix` in the sorted `tracked_paths`.
fn find_tracked_name<'a>(name: &str, prefix: &str, tracked_paths: &'a [String]) -> Option<&'a str> {
    let folded_name = fold(name);
    let mut other_spelling = None;
    let start = tracked_paths.partition_point(|path| path.as_str() < prefix);
    let mut remaining = &tracked_paths[start..];
    while let Some(rest) = remaining.first().and_then(|path| path.strip_prefix(prefix)) {
        let mut tracked_name = rest;
        let mut path_count = 1;
        if let Some((folder_name, _)) = rest.split_once('/') {
            tracked_name = folder_name;
            let folder_prefix = format!("{prefix}{folder_name}/");
            path_count = remaining.partition_point(|path| path.starts_with(&folder_prefix));
        }

        // Git may track both spellings, if they were added on another system.
        if tracked_name == name {
            return Some(tracked_name);
        }
        if other_spelling.is_none() && fold(tracked_name) == folded_name {
            other_spelling = Some(tracked_name);
        }
        remaining = &remaining[path_count..];
    }
    other_spelling
}

fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    name.to_lowercase().nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_takes_the_spelling_that_git_tracks() {
        let tracked_paths = [
            "Both/a",
            "both/b",
            "caf\u{e9}/Menu",
            "src.rs",
            "src/Cart.py",
        ]
        .map(String::from);
        for (path, expected) in [
            ("SRC/cart.py", "src/Cart.py"),
            ("Src/New/File", "src/New/File"),
            ("CAFE\u{301}/menu", "caf\u{e9}/Menu"),
            ("both/B", "both/b"),
            ("Both/A", "Both/a"),
            ("sr", "sr"),
            ("", ""),
        ] {
            assert_eq!(respell(path, &tracked_paths), expected);
        }
    }
}
