//! Answers the question that every job, search and status begins with: what has changed? It asks the
//! checkout's watcher if there is one, and scans in any doubt.

use std::time::Duration;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::bookmark::{PathsToCheck, SavedScan};
use super::scan::{Scan, Scanned};
use super::watch::{
    ChangedPaths, ChangesResponse, PendingResponse, RipgrepDifferences, WatcherPaths, WatcherToken,
};
use super::{Baseline, Depth, Diff, IndexDir, Snapshot, WorkingTree};
use crate::checkout::{Ignore, names};
use crate::git::Repository;
use crate::{formatting, log};

/// Once an answer costs this many paths more than a new bookmark would, one is stored.
const PATHS_WORTH_A_BOOKMARK: u64 = 64;
/// How long `diff_if_watched` gives a watcher, which may be busy with a new branch.
const SHORT_PATIENCE: Duration = Duration::from_millis(100);

/// What a tracker makes of the watcher.
#[derive(Clone, Copy, PartialEq)]
pub enum Reliance {
    /// It is not asked.
    None,
    /// It is trusted, and the question keeps it from ending as unused.
    Use,
    /// It is trusted, for work that no user has asked for.
    Glance,
    /// The project is scanned all the same, since some writes raise no event. What it missed is logged.
    Audit,
}

/// One look at one project, which includes every write that had finished at `start`.
pub struct Tracker {
    project: Utf8PathBuf,
    repository: Repository,
    bookmark_file: Utf8PathBuf,
    post: WatcherPaths,
    reliance: Reliance,
    work: Work,
}

/// What goes on in the background.
enum Work {
    Scanning(Scan),
    Asking(PendingResponse, Option<Box<SavedScan>>),
    Answered(ChangesResponse, Option<Box<SavedScan>>),
}

impl Tracker {
    /// Returns at once, so that the caller can load a plugin and a baseline meanwhile.
    pub fn start(slot: &IndexDir, reliance: Reliance) -> Result<Self> {
        let (project, repository) = (
            &slot.target().project,
            repository_of(&slot.target().project)?,
        );
        let work = match Self::ask(slot, &repository, reliance, WatcherPaths::request_changes) {
            Some(asking) => asking,
            None => Work::Scanning(Scan::start(&repository, project)?),
        };
        Ok(Self::new(slot, repository, reliance, work))
    }

    /// Like `start`, but for `diff_if_watched`. None if there is no watcher to ask.
    pub fn start_if_watched(slot: &IndexDir, reliance: Reliance) -> Result<Option<Self>> {
        let repository = repository_of(&slot.target().project)?;
        let asking = Self::ask(
            slot,
            &repository,
            reliance,
            WatcherPaths::request_changes_for_ripgrep,
        );
        Ok(asking.map(|work| Self::new(slot, repository, reliance, work)))
    }

    fn new(slot: &IndexDir, repository: Repository, reliance: Reliance, work: Work) -> Self {
        let (project, post) = (
            slot.target().project.clone(),
            WatcherPaths::for_checkout(&slot.state, &repository.top),
        );
        Self {
            project,
            repository,
            bookmark_file: slot.bookmark_file(),
            post,
            reliance,
            work,
        }
    }

    fn ask(
        slot: &IndexDir,
        repository: &Repository,
        reliance: Reliance,
        ask: impl Fn(&WatcherPaths, Option<WatcherToken>, bool) -> Option<PendingResponse>,
    ) -> Option<Work> {
        let bookmark = (reliance != Reliance::None)
            .then(|| SavedScan::load(&slot.bookmark_file()).map(Box::new))?;
        let since = bookmark.as_ref().map(|bookmark| bookmark.token);
        let asked = ask(
            &WatcherPaths::for_checkout(&slot.state, &repository.top),
            since,
            reliance == Reliance::Use,
        )?;
        Some(Work::Asking(asked, bookmark))
    }

    /// The files that are there now, for a caller without a baseline. It scans, but reads none of them.
    pub fn list(project: &Utf8Path, ignore: &Ignore) -> Result<WorkingTree> {
        let scan = Scan::start(&repository_of(project)?, project)?;
        let Scanned {
            head,
            files,
            nested,
            left_out,
        } = scan.finish(&[], ignore, Depth::Stamps)?;
        Ok(WorkingTree {
            snapshot: Snapshot::of(head, files),
            nested,
            left_out,
        })
    }

    /// Like `list`, for the untracked files at or under the `wanted` paths, even if `ignore` hides those.
    pub fn list_untracked(
        project: &Utf8Path,
        wanted: &[String],
        mut ignore: Ignore,
    ) -> Result<WorkingTree> {
        ignore.hides_untracked = false;
        let scan = Scan::of_untracked(&repository_of(project)?, project, wanted)?;
        let Scanned {
            head,
            files,
            nested,
            left_out,
        } = scan.finish(&[], &ignore, Depth::Stamps)?;
        Ok(WorkingTree {
            snapshot: Snapshot::of(head, files),
            nested,
            left_out,
        })
    }

