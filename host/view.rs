//! The one way to open an index: what it holds, how the project differs from that, and what an answer
//! from it will lack. Opening a view runs no job. `worker::refresh` adds that, since a job opens a view too.

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::app::{App, Audience};
use crate::checkout::{Ignore, names};
use crate::gap::{FileGap, Gap, GapCause};
use crate::git::{self, Repository};
use crate::model::Target;
use crate::paths;
use crate::provider::{Provider, Upstream, validity};
use crate::queue::wakeup;
use crate::track::watch::RipgrepDifferences;
use crate::track::{
    Baseline, Diff, IndexDir, IndexSource, ScanDepth, StoredBaseline, Tracker, WatcherReliance,
    WorkingTree, absent, retry_if_damaged,
};

const NOT_SYNCED: &str = "it has not been synced yet";

/// How closely the project is compared with the index.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// No file is looked at, unless there is no index to go by.
    Nothing,
    /// Like `Stamps` if a watcher answers promptly, and otherwise no file is looked at.
    WatcherOnly,
    /// A file with a new stamp counts as changed. This is enough for a caller that reads the changed files.
    Stamps,
    /// A file with a new stamp is read, to learn whether its content is new too.
    Content,
}

pub struct View {
    pub target: Target,
    /// What the index is known to hold. Empty if there is no usable index.
    pub baseline: Baseline,
    /// The project's files, and those that differ from the baseline.
    pub diff: Diff,
    /// False if `diff` only repeats the baseline.
    pub is_checked: bool,
    /// Why the index cannot be used. Every file is then a change.
    pub unusable: Option<&'static str>,
    /// Why a job would have work to do.
    pub behind: Option<String>,
    /// What no job will get into the index.
    pub left_out: Option<String>,
    pub upstream: Upstream,
    /// Set after `Check::WatcherOnly`, if the watcher answered.
    pub beyond_git: Option<RipgrepDifferences>,
    /// Why the job that was run for this view did not bring the index up to date.
    pub job_failure: Option<anyhow::Error>,
    /// The paths for which `read_untracked` has added files.
    untracked_paths: Vec<String>,
}

impl View {
    /// The view includes every write that had finished when this was called.
    pub fn open(
        app: &App,
        target: &Target,
        check: Check,
        reliance: WatcherReliance,
    ) -> Result<Self> {
        retry_if_damaged(|| Self::open_once(app, target, check, app.reliance(reliance)))
    }

    fn open_once(
        app: &App,
        target: &Target,
        check: Check,
        reliance: WatcherReliance,
    ) -> Result<Self> {
        let slot = app.slot(target);
        // The watcher or git works while the plugin and the baseline are loaded.
        let tracker = match check {
            Check::Nothing => None,
            Check::WatcherOnly => Tracker::start_if_watched(&slot, reliance)?,
            Check::Stamps | Check::Content => Some(Tracker::start(&slot, reliance)?),
        };
        let provider = app
            .loader
            .load(app.config.require_provider(&target.provider)?)?;
        // The baseline is read before the caller asks the index. If a job ends in between, the index is
        // newer than the baseline says, which only makes the caller read more files than it had to.
        let (baseline, unusable) = match validity::load_baseline(&provider, &slot)? {
            StoredBaseline::Usable(baseline) => (baseline, None),
            StoredBaseline::Missing => (Baseline::default(), Some(NOT_SYNCED)),
            StoredBaseline::Unusable { reason, .. } => (Baseline::default(), Some(reason)),
        };

        if check == Check::WatcherOnly {
            return Self::from_watcher(&provider, &slot, tracker, baseline, unusable);
        }
        if check == Check::Nothing
            && unusable.is_none()
            && let Some(record) = slot.load_record()?
            // HEAD tells nothing of an index that is built from a remote, so that one is always compared.
            && record.source == IndexSource::default()
        {
            let mut view = Self::unchecked(target, baseline);
            view.diff.working_tree.nested = record.nested;
            view.behind = sign_of_staleness(app, &slot, record.head)?.map(Into::into);
            return Ok(view);
        }

        let tracker = match tracker {
            Some(tracker) => tracker,
            None => Tracker::start(&slot, reliance)?,
        };
        // Without a baseline every file is new, whatever its content.
        let depth = if check == Check::Stamps || unusable.is_some() {
            ScanDepth::Stamps
        } else {
            ScanDepth::Content
        };
        let mut view = Self::compare(&provider, &slot, tracker, baseline, depth)?;
        if let Some(reason) = unusable {
            view.unusable = Some(reason);
            view.behind = Some(reason.into());
        }
        Ok(view)
    }

