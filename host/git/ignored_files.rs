//! Whether a worktree's ignored files can go with it. Git would delete them without a word, though they
//! include `.env` files, notes and databases.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::Git;

/// Folders that only a tool fills.
const CACHE_FOLDERS: &str = "node_modules __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox .nox .gradle .next \
    .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache";
/// A tool puts one of these into the folder that it fills.
const CACHE_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
/// People use these names too, so each counts only beside the build file of a tool that writes there.
const OUTPUT_FOLDERS: [(&str, &str); 4] = [
    ("target", "Cargo.toml pom.xml build.sbt"),
    (
        "build",
        "build.gradle build.gradle.kts package.json pyproject.toml setup.py",
    ),
    ("dist", "package.json pyproject.toml setup.py"),
    ("_build", "mix.exs dune-project"),
];
const OUTPUT_EXTENSIONS: &str = "o pyc pyo class rlib rmeta tsbuildinfo";
/// No build writes such a file into an output folder, so someone has put it there.
const PRECIOUS_EXTENSIONS: &str = "env pem key p12 jks keystore db sqlite sqlite3";

/// An ignored file in the worktree that the `main` checkout does not have too, and that no build is known
/// to make again. It is relative to the worktree.
pub fn find_irreplaceable(worktree: &Utf8Path, main: &Utf8Path) -> Result<Option<PathBuf>> {
    let listing = Git::at(worktree).run(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;
    for name in listing
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
    {
        let start = worktree.as_std_path().join(OsStr::from_bytes(name));
        let walk = walkdir::WalkDir::new(start)
            .follow_root_links(false)
            .into_iter();
        for entry in walk.filter_entry(|entry| {
            !(entry.file_type().is_dir() && holds_nothing_of_the_user(entry.path()))
        }) {
            let entry = entry.with_context(|| format!("cannot tell what {worktree} holds"))?;
            let relative = entry.path().strip_prefix(worktree)?;
            // A symlink or a socket holds no data.
            if entry.file_type().is_file()
                && !is_build_output(worktree.as_ref(), relative)
                && !has_same_content(entry.path(), &main.as_std_path().join(relative))
            {
                return Ok(Some(relative.into()));
            }
        }
    }
    Ok(None)
}

/// People and deployment tools put keys near the top of a virtual environment or a build folder. Those
/// further down came with a package.
fn holds_nothing_of_the_user(folder: &Path) -> bool {
    has_cache_name(folder) || folder.ancestors().nth(2).is_some_and(has_cache_marker)
}

fn is_cache_folder(folder: &Path) -> bool {
    has_cache_name(folder) || has_cache_marker(folder)
}

fn has_cache_name(folder: &Path) -> bool {
    is_listed(folder.file_name(), CACHE_FOLDERS) || is_listed(folder.extension(), "egg-info")
}

fn has_cache_marker(folder: &Path) -> bool {
    CACHE_MARKERS
        .iter()
        .any(|marker| folder.join(marker).is_file())
}

fn is_build_output(worktree: &Path, file: &Path) -> bool {
    if is_listed(file.extension(), OUTPUT_EXTENSIONS)
        || is_listed(file.file_name(), ".DS_Store .eslintcache")
    {
        return true;
    }
    if is_listed(file.extension(), PRECIOUS_EXTENSIONS)
        || file.file_name().is_some_and(has_precious_name)
    {
        return false;
    }
    let mut folders = file.ancestors().skip(1).filter(|folder| *folder != "");
    folders.any(|folder| {
        is_cache_folder(&worktree.join(folder)) || is_output_folder(&worktree.join(folder))
    })
}

fn has_precious_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let is_data = [".json", ".yaml", ".yml", ".toml", ".txt"]
        .iter()
        .any(|end| name.ends_with(end));
    name.starts_with(".env")
        || (is_data
            && ["key", "secret", "credential"]
                .iter()
                .any(|word| name.contains(word)))
}

fn is_output_folder(folder: &Path) -> bool {
    let Some((_, build_files)) = OUTPUT_FOLDERS
        .iter()
        .find(|(name, _)| folder.ends_with(name))
    else {
        return false;
    };
    build_files
        .split(' ')
        .any(|name| folder.with_file_name(name).is_file())
}

/// The copy must be a file of its own: a symlink may lead back into the worktree.
fn has_same_content(file: &Path, copy: &Path) -> bool {
    let is_own_file = copy.canonicalize().is_ok_and(|real| real == copy);
    let checksum = |path: &Path| {
        std::fs::File::open(path)
            .and_then(crate::checksum::from_reader)
            .ok()
    };
    let size = |path: &Path| {
        path.metadata()
            .ok()
            .filter(|meta| meta.is_file())
            .map(|meta| meta.len())
    };
    is_own_file
        && size(file) == size(copy)
        && checksum(file).is_some_and(|sum| Some(sum) == checksum(copy))
}

fn is_listed(name: Option<&OsStr>, list: &str) -> bool {
    name.is_some_and(|name| list.split_whitespace().any(|listed| name == listed))
}
