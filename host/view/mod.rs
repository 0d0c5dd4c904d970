//! [`View`]: the only way to open an index. A view has the index's [`Baseline`] (the files that the
//! index is known to hold), and the project's differences from that baseline. It also lists the
//! [`Gap`]s, which are the parts of the project that an answer will not cover.
//!
//! Opening a view never runs a job, since a job opens a view too. `worker::refresh` is for callers
//! that need both a view and a job.

mod buffers;
mod commit;

use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::app::{App, Audience};
use crate::checkout::{Ignore, names};
use crate::gap::{FileGap, Gap, GapCause};
use crate::git::{self, Repository};
use crate::model::{Target, UnsavedFiles};
use crate::paths;
use crate::provider::{Provider, Upstream, validity};
use crate::queue::wakeup;
use crate::track::watch::WalkDifferences;
use crate::track::{
    Baseline, CommitFiles, Diff, IndexDir, IndexSource, ScanDepth, StoredBaseline, Tracker,
    WatcherReliance, WorkingTree, absent, retry_if_damaged,
};

/// The `View::unusable_reason` of a target that has no baseline.
const NEVER_SYNCED_REASON: &str = "it has not been synced yet";

/// How thoroughly a view checks the project for changes.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangeCheck {
    /// No file is examined. But if the index is unusable, or its server is told which branch or
    /// remote to index, the project is compared with the baseline anyway.
    Nothing,
    /// Like `Stamps` if a watcher answers promptly. Otherwise no file is examined.
    WatcherOnly,
    /// A file with a new stamp (a hash of its size, times and inode) counts as changed. This is
    /// enough for a caller that reads the changed files anyway.
    Stamps,
    /// A file with a new stamp is read, to find out whether its content has changed too.
    Content,
}

/// An index as one query or job sees it: its baseline, and how the project differs from that
/// baseline.
pub struct View {
    pub target: Target,
    /// What the index is known to hold. Empty if there is no usable index.
    pub baseline: Baseline,
    /// The project's files, and their differences from the baseline.
    pub diff: Diff,
    /// Whether the project was checked for changes. If not, `diff` has the baseline's files and no
    /// changes.
    pub is_checked: bool,
    /// Why the index cannot be used. In a checked view, every file then counts as changed.
    pub unusable_reason: Option<&'static str>,
    /// Why a job would have work to do. `None` if the index is up to date.
    pub behind_reason: Option<String>,
    /// Describes what no job can get into the index, such as files that the backend does not index.
    pub left_out_reason: Option<String>,
    /// What a server that fetches from the git remote would index now.
    pub upstream: Upstream,
    /// Where ripgrep may find files that git does not list. Set only by `ChangeCheck::WatcherOnly`,
    /// and only if the watcher answered.
    pub walk_differences: Option<WalkDifferences>,
    /// Why the job that was run for this view did not bring the index up to date.
    pub job_failure: Option<anyhow::Error>,
    /// Set if the view is of a commit. `diff.working_tree` then has the commit's files.
    pub commit_files: Option<Arc<CommitFiles>>,
    /// What to compare the view with, if the question is about a change.
    pub base: Option<commit::Base>,
    /// The files whose text in an editor is not that on disk. `diff` lists each as changed.
    pub unsaved_files: UnsavedFiles,
    /// The paths under which `add_untracked_files` has looked for files.
    paths_searched_for_untracked: Vec<String>,
}

// Opening a view.
impl View {
    /// Opens the target's index. A checked view includes every write that had finished before this
    /// call.
    pub fn open(
        app: &App,
        target: &Target,
        check: ChangeCheck,
        reliance: WatcherReliance,
    ) -> Result<Self> {
        let reliance = app.watcher_reliance(reliance);
        retry_if_damaged(|| Self::open_once(app, target, check, reliance))
    }