    /// Compares the project with a baseline that the caller has chosen, as a job does.
    pub fn compare(
        provider: &Provider,
        slot: &IndexDir,
        tracker: Tracker,
        baseline: Baseline,
        depth: ScanDepth,
    ) -> Result<Self> {
        let project = &slot.target().project;
        let diff = tracker.diff(&baseline, &provider.ignored_files(project)?, depth)?;
        let mut view = Self::new(slot.target(), baseline, diff);
        view.upstream = Upstream::find(provider, project)?;
        if let Some(obstacle) = &view.upstream.blocker {
            view.left_out = Some(obstacle.clone());
            return Ok(view);
        }
        view.behind = if provider.indexes_from_remote() {
            // Local changes give such a server nothing new.
            view.diff.unfinished_job_reason()
        } else {
            view.diff.reason_to_sync()
        };
        if view.behind.is_none() && view.upstream.source != IndexSource::default() {
            let indexed = slot
                .load_record()?
                .map(|record| record.source)
                .unwrap_or_default();
            view.behind = view.upstream.source.difference_from(&indexed);
        }
        view.left_out = view
            .upstream
            .difference
            .clone()
            .or_else(|| view.diff.describe_left_out());
        Ok(view)
    }

    /// For a caller that asks the index nothing, so the plugin is not loaded. The baseline only spares a scan.
    pub fn of_files(app: &App, target: &Target, ignore: &Ignore) -> Result<Option<Self>> {
        let slot = app.slot(target);
        let tracker = Tracker::start(&slot, app.reliance(WatcherReliance::Trust))?;
        let StoredBaseline::Usable(baseline) = slot.load_baseline()? else {
            return Ok(None);
        };
        let diff = tracker.diff(&baseline, ignore, ScanDepth::Stamps)?;
        Ok(Some(Self::new(target, baseline, diff)))
    }

    /// The project's files as git lists them now. It needs neither the plugin nor the state folder.
    pub fn without_index(target: &Target, ignore: &Ignore, reason: &'static str) -> Result<Self> {
        let mut diff = Diff::unchanged(Tracker::list(&target.project, ignore)?);
        diff.add_every_file()?;
        let mut view = Self::new(target, Baseline::default(), diff);
        view.unusable = Some(reason);
        view.behind = Some(reason.into());
        Ok(view)
    }

    fn from_watcher(
        provider: &Provider,
        slot: &IndexDir,
        tracker: Option<Tracker>,
        baseline: Baseline,
        unusable: Option<&'static str>,
    ) -> Result<Self> {
        let target = slot.target();
        if unusable.is_none()
            && let Some(tracker) = tracker
            && let Some((diff, beyond_git)) =
                tracker.diff_if_watched(&baseline, &provider.ignored_files(&target.project)?)?
        {
            return Ok(Self {
                beyond_git: Some(beyond_git),
                ..Self::new(target, baseline, diff)
            });
        }
        Ok(Self {
            unusable,
            ..Self::unchecked(target, baseline)
        })
    }

    fn unchecked(target: &Target, baseline: Baseline) -> Self {
        let files = WorkingTree {
            snapshot: baseline.snapshot.clone(),
            nested: Vec::new(),
            left_out: Vec::new(),
        };
        Self {
            is_checked: false,
            ..Self::new(target, baseline, Diff::unchanged(files))
        }
    }

    fn new(target: &Target, baseline: Baseline, diff: Diff) -> Self {
        Self {
            target: target.clone(),
            baseline,
            diff,
            is_checked: true,
            unusable: None,
            behind: None,
            left_out: None,
            upstream: Upstream::default(),
            beyond_git: None,
            job_failure: None,
            untracked_paths: Vec::new(),
        }
    }

    /// In a checkout of the home folder, no index has untracked files. This adds those at or under the
    /// `wanted` paths as changes, as far as the audience may see them. Elsewhere it does nothing.
    pub fn read_untracked(&mut self, app: &App, wanted: &[String]) -> Result<()> {
        let project = &self.target.project;
        if wanted.is_empty() || !git::is_in_home_checkout(project) {
            return Ok(());
        }
        self.untracked_paths = match &app.audience {
            Audience::User => wanted.to_vec(),
            Audience::Agent(started_in) => open_to_agent(project, started_in, wanted),
        };
        if self.untracked_paths.is_empty() {
            return Ok(());
        }
        let ignore = app
            .config
            .require_provider(&self.target.provider)?
            .ignored_files(project, app.state.dir())?;
        self.diff.add_files(Tracker::list_untracked(
            project,
            &self.untracked_paths,
            ignore,
        )?)
    }

    /// Says that `read_untracked` has not covered all the `wanted` paths, if that matters here.
    pub fn untracked_gap(&self, wanted: &[String]) -> Option<Gap> {
        let is_covered = |path: &String| {
            self.untracked_paths
                .iter()
                .any(|read| paths::is_within(path, read))
                || self
                    .diff
                    .working_tree
                    .snapshot
                    .contains(path)
                    .unwrap_or(false)
        };
        if !git::is_in_home_checkout(&self.target.project) || wanted.iter().all(is_covered) {
            return None;
        }
        let cause = GapCause::UntrackedInHome {
            read_in: self.untracked_paths.clone(),
        };
        Some(Gap::new(&self.target.project, Vec::new(), cause))
    }

    pub fn is_never_synced(&self) -> bool {
        self.unusable == Some(NOT_SYNCED)
    }

    /// Why the index differs from the project. None if it is fresh.
    pub fn staleness(self) -> Option<String> {
        self.behind.or(self.left_out)
    }

