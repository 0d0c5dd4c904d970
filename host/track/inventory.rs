//! Lists the slots in the state folder.

use anyhow::Result;
use camino::Utf8PathBuf;

use super::slot::{FAILED_REMOVAL, RECORD, SNAPSHOT};
use super::{FailedRemoval, Record, baseline_file};
use crate::git::Repository;
use crate::model::Target;
use crate::state::{self, State, files};

#[derive(Default)]
pub struct Inventory {
    /// Every index that a job has begun, whether or not one has succeeded.
    pub targets: Vec<Target>,
    /// The folders of slots so damaged that they no longer say whose they are.
    pub nameless: Vec<Utf8PathBuf>,
}

impl Inventory {
    pub fn of(state: &State) -> Result<Self> {
        let mut inventory = Self::default();
        for dir in files::list(&state.indexes_dir(), "")?
            .into_iter()
            .filter(|dir| dir.is_dir())
        {
            if let Some(record) = files::read_keyed::<Record>(&dir.join(RECORD))? {
                inventory.targets.push(record.target);
            } else if let Some(removal) =
                files::read_keyed::<FailedRemoval>(&dir.join(FAILED_REMOVAL))?
            {
                inventory.targets.push(removal.target);
            } else if let Some(snapshot) = files::read(&dir.join(SNAPSHOT))? {
                match baseline_file::target_in(&snapshot) {
                    Some(target) => inventory.targets.push(target),
                    None => inventory.nameless.push(dir),
                }
            }
        }
        Ok(inventory)
    }
}

pub fn all_targets(state: &State) -> Result<Vec<Target>> {
    Ok(Inventory::of(state)?.targets)
}

/// The targets whose project is in this checkout, and not in another checkout inside it.
pub fn targets_in(state: &State, checkout: &Repository) -> Result<Vec<Target>> {
    let is_inside = |target: &Target| {
        Repository::find(&target.project).is_some_and(|own| own.top == checkout.top)
    };
    Ok(all_targets(state)?.into_iter().filter(is_inside).collect())
}

/// The records of one provider's indexes. One that cannot be read is left out.
pub fn records_of(state: &State, provider: &str) -> Result<Vec<Record>> {
    let dirs = dirs_of(state, provider)?;
    Ok(dirs
        .iter()
        .filter_map(|dir| files::read_keyed(&dir.join(RECORD)).ok()?)
        .collect())
}

/// It goes by the folders' names, so it also finds those that are too damaged to name their project.
pub(super) fn dirs_of(state: &State, provider: &str) -> Result<Vec<Utf8PathBuf>> {
    files::list(
        &state.indexes_dir(),
        &format!(".{}", state::hashed_key(provider, provider)),
    )
}
