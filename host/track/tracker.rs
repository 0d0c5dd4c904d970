//! [`Tracker`] finds out what has changed in a project, which is the first step of every job, search
//! and status.
//!
//! If the checkout has a watcher, the tracker asks for the changes since the saved scan's token. It then
//! checks only those paths, and the paths in which the saved scan differs from the baseline. Without a
//! clear answer, it scans the whole project.

use std::time::Duration;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::diff::ScanOrigin;
use super::saved_scan::{PathsToCheck, SavedScan};
use super::scan::Scan;
use super::watch::{
    ChangedPaths, ChangesResponse, PendingResponse, WalkDifferences, WatcherPaths, WatcherToken,
};
use super::{Baseline, Diff, FileState, IndexDir, ScanDepth, WorkingTree};
use crate::checkout::{Ignore, names};
use crate::git::Repository;
use crate::{formatting, log};

/// The saved scan is replaced once it is out of date by more than this many paths, or by more than this
/// many of the watcher's batches of changes.
const MAX_SAVED_SCAN_LAG: u64 = 64;
/// How long `diff_if_watched` waits for the watcher, which may be busy after a switch of branches.
const SHORT_WATCHER_TIMEOUT: Duration = Duration::from_millis(100);

/// How far a [`Tracker`] relies on the checkout's watcher.
#[derive(Clone, Copy, PartialEq)]
pub enum WatcherReliance {
    /// Do not ask the watcher.
    None,
    /// Trust the watcher. The request counts as a use, which keeps the watcher from exiting as unused.
    Trust,
    /// Trust the watcher, for work that no user has asked for. The request does not count as a use.
    TrustInBackground,
    /// Scan the whole project anyway, since some writes raise no event. Log any changes that the
    /// watcher missed.
    Audit,
}

/// One comparison of a project with a baseline. The result includes every write that had finished when
/// the tracker was started.
pub struct Tracker {
    project: Utf8PathBuf,
    repository: Repository,
    saved_scan_file: Utf8PathBuf,
    watcher_paths: WatcherPaths,
    reliance: WatcherReliance,
    stage: TrackerStage,
}

/// What a tracker has set in motion before `diff` is called.
enum TrackerStage {
    /// Git is listing the project's files for a full scan.
    Scanning(Scan),
    /// The watcher has been asked for the changes since the saved scan, if there is a saved scan.
    WaitingForWatcher(PendingResponse, Option<Box<SavedScan>>),
    /// The watcher has answered that request.
    WatcherAnswered(ChangesResponse, Option<Box<SavedScan>>),
}

impl Tracker {
    /// Asks the watcher, or starts a scan if there is no watcher. Returns at once, so that the caller can
    /// load a plugin and a baseline in the meantime.
    pub fn start(index_dir: &IndexDir, reliance: WatcherReliance) -> Result<Self> {
        let project = &index_dir.target().project;
        let repository = find_repository(project)?;
        let wants_walk_differences = false;
        let stage = match ask_watcher(index_dir, &repository, reliance, wants_walk_differences) {
            Some(stage) => stage,
            None => TrackerStage::Scanning(Scan::start(&repository, project)?),
        };
        Ok(Self::new(index_dir, repository, reliance, stage))
    }

    /// Starts a tracker for `diff_if_watched`. Returns `None` if there is no watcher to ask.
    pub fn start_if_watched(
        index_dir: &IndexDir,
        reliance: WatcherReliance,
    ) -> Result<Option<Self>> {
        let repository = find_repository(&index_dir.target().project)?;
        let wants_walk_differences = true;
        let Some(stage) = ask_watcher(index_dir, &repository, reliance, wants_walk_differences)
        else {
            return Ok(None);
        };
        Ok(Some(Self::new(index_dir, repository, reliance, stage)))
    }

    fn new(
        index_dir: &IndexDir,
        repository: Repository,
        reliance: WatcherReliance,
        stage: TrackerStage,
    ) -> Self {
        let watcher_paths = WatcherPaths::for_checkout(&index_dir.state, &repository.top);
        Self {
            project: index_dir.target().project.clone(),
            repository,
            saved_scan_file: index_dir.saved_scan_file(),
            watcher_paths,
            reliance,
            stage,
        }
    }

    /// Lists the project's current files, for a caller that has no baseline. No file's content is read.
    pub fn list(project: &Utf8Path, ignore: &Ignore) -> Result<WorkingTree> {
        let repository = find_repository(project)?;
        let scan = Scan::start(&repository, project)?;
        let scan_result = scan.finish(&[], ignore, ScanDepth::Stamps)?;
        Ok(scan_result.into_working_tree())
    }

