//! Starts a checkout's index from a copy of a sibling's index, so that only the differences need
//! indexing.
//!
//! A *sibling* is another worktree or clone of the same repository, or this checkout at an earlier
//! path. The differences are found by comparing file contents, so a poor choice of sibling costs
//! time, but never gives a wrong index.

use std::cmp::Reverse;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::git::{Lineage, Repository};
use crate::provider::{Provider, validity};
use crate::track::{Baseline, IndexRecord, LastJob, LockedIndexDir, StoredBaseline, inventory};

/// A sibling whose index data has been linked into another index directory.
pub struct LinkedSibling {
    pub project: Utf8PathBuf,
    /// The list of files that the linked data was built from.
    pub baseline: Baseline,
}

/// Returns the [`Lineage`] to store in the index's record. It identifies the project's git history,
/// so that siblings can find this index later. The lineage in `stored_record` is kept, if it has
/// one. Returns `None` if the provider cannot use a sibling's data, or git cannot tell the lineage.
pub fn lineage_to_record(
    provider: &Provider,
    project: &Utf8Path,
    stored_record: Option<&IndexRecord>,
) -> Option<Lineage> {
    if !provider.can_share_data() {
        return None;
    }
    if let Some(record) = stored_record
        && let Some(lineage) = &record.lineage
    {
        return Some(lineage.clone());
    }
    let checkout = Repository::find(project)?;
    // A lineage only saves time, so an error from git must not fail the job.
    checkout.lineage(project).unwrap_or(None)
}

/// Replaces the data in `index_dir` with hard links to a sibling's index data, and deletes its
/// baseline, the list of files that the old data was built from. Returns `None` if no sibling's
/// index can be used.
pub fn link_best_sibling(
    provider: &Provider,
    index_dir: &LockedIndexDir,
) -> Result<Option<LinkedSibling>> {
    let project = &index_dir.target().project;
    let Some(checkout) = Repository::find(project) else {
        return Ok(None);
    };
    if !provider.can_share_data() {
        return Ok(None);
    }

    // Prefer a sibling that was indexed at the same commit, and then the most recently indexed
    // sibling.
    let mut records = find_sibling_records(provider, project, &checkout)?;
    let head = checkout.head()?;
    records.sort_by_key(|record| {
        let is_at_same_commit = record.head == head;
        Reverse((is_at_same_commit, record.indexed_at))
    });

    for record in records {
        // Skip a sibling that is locked, or whose index is not complete and valid.
        let Some(sibling_dir) = provider.index_dir(&record.target.project).try_lock()? else {
            continue;
        };
        let Ok(StoredBaseline::Usable(baseline)) = validity::load_baseline(provider, &sibling_dir)
        else {
            continue;
        };
        if baseline.last_job != LastJob::Succeeded {
            continue;
        }

        // The old baseline would not describe the linked data.
        index_dir.delete_baseline()?;
        // Linking can fail, as on a file system without hard links. If it fails for every sibling,
        // the index is built from scratch.
        let link_result = index_dir.link_data_from(&sibling_dir);
        if link_result.is_ok() {
            return Ok(Some(LinkedSibling {
                project: record.target.project,
                baseline,
            }));
        }
    }
    Ok(None)
}

/// Returns the records of the indexes that `provider` has built for siblings of `checkout`. If
/// `project` is a subfolder of the checkout, only indexes of the same subfolder count.
fn find_sibling_records(
    provider: &Provider,
    project: &Utf8Path,
    checkout: &Repository,
) -> Result<Vec<IndexRecord>> {
    let folder = project.strip_prefix(&checkout.top)?;
    let mut records = inventory::records_for_provider(&provider.state, provider.name())?;
    records.retain(|record| record.target.project != project && is_index_of_folder(record, folder));
    if records.is_empty() {
        return Ok(records);
    }

    // A sibling has a commit or a remote in common with this checkout. Git's errors are ignored,
    // since the index can always be built from scratch.
    let candidate_commits = records.iter().flat_map(recorded_commits);
    let common_commits = checkout
        .existing_commits(candidate_commits)
        .unwrap_or_default();
    let no_particular_branch = None;
    let default_remote = checkout.remote(no_particular_branch).unwrap_or(None);
    records.retain(|record| {
        let commits = recorded_commits(record);
        if commits.iter().any(|commit| common_commits.contains(commit)) {
            return true;
        }
        match (&record.lineage, &default_remote) {
            (Some(lineage), Some(remote)) => lineage.remote_url.as_ref() == Some(&remote.url),
            _ => false,
        }
    });
    Ok(records)
}

/// Returns whether the record's project lies at the relative path `folder` in its own checkout.
fn is_index_of_folder(record: &IndexRecord, folder: &Utf8Path) -> bool {
    if let Some(lineage) = &record.lineage {
        return lineage.folder == folder;
    }

    // An index from version 1.0.0 has no lineage until its next job, so its folder is unknown. It
    // can only match a whole checkout.
    let wants_whole_checkout = folder.as_str().is_empty();
    if !wants_whole_checkout {
        return false;
    }
    // Assume that a project that has been deleted or moved was a whole checkout.
    let project = &record.target.project;
    !project.exists() || Repository::open(project).is_some()
}

/// Returns the ids of the commits that the record names: the indexed commit, and an old commit
/// that every full clone has.
fn recorded_commits(record: &IndexRecord) -> Vec<String> {
    let mut commits = Vec::new();
    if let Some(head) = &record.head {
        commits.push(head.clone());
    }
    if let Some(lineage) = &record.lineage {
        commits.push(lineage.ancestor.clone());
    }
    commits
}
