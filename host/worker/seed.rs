//! Starts a worktree's index from a sibling's, so that it costs only the difference.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::freshness::{self, Trust};
use crate::git::Repository;
use crate::provider::Provider;
use crate::state::baseline::{Baseline, LastJob};
use crate::state::data_folder;
use crate::state::followed::Followed;
use crate::state::lock::Lock;

/// Links the best sibling's data into the project's folder, and returns what that data holds.
pub fn from_sibling(provider: &Provider, project: &Utf8Path) -> Result<Option<(Utf8PathBuf, Baseline)>> {
    let may_share = provider.plugin.manifest.shares_data && !provider.reads_unseen();
    let Some(repository) = Repository::at(project).filter(|_| may_share) else { return Ok(None) };
    let worktrees = Followed::worktrees(&provider.state)?.into_iter();
    let siblings =
        worktrees.filter(|worktree| worktree.common_dir == repository.common_dir).map(|worktree| worktree.top);
    let mut records = Vec::new();
    for sibling in siblings.chain([repository.main().top]).filter(|sibling| sibling != project) {
        records.extend(provider.slot(&sibling).record()?);
    }
    let head = repository.head()?;
    records.sort_by_key(|record| std::cmp::Reverse((record.head == head, record.indexed_at)));
    for sibling in records.into_iter().map(|record| record.target.project) {
        let theirs = provider.slot(&sibling);
        let Some(_lock) = Lock::take(theirs.lock_file())? else { continue };
        let baseline = match freshness::trust(provider, &theirs)? {
            Trust::Usable(baseline) if baseline.last_job == LastJob::Succeeded => baseline,
            _ => continue,
        };
        let ours = provider.slot(project);
        ours.forget_snapshot()?;
        // Some file systems have no hard links; there the index is built from nothing.
        if data_folder::link(&theirs.data_dir(), &ours.data_dir()).is_ok() {
            return Ok(Some((sibling, baseline)));
        }
    }
    Ok(None)
}