    /// Lists the untracked files at or under `requested_paths`, even if `ignore` hides untracked files.
    /// No file's content is read.
    pub fn list_untracked(
        project: &Utf8Path,
        requested_paths: &[String],
        mut ignore: Ignore,
    ) -> Result<WorkingTree> {
        ignore.hides_untracked = false;
        let repository = find_repository(project)?;
        let scan = Scan::for_untracked(&repository, project, requested_paths)?;
        let scan_result = scan.finish(&[], &ignore, ScanDepth::Stamps)?;
        Ok(scan_result.into_working_tree())
    }

    /// Like `diff`, but returns `None` unless the watcher answers promptly. Also returns the places where
    /// a walk may find files that git does not list.
    ///
    /// This still scans the whole project if there is no usable saved scan, as with a new watcher.
    pub fn diff_if_watched(
        mut self,
        baseline: &Baseline,
        ignore: &Ignore,
    ) -> Result<Option<(Diff, WalkDifferences)>> {
        let TrackerStage::WaitingForWatcher(request, saved_scan) = self.stage else {
            return Ok(None);
        };
        let Some(mut answer) = request.wait_with_timeout(SHORT_WATCHER_TIMEOUT) else {
            return Ok(None);
        };
        let Some(differences_in_checkout) = answer.walk_differences.take() else {
            return Ok(None);
        };
        let project_folder = path_in_checkout(&self.project, &self.repository)?;
        let differences = differences_in_checkout.within(&project_folder);

        self.stage = TrackerStage::WatcherAnswered(answer, saved_scan);
        let diff = self.diff(baseline, ignore, ScanDepth::Stamps)?;
        Ok(Some((diff, differences)))
    }

    /// Compares the project with `baseline`. May replace the saved scan, to speed up the next call.
    pub fn diff(self, baseline: &Baseline, ignore: &Ignore, depth: ScanDepth) -> Result<Diff> {
        let comparison = Comparison {
            project: &self.project,
            repository: &self.repository,
            watcher_paths: &self.watcher_paths,
            baseline,
            ignore,
            depth,
        };
        let (answer, saved_scan) = match self.stage {
            TrackerStage::Scanning(scan) => return comparison.finish_full_scan(scan),
            TrackerStage::WaitingForWatcher(request, saved_scan) => match request.wait() {
                Ok(answer) => (answer, saved_scan),
                Err(_) => return comparison.run_full_scan(),
            },
            TrackerStage::WatcherAnswered(answer, saved_scan) => (answer, saved_scan),
        };

        let token = answer.token;
        let project_folder = path_in_checkout(&self.project, &self.repository)?;
        let watched = if self.reliance == WatcherReliance::Audit {
            comparison.audit_watcher(saved_scan, &project_folder)?
        } else {
            comparison.trust_watcher(answer, saved_scan, &project_folder)?
        };
        let mut diff = watched.diff;

        // If git's index or config was written during the scan, git may have listed the files from a
        // state that the watcher never saw. Such a scan must not be saved with this token.
        if watched.should_save_scan && !is_git_unchanged_since(&self.watcher_paths, token) {
            return Ok(diff);
        }
        diff.scan_origin = Some(ScanOrigin {
            token,
            ignore_digest: ignore.digest(),
        });

        // Without a stored baseline there is no index directory to write to. The first job then saves
        // the scan itself.
        if watched.should_save_scan && baseline.snapshot.table_id().is_some() {
            diff.save_scan(&self.saved_scan_file);
        }
        Ok(diff)
    }
}

/// The inputs of [`Tracker::diff`] that all its steps share.
struct Comparison<'a> {
    project: &'a Utf8Path,
    repository: &'a Repository,
    watcher_paths: &'a WatcherPaths,
    baseline: &'a Baseline,
    ignore: &'a Ignore,
    depth: ScanDepth,
}

/// A diff that was made after the watcher answered.
struct WatchedDiff {
    diff: Diff,
    /// Whether the scan cost enough to be worth storing as the new saved scan.
    should_save_scan: bool,
}