    fn open_once(
        app: &App,
        target: &Target,
        check: ChangeCheck,
        reliance: WatcherReliance,
    ) -> Result<Self> {
        let index_dir = app.index_dir(target);
        // The tracker starts first, so that the watcher or git works while the plugin and the
        // baseline load.
        let tracker = match check {
            ChangeCheck::Nothing => None,
            ChangeCheck::WatcherOnly => Tracker::start_if_watched(&index_dir, reliance)?,
            ChangeCheck::Stamps | ChangeCheck::Content => {
                Some(Tracker::start(&index_dir, reliance)?)
            }
        };
        let entry = app.config.require_provider(&target.provider)?;
        let provider = app.loader.load(entry)?;

        // The baseline is read before the caller queries the index. If a job ends in between, the
        // index is newer than the baseline says, which only makes the caller read more files than
        // necessary.
        let (baseline, unusable_reason) = match validity::load_baseline(&provider, &index_dir)? {
            StoredBaseline::Usable(baseline) => (baseline, None),
            StoredBaseline::Missing => (Baseline::default(), Some(NEVER_SYNCED_REASON)),
            StoredBaseline::Unusable { reason, .. } => (Baseline::default(), Some(reason)),
        };

        if check == ChangeCheck::WatcherOnly {
            if unusable_reason.is_none()
                && let Some(tracker) = tracker
            {
                return Self::from_watcher(&provider, target, tracker, baseline);
            }
            // The index is unusable, or the checkout has no watcher to ask.
            let mut view = Self::unchecked(target, baseline);
            view.unusable_reason = unusable_reason;
            return Ok(view);
        }

        if check == ChangeCheck::Nothing
            && unusable_reason.is_none()
            && let Some(record) = index_dir.load_record()?
            // HEAD alone cannot tell whether an index of a branch or a remote is behind.
            && !has_branch_or_remote(&record.source)
        {
            let mut view = Self::unchecked(target, baseline);
            view.diff.working_tree.nested = record.nested;
            view.behind_reason = why_behind_without_scan(app, &index_dir, record.head)?;
            return Ok(view);
        }

        // `ChangeCheck::Nothing` has started no tracker, but from here on it needs one too.
        let tracker = match tracker {
            Some(tracker) => tracker,
            None => Tracker::start(&index_dir, reliance)?,
        };
        // Without a baseline every file is new, so there is no content to compare.
        let depth = if check == ChangeCheck::Stamps || unusable_reason.is_some() {
            ScanDepth::Stamps
        } else {
            ScanDepth::Content
        };
        let mut view = Self::compare(&provider, &index_dir, tracker, baseline, depth)?;
        if let Some(reason) = unusable_reason {
            view.mark_unusable(reason);
        }
        Ok(view)
    }

    /// Compares the project with a baseline that the caller has chosen, as a job does. Also finds
    /// out what a server would fetch from the remote, and why the index is behind or incomplete.
    pub fn compare(
        provider: &Provider,
        index_dir: &IndexDir,
        tracker: Tracker,
        baseline: Baseline,
        depth: ScanDepth,
    ) -> Result<Self> {
        let project = &index_dir.target().project;
        let ignore = provider.ignored_files(project)?;
        let diff = tracker.diff(&baseline, &ignore, depth)?;
        let mut view = Self::new(index_dir.target(), baseline, diff);

        view.upstream = Upstream::find(provider, project)?;
        if let Some(blocker) = &view.upstream.blocker {
            // The server cannot fetch anything, so no job would help, and the index does not count
            // as behind.
            view.left_out_reason = Some(blocker.clone());
            return Ok(view);
        }

        view.behind_reason = if provider.indexes_from_remote() {
            // Local changes do not affect a server that indexes the remote.
            view.diff.unfinished_job_reason()
        } else {
            view.diff.reason_to_sync()
        };
        // Even with the same files, the index is behind if it was built from another branch, remote
        // or pushed commit.
        if view.behind_reason.is_none() && has_branch_or_remote(&view.upstream.source) {
            let indexed_source = match index_dir.load_record()? {
                Some(record) => record.source,
                None => IndexSource::default(),
            };
            view.behind_reason = view.upstream.source.difference_from(&indexed_source);
        }

        view.left_out_reason = match &view.upstream.difference {
            Some(difference) => Some(difference.clone()),
            None => view.diff.describe_left_out(),
        };
        Ok(view)
    }

    /// Opens a view for a caller that only lists the project's files, so the plugin is not loaded.
    /// The baseline serves only to avoid a full scan. Returns `None` if there is no usable
    /// baseline.
    pub fn for_file_listing(app: &App, target: &Target, ignore: &Ignore) -> Result<Option<Self>> {
        let index_dir = app.index_dir(target);
        let tracker = Tracker::start(&index_dir, app.watcher_reliance(WatcherReliance::Trust))?;
        let StoredBaseline::Usable(baseline) = index_dir.load_baseline()? else {
            return Ok(None);
        };
        let diff = tracker.diff(&baseline, ignore, ScanDepth::Stamps)?;
        Ok(Some(Self::new(target, baseline, diff)))
    }