    /// The gap of an answer that comes from the index alone, if the index is behind.
    pub fn behind_gap(&self) -> Option<Gap> {
        let mut reason = self.behind.clone()?;
        if let Some(failure) = &self.job_failure {
            reason += &format!(", and its job failed: {failure:#}");
        }
        let mut changed = Vec::new();
        if self.unusable.is_none() {
            changed.extend(self.diff.changes.iter().map(|change| change.path.clone()));
        }
        let provider = self.target.provider.clone();
        Some(Gap::new(
            &self.target.project,
            changed,
            GapCause::Behind { provider, reason },
        ))
    }

    pub fn left_out_gap(&self) -> Option<Gap> {
        let cause = GapCause::LeftOut {
            provider: self.target.provider.clone(),
            reason: self.left_out.clone()?,
        };
        Some(Gap::new(
            &self.target.project,
            self.diff.working_tree.left_out.clone(),
            cause,
        ))
    }

    /// The repositories inside the checkout that lie in any of the `wanted` paths, or hold one. Worktrees
    /// of the project's own repository are no gap, since they only hold other versions of its files.
    pub fn nested_gap(&self, wanted: &[String]) -> Option<Gap> {
        let project = &self.target.project;
        let mut nested = Vec::new();
        for folder in &self.diff.working_tree.nested {
            let is_wanted = wanted
                .iter()
                .any(|path| paths::is_within(folder, path) || paths::is_within(path, folder));
            if is_wanted && !self.is_own_worktree(folder) {
                nested.push(folder.clone());
            }
        }
        if nested.is_empty() {
            None
        } else {
            Some(Gap::new(project, nested, GapCause::NestedRepositories))
        }
    }

    /// What the repository has in the `wanted` paths, but is not checked out.
    pub fn absent_gaps(&self, wanted: &[String]) -> Result<Vec<Gap>> {
        let Some(checkout) = Repository::find(&self.target.project) else {
            return Ok(Vec::new());
        };
        let is_wanted = |absent: &String| {
            let absent = checkout.top.join(absent);
            let mut wanted = wanted.iter().map(|path| self.target.project.join(path));
            wanted.any(|path| path.starts_with(&absent) || absent.starts_with(&path))
        };
        let kinds = [
            (
                absent::submodules(&checkout.top),
                GapCause::AbsentSubmodules,
            ),
            (
                absent::outside_sparse_checkout(&checkout)?,
                GapCause::OutsideSparseCheckout,
            ),
        ];
        let mut gaps = Vec::new();
        for (mut paths, cause) in kinds {
            paths.retain(is_wanted);
            paths.sort();
            if !paths.is_empty() {
                gaps.push(Gap::new(&checkout.top, paths, cause));
            }
        }
        Ok(gaps)
    }

    fn is_own_worktree(&self, folder: &str) -> bool {
        let project = &self.target.project;
        match (
            Repository::open(&project.join(folder)),
            Repository::find(project),
        ) {
            (Some(inner), Some(outer)) => inner.common_dir == outer.common_dir,
            _ => false,
        }
    }

    /// Takes the folders that git could not list out of `files`, where each stands as `folder/*`.
    pub fn take_unlisted_folders(&self, files: &mut Vec<String>) -> Option<Gap> {
        let project = &self.target.project;
        let is_placeholder = |path: &mut String| {
            path.ends_with("/*")
                && project
                    .as_std_path()
                    .join(names::to_path(path))
                    .symlink_metadata()
                    .is_err()
        };
        let folders: Vec<String> = files.extract_if(.., is_placeholder).collect();
        if folders.is_empty() {
            return None;
        }
        Some(Gap::in_files(
            project,
            folders,
            FileGap::NotRead,
            "unreadable",
        ))
    }
}

/// The parts of the `wanted` paths that lie in the folder where an agent was started, if that is below home.
fn open_to_agent(project: &Utf8Path, started_in: &Utf8Path, wanted: &[String]) -> Vec<String> {
    if paths::is_home_or_above(started_in) {
        return Vec::new();
    }
    if project.starts_with(started_in) {
        return wanted.to_vec();
    }
    let Ok(limit) = started_in.strip_prefix(project) else {
        return Vec::new();
    };
    let mut open = Vec::new();
    for path in wanted {
        if paths::is_within(path, limit.as_str()) {
            open.push(path.clone());
        } else if paths::is_within(limit.as_str(), path) {
            open.push(limit.to_string());
        }
    }
    open
}

/// Whatever shows that an index is stale without a look at any file.
fn sign_of_staleness(
    app: &App,
    slot: &IndexDir,
    indexed_head: Option<String>,
) -> Result<Option<&'static str>> {
    let target = slot.target();
    let queue = app.queue();
    let repository = Repository::find(&target.project).context("the repository is gone")?;
    if repository.head()? != indexed_head {
        return Ok(Some("HEAD has moved"));
    }
    if queue.job(target)?.is_some() || wakeup::is_waiting(&app.state, &repository.top) {
        return Ok(Some("a job is waiting"));
    }
    if slot.is_unfinished() || queue.parked_job(target)?.is_some() {
        return Ok(Some("its last job did not finish"));
    }
    Ok(None)
}