impl Comparison<'_> {
    fn run_full_scan(&self) -> Result<Diff> {
        let scan = Scan::start(self.repository, self.project)?;
        self.finish_full_scan(scan)
    }

    fn finish_full_scan(&self, scan: Scan) -> Result<Diff> {
        let baseline_files = self.baseline.snapshot.files("")?;
        self.finish_scan(scan, &baseline_files)
    }

    /// `baseline_files` are the baseline's files in the part of the project that `scan` covers.
    fn finish_scan(&self, scan: Scan, baseline_files: &[FileState]) -> Result<Diff> {
        let scan_result = scan.finish(baseline_files, self.ignore, self.depth)?;
        Diff::new(self.baseline, baseline_files, scan_result)
    }

    /// Scans only the paths that may have changed. Scans the whole project if those paths are unknown,
    /// or if every file must be read.
    fn trust_watcher(
        &self,
        answer: ChangesResponse,
        saved_scan: Option<Box<SavedScan>>,
        project_folder: &str,
    ) -> Result<WatchedDiff> {
        let batches_since_saved_scan = match &saved_scan {
            Some(saved_scan) => answer
                .token
                .sequence
                .saturating_sub(saved_scan.token.sequence),
            None => 0,
        };
        let paths_to_check =
            self.find_paths_to_check(answer.changes, saved_scan, project_folder)?;

        if let Some(paths_to_check) = paths_to_check
            && self.depth != ScanDepth::Everything
        {
            let paths_since_saved_scan = paths_to_check.watcher_path_count() as u64;
            let saved_scan_lag = batches_since_saved_scan.max(paths_since_saved_scan);
            let scan = Scan::for_paths(self.repository, self.project, paths_to_check.listed)?;
            return Ok(WatchedDiff {
                diff: self.finish_scan(scan, &paths_to_check.baseline_files)?,
                should_save_scan: saved_scan_lag > MAX_SAVED_SCAN_LAG,
            });
        }

        Ok(WatchedDiff {
            diff: self.run_full_scan()?,
            should_save_scan: true,
        })
    }

    /// Scans the whole project, and logs any changes that the watcher did not report.
    fn audit_watcher(
        &self,
        saved_scan: Option<Box<SavedScan>>,
        project_folder: &str,
    ) -> Result<WatchedDiff> {
        let diff = self.run_full_scan()?;

        // Ask the watcher again, so that a write during the scan does not count as missed.
        let since = saved_scan.as_ref().map(|saved_scan| saved_scan.token);
        let answer = ask_watcher_again(self.watcher_paths, since);
        let changes = answer.and_then(|answer| answer.changes);
        if let Some(paths_to_check) =
            self.find_paths_to_check(changes, saved_scan, project_folder)?
        {
            log_missed_changes(self.project, &diff, &paths_to_check);
        }

        Ok(WatchedDiff {
            diff,
            should_save_scan: true,
        })
    }

    /// Combines the watcher's changes with the saved scan. Returns `None` if they do not narrow down
    /// which of the project's paths may have changed.
    fn find_paths_to_check(
        &self,
        checkout_changes: Option<ChangedPaths>,
        saved_scan: Option<Box<SavedScan>>,
        project_folder: &str,
    ) -> Result<Option<PathsToCheck>> {
        let Some(checkout_changes) = checkout_changes else {
            return Ok(None);
        };
        let Some(project_changes) = checkout_changes.within(project_folder) else {
            return Ok(None);
        };
        let Some(saved_scan) = saved_scan else {
            return Ok(None);
        };
        saved_scan.into_paths_to_check(project_changes, self.baseline, self.ignore)
    }
}

/// Loads the saved scan, and asks the watcher for the changes since then without waiting for the answer.
/// Returns `None` if no watcher is listening, or if `reliance` rules out asking.
fn ask_watcher(
    index_dir: &IndexDir,
    repository: &Repository,
    reliance: WatcherReliance,
    wants_walk_differences: bool,
) -> Option<TrackerStage> {
    if reliance == WatcherReliance::None {
        return None;
    }
    let saved_scan = SavedScan::load(&index_dir.saved_scan_file()).map(Box::new);
    let since = saved_scan.as_ref().map(|saved_scan| saved_scan.token);

    let watcher_paths = WatcherPaths::for_checkout(&index_dir.state, &repository.top);
    let counts_as_use = reliance == WatcherReliance::Trust;
    let request = if wants_walk_differences {
        watcher_paths.request_changes_and_walk_differences(since, counts_as_use)?
    } else {
        watcher_paths.request_changes(since, counts_as_use)?
    };
    Some(TrackerStage::WaitingForWatcher(request, saved_scan))
}

/// Sends the watcher a follow-up request, and waits. Returns `None` if the watcher gives no answer.
fn ask_watcher_again(
    watcher_paths: &WatcherPaths,
    since: Option<WatcherToken>,
) -> Option<ChangesResponse> {
    let counts_as_use = false;
    let request = watcher_paths.request_changes(since, counts_as_use)?;
    request.wait().ok()
}

/// Returns whether the watcher confirms that git's index and config have not been written since `token`.
fn is_git_unchanged_since(watcher_paths: &WatcherPaths, token: WatcherToken) -> bool {
    // Only the watcher's current token is needed, and no list of changes.
    let since = None;
    match ask_watcher_again(watcher_paths, since) {
        Some(answer) => answer.token.git_writes == token.git_writes,
        None => false,
    }
}

fn find_repository(project: &Utf8Path) -> Result<Repository> {
    Repository::find(project).with_context(|| format!("{project} is not in a git repository"))
}

/// Returns the project's path relative to its checkout, in the text encoding that the watcher uses.
fn path_in_checkout(project: &Utf8Path, repository: &Repository) -> Result<String> {
    let relative_path = project.strip_prefix(&repository.top)?;
    Ok(names::to_text(relative_path.as_str().as_bytes()))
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
