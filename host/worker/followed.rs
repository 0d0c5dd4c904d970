//! The checkouts that we know of, and what the user has said about following them.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::git::worktrees::{self, Worktree};
use crate::model::Target;
use crate::paths;
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};
use crate::track::inventory;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FollowRecord {
    pub top: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
    pub common_dir: Utf8PathBuf,
    /// The projects in the checkout that the user has synced with every provider.
    #[serde(rename = "by_hand")]
    pub synced_projects: BTreeSet<Utf8PathBuf>,
    /// The projects that the user has given to just one provider, as a search or `--provider` does.
    #[serde(default, rename = "chosen")]
    pub synced_targets: BTreeSet<Target>,
    /// The indexes that the user has removed, and that hooks must not bring back.
    #[serde(rename = "dropped")]
    pub removed_targets: BTreeSet<Target>,
    /// The projects that were removed from every provider, so that one added later does not get them.
    #[serde(default, rename = "removed")]
    pub removed_projects: BTreeSet<Utf8PathBuf>,
    /// The record was damaged, so we no longer know what was dropped. Until the user syncs the
    /// checkout again, it is not indexed merely for lying under `root`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recovered: bool,
}

impl Keyed for FollowRecord {
    fn key(&self) -> String {
        path_key(&self.top)
    }
}

/// Linked worktrees have a folder of their own, since every sync looks through their records for
/// worktrees that are gone.
fn dir(state: &State, linked: bool) -> Utf8PathBuf {
    state
        .dir()
        .join(if linked { "worktrees" } else { "checkouts" })
}

fn file(state: &State, top: &Utf8Path, linked: bool) -> Utf8PathBuf {
    dir(state, linked).join(path_key(top) + ".json")
}

impl FollowRecord {
    /// A checkout that the user has said nothing about.
    pub fn new(repository: &Repository) -> Self {
        let Repository {
            top,
            git_dir,
            common_dir,
        } = repository.clone();
        let (synced_projects, synced_targets, removed_targets, removed_projects) =
            Default::default();
        Self {
            top,
            git_dir,
            common_dir,
            synced_projects,
            synced_targets,
            removed_targets,
            removed_projects,
            is_recovered: false,
        }
    }

    pub fn find(state: &State, repository: &Repository) -> Result<Option<Self>> {
        let path = file(state, &repository.top, repository.is_linked());
        match files::read_keyed(&path)? {
            None if files::has_damaged_copy(&path) => {
                Self::recover(state, repository, &path).map(Some)
            }
            found => Ok(found),
        }
    }

    /// Replaces a damaged record with one that follows whatever has an index.
    fn recover(state: &State, repository: &Repository, path: &Utf8Path) -> Result<Self> {
        let synced_targets = inventory::targets_in(state, repository)?
            .into_iter()
            .collect();
        let recovered = Self {
            synced_targets,
            is_recovered: true,
            ..Self::new(repository)
        };
        files::write_json(path, &recovered)?;
        files::remove_damaged_copy(path).map(|()| recovered)
    }

    pub fn worktrees(state: &State) -> Result<Vec<Self>> {
        files::read_all_keyed(&dir(state, true))
    }

    pub fn all(state: &State) -> Result<Vec<Self>> {
        Ok([
            files::read_all_keyed(&dir(state, false))?,
            Self::worktrees(state)?,
        ]
        .concat())
    }

    /// Makes the checkout known, if it was not.
    pub fn ensure(state: &State, repository: &Repository) -> Result<()> {
        Self::update(state, repository, |_| {})
    }

    pub fn update(
        state: &State,
        repository: &Repository,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let _lock = Lock::acquire(&state.lock_file("followed"))?;
        let before = Self::find(state, repository)?;
        let mut after = before.clone().unwrap_or_else(|| Self::new(repository));
        (after.git_dir, after.common_dir) =
            (repository.git_dir.clone(), repository.common_dir.clone());
        change(&mut after);
        if before.as_ref() == Some(&after) {
            return Ok(());
        }
        files::write_json(&file(state, &after.top, repository.is_linked()), &after)
    }

    pub fn forget(state: &State, top: &Utf8Path) -> Result<()> {
        [false, true]
            .into_iter()
            .try_for_each(|linked| files::remove(&file(state, top, linked)))
    }

    pub fn forget_worktree(&self, state: &State) -> Result<()> {
        files::remove(&file(state, &self.top, true))
    }

    /// Whether git has stopped listing this linked worktree. False if git cannot say.
    pub fn is_unlisted(&self) -> bool {
        let is_missing_from = |listed: Vec<Worktree>| {
            listed
                .iter()
                .all(|other| paths::resolve_symlinks(&other.path) != self.top)
        };
        match Repository::open(&self.top) {
            Some(checkout) => !checkout.is_linked(),
            None => {
                self.common_dir.is_dir()
                    && worktrees::list(&self.common_dir).is_ok_and(is_missing_from)
            }
        }
    }
}
