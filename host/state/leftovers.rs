//! What killed processes, removed indexes and damage leave in the state folder.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::lock::Lock;
use super::{State, files};

/// A server's working folder is locked just after it is made, so one younger than this may be in use
/// even if it is unlocked.
const YOUNG: Duration = Duration::from_secs(60);
/// How earlier releases named temporary files. Other programs use it too, so it counts only in our own folders.
const ANY_TEMPORARY: &str = ".tmp";

/// Every folder below the top that holds files, but no plugin's data folder. Only we write to these.
fn folders(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let mut folders = Vec::new();
    folders.extend(
        [
            "wakeups",
            "jobs",
            "parked",
            "checkouts",
            "worktrees",
            "watchers",
            "no-handshake",
            "handshake",
            "tools",
        ]
        .map(|name| state.dir().join(name)),
    );
    for parent in [state.indexes_dir(), state.warm_dir()] {
        folders.extend(
            files::list(&parent, "")?
                .into_iter()
                .filter(|dir| dir.is_dir()),
        );
    }
    Ok(folders)
}

/// The damaged files that were set aside. Plugins' records are left out, since loading the plugin
/// reports that damage.
pub fn damaged(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let mut damaged = Vec::new();
    // The top may hold the user's own files, so there only our names count.
    for name in ["links", "worker"] {
        let file = state.dir().join(name).with_extension(files::DAMAGED);
        if file.exists() {
            damaged.push(file);
        }
    }
    for dir in folders(state)? {
        damaged.extend(files::list(&dir, &format!(".{}", files::DAMAGED))?);
    }
    Ok(damaged)
}

/// Deletes the damaged files. Call this after queueing every project, which makes up for whatever they held.
pub fn delete_damaged(state: &State) -> Result<()> {
    damaged(state)?
        .iter()
        .try_for_each(|file| files::remove(file))
}

/// Deletes the temporary files and the locks that no live process has a use for.
pub fn sweep(state: &State) -> Result<()> {
    let mut temporary = Vec::new();
    for dir in [state.dir(), state.cache_dir()] {
        temporary.extend(starting_with(dir, files::TEMPORARY)?);
    }
    for dir in folders(state)?
        .into_iter()
        .chain([state.dir().join("plugins")])
    {
        temporary.extend(starting_with(&dir, ANY_TEMPORARY)?);
    }
    for file in temporary.iter().filter(|path| path.is_file()) {
        abandoned(file)
            .map(|_held| files::remove(file))
            .transpose()?;
    }
    let is_old = |dir: &Utf8PathBuf| {
        dir.metadata()
            .and_then(|meta| meta.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > YOUNG))
    };
    for dir in starting_with(&state.dir().join("run"), ANY_TEMPORARY)?
        .into_iter()
        .filter(is_old)
    {
        abandoned(&dir)
            .map(|_held| files::remove_dir(&dir))
            .transpose()?;
    }
    for lock_file in files::list(&state.dir().join("locks"), "")? {
        // Only a target's lock has a dot in its name, which is also the name of its index folder.
        let is_of_removed_index =
            |name: &str| name.contains('.') && !state.indexes_dir().join(name).exists();
        if lock_file.file_name().is_some_and(is_of_removed_index) {
            Lock::take(&lock_file)?
                .map(|_held| files::remove(&lock_file))
                .transpose()?;
        }
    }
    Ok(())
}

fn starting_with(dir: &Utf8Path, prefix: &str) -> Result<Vec<Utf8PathBuf>> {
    let mut entries = files::list(dir, "")?;
    entries.retain(|path| {
        path.file_name()
            .is_some_and(|name| name.starts_with(prefix))
    });
    Ok(entries)
}

/// Locks the file or folder. None if it cannot be locked, as when its owner still holds the lock.
fn abandoned(path: &Utf8Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}
