//! [`Tracker`] finds out what has changed in a project, which is the first step of every job,
//! search and status.
//!
//! The tracker compares the project with a *baseline*: the files that an index is known to hold.
//! If a *watcher* process follows the checkout's file events, the tracker asks it what has changed
//! since the *saved scan*, the stored result of an earlier scan. Otherwise it scans every file.

use std::time::Duration;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::comparison::{Comparison, ProjectOnDisk};
use super::saved_scan::SavedScan;
use super::scan::Scan;
use super::watch::{ChangesResponse, PendingResponse, WalkDifferences, WatcherPaths};
use super::{Baseline, Diff, IndexDir, ScanDepth, WorkingTree};
use crate::checkout::{Ignore, names};
use crate::git::Repository;

/// How long `diff_if_watched` waits for the watcher, which may be busy after a switch of branches.
const SHORT_WATCHER_TIMEOUT: Duration = Duration::from_millis(100);

/// How far a [`Tracker`] relies on the checkout's watcher.
#[derive(Clone, Copy, PartialEq)]
pub enum WatcherReliance {
    /// Do not ask the watcher, and scan the whole project.
    None,
    /// Trust the watcher. The request counts as a use, which restarts the watcher's idle timeout.
    Trust,
    /// Trust the watcher, for work that no user has asked for. The request does not count as a use.
    TrustInBackground,
    /// Scan the whole project anyway, since some writes raise no event. Log any changes that the
    /// watcher missed.
    Audit,
}

/// One comparison of a project with a baseline. The result includes every write that had finished
/// when the tracker was started.
pub struct Tracker {
    project: Utf8PathBuf,
    repository: Repository,
    saved_scan_file: Utf8PathBuf,
    saved_listing_file: Utf8PathBuf,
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
    /// Asks the watcher, if one is listening and `reliance` allows it. Otherwise starts a scan.
    /// Returns at once, so that the caller can load a plugin and a baseline in the meantime.
    pub fn start(index_dir: &IndexDir, reliance: WatcherReliance) -> Result<Self> {
        let project = &index_dir.target().project;
        let repository = find_repository(project)?;
        let wants_walk_differences = false;
        let stage = match ask_watcher(index_dir, &repository, reliance, wants_walk_differences) {
            Some(stage) => stage,
            None => {
                let saved_listing_file = Some(index_dir.saved_listing_file());
                TrackerStage::Scanning(Scan::start(&repository, project, saved_listing_file)?)
            }
        };
        Ok(Self::new(index_dir, repository, reliance, stage))
    }

    /// Starts a tracker for `diff_if_watched`. Returns `None` if no watcher is listening, or if
    /// `reliance` is `WatcherReliance::None`.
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
            saved_listing_file: index_dir.saved_listing_file(),
            watcher_paths,
            reliance,
            stage,
        }
    }

    /// Lists the project's current files, for a caller that has no baseline. No file's content is
    /// read.
    pub fn list(project: &Utf8Path, ignore: &Ignore) -> Result<WorkingTree> {
        let repository = find_repository(project)?;
        let no_saved_listing = None;
        let scan = Scan::start(&repository, project, no_saved_listing)?;
        scan.into_working_tree(ignore)
    }

    /// Lists the untracked files at or under `requested_paths`, even if `ignore` hides untracked
    /// files. No file's content is read.
    pub fn list_untracked(
        project: &Utf8Path,
        requested_paths: &[String],
        mut ignore: Ignore,
    ) -> Result<WorkingTree> {
        ignore.hides_untracked = false;
        let repository = find_repository(project)?;
        let scan = Scan::for_untracked(&repository, project, requested_paths)?;
        scan.into_working_tree(&ignore)
    }

    /// Works like `diff` with `ScanDepth::Stamps`, which judges files by their metadata. Returns
    /// `None` unless the tracker comes from `start_if_watched` and the watcher answers promptly.
    /// The `WalkDifferences` are the places where ripgrep may find files that git does not list.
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

    /// Compares the project with `baseline`. May replace the saved scan, to speed up the next
    /// comparison.
    pub fn diff(self, baseline: &Baseline, ignore: &Ignore, depth: ScanDepth) -> Result<Diff> {
        let comparison = Comparison {
            project: &self.project,
            project_folder: path_in_checkout(&self.project, &self.repository)?,
            file_source: &ProjectOnDisk {
                project: &self.project,
                repository: &self.repository,
                saved_listing_file: self.saved_listing_file.clone(),
            },
            watcher: &self.watcher_paths,
            saved_scan_file: &self.saved_scan_file,
            baseline,
            ignore,
            depth,
        };
        let (answer, saved_scan) = match self.stage {
            TrackerStage::Scanning(scan) => return comparison.finish_full_scan(scan),
            TrackerStage::WaitingForWatcher(request, saved_scan) => match request.wait() {
                Ok(answer) => (answer, saved_scan),
                // The watcher only saves time, so its failure is not an error.
                Err(_) => return comparison.run_full_scan(),
            },
            TrackerStage::WatcherAnswered(answer, saved_scan) => (answer, saved_scan),
        };

        if self.reliance == WatcherReliance::Audit {
            comparison.audit_watcher(answer, saved_scan)
        } else {
            comparison.trust_watcher(answer, saved_scan)
        }
    }
}

/// Loads the saved scan, and asks the watcher for the changes since then without waiting for the
/// answer. Returns `None` if no watcher is listening, or if `reliance` is `WatcherReliance::None`.
///
/// With `wants_walk_differences`, also asks where ripgrep may find files that git does not list.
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

fn find_repository(project: &Utf8Path) -> Result<Repository> {
    Repository::find(project).with_context(|| format!("{project} is not in a git repository"))
}

/// Returns the project's path relative to its checkout, encoded like the watcher's paths.
fn path_in_checkout(project: &Utf8Path, repository: &Repository) -> Result<String> {
    let relative_path = project.strip_prefix(&repository.top)?;
    Ok(names::to_text(relative_path.as_str().as_bytes()))
}
