//! [`Diff`]: how a project differs from a [`Baseline`], which is what its index is known to hold.

use anyhow::Result;
use camino::Utf8Path;

use super::saved_scan::SavedScan;
use super::scan::ScanResult;
use super::watch::WatcherToken;
use super::{Amendment, Baseline, FileState, LastJob, Snapshot};
use crate::formatting;
use crate::model::{Change, ChangeKind};

/// A project's current files.
pub struct WorkingTree {
    pub snapshot: Snapshot,
    /// The folders that git does not look into: untracked repositories, and submodules that have
    /// files but no repository. Their files are not in the snapshot.
    pub nested: Vec<String>,
    /// The untracked files, if the provider indexes only tracked files. They are not in the
    /// snapshot.
    pub left_out: Vec<String>,
}

impl WorkingTree {
    pub(super) fn new(
        snapshot: Snapshot,
        unlisted_folders: Vec<String>,
        left_out: Vec<String>,
    ) -> Result<Self> {
        // A folder that has taken the place of a tracked file is no submodule: git lists its files.
        let mut nested = Vec::new();
        for folder in unlisted_folders {
            if snapshot.paths(&format!("{folder}/"))?.is_empty() {
                nested.push(folder);
            }
        }
        Ok(Self {
            snapshot,
            nested,
            left_out,
        })
    }
}

/// The result of comparing a project with a baseline.
pub struct Diff {
    pub working_tree: WorkingTree,
    /// The changes that a job must apply to make the index match `working_tree`, sorted by path.
    pub changes: Vec<Change>,
    has_head_moved: bool,
    is_last_job_unfinished: bool,
    has_outdated_languages: bool,
    /// Set if a watcher can later tell what has changed since `working_tree` was scanned. Only then
    /// may `working_tree` be stored as the [`SavedScan`], which spares later queries a full scan.
    pub(super) scan_origin: Option<ScanOrigin>,
}

/// When and how a working tree was scanned. A [`SavedScan`] stores this along with the files.
pub(super) struct ScanOrigin {
    /// The position in the watcher's history of changes, just before the scan.
    pub token: WatcherToken,
    /// The digest of the `Ignore` that selected the files.
    pub ignore_digest: u64,
}

impl Diff {
    /// Compares a scan with `baseline`. The scan must have been given the baseline's files in the part of
    /// the project that it covers.
    pub(super) fn new(baseline: &Baseline, scan_result: ScanResult) -> Result<Self> {
        let baseline_files = &scan_result.previous_files;
        let changes = baseline.changes(baseline_files, &scan_result.files);

        // The scan may cover only part of the project, so the new snapshot is the baseline's with
        // that part updated.
        let amendment = Amendment::between(baseline_files, scan_result.files);
        let mut snapshot = baseline.snapshot.amended(amendment)?;
        snapshot.head = scan_result.head;
        let has_head_moved = snapshot.head != baseline.snapshot.head;

        Ok(Self {
            working_tree: WorkingTree::new(snapshot, scan_result.nested, scan_result.left_out)?,
            changes,
            has_head_moved,
            is_last_job_unfinished: baseline.last_job != LastJob::Succeeded,
            has_outdated_languages: baseline.has_outdated_languages,
            scan_origin: None,
        })
    }

    /// Returns a diff with no changes. It does not check `working_tree` against the disk.
    pub fn unchanged(working_tree: WorkingTree) -> Self {
        Self {
            working_tree,
            changes: Vec::new(),
            has_head_moved: false,
            is_last_job_unfinished: false,
            has_outdated_languages: false,
            scan_origin: None,
        }
    }

    /// Merges `extra`, a part of the project that the scan did not cover, into `working_tree`.
    /// Lists the files of `extra` as added.
    pub fn add_files(&mut self, extra: WorkingTree) -> Result<()> {
        let extra_files = extra.snapshot.all_files()?;

        // The new changes replace any earlier changes to the same paths.
        self.changes
            .retain(|change| FileState::find(&extra_files, &change.path).is_none());
        for file in &extra_files {
            self.changes.push(Change {
                path: file.path.clone(),
                kind: ChangeKind::Added,
            });
        }
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));

        let amendment = Amendment::from_files(extra_files);
        self.working_tree.snapshot = self.working_tree.snapshot.amended(amendment)?;
        self.working_tree.nested.extend(extra.nested);
        self.working_tree.left_out.extend(extra.left_out);
        Ok(())
    }

    /// Returns why a job would have work to do, or `None` if the index is up to date.
    pub fn reason_to_sync(&self) -> Option<String> {
        if let Some(reason) = self.unfinished_job_reason() {
            return Some(reason);
        }
        if self.has_outdated_languages {
            return Some("the languages have changed".into());
        }
        if !self.changes.is_empty() {
            let file_count = formatting::pluralize(self.changes.len(), "file");
            return Some(format!("{file_count} changed"));
        }
        if self.has_head_moved {
            return Some("HEAD has moved".into());
        }
        None
    }

    /// Returns a reason to sync if the last job did not finish. Unlike `reason_to_sync`, this
    /// ignores changes to the files and to HEAD.
    pub fn unfinished_job_reason(&self) -> Option<String> {
        if !self.is_last_job_unfinished {
            return None;
        }
        Some("its last job did not finish".into())
    }

    /// Returns a message that names the files in `WorkingTree::left_out`, or `None` if there are
    /// none.
    pub fn describe_left_out(&self) -> Option<String> {
        if self.working_tree.left_out.is_empty() {
            return None;
        }
        let file_names = formatting::abbreviate_list(&self.working_tree.left_out);
        Some(format!(
            "its backend leaves out untracked files until you `git add` them: {file_names}"
        ))
    }

    /// Replaces the changes with a list of every file as added, for a job that fills an empty
    /// index.
    pub fn list_every_file_as_added(&mut self) -> Result<()> {
        self.changes.clear();
        let paths = self.working_tree.snapshot.all_paths()?;
        self.changes.extend(paths.into_iter().map(|path| Change {
            path,
            kind: ChangeKind::Added,
        }));
        Ok(())
    }

    /// Lists every unchanged file as modified, for a job that sends all the files again.
    pub fn resend_every_file(&mut self) -> Result<()> {
        let mut unchanged_paths = self.working_tree.snapshot.all_paths()?;
        unchanged_paths.retain(|path| !self.has_change_for(path));
        for path in unchanged_paths {
            self.changes.push(Change {
                path,
                kind: ChangeKind::Modified,
            });
        }
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    fn has_change_for(&self, path: &str) -> bool {
        self.changes
            .binary_search_by(|change| change.path.as_str().cmp(path))
            .is_ok()
    }

    /// Stores the working tree as the saved scan at `path`. Does nothing if the diff has no
    /// `scan_origin`, or if the index directory does not exist.
    pub(super) fn save_scan(&self, path: &Utf8Path) {
        let Some(origin) = &self.scan_origin else {
            return;
        };
        let index_dir_exists = path.parent().is_some_and(Utf8Path::exists);
        if index_dir_exists {
            // An error is ignored, since it only makes the next query slower.
            let _ = SavedScan::store(path, origin.token, origin.ignore_digest, &self.working_tree);
        }
    }
}
