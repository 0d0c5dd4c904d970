//! The working tree as it was at a watcher's token. With the changes since that token, it gives the
//! working tree now. A bookmark says nothing about the index, so anyone may replace it without a
//! lock, and losing it costs one scan.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::file_state::FileState;
use super::scan::Paths;
use super::snapshot::StoredSnapshot;
use super::watch::{ChangedPaths, GitPathKind, WatcherToken};
use super::{Baseline, WorkingTree, sealed};
use crate::checkout::Ignore;
use crate::state::files;

const FORMAT: u64 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct SavedScan {
    pub token: WatcherToken,
    /// The digest of the `Ignore` that the files were chosen by.
    ignore: u64,
    snapshot: StoredSnapshot,
    nested: Vec<String>,
    left_out: Vec<String>,
}

/// The part of a project that may differ from its baseline.
pub(super) struct PathsToCheck {
    /// The baseline's files in that part, sorted.
    pub held: Vec<FileState>,
    /// What git lists in that part, and the nested repositories and left-out files of the whole project.
    pub listed: Paths,
    /// The paths that were in doubt before the watcher's changes.
    earlier: BTreeSet<String>,
    changes: ChangedPaths,
}

impl SavedScan {
    pub fn load(path: &Utf8Path) -> Option<Self> {
        sealed::open(&std::fs::read(path).ok()?, FORMAT).map(|(bookmark, _)| bookmark)
    }

    pub fn store(
        path: &Utf8Path,
        token: WatcherToken,
        ignore: u64,
        tree: &WorkingTree,
    ) -> Result<()> {
        let (snapshot, nested, left_out) = (
            tree.snapshot.stored(),
            tree.nested.clone(),
            tree.left_out.clone(),
        );
        files::write(
            path,
            sealed::seal(
                &Self {
                    token,
                    ignore,
                    snapshot,
                    nested,
                    left_out,
                },
                FORMAT,
            )?
            .0,
        )
    }

    /// `changes` are those since our token, relative to the project. None if the bookmark was made with
    /// other ignore globs or another table of files.
    pub fn doubtful(
        self,
        changes: ChangedPaths,
        baseline: &Baseline,
        ignore: &Ignore,
    ) -> Result<Option<PathsToCheck>> {
        let Some((then, mut earlier)) = self
            .snapshot
            .beside(&baseline.snapshot)
            .filter(|_| self.ignore == ignore.digest())
        else {
            return Ok(None);
        };
        earlier.extend(baseline.dirty.iter().cloned());
        let mut held = Vec::new();
        for path in &earlier {
            held.extend(baseline.snapshot.get(path)?);
        }
        for path in &changes.touched {
            held.extend(baseline.snapshot.get(path)?);
            held.extend(baseline.snapshot.files(&format!("{path}/"))?);
        }
        held.sort_by(|a, b| a.path.cmp(&b.path));
        held.dedup_by(|a, b| a.path == b.path);

        let untouched = |paths: Vec<String>| {
            Vec::from_iter(paths.into_iter().filter(|path| !changes.covers(path)))
        };
        let mut listed = Paths {
            files: then.among(untouched(earlier.iter().cloned().collect()))?,
            untracked: untouched(self.left_out),
            nested: untouched(self.nested),
        };
        listed.files.extend(listed.untracked.iter().cloned());
        for (path, shown) in &changes.listed_by_git {
            if *shown == GitPathKind::Repository {
                &mut listed.nested
            } else {
                &mut listed.files
            }
            .push(path.clone());
            listed
                .untracked
                .extend((*shown == GitPathKind::Untracked).then(|| path.clone()));
        }
        listed.sort();
        Ok(Some(PathsToCheck {
            held,
            listed,
            earlier,
            changes,
        }))
    }
}

impl PathsToCheck {
    pub fn covers(&self, path: &str) -> bool {
        self.earlier.contains(path) || self.changes.covers(path)
    }

    /// How many paths a newer bookmark could spare the next asker.
    pub fn paths_from_watcher(&self) -> usize {
        self.changes.touched.len() + self.held.len().saturating_sub(self.earlier.len())
    }
}
