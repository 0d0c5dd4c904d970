//! A hook's note that something happened in a checkout. A worker turns it into jobs later, so the
//! hook needs neither a lock nor a valid config.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::git::GitProcess;
use crate::model::{Extent, Trigger};
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};

#[derive(Serialize, Deserialize)]
pub struct Wakeup {
    pub checkout: Utf8PathBuf,
    pub hook: String,
    pub at: Timestamp,
    /// See `Request::unfinished_git`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_git: Option<GitProcess>,
}

impl Keyed for Wakeup {
    fn key(&self) -> String {
        path_key(&self.checkout)
    }
}

impl Wakeup {
    pub fn request(&self) -> Request {
        Request {
            unfinished_git: self.unfinished_git,
            ..Request::new(Trigger::Hook(self.hook.clone()), Extent::Changes, self.at)
        }
    }
}

fn dir(state: &State) -> Utf8PathBuf {
    state.dir().join("wakeups")
}

pub fn leave(
    state: &State,
    checkout: &Utf8Path,
    hook: &str,
    unfinished_git: Option<GitProcess>,
) -> Result<()> {
    let wakeup = Wakeup {
        checkout: checkout.into(),
        hook: hook.into(),
        at: Timestamp::now(),
        unfinished_git,
    };
    files::write_json(&dir(state).join(path_key(checkout) + ".json"), &wakeup)
}

pub fn all(state: &State) -> Result<Vec<Wakeup>> {
    files::read_all_keyed(&dir(state))
}

pub fn is_waiting(state: &State, checkout: &Utf8Path) -> bool {
    [".json", ".taken.json"]
        .into_iter()
        .any(|suffix| dir(state).join(path_key(checkout) + suffix).exists())
}

/// Hands each wake-up, or only those of one checkout, to `handle`, and then deletes it.
pub fn consume(
    state: &State,
    only: Option<&Utf8Path>,
    mut handle: impl FnMut(Wakeup) -> Result<()>,
) -> Result<()> {
    let wanted = only.map(path_key).unwrap_or_default();
    let list = |suffix: &str| files::list(&dir(state), &format!("{wanted}{suffix}"));
    if list(".json")?.is_empty() && list(".taken.json")?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::acquire(&state.lock_file("wakeups"))?;
    // Each wake-up is renamed before it is read, so that a hook can leave a new one that we will not delete.
    for fresh in list(".json")?
        .iter()
        .filter(|path| !path.as_str().ends_with(".taken.json"))
    {
        std::fs::rename(fresh, fresh.with_extension("taken.json"))
            .with_context(|| format!("cannot move {fresh}"))?;
    }
    for taken in list(".taken.json")? {
        files::read_keyed(&taken)?.map(&mut handle).transpose()?;
        files::remove(&taken)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    fn hooks_in(state: &State, only: Option<&Utf8Path>) -> Vec<String> {
        let mut hooks = Vec::new();
        let note = |wakeup: Wakeup| {
            hooks.push(wakeup.hook);
            Ok(())
        };
        consume(state, only, note).unwrap();
        hooks
    }

    #[test]
    fn a_wakeup_that_is_left_while_another_is_handled_is_kept() {
        let Scratch { state, dir, .. } = &Scratch::new();
        leave(state, dir, "first", None).unwrap();
        consume(state, None, |_| leave(state, dir, "second", None)).unwrap();
        assert_eq!(hooks_in(state, None), ["second"]);
        assert!(!is_waiting(state, dir));
    }

    #[test]
    fn a_wakeup_whose_handling_fails_is_kept() {
        let Scratch { state, dir, .. } = &Scratch::new();
        leave(state, dir, "first", None).unwrap();
        consume(state, None, |_| anyhow::bail!("the disk is full")).unwrap_err();
        assert!(is_waiting(state, dir));
        assert_eq!(hooks_in(state, Some(&dir.join("another"))), [""; 0]);
        assert_eq!(hooks_in(state, Some(dir)), ["first"]);
    }
}
