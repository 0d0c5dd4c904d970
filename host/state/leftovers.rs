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

/// Every folder of ours that holds files, but no plugin's data folder.
fn folders(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let mut folders = vec![state.dir().into(), state.cache_dir().into()];
    folders.extend(
        ["wakeups", "jobs", "parked", "checkouts", "worktrees", "watchers", "no-handshake", "handshake", "tools"]
            .map(|name| state.dir().join(name)),
    );
    for parent in [state.indexes_dir(), state.warm_dir()] {
        folders.extend(files::list(&parent, "")?.into_iter().filter(|dir| dir.is_dir()));
    }
    Ok(folders)
}

/// The damaged files that were set aside. Plugins' records are left out, since loading the plugin
/// reports that damage.
pub fn damaged(state: &State) -> Result<Vec<Utf8PathBuf>> {
    let lists: Result<Vec<_>> =
        folders(state)?.iter().map(|dir| files::list(dir, &format!(".{}", files::DAMAGED))).collect();
    Ok(lists?.concat())
}

/// Deletes the damaged files. Call this after queueing every project, which makes up for whatever they held.
pub fn delete_damaged(state: &State) -> Result<()> {
    damaged(state)?.iter().try_for_each(|file| files::remove(file))
}

/// Deletes the temporary files and the locks that no live process has a use for.
pub fn sweep(state: &State) -> Result<()> {
    for dir in folders(state)?.into_iter().chain([state.dir().join("plugins")]) {
        for file in temporary_in(&dir)?.filter(|path| path.is_file()) {
            abandoned(&file).map(|_held| files::remove(&file)).transpose()?;
        }
    }
    let is_old = |dir: &Utf8PathBuf| {
        dir.metadata().and_then(|meta| meta.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > YOUNG))
    };
    for dir in temporary_in(&state.dir().join("run"))?.filter(is_old) {
        abandoned(&dir).map(|_held| files::remove_dir(&dir)).transpose()?;
    }
    for lock_file in files::list(&state.dir().join("locks"), "")? {
        // Only a target's lock has a dot in its name, which is also the name of its index folder.
        let is_of_removed_index = |name: &str| name.contains('.') && !state.indexes_dir().join(name).exists();
        if lock_file.file_name().is_some_and(is_of_removed_index) {
            Lock::take(&lock_file)?.map(|_held| files::remove(&lock_file)).transpose()?;
        }
    }
    Ok(())
}

fn temporary_in(dir: &Utf8Path) -> Result<impl Iterator<Item = Utf8PathBuf> + use<>> {
    let is_temporary = |path: &Utf8PathBuf| path.file_name().is_some_and(|name| name.starts_with(files::TEMPORARY));
    Ok(files::list(dir, "")?.into_iter().filter(is_temporary))
}

/// Locks the file or folder. None if it cannot be locked, as when its owner still holds the lock.
fn abandoned(path: &Utf8Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}
