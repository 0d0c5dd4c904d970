//! Starts a worktree's index from a sibling's, so that it costs only the difference.

use anyhow::Result;
use camino::Utf8PathBuf;

use super::followed::FollowRecord;
use crate::git::Repository;
use crate::provider::Provider;
use crate::track::{Baseline, LastJob, LockedSlot, StoredBaseline};

/// Links a sibling's data into the slot, and returns that sibling and its baseline. It prefers one
/// that was indexed at the same commit, and then the one indexed last.
pub fn from_sibling(provider: &Provider, slot: &LockedSlot) -> Result<Option<(Utf8PathBuf, Baseline)>> {
    let project = &slot.target().project;
    let Some(repository) = Repository::at(project).filter(|_| provider.behaviour.can_share_data) else {
        return Ok(None);
    };
    let worktrees = FollowRecord::worktrees(&provider.state)?.into_iter();
    let siblings =
        worktrees.filter(|worktree| worktree.common_dir == repository.common_dir).map(|worktree| worktree.top);
    let mut records = Vec::new();
    for sibling in siblings.chain([repository.main().top]).filter(|sibling| sibling != project) {
        records.extend(provider.slot(&sibling).record()?);
    }
    let head = repository.head()?;
    records.sort_by_key(|record| std::cmp::Reverse((record.head == head, record.indexed_at)));
    for sibling in records.into_iter().map(|record| record.target.project) {
        let Some(theirs) = provider.slot(&sibling).try_lock()? else { continue };
        let baseline = match provider.baseline(&theirs)? {
            StoredBaseline::Usable(baseline) if baseline.last_job == LastJob::Succeeded => baseline,
            _ => continue,
        };
        slot.forget_baseline()?;
        // Some file systems have no hard links; there the index is built from nothing.
        if slot.link_data_from(&theirs).is_ok() {
            return Ok(Some((sibling, baseline)));
        }
    }
    Ok(None)
}
