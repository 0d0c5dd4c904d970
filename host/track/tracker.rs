//! Answers the question that every job, search and status begins with: what has changed?

use std::cell::Cell;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::scan::{Scan, Scanned};
use super::{Amendment, Baseline, Depth, LastJob, Snapshot};
use crate::checkout::Ignore;
use crate::model::{Change, ChangeKind};
use crate::words;

/// How many of the files that a backend leaves out are named.
const NAMED_FILES: usize = 3;

/// Scans one project. A result includes every write that had finished when its scan began, which is
/// at `prepare` if that was called.
pub struct Tracker {
    project: Utf8PathBuf,
    prepared: Cell<Option<Scan>>,
}

/// A project's files as they are now.
pub struct WorkingTree {
    pub snapshot: Snapshot,
    /// Folders that git does not look into: untracked repositories, and submodules that have files
    /// but no repository. Their files are not in the snapshot.
    pub nested: Vec<String>,
    /// Untracked files, if the provider's backend indexes tracked ones only. They are not in the snapshot.
    pub left_out: Vec<String>,
}

/// How a project differs from a baseline.
pub struct Diff {
    pub now: WorkingTree,
    /// What a job must apply to make the index hold `now`, sorted by path.
    pub changes: Vec<Change>,
    has_head_moved: bool,
    is_last_job_unfinished: bool,
}

impl Tracker {
    pub fn new(project: &Utf8Path) -> Self {
        Self { project: project.into(), prepared: Cell::new(None) }
    }

    /// Starts the next scan in the background, so that the caller can load a plugin and a baseline meanwhile.
    pub fn prepare(&self) -> Result<()> {
        Scan::start(&self.project).map(|scan| self.prepared.set(Some(scan)))
    }

    pub fn diff(&self, baseline: &Baseline, ignore: &Ignore, depth: Depth) -> Result<Diff> {
        let (scan, held) = (self.scan()?, baseline.snapshot.files("")?);
        let Scanned { head, files, nested, left_out } = scan.finish(&held, ignore, depth)?;
        let changes = baseline.changes(&held, &files);
        let mut snapshot = baseline.snapshot.amended(Amendment::between(&held, files))?;
        snapshot.head = head;
        Ok(Diff {
            changes,
            has_head_moved: snapshot.head != baseline.snapshot.head,
            is_last_job_unfinished: baseline.last_job != LastJob::Succeeded,
            now: WorkingTree { snapshot, nested, left_out },
        })
    }

    /// The files that are there now, for a caller without a baseline. It reads none of them.
    pub fn list(&self, ignore: &Ignore) -> Result<WorkingTree> {
        let Scanned { head, files, nested, left_out } = self.scan()?.finish(&[], ignore, Depth::Stamps)?;
        Ok(WorkingTree { snapshot: Snapshot::of(head, files), nested, left_out })
    }

    fn scan(&self) -> Result<Scan> {
        self.prepared.take().map_or_else(|| Scan::start(&self.project), Ok)
    }
}

impl Diff {
    /// Why a job would have work to do. None if the index is up to date.
    pub fn reason_to_sync(&self) -> Option<String> {
        match self.changes.len() {
            _ if self.is_last_job_unfinished => Some("its last job did not finish".into()),
            0 => self.has_head_moved.then(|| "HEAD has moved".into()),
            count => Some(format!("{} changed", words::count(count, "file"))),
        }
    }

    /// Names the files that no job will get into the index, if there are any.
    pub fn describe_left_out(&self) -> Option<String> {
        let (named, others) = self.now.left_out.split_at(self.now.left_out.len().min(NAMED_FILES));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        (!named.is_empty()).then(|| {
            format!("its backend leaves out untracked files until you `git add` them: {}{more}", named.join(", "))
        })
    }

    /// Makes this the change list of a job that fills an empty index.
    pub fn add_every_file(&mut self) -> Result<()> {
        self.changes.clear();
        let added = self.now.snapshot.paths("")?.into_iter().map(|path| Change { path, kind: ChangeKind::Added });
        self.changes.extend(added);
        Ok(())
    }

    /// Lists the unchanged files too, as modified, for a job that sends all of them again.
    pub fn resend_every_file(&mut self) -> Result<()> {
        let mut unchanged = self.now.snapshot.paths("")?;
        unchanged.retain(|path| self.changes.binary_search_by(|change| change.path.cmp(path)).is_err());
        self.changes.extend(unchanged.into_iter().map(|path| Change { path, kind: ChangeKind::Modified }));
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }
}
