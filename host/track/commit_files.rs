//! [`CommitFiles`]: a project's files at a commit, kept as their differences from the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::ignored::{self, OuterRules};
use super::{Amendment, FileState, Snapshot};
use crate::checkout::{Ignore, names};
use crate::error::into_problem;
use crate::git::differences::{self, TreeEntry};
use crate::git::objects::{Object, is_partial_clone};
use crate::git::{Repository, commit_log};
use crate::model::{Change, ChangeKind};
use crate::paths;

/// All paths are relative to the project.
pub struct CommitFiles {
    pub commit: String,
    /// The commit's files. Those that it shares with the working tree have their state on disk.
    pub snapshot: Snapshot,
    /// The commit's submodules whose files are unknown, since they are not checked out or lack the
    /// commit that it records.
    pub missing_submodules: Vec<String>,
    /// The commit's folders whose files are left out, because each is a symlink today. Git cannot
    /// tell whether it ignores a path that leads through a symlink.
    pub hidden_folders: Vec<String>,
    /// The files of the working tree that have conflicts.
    pub conflicts: Vec<String>,
    /// What the commit has at each path where it differs from the working tree.
    entries: BTreeMap<String, Option<TreeEntry>>,
    project: Utf8PathBuf,
}

impl CommitFiles {
    /// Compares `commit` with the `working_tree` of `project`. With `hides_ignored_files`, the result
    /// lacks the files that git would ignore today, such as a `.env` that was once committed.
    pub fn load(
        project: &Utf8Path,
        commit: &str,
        working_tree: &Snapshot,
        ignore: &Ignore,
        hides_ignored_files: bool,
    ) -> Result<Self> {
        let checkout = Repository::find(project).context("the repository is gone")?;
        let prefix = paths::folder_prefix(project.strip_prefix(&checkout.top)?.as_str());
        let mut paths_on_disk = Vec::new();
        for path in working_tree.all_paths()? {
            paths_on_disk.push([prefix.as_bytes(), &names::to_bytes(&path)].concat());
        }
        let paths_on_disk = paths_on_disk.iter().map(Vec::as_slice).collect();
        let found = differences::compare(checkout.top.as_std_path(), commit, paths_on_disk)
            .map_err(|failure| explain_failure(&checkout, failure))?;

        let to_path_in_project = |path_in_checkout: &Vec<u8>| {
            let path = names::to_text(path_in_checkout.strip_prefix(prefix.as_bytes())?);
            if ignore.ignores_file(&path) {
                return None;
            }
            Some(path)
        };
        let mut entries = BTreeMap::new();
        for (path, entry) in found.entries {
            if let Some(path) = to_path_in_project(&path) {
                entries.insert(path, entry);
            }
        }
        let mut hidden_folders = Vec::new();
        if hides_ignored_files {
            hidden_folders = remove_files_behind_symlinks(project, &mut entries);
            remove_ignored_files(project, working_tree, &mut entries)?;
        }

        let missing_submodules = found.missing_submodules.iter();
        let conflicts = found.conflicts.iter();
        Ok(Self {
            commit: commit.into(),
            snapshot: working_tree.amended(to_amendment(&entries))?,
            missing_submodules: missing_submodules.filter_map(to_path_in_project).collect(),
            hidden_folders,
            conflicts: conflicts.filter_map(to_path_in_project).collect(),
            entries,
            project: project.into(),
        })
    }

    /// Opens the commit's version of a file. Returns `None` if that is the version on disk.
    pub fn open(&self, path: &str) -> io::Result<Option<Object>> {
        let Some(Some(entry)) = self.entries.get(path) else {
            return Ok(None);
        };
        match entry.store.open(entry.id.as_bytes())? {
            Some(object) => Ok(Some(object)),
            None => Err(io::Error::other(
                "this partial clone has not fetched that version",
            )),
        }
    }

    /// For each recent commit up to this one that touched any of `paths`, returns all that it touched.
    pub fn recent_commits(&self, paths: &[String]) -> Result<Vec<Vec<String>>> {
        let paths: Vec<Vec<u8>> = paths
            .iter()
            .map(|path| names::to_bytes(path).into())
            .collect();
        let mut commits = Vec::new();
        for touched in commit_log::recent_changes(self.project.as_std_path(), &self.commit, &paths)?
        {
            commits.push(touched.iter().map(|path| names::to_text(path)).collect());
        }
        Ok(commits)
    }

