//! [`FollowRecord`]: which projects in a checkout the user has synced, and which the user has
//! removed.
//!
//! # Format
//!
//! Each record is a JSON file in the state folder: `worktrees/<checkout key>.json` for a linked
//! worktree, and `checkouts/<checkout key>.json` for any other checkout. Linked worktrees have
//! their own folder because every sync reads all of their records, to find the worktrees that have
//! been deleted.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::git::{Repository, worktrees};
use crate::model::Target;
use crate::paths;
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};
use crate::track::inventory;

const CHECKOUTS_FOLDER: &str = "checkouts";
const WORKTREES_FOLDER: &str = "worktrees";

/// The user's choices about which projects in one checkout are *followed*, or kept up to date by
/// hooks and the timer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FollowRecord {
    /// The checkout's top-level folder.
    pub top: Utf8PathBuf,
    /// The checkout's own git folder.
    pub git_dir: Utf8PathBuf,
    /// The git folder that all the repository's worktrees share.
    pub common_dir: Utf8PathBuf,
    /// The projects that the user has synced with every provider.
    #[serde(rename = "by_hand")]
    pub synced_projects: BTreeSet<Utf8PathBuf>,
    /// The targets (a project and one provider) that the user has synced singly, as a search or
    /// `--provider` does.
    #[serde(default, rename = "chosen")]
    pub synced_targets: BTreeSet<Target>,
    /// The indexes that the user has removed, and that hooks must not rebuild.
    #[serde(rename = "dropped")]
    pub removed_targets: BTreeSet<Target>,
    /// The projects that were removed from every provider. A provider that is added later does not
    /// get them.
    #[serde(default, rename = "removed")]
    pub removed_projects: BTreeSet<Utf8PathBuf>,
    /// Whether this record replaces a damaged record, whose list of the user's removals is lost.
    /// The config alone then adds no index to the checkout, since that could bring a removed index
    /// back: the user must sync the checkout again. Stored only if true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recovered: bool,
}

impl Keyed for FollowRecord {
    fn key(&self) -> String {
        path_key(&self.top)
    }
}

impl FollowRecord {
    /// Creates the record of a checkout in which the user has synced and removed nothing.
    pub fn new(checkout: &Repository) -> Self {
        Self {
            top: checkout.top.clone(),
            git_dir: checkout.git_dir.clone(),
            common_dir: checkout.common_dir.clone(),
            synced_projects: BTreeSet::new(),
            synced_targets: BTreeSet::new(),
            removed_targets: BTreeSet::new(),
            removed_projects: BTreeSet::new(),
            is_recovered: false,
        }
    }

    /// Loads the checkout's record. If the record is damaged, stores and returns a new one: see
    /// `recover`. Returns `None` if there is no record.
    pub fn load(state: &State, checkout: &Repository) -> Result<Option<Self>> {
        let path = record_file(state, records_folder(checkout), &checkout.top);
        // `read_keyed` renames a damaged file, and then reports the file as missing.
        let record: Option<Self> = files::read_keyed(&path)?;
        let is_damaged = record.is_none() && files::has_damaged_copy(&path);
        if is_damaged {
            let recovered_record = Self::recover(state, checkout, &path)?;
            return Ok(Some(recovered_record));
        }
        Ok(record)
    }

    /// Replaces a damaged record with a new record that follows every target that has an index.
    fn recover(state: &State, checkout: &Repository, path: &Utf8Path) -> Result<Self> {
        let indexed_targets = inventory::targets_in(state, checkout)?;
        let mut record = Self::new(checkout);
        record.synced_targets.extend(indexed_targets);
        record.is_recovered = true;

        files::write_json(path, &record)?;
        files::remove_damaged_copy(path)?;
        Ok(record)
    }

    /// Loads the records of the linked worktrees.
    pub fn load_worktrees(state: &State) -> Result<Vec<Self>> {
        files::read_all_keyed(&state.dir().join(WORKTREES_FOLDER))
    }

    /// Loads the records of all checkouts, including linked worktrees.
    pub fn load_all(state: &State) -> Result<Vec<Self>> {
        let mut records: Vec<Self> = files::read_all_keyed(&state.dir().join(CHECKOUTS_FOLDER))?;
        records.extend(Self::load_worktrees(state)?);
        Ok(records)
    }

    /// Stores an empty record for the checkout. If it already has a record, only updates that
    /// record's `git_dir` and `common_dir`.
    pub fn create_if_missing(state: &State, checkout: &Repository) -> Result<()> {
        Self::update(state, checkout, |_| {})
    }

    /// Applies `change` to the checkout's record, under a lock, and updates the record's `git_dir`
    /// and `common_dir`. Creates the record if there is none.
    pub fn update(
        state: &State,
        checkout: &Repository,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        // This one lock guards the records of all checkouts.
        let _lock = Lock::acquire(&state.lock_file("followed"))?;
        let stored_record = Self::load(state, checkout)?;

        let mut record = stored_record.clone().unwrap_or_else(|| Self::new(checkout));
        record.git_dir = checkout.git_dir.clone();
        record.common_dir = checkout.common_dir.clone();
        change(&mut record);

        if stored_record.as_ref() == Some(&record) {
            return Ok(());
        }
        let path = record_file(state, records_folder(checkout), &record.top);
        files::write_json(&path, &record)
    }

    /// Deletes any record of the checkout at `top`, whether or not it was a linked worktree.
    pub fn delete(state: &State, top: &Utf8Path) -> Result<()> {
        files::remove(&record_file(state, CHECKOUTS_FOLDER, top))?;
        files::remove(&record_file(state, WORKTREES_FOLDER, top))
    }

    /// Deletes this record of a linked worktree, but not the record of another checkout at the same
    /// path.
    pub fn delete_worktree_record(&self, state: &State) -> Result<()> {
        files::remove(&record_file(state, WORKTREES_FOLDER, &self.top))
    }

    /// Returns whether the user has synced any project in the checkout.
    pub fn has_been_synced(&self) -> bool {
        !self.synced_projects.is_empty() || !self.synced_targets.is_empty()
    }

    /// Returns whether this linked worktree is gone: git has stopped listing it, or a clone has
    /// replaced it. Returns false if git cannot tell.
    pub fn is_deleted_worktree(&self) -> bool {
        if let Some(checkout) = Repository::open(&self.top) {
            // If the checkout at `top` is not a linked worktree, a clone has replaced the worktree.
            return !checkout.is_linked();
        }
        if !self.common_dir.is_dir() {
            // The whole repository is missing, so git cannot be asked.
            return false;
        }
        let Ok(listed_worktrees) = worktrees::list(&self.common_dir) else {
            return false;
        };
        let is_listed = listed_worktrees
            .iter()
            .any(|worktree| paths::resolve_symlinks(&worktree.path) == self.top);
        !is_listed
    }
}

/// Returns the name of the folder that holds the checkout's record.
fn records_folder(checkout: &Repository) -> &'static str {
    if checkout.is_linked() {
        WORKTREES_FOLDER
    } else {
        CHECKOUTS_FOLDER
    }
}

/// Returns the path of the record in `CHECKOUTS_FOLDER` or `WORKTREES_FOLDER` for the checkout at
/// `top`.
fn record_file(state: &State, folder: &str, top: &Utf8Path) -> Utf8PathBuf {
    let file_name = format!("{}.json", path_key(top));
    state.dir().join(folder).join(file_name)
}
