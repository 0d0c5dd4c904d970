//! Starts a checkout's index from a sibling's, so that it costs only the difference. A sibling is another worktree
//! or clone of the repository, or this one at an earlier path. The difference goes by the files' contents, so a
//! wrong choice of sibling costs time, and never gives a wrong index.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::git::{Lineage, Repository};
use crate::provider::Provider;
use crate::provider::validity;
use crate::track::{Baseline, IndexRecord, LastJob, LockedIndexDir, StoredBaseline, inventory};

/// What a later sibling will know this index by. Git is asked only once, and if it cannot say, there is none.
pub fn lineage(
    provider: &Provider,
    project: &Utf8Path,
    stored: Option<&IndexRecord>,
) -> Option<Lineage> {
    if !provider.can_share_data() {
        return None;
    }
    stored
        .and_then(|record| record.lineage.clone())
        .or_else(|| Repository::find(project)?.lineage(project).ok()?)
}

/// Links a sibling's data into the slot, and returns that sibling and its baseline. It prefers one
/// that was indexed at the same commit, and then the one indexed last.
pub fn from_sibling(
    provider: &Provider,
    slot: &LockedIndexDir,
) -> Result<Option<(Utf8PathBuf, Baseline)>> {
    let Some(checkout) =
        Repository::find(&slot.target().project).filter(|_| provider.can_share_data())
    else {
        return Ok(None);
    };
    let (mut records, head) = (siblings(provider, slot, &checkout)?, checkout.head()?);
    records.sort_by_key(|record| std::cmp::Reverse((record.head == head, record.indexed_at)));
    for sibling in records.into_iter().map(|record| record.target.project) {
        let Some(theirs) = provider.index_dir(&sibling).try_lock()? else {
            continue;
        };
        let baseline = match validity::load_baseline(provider, &theirs) {
            Ok(StoredBaseline::Usable(baseline)) if baseline.last_job == LastJob::Succeeded => {
                baseline
            }
            _ => continue,
        };
        slot.delete_baseline()?;
        // Some file systems have no hard links; there the index is built from nothing.
        if slot.link_data_from(&theirs).is_ok() {
            return Ok(Some((sibling, baseline)));
        }
    }
    Ok(None)
}

fn siblings(
    provider: &Provider,
    slot: &LockedIndexDir,
    checkout: &Repository,
) -> Result<Vec<IndexRecord>> {
    let project = &slot.target().project;
    let folder = project.strip_prefix(&checkout.top)?;
    // An index from 1.0.0 has no lineage until its next job, and is taken for a whole checkout's unless it plainly is not.
    let is_same_folder = |IndexRecord {
                              lineage, target, ..
                          }: &IndexRecord| match lineage {
        Some(lineage) => lineage.folder == folder,
        None => {
            folder == ""
                && (!target.project.exists() || Repository::open(&target.project).is_some())
        }
    };
    let mut records = inventory::records_for_provider(&provider.state, provider.name())?;
    records.retain(|record| record.target.project != *project && is_same_folder(record));
    if records.is_empty() {
        return Ok(records);
    }
    let commits_of = |record: &IndexRecord| {
        Vec::from_iter(
            record
                .head
                .iter()
                .chain(record.lineage.iter().map(|lineage| &lineage.ancestor))
                .cloned(),
        )
    };
    // If git cannot say, the index is just built from nothing.
    let shared = checkout
        .existing_commits(records.iter().flat_map(commits_of))
        .unwrap_or_default();
    let remote_url = checkout
        .remote(None)
        .ok()
        .flatten()
        .map(|remote| remote.url);
    let has_same_remote =
        |lineage: &Lineage| remote_url.is_some() && lineage.remote_url == remote_url;
    records.retain(|record| {
        commits_of(record).iter().any(|id| shared.contains(id))
            || record.lineage.as_ref().is_some_and(has_same_remote)
    });
    Ok(records)
}