    /// Creates a view in which every file that git lists counts as changed. This needs neither the
    /// plugin nor the state folder. `reason` says why no index is used.
    pub fn without_index(target: &Target, ignore: &Ignore, reason: &'static str) -> Result<Self> {
        let working_tree = Tracker::list(&target.project, ignore)?;
        let mut diff = Diff::unchanged(working_tree);
        diff.list_every_file_as_added()?;

        let mut view = Self::new(target, Baseline::default(), diff);
        view.mark_unusable(reason);
        Ok(view)
    }

    /// Creates a view from the watcher's response. The view is unchecked if the watcher gives no
    /// prompt answer.
    fn from_watcher(
        provider: &Provider,
        target: &Target,
        tracker: Tracker,
        baseline: Baseline,
    ) -> Result<Self> {
        let ignore = provider.ignored_files(&target.project)?;
        let Some((diff, walk_differences)) = tracker.diff_if_watched(&baseline, &ignore)? else {
            return Ok(Self::unchecked(target, baseline));
        };
        let mut view = Self::new(target, baseline, diff);
        view.walk_differences = Some(walk_differences);
        Ok(view)
    }

    /// Creates a view that assumes that the project still matches `baseline`.
    fn unchecked(target: &Target, baseline: Baseline) -> Self {
        let working_tree = WorkingTree {
            snapshot: baseline.snapshot.clone(),
            nested: Vec::new(),
            left_out: Vec::new(),
        };
        let mut view = Self::new(target, baseline, Diff::unchanged(working_tree));
        view.is_checked = false;
        view
    }

    fn new(target: &Target, baseline: Baseline, diff: Diff) -> Self {
        Self {
            target: target.clone(),
            baseline,
            diff,
            is_checked: true,
            unusable_reason: None,
            behind_reason: None,
            left_out_reason: None,
            upstream: Upstream::default(),
            walk_differences: None,
            job_failure: None,
            commit_files: None,
            base: None,
            unsaved_files: UnsavedFiles::new(),
            paths_searched_for_untracked: Vec::new(),
        }
    }

    fn mark_unusable(&mut self, reason: &'static str) {
        self.unusable_reason = Some(reason);
        self.behind_reason = Some(reason.into());
    }

    /// Does nothing unless the checkout contains the home folder. No index of such a checkout holds
    /// its untracked files, which include private keys. So this adds the untracked files at or
    /// under `requested_paths` as changes. An agent gets only the files that it may see.
    pub fn add_untracked_files(&mut self, app: &App, requested_paths: &[String]) -> Result<()> {
        let project = &self.target.project;
        if requested_paths.is_empty() || !self.lacks_untracked_files() {
            return Ok(());
        }
        self.paths_searched_for_untracked = match &app.audience {
            Audience::User => requested_paths.to_vec(),
            Audience::Agent(start_dir) => {
                paths_allowed_for_agent(project, start_dir, requested_paths)
            }
        };
        if self.paths_searched_for_untracked.is_empty() {
            return Ok(());
        }

        let entry = app.config.require_provider(&self.target.provider)?;
        let ignore = entry.ignored_files(project, app.state.dir())?;
        let untracked_files =
            Tracker::list_untracked(project, &self.paths_searched_for_untracked, ignore)?;
        self.diff.add_files(untracked_files)
    }

    fn lacks_untracked_files(&self) -> bool {
        self.commit_files.is_none() && git::is_in_home_checkout(&self.target.project)
    }
}

// Describing what the index lacks. Every `requested_paths` is relative to the project.
impl View {
    pub fn is_never_synced(&self) -> bool {
        self.unusable_reason == Some(NEVER_SYNCED_REASON)
    }

    /// Returns why the index differs from the project, or `None` if the index is fresh.
    pub fn into_stale_reason(self) -> Option<String> {
        if self.behind_reason.is_some() {
            self.behind_reason
        } else {
            self.left_out_reason
        }
    }

