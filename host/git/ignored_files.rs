//! Checks whether a worktree's ignored files are safe to delete. `git worktree remove` deletes them
//! without a warning, though they may include `.env` files, notes and databases.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::Utf8Path;
use walkdir::{DirEntry, WalkDir};

use super::Git;
use crate::checksum;

/// The names of folders that only tools write to.
const CACHE_FOLDER_NAMES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".dart_tool",
    ".zig-cache",
];
/// The files that tools create to mark a folder as generated.
const CACHE_MARKER_FILES: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

/// The names of build output folders, each with the build files of the tools that write to it.
/// A person may also name a folder `build`, so a folder counts as output only if one of its build
/// files is next to it.
const OUTPUT_FOLDERS: [(&str, &[&str]); 4] = [
    ("target", &["Cargo.toml", "pom.xml", "build.sbt"]),
    (
        "build",
        &[
            "build.gradle",
            "build.gradle.kts",
            "package.json",
            "pyproject.toml",
            "setup.py",
        ],
    ),
    ("dist", &["package.json", "pyproject.toml", "setup.py"]),
    ("_build", &["mix.exs", "dune-project"]),
];

/// Files with these extensions or names count as generated in any folder.
const GENERATED_EXTENSIONS: &[&str] = &["o", "pyc", "pyo", "class", "rlib", "rmeta", "tsbuildinfo"];
const GENERATED_FILE_NAMES: &[&str] = &[".DS_Store", ".eslintcache"];

/// The extensions of keys and databases. Builds do not write such files, so a person put them
/// there, even if they are in an output folder.
const USER_DATA_EXTENSIONS: &[&str] = &[
    "env", "pem", "key", "p12", "jks", "keystore", "db", "sqlite", "sqlite3",
];

/// Looks for an ignored file in `worktree` that may be impossible to recreate: a file that is not
/// known to be generated, and that has no identical copy in `main_worktree`.
///
/// Returns the first such file, relative to `worktree`, or `None` if all ignored files can be
/// deleted.
pub fn find_irreplaceable(
    worktree: &Utf8Path,
    main_worktree: &Utf8Path,
) -> Result<Option<PathBuf>> {
    let listing = Git::in_dir(worktree).run(&[
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ])?;

    for ignored_path in listing.split(|&byte| byte == 0) {
        if ignored_path.is_empty() {
            continue;
        }
        let walk_root = worktree.as_std_path().join(OsStr::from_bytes(ignored_path));
        let entries = WalkDir::new(walk_root)
            .follow_root_links(false)
            .into_iter()
            .filter_entry(|entry| !is_folder_without_user_files(entry));

        for entry in entries {
            let entry = entry.with_context(|| format!("cannot list the files in {worktree}"))?;
            let relative_path = entry.path().strip_prefix(worktree)?;
            // Only regular files hold data, unlike symlinks and sockets.
            if !entry.file_type().is_file() || is_generated(worktree.as_std_path(), relative_path) {
                continue;
            }

            let copy_in_main = main_worktree.as_std_path().join(relative_path);
            if !is_identical_copy(entry.path(), &copy_in_main) {
                return Ok(Some(relative_path.into()));
            }
        }
    }
    Ok(None)
}

/// Returns whether the entry is a folder that only tools write to, so that the walk can skip it.
fn is_folder_without_user_files(entry: &DirEntry) -> bool {
    if !entry.file_type().is_dir() {
        return false;
    }
    let folder = entry.path();
    if has_cache_folder_name(folder) {
        return true;
    }

    // People and deployment tools put private keys near the top of a virtual environment or a build
    // folder. So given `.venv/pyvenv.cfg`, the walk enters `.venv` and `.venv/lib`. It skips
    // `.venv/lib/python3`, since any key that deep belongs to a package.
    let grandparent = folder.ancestors().nth(2);
    grandparent.is_some_and(has_cache_marker_file)
}

fn is_cache_folder(folder: &Path) -> bool {
    has_cache_folder_name(folder) || has_cache_marker_file(folder)
}

fn has_cache_folder_name(folder: &Path) -> bool {
    has_name_in(folder, CACHE_FOLDER_NAMES) || has_extension_in(folder, &["egg-info"])
}

fn has_cache_marker_file(folder: &Path) -> bool {
    CACHE_MARKER_FILES
        .iter()
        .any(|marker| folder.join(marker).is_file())
}

/// Returns whether a tool is known to generate `file`, which is relative to `worktree`. A file in a
/// cache or output folder counts as generated, unless its name suggests a secret or a database.
fn is_generated(worktree: &Path, file: &Path) -> bool {
    if has_extension_in(file, GENERATED_EXTENSIONS) || has_name_in(file, GENERATED_FILE_NAMES) {
        return true;
    }
    if has_extension_in(file, USER_DATA_EXTENSIONS)
        || file.file_name().is_some_and(is_secret_file_name)
    {
        return false;
    }

    for relative_folder in file.ancestors().skip(1) {
        // The last ancestor is empty, and stands for the worktree itself.
        if relative_folder.as_os_str().is_empty() {
            break;
        }
        let folder = worktree.join(relative_folder);
        if is_cache_folder(&folder) || is_output_folder(&folder) {
            return true;
        }
    }
    false
}

/// Returns whether a file's name suggests that the file holds secrets.
fn is_secret_file_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    if name.starts_with(".env") {
        return true;
    }

    let is_data_file = [".json", ".yaml", ".yml", ".toml", ".txt"]
        .iter()
        .any(|extension| name.ends_with(extension));
    let mentions_secret = ["key", "secret", "credential"]
        .iter()
        .any(|word| name.contains(word));
    is_data_file && mentions_secret
}

/// Returns whether `folder` is one of the `OUTPUT_FOLDERS`, and has a matching build file next to
/// it.
fn is_output_folder(folder: &Path) -> bool {
    for (folder_name, build_files) in OUTPUT_FOLDERS {
        if folder.ends_with(folder_name) {
            return build_files
                .iter()
                .any(|build_file| folder.with_file_name(build_file).is_file());
        }
    }
    false
}

/// Returns whether `copy` is a separate file with the same content as `file`.
fn is_identical_copy(file: &Path, copy: &Path) -> bool {
    // A path with a symlink in it does not count, since the symlink may lead back into the
    // worktree.
    let has_no_symlink = copy.canonicalize().is_ok_and(|real_path| real_path == copy);
    if !has_no_symlink {
        return false;
    }
    if regular_file_size(file) != regular_file_size(copy) {
        return false;
    }

    let Some(expected_checksum) = file_checksum(file) else {
        // A file that cannot be read is not known to have a copy.
        return false;
    };
    file_checksum(copy) == Some(expected_checksum)
}

/// Returns the file's size, or `None` if the path is not a regular file.
fn regular_file_size(path: &Path) -> Option<u64> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Some(metadata.len()),
        _ => None,
    }
}

/// Returns the checksum of the file's content, or `None` if the file cannot be read.
fn file_checksum(path: &Path) -> Option<u64> {
    let file = File::open(path).ok()?;
    checksum::from_reader(file).ok()
}

fn has_name_in(path: &Path, names: &[&str]) -> bool {
    let name = path.file_name().and_then(OsStr::to_str);
    name.is_some_and(|name| names.contains(&name))
}

fn has_extension_in(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().and_then(OsStr::to_str);
    extension.is_some_and(|extension| extensions.contains(&extension))
}
