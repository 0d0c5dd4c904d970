//! Wake-ups: the files in which hooks record that something happened in a checkout. A worker turns
//! them into jobs later, so a hook needs neither a lock nor a valid config.
//!
//! # Format
//!
//! `wakeups/<checkout key>.json` in the state folder is a [`Wakeup`] in JSON. A later hook in the
//! same checkout replaces the file. A worker renames the file to `<checkout key>.taken.json` before
//! reading it, and deletes it once it has been handled.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::JobRequest;
use crate::git::GitProcess;
use crate::model::{Extent, Trigger};
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};

/// The extension of a wake-up as a hook writes it.
const NEW_EXTENSION: &str = "json";
/// The extension of a wake-up that a worker has started to handle.
const TAKEN_EXTENSION: &str = "taken.json";

/// A record that a git hook ran in a checkout.
#[derive(Serialize, Deserialize)]
pub struct Wakeup {
    /// The checkout's top-level folder.
    pub checkout: Utf8PathBuf,
    /// The hook's name, such as `post-commit`.
    pub hook: String,
    #[serde(rename = "at")]
    pub created_at: Timestamp,
    /// Set if git ran the hook before finishing its own work. The job waits for that git to exit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_git: Option<GitProcess>,
}

impl Keyed for Wakeup {
    fn key(&self) -> String {
        path_key(&self.checkout)
    }
}

impl Wakeup {
    /// Returns the request to enqueue for each index that this wake-up concerns.
    pub fn to_request(&self) -> JobRequest {
        let trigger = Trigger::Hook(self.hook.clone());
        JobRequest {
            unfinished_git: self.unfinished_git,
            ..JobRequest::new(trigger, Extent::Changes, self.created_at)
        }
    }
}

/// Writes a wake-up for `checkout`. It replaces any earlier wake-up that no worker has taken yet.
pub fn write(
    state: &State,
    checkout: &Utf8Path,
    hook: &str,
    unfinished_git: Option<GitProcess>,
) -> Result<()> {
    let wakeup = Wakeup {
        checkout: checkout.into(),
        hook: hook.into(),
        created_at: Timestamp::now(),
        unfinished_git,
    };
    files::write_json(&wakeup_file(state, checkout, NEW_EXTENSION), &wakeup)
}

/// Returns every wake-up, including those that a worker is handling.
pub fn load_all(state: &State) -> Result<Vec<Wakeup>> {
    files::read_all_keyed(&wakeups_dir(state))
}

/// Returns whether `checkout` has a wake-up that has not been fully handled.
pub fn is_waiting(state: &State, checkout: &Utf8Path) -> bool {
    wakeup_file(state, checkout, NEW_EXTENSION).exists()
        || wakeup_file(state, checkout, TAKEN_EXTENSION).exists()
}

/// Passes each wake-up to `handle`, and then deletes the wake-up. If `handle` fails, this stops,
/// and keeps that wake-up and the remaining ones.
///
/// `only_checkout` limits this to the wake-ups of one checkout. `None` means every checkout.
pub fn consume(
    state: &State,
    only_checkout: Option<&Utf8Path>,
    mut handle: impl FnMut(Wakeup) -> Result<()>,
) -> Result<()> {
    let new_suffix = file_name_suffix(only_checkout, NEW_EXTENSION);
    let taken_suffix = file_name_suffix(only_checkout, TAKEN_EXTENSION);
    let dir = wakeups_dir(state);
    // With nothing to consume, do not wait for the lock.
    if files::list(&dir, &new_suffix)?.is_empty() && files::list(&dir, &taken_suffix)?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::acquire(&state.lock_file("wakeups"))?;

    // Rename each wake-up before reading it. A hook can then write a new wake-up at any time,
    // without the loop below deleting it.
    for path in files::list(&dir, &new_suffix)? {
        // The suffix `.json` also matches wake-ups that are already taken.
        if path.as_str().ends_with(&taken_suffix) {
            continue;
        }
        std::fs::rename(&path, path.with_extension(TAKEN_EXTENSION))
            .with_context(|| format!("cannot move {path}"))?;
    }

    for path in files::list(&dir, &taken_suffix)? {
        // A damaged file reads as `None`, and is skipped.
        if let Some(wakeup) = files::read_keyed::<Wakeup>(&path)? {
            handle(wakeup)?;
        }
        files::remove(&path)?;
    }
    Ok(())
}

/// Returns how the file name of a wake-up ends: for one checkout, or with `None` for any checkout.
fn file_name_suffix(only_checkout: Option<&Utf8Path>, extension: &str) -> String {
    match only_checkout {
        Some(checkout) => format!("{}.{extension}", path_key(checkout)),
        None => format!(".{extension}"),
    }
}

fn wakeups_dir(state: &State) -> Utf8PathBuf {
    state.dir().join("wakeups")
}

fn wakeup_file(state: &State, checkout: &Utf8Path, extension: &str) -> Utf8PathBuf {
    let key = path_key(checkout);
    wakeups_dir(state).join(format!("{key}.{extension}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    /// Consumes the wake-ups, and returns the names of their hooks.
    fn consume_hook_names(state: &State, only_checkout: Option<&Utf8Path>) -> Vec<String> {
        let mut hook_names = Vec::new();
        consume(state, only_checkout, |wakeup| {
            hook_names.push(wakeup.hook);
            Ok(())
        })
        .unwrap();
        hook_names
    }

    #[test]
    fn a_wakeup_that_is_written_while_another_is_handled_is_kept() {
        let scratch = Scratch::new();
        let state = &scratch.state;
        let checkout = &scratch.dir;
        write(state, checkout, "first", None).unwrap();

        consume(state, None, |_| write(state, checkout, "second", None)).unwrap();

        assert_eq!(consume_hook_names(state, None), ["second"]);
        assert!(!is_waiting(state, checkout));
    }

    #[test]
    fn a_wakeup_whose_handling_fails_is_kept() {
        let scratch = Scratch::new();
        let state = &scratch.state;
        let checkout = &scratch.dir;
        write(state, checkout, "first", None).unwrap();

        consume(state, None, |_| anyhow::bail!("the disk is full")).unwrap_err();

        assert!(is_waiting(state, checkout));
        let other_checkout = checkout.join("another");
        assert!(consume_hook_names(state, Some(&other_checkout)).is_empty());
        assert_eq!(consume_hook_names(state, Some(checkout)), ["first"]);
    }
}