    /// Returns the changes that take an index to this commit, given those that take it to the working
    /// tree. They are sorted by path.
    pub fn changes_from_index(&self, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        changes.retain(|change| !self.entries.contains_key(&change.path));
        for path in self.entries.keys() {
            let kind = if self.snapshot.contains(path)? {
                ChangeKind::Modified
            } else {
                ChangeKind::Deleted
            };
            let path = path.clone();
            changes.push(Change { path, kind });
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// Returns what differs between this commit and a `newer` one or, for `None`, the working tree.
    /// `newer_snapshot` has the files of that side. Symlinks and submodules are listed too.
    pub fn changes_to(
        &self,
        newer: Option<&Self>,
        newer_snapshot: &Snapshot,
    ) -> Result<Vec<Change>> {
        let mut changed_paths: Vec<&String> = self.entries.keys().collect();
        let mut unknown_folders = self.missing_submodules.clone();
        if let Some(newer) = newer {
            changed_paths.extend(newer.entries.keys());
            changed_paths.sort();
            changed_paths.dedup();
            changed_paths.retain(|path| self.entries.get(*path) != newer.entries.get(*path));
            unknown_folders.extend_from_slice(&newer.missing_submodules);
        }

        let mut changes = Vec::new();
        for path in changed_paths {
            let is_inside = |folder: &String| folder != path && paths::is_within(path, folder);
            if unknown_folders.iter().any(is_inside) {
                continue;
            }
            let mut is_in_old = self.snapshot.contains(path)?;
            let mut is_in_new = newer_snapshot.contains(path)?;
            // A snapshot has neither symlinks nor submodules.
            if !is_in_old && !is_in_new {
                is_in_old = self.has_entry(path);
                is_in_new = match newer {
                    Some(newer) => newer.has_entry(path),
                    None => self.is_on_disk(path),
                };
            }
            let kind = match (is_in_old, is_in_new) {
                (false, true) => ChangeKind::Added,
                (true, false) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let path = path.clone();
            changes.push(Change { path, kind });
        }
        Ok(changes)
    }

    fn has_entry(&self, path: &str) -> bool {
        match self.entries.get(path) {
            Some(entry) => entry.is_some(),
            None => self.is_on_disk(path),
        }
    }

    fn is_on_disk(&self, path: &str) -> bool {
        let full_path = self.project.as_std_path().join(names::to_path(path));
        full_path.symlink_metadata().is_ok()
    }
}

fn explain_failure(checkout: &Repository, failure: anyhow::Error) -> anyhow::Error {
    if !is_partial_clone(&checkout.top) {
        return failure;
    }
    let remedy = "this partial clone may lack the folders of that commit; to get them, run `git fetch --refetch --no-filter`";
    into_problem(failure, remedy)
}

/// Removes the entries whose paths lead through a symlink on disk, and returns those symlinks.
fn remove_files_behind_symlinks(
    project: &Utf8Path,
    entries: &mut BTreeMap<String, Option<TreeEntry>>,
) -> Vec<String> {
    let mut folders = BTreeSet::new();
    for path in entries.keys() {
        folders.extend(paths::parent_folders(path));
    }
    let mut symlinks = Vec::new();
    for folder in folders {
        if project
            .as_std_path()
            .join(names::to_path(folder))
            .is_symlink()
        {
            symlinks.push(folder.to_owned());
        }
    }
    for symlink in &symlinks {
        entries.retain(|path, _| path == symlink || !paths::is_within(path, symlink));
    }
    symlinks
}

/// Removes the entries of the files that git ignores. A file that is tracked today is not ignored.
fn remove_ignored_files(
    project: &Utf8Path,
    working_tree: &Snapshot,
    entries: &mut BTreeMap<String, Option<TreeEntry>>,
) -> Result<()> {
    let mut absent_paths = Vec::new();
    for path in entries.keys() {
        if !working_tree.contains(path)? {
            absent_paths.push(path.clone());
        }
    }
    let absent_paths: Vec<&str> = absent_paths.iter().map(String::as_str).collect();
    let outer_rules = OuterRules::ApplyInNestedRepositories;
    for path in ignored::find_ignored_paths(project, &absent_paths, outer_rules)? {
        entries.remove(path);
    }
    Ok(())
}

fn to_amendment(entries: &BTreeMap<String, Option<TreeEntry>>) -> Amendment {
    let mut amendment = Amendment::default();
    for (path, entry) in entries {
        if entry.as_ref().is_some_and(TreeEntry::is_regular_file) {
            amendment.files.push(FileState::not_on_disk(path.clone()));
        } else {
            amendment.deleted.push(path.clone());
        }
    }
    amendment
}
