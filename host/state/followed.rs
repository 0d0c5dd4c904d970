//! The checkouts that we know of, and what the user has said about following them.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::lock::Lock;
use super::slot::Target;
use super::{State, files, path_key};
use crate::git::Repository;
use crate::git::worktrees::{self, Worktree};
use crate::places;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    pub top: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
    pub common_dir: Utf8PathBuf,
    /// The projects in it that the user has synced with every provider.
    pub by_hand: BTreeSet<Utf8PathBuf>,
    /// What the user has asked of one provider, as a search does. No other gets the project by this.
    #[serde(default)]
    pub chosen: BTreeSet<Target>,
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
    /// A checkout that the user has said nothing about.
    pub fn new(repository: &Repository) -> Self {
        let Repository { top, git_dir, common_dir } = repository.clone();
        Self { top, git_dir, common_dir, by_hand: BTreeSet::new(), chosen: BTreeSet::new(), dropped: BTreeSet::new() }
    }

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
        let mut after = before.clone().unwrap_or_else(|| Self::new(repository));
        (after.git_dir, after.common_dir) = (repository.git_dir.clone(), repository.common_dir.clone());
        change(&mut after);
        if before.as_ref() == Some(&after) {
            return Ok(());
        }
        files::write_json(&file(state, &after.top, repository.is_linked()), &after)
    }

    pub fn forget(state: &State, top: &Utf8Path) -> Result<()> {
        [false, true].into_iter().try_for_each(|linked| files::remove(&file(state, top, linked)))
    }

    pub fn forget_worktree(&self, state: &State) -> Result<()> {
        files::remove(&file(state, &self.top, true))
    }

    /// Whether git has stopped listing this linked worktree. If git cannot say, it has not.
    pub fn is_unlisted(&self) -> bool {
        let is_missing_from = |listed: Vec<Worktree>| listed.iter().all(|other| places::real(&other.path) != self.top);
        match Repository::at(&self.top) {
            Some(checkout) => !checkout.is_linked(),
            None => self.common_dir.is_dir() && worktrees::list(&self.common_dir).is_ok_and(is_missing_from),
        }
    }
}
