//! Compares a project's files with a *baseline*: the files that its index is known to hold.
//!
//! The *watcher* is a process that records which paths change, and a *token* is a position in its
//! history. The *saved scan* is the result of an earlier scan, stored with the token of that time.
//!
//! A [`Comparison`] checks only the paths that differed from the baseline in the saved scan, and
//! the paths that have changed since. If the watcher cannot list those changes, it scans the whole
//! project.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::diff::ScanOrigin;
use super::listing::ListedPaths;
use super::saved_scan::{PathsToCheck, SavedScan};
use super::scan::Scan;
use super::watch::{ChangedPaths, ChangesResponse, WatcherPaths, WatcherToken};
use super::{Baseline, Diff, FileState, ScanDepth};
use crate::checkout::Ignore;
use crate::git::Repository;
use crate::{formatting, log};

/// The saved scan is replaced once it is out of date by more than this many paths, or by more than
/// this many of the watcher's batches of changes.
const MAX_SAVED_SCAN_LAG: u64 = 64;

/// A checkout's watcher. It is a trait so that tests need no watcher process.
pub(super) trait Watcher {
    /// Returns the changes since the token `since`, or `None` if the watcher gives no answer.
    /// Without `since`, the answer has the watcher's current token and no changes.
    fn ask(&self, since: Option<WatcherToken>) -> Option<ChangesResponse>;
}

impl Watcher for WatcherPaths {
    fn ask(&self, since: Option<WatcherToken>) -> Option<ChangesResponse> {
        // A request that counts as use keeps the watcher from exiting as idle. `Tracker` has
        // already sent such a request, if one was wanted.
        let counts_as_use = false;
        let request = self.request_changes(since, counts_as_use)?;
        request.wait().ok()
    }
}

/// The source of a project's files. It is a trait so that tests can see which scans are made, and
/// can change the checkout during a scan.
pub(super) trait FileSource {
    fn scan_all(&self) -> Result<Scan>;
    fn scan_paths(&self, listed: ListedPaths) -> Result<Scan>;
}

/// The files of a project in a checkout's working tree.
pub(super) struct ProjectOnDisk<'a> {
    pub project: &'a Utf8Path,
    pub repository: &'a Repository,
    pub saved_listing_file: Utf8PathBuf,
}

impl FileSource for ProjectOnDisk<'_> {
    fn scan_all(&self) -> Result<Scan> {
        let saved_listing_file = Some(self.saved_listing_file.clone());
        Scan::start(self.repository, self.project, saved_listing_file)
    }

    fn scan_paths(&self, listed: ListedPaths) -> Result<Scan> {
        Scan::for_paths(self.repository, self.project, listed)
    }
}

/// The inputs of one comparison.
pub(super) struct Comparison<'a> {
    pub project: &'a Utf8Path,
    /// The project's path relative to its checkout, in the form that the watcher's paths have.
    pub project_folder: String,
    pub file_source: &'a dyn FileSource,
    pub watcher: &'a dyn Watcher,
    pub saved_scan_file: &'a Utf8Path,
    pub baseline: &'a Baseline,
    pub ignore: &'a Ignore,
    pub depth: ScanDepth,
}