    /// Like `diff`, but None unless the watcher answers promptly. It scans only to earn a new watcher's token.
    pub fn diff_if_watched(
        mut self,
        baseline: &Baseline,
        ignore: &Ignore,
    ) -> Result<Option<(Diff, RipgrepDifferences)>> {
        let Work::Asking(asked, bookmark) = self.work else {
            return Ok(None);
        };
        let Some(mut answer) = asked.wait_with_timeout(SHORT_PATIENCE) else {
            return Ok(None);
        };
        let Some(beyond_git) = answer.ripgrep_differences.take() else {
            return Ok(None);
        };
        let beyond_git = beyond_git.within(&folder_of(&self.project, &self.repository)?);
        self.work = Work::Answered(answer, bookmark);
        Ok(Some((
            self.diff(baseline, ignore, Depth::Stamps)?,
            beyond_git,
        )))
    }

    pub fn diff(self, baseline: &Baseline, ignore: &Ignore, depth: Depth) -> Result<Diff> {
        let Self {
            project,
            repository,
            bookmark_file,
            post,
            reliance,
            work,
        } = self;
        let scan_all = |scan: Option<Scan>| {
            let scan = scan.map_or_else(|| Scan::start(&repository, &project), Ok)?;
            let held = baseline.snapshot.files("")?;
            Diff::new(baseline, &held, scan.finish(&held, ignore, depth)?)
        };
        let (ChangesResponse { token, changes, .. }, bookmark) = match work {
            Work::Scanning(scan) => return scan_all(Some(scan)),
            Work::Answered(answer, bookmark) => (answer, bookmark),
            Work::Asking(asked, bookmark) => match asked.wait() {
                Ok(answer) => (answer, bookmark),
                Err(_) => return scan_all(None),
            },
        };
        let folder = folder_of(&project, &repository)?;
        let doubtful =
            |changes: Option<ChangedPaths>, bookmark: Option<Box<SavedScan>>| match changes
                .and_then(|changes| changes.within(&folder))
                .zip(bookmark)
            {
                Some((changes, bookmark)) => bookmark.doubtful(changes, baseline, ignore),
                None => Ok(None),
            };
        let batches = bookmark.as_ref().map_or(0, |bookmark| {
            token.sequence.saturating_sub(bookmark.token.sequence)
        });
        let (mut diff, is_worth_a_bookmark) = match reliance {
            Reliance::Audit => {
                let diff = scan_all(None)?;
                // The watcher is asked again, since what was written during the scan is no miss.
                let since = bookmark.as_ref().map(|bookmark| bookmark.token);
                let changes = post
                    .request_changes(since, false)
                    .and_then(|asked| asked.wait().ok()?.changes);
                doubtful(changes, bookmark)?
                    .iter()
                    .for_each(|known| log_missed(&project, &diff, known));
                (diff, true)
            }
            _ => match doubtful(changes, bookmark)?.filter(|_| depth != Depth::Everything) {
                None => (scan_all(None)?, true),
                Some(doubtful) => {
                    let cost = batches.max(doubtful.paths_from_watcher() as u64);
                    let PathsToCheck { held, listed, .. } = doubtful;
                    let scanned = Scan::of_listed(&repository, &project, listed)?
                        .finish(&held, ignore, depth)?;
                    (
                        Diff::new(baseline, &held, scanned)?,
                        cost > PATHS_WORTH_A_BOOKMARK,
                    )
                }
            },
        };
        // If git's index or config was written meanwhile, git may have listed the files by a state of
        // them that the watcher never saw.
        let is_git_unchanged = || {
            let later = post
                .request_changes(None, false)
                .and_then(|asked| asked.wait().ok());
            later.is_some_and(|later| later.token.git_writes == token.git_writes)
        };
        if !is_worth_a_bookmark || is_git_unchanged() {
            diff.mark = Some((token, ignore.digest()));
        }
        // Without a baseline there is no slot to write to, and the first job stores a bookmark itself.
        if is_worth_a_bookmark && baseline.snapshot.table_id().is_some() {
            diff.store_bookmark(&bookmark_file);
        }
        Ok(diff)
    }
}

impl Diff {
    /// A failure is ignored, since it only makes the next question slower.
    pub(super) fn store_bookmark(&self, path: &Utf8Path) {
        if let Some((token, ignore)) = self
            .mark
            .filter(|_| path.parent().is_some_and(Utf8Path::exists))
        {
            let _ = SavedScan::store(path, token, ignore, &self.now);
        }
    }
}

fn repository_of(project: &Utf8Path) -> Result<Repository> {
    Repository::find(project).with_context(|| format!("{project} is not in a git repository"))
}

/// The project's path in its checkout, as a watcher spells it.
fn folder_of(project: &Utf8Path, repository: &Repository) -> Result<String> {
    Ok(names::to_text(
        project.strip_prefix(&repository.top)?.as_str().as_bytes(),
    ))
}

fn log_missed(project: &Utf8Path, diff: &Diff, known: &PathsToCheck) {
    let missed = Vec::from_iter(
        diff.changes
            .iter()
            .map(|change| change.path.clone())
            .filter(|path| !known.covers(path)),
    );
    if !missed.is_empty() {
        let (count, named) = (
            formatting::pluralize(missed.len(), "change"),
            formatting::abbreviate_list(&missed),
        );
        log::event(
            "watch",
            format!("{project} — a scan found {count} that the watcher missed: {named}"),
        );
    }
}
