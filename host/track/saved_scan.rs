//! The saved scan: a project's files as they were at a [`WatcherToken`], which is a position in the
//! watcher's history of changes.
//!
//! Together with the watcher's changes since that token, a saved scan says which paths may differ
//! from the *baseline* (the files that the index holds), so that no other path has to be checked. A
//! saved scan says nothing about the index. So any process may replace it without a lock, and
//! losing it only costs one full scan.
//!
//! # Format
//!
//! The `bookmark` file in the index directory is a [`SavedScan`] in the encoding of `checksummed`,
//! with [`FORMAT_VERSION`] as the seed. Its snapshot stores only the differences from a *file
//! table*, a list of files on disk that it shares with the baseline.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::file_state::FileState;
use super::listing::ListedPaths;
use super::snapshot::StoredSnapshot;
use super::watch::{ChangedPaths, GitPathKind, WatcherToken};
use super::{Baseline, Snapshot, WorkingTree, checksummed};
use crate::checkout::Ignore;
use crate::state::files;

/// Seeds the checksum, so that a file in any other format fails the check.
const FORMAT_VERSION: u64 = 3;

/// A stored [`WorkingTree`]. The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedScan {
    /// The watcher's token from just before the scan.
    pub token: WatcherToken,
    /// The digest of the `Ignore` that selected the files.
    ignore_digest: u64,
    snapshot: StoredSnapshot,
    nested: Vec<String>,
    left_out: Vec<String>,
}

impl SavedScan {
    /// Returns `None` if the file is missing, unreadable or damaged.
    pub fn load(path: &Utf8Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let (saved_scan, _checksum) = checksummed::decode::<Self>(&bytes, FORMAT_VERSION)?;
        Some(saved_scan)
    }

    pub fn store(
        path: &Utf8Path,
        token: WatcherToken,
        ignore_digest: u64,
        working_tree: &WorkingTree,
    ) -> Result<()> {
        let saved_scan = Self {
            token,
            ignore_digest,
            snapshot: working_tree.snapshot.to_stored(),
            nested: working_tree.nested.clone(),
            left_out: working_tree.left_out.clone(),
        };
        let (bytes, _checksum) = checksummed::encode(&saved_scan, FORMAT_VERSION)?;
        files::write(path, bytes)
    }

    /// Returns the part of the project that may differ from `baseline`.
    ///
    /// `watcher_changes` are the changes since this scan's token, relative to the project. Returns
    /// `None` if the saved scan cannot be used, because it was made with another `Ignore` or
    /// another file table.
    pub fn into_paths_to_check(
        self,
        watcher_changes: ChangedPaths,
        baseline: &Baseline,
        ignore: &Ignore,
    ) -> Result<Option<PathsToCheck>> {
        if self.ignore_digest != ignore.digest() {
            return Ok(None);
        }
        let Some(saved_snapshot) = self.snapshot.open_with_table_of(&baseline.snapshot) else {
            return Ok(None);
        };

        // These paths may differ from the index even if the watcher reports no change. The index
        // may hold any version of a `dirty` path, or none.
        let mut always_checked_paths = saved_snapshot.paths_that_may_differ(&baseline.snapshot);
        always_checked_paths.extend(baseline.dirty.iter().cloned());
        let baseline_files =
            find_baseline_files(&baseline.snapshot, &always_checked_paths, &watcher_changes)?;

        // Work out what git would list, without running git. The saved scan is still right for the
        // paths that the watcher has not reported.
        let unchanged_paths =
            without_changed(always_checked_paths.iter().cloned(), &watcher_changes);
        let mut listed = ListedPaths {
            files: saved_snapshot.contained_paths(unchanged_paths)?,
            untracked: without_changed(self.left_out, &watcher_changes),
            nested: without_changed(self.nested, &watcher_changes),
        };
        // `left_out` has the untracked files if the backend indexes only tracked ones. They are not
        // in the snapshot, but git lists them.
        listed.files.extend(listed.untracked.iter().cloned());

        // For the changed paths, the watcher reports what git lists.
        for (path, kind) in &watcher_changes.listed_by_git {
            match kind {
                GitPathKind::Tracked => listed.files.push(path.clone()),
                GitPathKind::Untracked => {
                    listed.files.push(path.clone());
                    listed.untracked.push(path.clone());
                }
                GitPathKind::Repository => listed.nested.push(path.clone()),
            }
        }
        listed.sort();

        Ok(Some(PathsToCheck {
            baseline_files,
            listed,
            always_checked_paths,
            watcher_changes,
        }))
    }
}

/// Returns the baseline's files that are in `always_checked_paths`, or at or under a changed path,
/// sorted.
fn find_baseline_files(
    baseline_snapshot: &Snapshot,
    always_checked_paths: &BTreeSet<String>,
    watcher_changes: &ChangedPaths,
) -> Result<Vec<FileState>> {
    let mut files = Vec::new();
    for path in always_checked_paths {
        if let Some(file) = baseline_snapshot.get(path)? {
            files.push(file);
        }
    }
    // A changed path may be a file or a folder.
    for path in &watcher_changes.touched {
        if let Some(file) = baseline_snapshot.get(path)? {
            files.push(file);
        }
        files.extend(baseline_snapshot.files(&format!("{path}/"))?);
    }

    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    Ok(files)
}

/// Returns the `paths` that are neither changed nor inside a changed folder.
fn without_changed(
    paths: impl IntoIterator<Item = String>,
    watcher_changes: &ChangedPaths,
) -> Vec<String> {
    paths
        .into_iter()
        .filter(|path| !watcher_changes.covers(path))
        .collect()
}

/// The part of a project that may differ from its baseline.
pub(super) struct PathsToCheck {
    /// The baseline's files in this part, sorted.
    pub baseline_files: Vec<FileState>,
    /// The paths that git lists in this part, plus the whole project's `WorkingTree::nested` and
    /// `WorkingTree::left_out`.
    pub listed: ListedPaths,
    /// The paths to check even without `watcher_changes`: the dirty paths, and the paths in which
    /// the saved scan differs from the baseline.
    always_checked_paths: BTreeSet<String>,
    watcher_changes: ChangedPaths,
}

impl PathsToCheck {
    /// Returns whether `path` is in this part of the project.
    pub fn contains(&self, path: &str) -> bool {
        self.always_checked_paths.contains(path) || self.watcher_changes.covers(path)
    }

    /// Estimates how many paths are checked only because of the watcher's changes. A new saved scan
    /// would save the next command from checking those paths.
    pub fn watcher_path_count(&self) -> usize {
        let files_at_changed_paths = self
            .baseline_files
            .len()
            .saturating_sub(self.always_checked_paths.len());
        self.watcher_changes.touched.len() + files_at_changed_paths
    }
}