    /// Returns the gap in an answer that comes from the index alone, or `None` if the index is not
    /// behind.
    pub fn behind_gap(&self) -> Option<Gap> {
        let mut reason = self.behind_reason.clone()?;
        if let Some(failure) = &self.job_failure {
            reason += &format!(", and its job failed: {failure:#}");
        }

        // Without a usable index every file counts as changed, so the gap lists no paths.
        let mut changed_paths = Vec::new();
        if self.unusable_reason.is_none() {
            for change in &self.diff.changes {
                changed_paths.push(change.path.clone());
            }
        }

        let provider = self.target.provider.clone();
        let cause = GapCause::Behind { provider, reason };
        Some(Gap::new(&self.target.project, changed_paths, cause))
    }

    /// Returns the gap for `left_out_reason`, or `None` if nothing is left out.
    pub fn left_out_gap(&self) -> Option<Gap> {
        let reason = self.left_out_reason.clone()?;
        let provider = self.target.provider.clone();
        let cause = GapCause::LeftOut { provider, reason };
        let left_out_paths = self.diff.working_tree.left_out.clone();
        Some(Gap::new(&self.target.project, left_out_paths, cause))
    }

    /// In a checkout of the home folder, returns a gap if any of `requested_paths` may hold
    /// untracked files that `add_untracked_files` has not added.
    pub fn untracked_gap(&self, requested_paths: &[String]) -> Option<Gap> {
        if !self.lacks_untracked_files() {
            return None;
        }
        if requested_paths
            .iter()
            .all(|path| self.has_all_files_at(path))
        {
            return None;
        }
        let cause = GapCause::UntrackedInHome {
            read_in: self.paths_searched_for_untracked.clone(),
        };
        Some(Gap::new(&self.target.project, Vec::new(), cause))
    }

    /// Returns whether `add_untracked_files` has covered `path`, or `path` is a single file in the
    /// snapshot.
    fn has_all_files_at(&self, path: &str) -> bool {
        let is_covered = self
            .paths_searched_for_untracked
            .iter()
            .any(|covered_path| paths::is_within(path, covered_path));
        if is_covered {
            return true;
        }
        // If the snapshot cannot be read, return false, so that a gap is reported.
        let snapshot = &self.diff.working_tree.snapshot;
        snapshot.contains(path).unwrap_or(false)
    }

    /// Returns a gap for the nested repositories that overlap `requested_paths`, or `None` if there
    /// are none. A worktree of the project's own repository is no gap, since it only holds other
    /// versions of the same files.
    pub fn nested_gap(&self, requested_paths: &[String]) -> Option<Gap> {
        let mut nested_folders = Vec::new();
        for folder in &self.diff.working_tree.nested {
            let is_requested = paths::overlaps_any(folder, requested_paths);
            if is_requested && !self.is_worktree_of_own_repository(folder) {
                nested_folders.push(folder.clone());
            }
        }

        if nested_folders.is_empty() {
            return None;
        }
        let cause = GapCause::NestedRepositories;
        Some(Gap::new(&self.target.project, nested_folders, cause))
    }

    /// Returns the checkouts among the nested repositories that overlap `requested_paths`.
    pub fn nested_checkouts(&self, requested_paths: &[String]) -> Vec<Repository> {
        let mut checkouts = Vec::new();
        for folder in &self.diff.working_tree.nested {
            if paths::overlaps_any(folder, requested_paths)
                && let Some(path) = Utf8Path::from_path(&names::to_path(folder))
            {
                checkouts.extend(Repository::open(&self.target.project.join(path)));
            }
        }
        checkouts
    }

    fn is_worktree_of_own_repository(&self, folder: &str) -> bool {
        let project = &self.target.project;
        let Some(nested_repository) = Repository::open(&project.join(folder)) else {
            return false;
        };
        let Some(own_repository) = Repository::find(project) else {
            return false;
        };
        nested_repository.common_dir == own_repository.common_dir
    }