impl Comparison<'_> {
    pub fn run_full_scan(&self) -> Result<Diff> {
        self.finish_full_scan(self.file_source.scan_all()?)
    }

    pub fn finish_full_scan(&self, scan: Scan) -> Result<Diff> {
        let baseline_files = self.baseline.snapshot.all_files()?;
        self.finish_scan(scan, baseline_files)
    }

    /// `baseline_files` are the baseline's files in the part of the project that `scan` covers.
    fn finish_scan(&self, scan: Scan, baseline_files: Vec<FileState>) -> Result<Diff> {
        let scan_result = scan.finish(
            baseline_files,
            &self.baseline.dirty,
            self.ignore,
            self.depth,
        )?;
        Diff::new(self.baseline, scan_result)
    }

    /// Scans only the paths that may have changed, given the watcher's `answer` about the time
    /// since `saved_scan`. Scans the whole project if those paths are unknown, or if every file
    /// must be read.
    ///
    /// Replaces the saved scan after a full scan, or if it lags by more than `MAX_SAVED_SCAN_LAG`.
    pub fn trust_watcher(
        &self,
        answer: ChangesResponse,
        saved_scan: Option<Box<SavedScan>>,
    ) -> Result<Diff> {
        let token = answer.token;
        let batches_since_saved_scan = match &saved_scan {
            Some(saved_scan) => token.sequence.saturating_sub(saved_scan.token.sequence),
            None => 0,
        };
        let Some(paths_to_check) = self.find_paths_to_check(answer.changes, saved_scan)? else {
            return self.run_and_save_full_scan(token);
        };
        let must_read_every_file = self.depth == ScanDepth::Everything;
        if must_read_every_file {
            return self.run_and_save_full_scan(token);
        }

        let paths_since_saved_scan = paths_to_check.watcher_path_count() as u64;
        let scan = self.file_source.scan_paths(paths_to_check.listed)?;
        let mut diff = self.finish_scan(scan, paths_to_check.baseline_files)?;

        if batches_since_saved_scan.max(paths_since_saved_scan) > MAX_SAVED_SCAN_LAG {
            self.save_scan(&mut diff, token);
        } else {
            // The saved scan is recent, so do not rewrite it here. If `diff` is for a job,
            // `LockedIndexDir::store_scan` saves it later, and needs `scan_origin` for that.
            diff.scan_origin = Some(self.scan_origin(token));
        }
        Ok(diff)
    }

    /// Scans the whole project, and logs any changes that the watcher did not report. Replaces the
    /// saved scan, so that later comparisons include those changes.
    pub fn audit_watcher(
        &self,
        answer: ChangesResponse,
        saved_scan: Option<Box<SavedScan>>,
    ) -> Result<Diff> {
        let mut diff = self.run_full_scan()?;

        // Ask the watcher again, so that a write during the scan does not count as missed.
        let saved_scan_token = saved_scan.as_ref().map(|saved_scan| saved_scan.token);
        let changes = match self.watcher.ask(saved_scan_token) {
            Some(second_answer) => second_answer.changes,
            None => None,
        };
        if let Some(paths_to_check) = self.find_paths_to_check(changes, saved_scan)? {
            log_missed_changes(self.project, &diff, &paths_to_check);
        }

        self.save_scan(&mut diff, answer.token);
        Ok(diff)
    }

    /// Combines the watcher's changes with the saved scan. Returns `None` if they do not narrow
    /// down which of the project's paths may have changed.
    fn find_paths_to_check(
        &self,
        checkout_changes: Option<ChangedPaths>,
        saved_scan: Option<Box<SavedScan>>,
    ) -> Result<Option<PathsToCheck>> {
        let Some(checkout_changes) = checkout_changes else {
            // The watcher does not know what has changed.
            return Ok(None);
        };
        let Some(project_changes) = checkout_changes.within(&self.project_folder) else {
            // The project's folder has changed as a whole.
            return Ok(None);
        };
        let Some(saved_scan) = saved_scan else {
            // Any path may have differed from the baseline before the watcher's changes begin.
            return Ok(None);
        };
        saved_scan.into_paths_to_check(project_changes, self.baseline, self.ignore)
    }

    fn run_and_save_full_scan(&self, token: WatcherToken) -> Result<Diff> {
        let mut diff = self.run_full_scan()?;
        self.save_scan(&mut diff, token);
        Ok(diff)
    }

    /// Sets `diff.scan_origin`, and stores the files in `diff` as the saved scan, so that the next
    /// comparison can start from them. `token` is the watcher's token from just before they were
    /// scanned. Does nothing if git's index or config may have been written since then.
    fn save_scan(&self, diff: &mut Diff, token: WatcherToken) {
        // After such a write, git may have listed the files from a state that the watcher never
        // saw.
        if !self.is_git_unchanged_since(token) {
            return;
        }
        diff.scan_origin = Some(self.scan_origin(token));

        // A saved scan refers to the baseline's file table. If there is no table yet, the first job
        // writes the table and then saves the scan.
        let has_file_table = self.baseline.snapshot.table_id().is_some();
        if has_file_table {
            diff.save_scan(self.saved_scan_file);
        }
    }

    fn scan_origin(&self, token: WatcherToken) -> ScanOrigin {
        ScanOrigin {
            token,
            ignore_digest: self.ignore.digest(),
        }
    }

    /// Returns whether the watcher confirms that git's index and config have not been written since
    /// `token`.
    fn is_git_unchanged_since(&self, token: WatcherToken) -> bool {
        // Only the watcher's current token is needed, and no list of changes.
        let no_token = None;
        match self.watcher.ask(no_token) {
            Some(answer) => answer.token.git_writes == token.git_writes,
            None => false,
        }
    }
}

/// Logs the changes that a full scan found outside `paths_to_check`.
fn log_missed_changes(project: &Utf8Path, diff: &Diff, paths_to_check: &PathsToCheck) {
    let mut missed_paths = Vec::new();
    for change in &diff.changes {
        if !paths_to_check.contains(&change.path) {
            missed_paths.push(change.path.clone());
        }
    }
    if missed_paths.is_empty() {
        return;
    }

    let change_count = formatting::pluralize(missed_paths.len(), "change");
    let path_list = formatting::abbreviate_list(&missed_paths);
    log::event(
        "watch",
        format!("{project} — a scan found {change_count} that the watcher missed: {path_list}"),
    );
}
