//! Reads, writes and deletes files, mostly in the state folder.
//!
//! A write is atomic: the content goes into a temporary file, which is then renamed into place. New
//! files and folders are private to the user, except with `replace_user_file`. A JSON file that
//! cannot be parsed is renamed to the extension `.damaged`, and then counts as missing.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// The prefix of a temporary file's name.
pub(super) const TEMP_FILE_PREFIX: &str = ".tmp-codeindex-sync-";
/// The extension that a damaged file is renamed to.
pub(super) const DAMAGED_EXTENSION: &str = "damaged";

// The modes of new files and folders, before the umask is applied.
pub const PRIVATE_MODE: u32 = 0o600;
pub const DEFAULT_MODE: u32 = 0o666;
pub const EXECUTABLE_MODE: u32 = 0o755;
const PRIVATE_DIR_MODE: u32 = 0o700;

/// A value that is stored as JSON, in a file or a folder that is named after the value's key, as
/// in `jobs/<key>.json` or `indexes/<key>/record.json`.
pub trait Keyed: DeserializeOwned {
    fn key(&self) -> String;
}

/// Creates a private folder and its missing parents. An existing folder keeps its mode.
pub fn create_dir(dir: &Utf8Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE_DIR_MODE)
        .create(dir)
        .with_context(|| format!("cannot create {dir}"))
}

/// Creates a private folder, or removes other users' access to an existing folder.
pub fn make_private(dir: &Utf8Path) -> Result<()> {
    create_dir(dir)?;
    fs::set_permissions(dir, fs::Permissions::from_mode(PRIVATE_DIR_MODE))
        .with_context(|| format!("cannot make {dir} private"))
}

/// Atomically replaces the file with `content`. Creates the file and its folder if they are
/// missing.
pub fn write(path: &Utf8Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Atomically replaces the file with `value` as indented JSON.
pub fn write_json(path: &Utf8Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    write(path, json + "\n")
}

/// Calls `write_content` on a temporary file next to `path`, and then renames that file to `path`.
/// Creates the folder if it is missing.
pub fn replace(
    path: &Utf8Path,
    write_content: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    let dir = parent_dir(path)?;
    replace_via_dir(dir, path, write_content)
}

/// Works like `replace`, but creates the temporary file in `temp_dir`. This creates `temp_dir` if
/// it is missing, but not the folder of `path`.
pub fn replace_via_dir(
    temp_dir: &Utf8Path,
    path: &Utf8Path,
    write_content: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    create_dir(temp_dir)?;
    write_and_rename(temp_dir, PRIVATE_MODE, path, write_content)
        .with_context(|| format!("cannot write {path}"))
}

/// Works like `replace`, but for a file that belongs to the user and need not be private. An
/// existing file keeps its mode. A new file gets `new_file_mode`, reduced by the umask.
pub fn replace_user_file(
    path: &Utf8Path,
    new_file_mode: u32,
    write_content: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> Result<()> {
    let dir = parent_dir(path)?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}"))?;

    let result = match path.metadata() {
        // The temporary file stays private until it is complete, and then gets the old file's mode.
        Ok(old_metadata) => write_and_rename(dir, PRIVATE_MODE, path, |file| {
            write_content(file)?;
            file.set_permissions(old_metadata.permissions())
        }),
        // There is no old file to take a mode from.
        Err(_) => write_and_rename(dir, new_file_mode, path, write_content),
    };
    result.with_context(|| format!("cannot write {path}"))
}

/// Returns the target of `file` if that is a symlink, as dotfile managers make it, and `file` itself
/// otherwise. Writing to the target keeps the link.
pub fn path_to_write(file: &Utf8Path) -> Result<Utf8PathBuf> {
    let resolved = crate::paths::resolve_symlinks(file);
    // `resolve_symlinks` does not follow a link whose target is missing.
    if let Ok(missing_target) = resolved.read_link_utf8() {
        // A relative target starts at the link's folder.
        return Ok(parent_dir(&resolved)?.join(missing_target));
    }
    Ok(resolved)
}

fn parent_dir(path: &Utf8Path) -> Result<&Utf8Path> {
    path.parent()
        .with_context(|| format!("cannot write {path}, which has no parent folder"))
}

/// Creates a temporary file with `mode` in `temp_dir`, fills it, and renames it to `path`.
fn write_and_rename(
    temp_dir: &Utf8Path,
    mode: u32,
    path: &Utf8Path,
    write_content: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> io::Result<()> {
    let mut temp_file = create_locked_temp_file_with_mode(temp_dir, mode)?;
    write_content(temp_file.as_file_mut())?;
    temp_file.persist(path)?;
    Ok(())
}

/// Creates a private temporary file, and locks it so that `leftovers::remove_unused` does not
/// delete it.
pub fn create_locked_temp_file(dir: &Utf8Path) -> io::Result<NamedTempFile> {
    create_locked_temp_file_with_mode(dir, PRIVATE_MODE)
}

fn create_locked_temp_file_with_mode(dir: &Utf8Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let temp_file = tempfile::Builder::new()
            .prefix(TEMP_FILE_PREFIX)
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(dir)?;

        // A failure to lock is ignored. On a file system without locks, `leftovers::remove_unused`
        // cannot lock the file either, and so does not delete it.
        let _ = temp_file.as_file().lock();

        // Another process may have deleted the file before it was locked. In that case, try again.
        let still_exists = temp_file.as_file().metadata()?.nlink() > 0;
        if still_exists {
            return Ok(temp_file);
        }
    }
}

/// Converts a "not found" error into `Ok(None)`.
pub fn none_if_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Reads a whole file. Returns `None` if the file is missing.
pub fn read(path: &Utf8Path) -> Result<Option<Vec<u8>>> {
    none_if_missing(fs::read(path)).with_context(|| format!("cannot read {path}"))
}

/// Reads a JSON file. Returns `None` if the file is missing or damaged. A damaged file is renamed.
pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    match serde_json::from_slice(&bytes) {
        Ok(value) => Ok(Some(value)),
        Err(error) => {
            mark_as_damaged(path, &error.to_string())?;
            Ok(None)
        }
    }
}

