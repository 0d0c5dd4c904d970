//! How a project differs from a baseline.

use anyhow::Result;

use super::scan::Scanned;
use super::watch::WatcherToken;
use super::{Amendment, Baseline, FileState, LastJob, Snapshot};
use crate::formatting;
use crate::model::{Change, ChangeKind};

/// A project's files as they are now.
pub struct WorkingTree {
    pub snapshot: Snapshot,
    /// Folders that git does not look into: untracked repositories, and submodules that have files
    /// but no repository. Their files are not in the snapshot.
    pub nested: Vec<String>,
    /// Untracked files, if the provider's backend indexes tracked ones only. They are not in the snapshot.
    pub left_out: Vec<String>,
}

pub struct Diff {
    pub now: WorkingTree,
    /// What a job must apply to make the index hold `now`, sorted by path.
    pub changes: Vec<Change>,
    has_head_moved: bool,
    is_last_job_unfinished: bool,
    /// The watcher's token from just before the files were looked at, and the digest of the `Ignore`.
    pub(super) mark: Option<(WatcherToken, u64)>,
}

impl Diff {
    /// `held` are the baseline's files in the part of the project that was scanned.
    pub(super) fn new(baseline: &Baseline, held: &[FileState], scanned: Scanned) -> Result<Self> {
        let Scanned {
            head,
            files,
            nested,
            left_out,
        } = scanned;
        let changes = baseline.changes(held, &files);
        let mut snapshot = baseline.snapshot.amended(Amendment::between(held, files))?;
        snapshot.head = head;
        Ok(Self {
            changes,
            has_head_moved: snapshot.head != baseline.snapshot.head,
            is_last_job_unfinished: baseline.last_job != LastJob::Succeeded,
            now: WorkingTree {
                snapshot,
                nested,
                left_out,
            },
            mark: None,
        })
    }

    /// Takes the `files` for the project's, without a look at them.
    pub fn unchanged(files: WorkingTree) -> Self {
        Self {
            now: files,
            changes: Vec::new(),
            has_head_moved: false,
            is_last_job_unfinished: false,
            mark: None,
        }
    }

    /// Adds files that the scan has left out, as changes.
    pub fn add(&mut self, more: WorkingTree) -> Result<()> {
        let files = more.snapshot.files("")?;
        self.changes
            .retain(|change| FileState::find(&files, &change.path).is_none());
        for file in &files {
            self.changes.push(Change {
                path: file.path.clone(),
                kind: ChangeKind::Added,
            });
        }
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        self.now.snapshot = self.now.snapshot.amended(Amendment {
            files,
            deleted: Vec::new(),
        })?;
        self.now.nested.extend(more.nested);
        self.now.left_out.extend(more.left_out);
        Ok(())
    }

    /// Why a job would have work to do. None if the index is up to date.
    pub fn reason_to_sync(&self) -> Option<String> {
        self.unfinished_job().or_else(|| match self.changes.len() {
            0 => self.has_head_moved.then(|| "HEAD has moved".into()),
            count => Some(format!("{} changed", formatting::pluralize(count, "file"))),
        })
    }

    /// The one reason to sync that has nothing to do with the files.
    pub fn unfinished_job(&self) -> Option<String> {
        self.is_last_job_unfinished
            .then(|| "its last job did not finish".into())
    }

    /// Names the files that no job will get into the index, if there are any.
    pub fn describe_left_out(&self) -> Option<String> {
        let named = (!self.now.left_out.is_empty())
            .then(|| formatting::abbreviate_list(&self.now.left_out))?;
        Some(format!(
            "its backend leaves out untracked files until you `git add` them: {named}"
        ))
    }

    /// Makes this the change list of a job that fills an empty index.
    pub fn add_every_file(&mut self) -> Result<()> {
        self.changes.clear();
        let added = self.now.snapshot.paths("")?.into_iter().map(|path| Change {
            path,
            kind: ChangeKind::Added,
        });
        self.changes.extend(added);
        Ok(())
    }

    /// Lists the unchanged files too, as modified, for a job that sends all of them again.
    pub fn resend_every_file(&mut self) -> Result<()> {
        let mut unchanged = self.now.snapshot.paths("")?;
        unchanged.retain(|path| {
            self.changes
                .binary_search_by(|change| change.path.cmp(path))
                .is_err()
        });
        self.changes
            .extend(unchanged.into_iter().map(|path| Change {
                path,
                kind: ChangeKind::Modified,
            }));
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }
}
