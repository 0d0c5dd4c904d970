//! Lists the index directories in the state folder. Each belongs to one *target*: a project
//! together with a provider.

use anyhow::Result;
use camino::Utf8PathBuf;

use super::index_dir::{FAILED_REMOVAL_FILE, RECORD_FILE, SNAPSHOT_FILE};
use super::{FailedRemoval, IndexRecord, baseline_file};
use crate::git::Repository;
use crate::model::Target;
use crate::state::{self, State, files};

/// All the indexes in the state folder.
#[derive(Default)]
pub struct Inventory {
    /// Every target for which a job has begun, whether or not the job succeeded.
    pub targets: Vec<Target>,
    /// The index directories that are so damaged that none of their files names the target.
    pub unidentified_dirs: Vec<Utf8PathBuf>,
}

impl Inventory {
    pub fn load(state: &State) -> Result<Self> {
        let mut inventory = Self::default();
        for dir in files::list_all(&state.indexes_dir())? {
            if dir.is_dir() {
                inventory.add_index_dir(dir)?;
            }
        }
        Ok(inventory)
    }

    /// Adds the target of `dir`, taken from the first of its files that names a target. If no file
    /// does, a `dir` with a damaged `snapshot` file goes into `unidentified_dirs`, and any other
    /// `dir` is skipped.
    fn add_index_dir(&mut self, dir: Utf8PathBuf) -> Result<()> {
        let record: Option<IndexRecord> = files::read_keyed(&dir.join(RECORD_FILE))?;
        if let Some(record) = record {
            self.targets.push(record.target);
            return Ok(());
        }

        let removal: Option<FailedRemoval> = files::read_keyed(&dir.join(FAILED_REMOVAL_FILE))?;
        if let Some(removal) = removal {
            self.targets.push(removal.target);
            return Ok(());
        }

        // The file `snapshot` holds the baseline: what the index was last built from.
        if let Some(baseline_bytes) = files::read(&dir.join(SNAPSHOT_FILE))? {
            match baseline_file::decode_target(&baseline_bytes) {
                Some(target) => self.targets.push(target),
                None => self.unidentified_dirs.push(dir),
            }
        }
        Ok(())
    }
}

/// Returns every target for which a job has begun.
pub fn all_targets(state: &State) -> Result<Vec<Target>> {
    Ok(Inventory::load(state)?.targets)
}

/// Returns the targets whose project is in `checkout`, and not in another checkout nested inside
/// it.
pub fn targets_in(state: &State, checkout: &Repository) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for target in all_targets(state)? {
        if target.project.starts_with(&checkout.top)
            && let Some(repository) = Repository::find(&target.project)
            && repository.top == checkout.top
        {
            targets.push(target);
        }
    }
    Ok(targets)
}

/// Returns the records of one provider's indexes. Skips any record that cannot be read.
pub fn records_for_provider(state: &State, provider: &str) -> Result<Vec<IndexRecord>> {
    let mut records = Vec::new();
    for dir in dirs_for_provider(state, provider)? {
        if let Ok(Some(record)) = files::read_keyed::<IndexRecord>(&dir.join(RECORD_FILE)) {
            records.push(record);
        }
    }
    Ok(records)
}

/// Returns the paths of one provider's index directories. It matches on their names, so it also
/// finds directories that are too damaged to name their target.
pub(super) fn dirs_for_provider(state: &State, provider: &str) -> Result<Vec<Utf8PathBuf>> {
    // A directory is named by `state::target_key`, which ends in the provider's key.
    let suffix = format!(".{}", state::provider_key(provider));
    files::list(&state.indexes_dir(), &suffix)
}