    /// Returns the gaps for the parts of `requested_paths` that are in the repository but are not
    /// checked out: submodules, and paths outside a sparse checkout.
    pub fn absent_gaps(&self, requested_paths: &[String]) -> Result<Vec<Gap>> {
        let Some(checkout) = Repository::find(&self.target.project) else {
            return Ok(Vec::new());
        };
        let mut submodules = Vec::new();
        if self.commit_files.is_none() {
            submodules = absent::submodules(&checkout.top);
        }
        let outside_sparse_checkout = absent::outside_sparse_checkout(&checkout)?;

        let mut gaps = Vec::new();
        gaps.extend(self.missing_submodules_gap(requested_paths));
        gaps.extend(self.hidden_folders_gap(requested_paths));
        for (mut absent_paths, cause) in [
            (submodules, GapCause::AbsentSubmodules),
            (outside_sparse_checkout, GapCause::OutsideSparseCheckout),
        ] {
            absent_paths
                .retain(|path| self.overlaps_any(&checkout.top.join(path), requested_paths));
            absent_paths.sort();
            if !absent_paths.is_empty() {
                gaps.push(Gap::new(&checkout.top, absent_paths, cause));
            }
        }
        Ok(gaps)
    }

    /// Returns whether `absolute_path` contains, or lies inside, any of `requested_paths`.
    fn overlaps_any(&self, absolute_path: &Utf8Path, requested_paths: &[String]) -> bool {
        requested_paths.iter().any(|relative_path| {
            let requested_path = self.target.project.join(relative_path);
            requested_path.starts_with(absolute_path) || absolute_path.starts_with(&requested_path)
        })
    }

    /// Removes from `files` the `folder/*` placeholders, which stand for folders that git could not
    /// list. Returns a gap for those folders, or `None` if there are none.
    pub fn take_unlisted_folders(&self, files: &mut Vec<String>) -> Option<Gap> {
        let project = &self.target.project;
        let placeholders: Vec<String> = files
            .extract_if(.., |path| is_unlisted_folder_placeholder(project, path))
            .collect();
        if placeholders.is_empty() {
            return None;
        }
        Some(Gap::in_files(
            project,
            placeholders,
            FileGap::NotRead,
            "unreadable",
        ))
    }
}

/// Returns whether `source` names a branch or a remote, and so is not just the working tree.
fn has_branch_or_remote(source: &IndexSource) -> bool {
    *source != IndexSource::default()
}

/// Returns whether `path` has the form `folder/*`, and is not a real file named `*`.
fn is_unlisted_folder_placeholder(project: &Utf8Path, path: &str) -> bool {
    if !path.ends_with("/*") {
        return false;
    }
    let file = project.as_std_path().join(names::to_path(path));
    file.symlink_metadata().is_err()
}

/// Narrows `requested_paths` to the parts that lie in `start_dir`, the folder where the agent was
/// started. An agent that was started in the home folder, or above it, gets no paths.
fn paths_allowed_for_agent(
    project: &Utf8Path,
    start_dir: &Utf8Path,
    requested_paths: &[String],
) -> Vec<String> {
    if paths::is_home_or_above(start_dir) {
        return Vec::new();
    }
    let is_project_in_start_dir = project.starts_with(start_dir);
    if is_project_in_start_dir {
        return requested_paths.to_vec();
    }
    let Ok(allowed_folder) = start_dir.strip_prefix(project) else {
        // The agent was started outside the project.
        return Vec::new();
    };

    let mut allowed_paths = Vec::new();
    for path in requested_paths {
        if paths::is_within(path, allowed_folder.as_str()) {
            allowed_paths.push(path.clone());
        } else if paths::is_within(allowed_folder.as_str(), path) {
            allowed_paths.push(allowed_folder.to_string());
        }
    }
    allowed_paths
}

/// Returns why the index is behind, judging only by HEAD and by the index's jobs. `None` does not
/// prove that the index is up to date, since no file is examined.
fn why_behind_without_scan(
    app: &App,
    index_dir: &IndexDir,
    indexed_head: Option<String>,
) -> Result<Option<String>> {
    let target = index_dir.target();
    let queue = app.queue();
    let repository = Repository::find(&target.project).context("the repository is gone")?;

    if repository.head()? != indexed_head {
        return Ok(Some("HEAD has moved".into()));
    }
    if queue.job(target)?.is_some() || wakeup::is_waiting(&app.state, &repository.top) {
        return Ok(Some("a job is waiting".into()));
    }
    if index_dir.is_unfinished() || queue.parked_job(target)?.is_some() {
        return Ok(Some("its last job did not finish".into()));
    }
    Ok(None)
}