/// Reads a `Keyed` value. Returns `None` if the file is missing or damaged.
///
/// A file whose path does not match its value's key counts as damaged. Writers build the path from
/// the key, so they would never update or delete such a file.
pub fn read_keyed<T: Keyed>(path: &Utf8Path) -> Result<Option<T>> {
    let Some(value) = read_json::<T>(path)? else {
        return Ok(None);
    };
    if !is_named_after_key(path, &value.key()) {
        mark_as_damaged(path, "its content belongs in a file with another name")?;
        return Ok(None);
    }
    Ok(Some(value))
}

/// Returns whether the file or its folder is named `key`, with or without an extension.
fn is_named_after_key(path: &Utf8Path, key: &str) -> bool {
    let file_and_folder_names = path.iter().rev().take(2);
    for name in file_and_folder_names {
        if let Some(suffix) = name.strip_prefix(key)
            && (suffix.is_empty() || suffix.starts_with('.'))
        {
            return true;
        }
    }
    false
}

/// Reads every JSON file in `dir` with `read_keyed`, and leaves out the damaged files.
pub fn read_all_keyed<T: Keyed>(dir: &Utf8Path) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for path in list(dir, ".json")? {
        if let Some(value) = read_keyed::<T>(&path)? {
            values.push(value);
        }
    }
    Ok(values)
}

/// Renames a damaged file and logs the reason, so that the file does not make every later read
/// fail.
fn mark_as_damaged(path: &Utf8Path, reason: &str) -> Result<()> {
    let damaged_path = path.with_extension(DAMAGED_EXTENSION);
    // The file is missing if another process has just renamed it.
    none_if_missing(fs::rename(path, &damaged_path))
        .with_context(|| format!("{path} is damaged: {reason}"))?;
    crate::log::event(
        "error",
        format!("{path} is damaged ({reason}); moved to {damaged_path}"),
    );
    Ok(())
}

/// Returns whether a file at `path` was found to be damaged, and its renamed copy still exists.
pub fn has_damaged_copy(path: &Utf8Path) -> bool {
    path.with_extension(DAMAGED_EXTENSION).exists()
}

/// Deletes the damaged copy of `path`. Call this after writing the file again.
pub fn remove_damaged_copy(path: &Utf8Path) -> Result<()> {
    remove(&path.with_extension(DAMAGED_EXTENSION))
}

/// Returns the sorted paths of the entries in `dir` whose names end in `suffix`. Returns an empty
/// list if `dir` is missing. Skips an entry that cannot be read, or whose name is not UTF-8.
pub fn list(dir: &Utf8Path, suffix: &str) -> Result<Vec<Utf8PathBuf>> {
    let entries =
        none_if_missing(dir.read_dir_utf8()).with_context(|| format!("cannot list {dir}"))?;
    let Some(entries) = entries else {
        return Ok(Vec::new());
    };

    let mut paths: Vec<Utf8PathBuf> = entries
        .filter_map(Result::ok)
        .map(|entry| entry.into_path())
        .filter(|path| path.as_str().ends_with(suffix))
        .collect();
    paths.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    Ok(paths)
}

/// Returns the sorted paths of all entries in `dir`. Returns an empty list if `dir` is missing.
pub fn list_all(dir: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    list(dir, "")
}

/// Deletes a file. A missing file is not an error.
pub fn remove(path: &Utf8Path) -> Result<()> {
    none_if_missing(fs::remove_file(path)).with_context(|| format!("cannot delete {path}"))?;
    Ok(())
}

/// Deletes a folder and its contents. A missing folder is not an error.
pub fn remove_dir(dir: &Utf8Path) -> Result<()> {
    none_if_missing(fs::remove_dir_all(dir)).with_context(|| format!("cannot delete {dir}"))?;
    Ok(())
}
