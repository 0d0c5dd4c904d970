//! The checkouts that we know of, and what the user has said about following them.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::lock::Lock;
use super::slot::Target;
use super::{State, files, path_key};
use crate::git::Repository;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    pub top: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
    pub common_dir: Utf8PathBuf,
    /// The projects in it that the user has indexed by hand.
    pub by_hand: BTreeSet<Utf8PathBuf>,
    /// What the user has removed, and hooks must not bring back.
    pub dropped: BTreeSet<Target>,
}

/// Linked worktrees are apart, since every sync looks through them for those that are gone.
fn dir(state: &State, linked: bool) -> Utf8PathBuf {
    state.dir().join(if linked { "worktrees" } else { "checkouts" })
}

fn file(state: &State, top: &Utf8Path, linked: bool) -> Utf8PathBuf {
    dir(state, linked).join(path_key(top) + ".json")
}

impl Followed {
    pub fn find(state: &State, repository: &Repository) -> Result<Option<Self>> {
        files::read_json(&file(state, &repository.top, repository.is_linked()))
    }

    pub fn worktrees(state: &State) -> Result<Vec<Self>> {
        files::read_all_json(&dir(state, true), ".json")
    }

    pub fn all(state: &State) -> Result<Vec<Self>> {
        Ok([files::read_all_json(&dir(state, false), ".json")?, Self::worktrees(state)?].concat())
    }

    /// Makes the checkout known, if it was not.
    pub fn update(state: &State, repository: &Repository, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = Lock::wait(&state.lock_file("followed"))?;
        let before = Self::find(state, repository)?;
        let (by_hand, dropped) = before.clone().map(|known| (known.by_hand, known.dropped)).unwrap_or_default();
        let Repository { top, git_dir, common_dir } = repository.clone();
        let mut after = Self { top, git_dir, common_dir, by_hand, dropped };
        change(&mut after);
        if before.as_ref() == Some(&after) {
            return Ok(());
        }
        files::write_json(&file(state, &after.top, repository.is_linked()), &after)
    }

    pub fn forget(state: &State, top: &Utf8Path) -> Result<()> {
        [false, true].into_iter().try_for_each(|linked| files::remove(&file(state, top, linked)))
    }

    /// Whether git has stopped listing this linked worktree, or lists it elsewhere.
    pub fn is_unlisted(&self) -> bool {
        let listed_at = std::fs::read_to_string(self.git_dir.join("gitdir")).ok();
        let listed_at = listed_at.map(|path| crate::places::real(&self.git_dir.join(path.trim_end_matches('\n'))));
        self.common_dir.is_dir() && listed_at.is_none_or(|path| path.parent() != Some(&self.top))
    }
}
