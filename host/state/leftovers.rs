//! Finds and deletes leftovers in the state folder: damaged files, the temporary files of killed
//! processes, and the lock files of removed indexes.
//!
//! `sync --all` and `cleanup --apply` delete the temporary files and lock files that no running
//! process uses. Damaged files are deleted only by a `sync --all` that covers every provider. Until
//! then, `status` warns of them.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::lock::Lock;
use super::{State, files};

/// A server's working folder is locked just after it is created, so a folder that is younger than
/// this may be in use even if it is not locked.
const RUN_DIR_GRACE_PERIOD: Duration = Duration::from_secs(60);

/// The `tempfile` crate's default prefix, with which `files::TEMP_FILE_PREFIX` starts too. Other
/// programs use this prefix, so it is only matched in folders that this program alone writes to.
const GENERIC_TEMP_PREFIX: &str = ".tmp";

/// The subfolders of the state folder that directly contain this program's own records.
const RECORD_FOLDER_NAMES: [&str; 9] = [
    "wakeups",
    "jobs",
    "parked",
    "checkouts",
    "worktrees",
    "watchers",
    "no-handshake",
    "handshake",
    "tools",
];

/// Returns the subfolders that contain this program's own records. No other program writes to them.
/// Plugins' data folders are not included.
fn record_folders(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let mut folders = Vec::new();
    for name in RECORD_FOLDER_NAMES {
        folders.push(state.dir().join(name));
    }
    // These two folders have a subfolder for each index and for each provider, respectively.
    for parent in [state.indexes_dir(), state.job_priority_locks_dir()] {
        for path in files::list_all(&parent)? {
            if path.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(folders)
}

/// Returns the files that were renamed because they are damaged. Plugins' records are left out,
/// because loading the plugin reports their damage.
pub fn list_damaged_files(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let mut damaged_files = Vec::new();

    // The top folder may also hold the user's files, so only this program's file names count there.
    // These two are the damaged copies of `links.json` and `worker.json`.
    for name in ["links", "worker"] {
        let file = state
            .dir()
            .join(name)
            .with_extension(files::DAMAGED_EXTENSION);
        if file.exists() {
            damaged_files.push(file);
        }
    }

    let suffix = format!(".{}", files::DAMAGED_EXTENSION);
    for folder in record_folders(state)? {
        damaged_files.extend(files::list(&folder, &suffix)?);
    }
    Ok(damaged_files)
}

/// Deletes the damaged files. Call this only after queueing a job for every project, since a
/// damaged file may have been a job that is otherwise lost.
pub fn remove_damaged_files(state: &State) -> Result<()> {
    for file in list_damaged_files(state)? {
        files::remove(&file)?;
    }
    Ok(())
}

/// Deletes the temporary files, working folders and lock files that no running process uses.
pub fn remove_unused(state: &State) -> Result<()> {
    remove_unused_temp_files(state)?;
    remove_unused_run_dirs(state)?;
    remove_locks_of_removed_indexes(state)
}

fn remove_unused_temp_files(state: &State) -> Result<()> {
    let mut temp_paths = Vec::new();
    // Other programs may write to these two folders, so match only this program's own prefix.
    for dir in [state.dir(), state.cache_dir()] {
        temp_paths.extend(list_with_prefix(dir, files::TEMP_FILE_PREFIX)?);
    }

    let mut own_folders = record_folders(state)?;
    let installed_plugins_dir = state.dir().join("plugins");
    own_folders.push(installed_plugins_dir);
    for folder in own_folders {
        temp_paths.extend(list_with_prefix(&folder, GENERIC_TEMP_PREFIX)?);
    }

    for path in temp_paths {
        if path.is_file()
            && let Some(_lock) = lock_if_unused(&path)
        {
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// Deletes the working folders of servers that have ended.
fn remove_unused_run_dirs(state: &State) -> Result<()> {
    for dir in list_with_prefix(&state.dir().join("run"), GENERIC_TEMP_PREFIX)? {
        if is_older_than(&dir, RUN_DIR_GRACE_PERIOD)
            && let Some(_lock) = lock_if_unused(&dir)
        {
            files::remove_dir(&dir)?;
        }
    }
    Ok(())
}

fn remove_locks_of_removed_indexes(state: &State) -> Result<()> {
    for lock_file in files::list_all(&state.dir().join("locks"))? {
        let Some(name) = lock_file.file_name() else {
            continue;
        };
        // An index's lock file is named like the index's directory, with a dot in the name. Other
        // lock files, such as `wakeups`, have no dot.
        let is_index_lock = name.contains('.');
        if !is_index_lock || state.indexes_dir().join(name).exists() {
            continue;
        }

        if let Some(_lock) = Lock::try_acquire(&lock_file)? {
            files::remove(&lock_file)?;
        }
    }
    Ok(())
}

/// Returns the paths of the entries in `dir` whose names start with `prefix`.
fn list_with_prefix(dir: &Utf8Path, prefix: &str) -> Result<Vec<Utf8PathBuf>> {
    let mut paths = files::list_all(dir)?;
    paths.retain(|path| {
        path.file_name()
            .is_some_and(|name| name.starts_with(prefix))
    });
    Ok(paths)
}

/// Returns whether `path` was last modified more than `min_age` ago. Returns false if that is
/// unknown.
fn is_older_than(path: &Utf8Path, min_age: Duration) -> bool {
    let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified()) else {
        return false;
    };
    modified.elapsed().is_ok_and(|age| age > min_age)
}

/// Locks a file or folder until the returned `File` is dropped. Returns `None` if locking fails, as
/// it does while the process that uses the path holds the lock.
fn lock_if_unused(path: &Utf8Path) -> Option<File> {
    let file = File::open(path).ok()?;
    file.try_lock().ok()?;
    Some(file)
}
