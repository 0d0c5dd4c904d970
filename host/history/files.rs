//! Reads the versions of files that `history` compares, from git and from the disk.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::predecessor::FileChange;
use super::versions::FileVersion;
use crate::checkout::{Tree, names};
use crate::git::objects::ObjectStore;
use crate::git::{Repository, commit_log, differences};

/// The error for a file or a commit that a shallow or a partial clone does not have.
#[derive(Debug)]
pub struct NotInClone;

impl std::fmt::Display for NotInClone {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the repository lacks a commit or a file of its history; `git fsck` says which")
    }
}

impl std::error::Error for NotInClone {}

/// A file that the older of two versions of a repository has, and that differs in the newer.
pub struct ChangedPath {
    pub path: String,
    old_id: String,
}

pub struct RepositoryFiles {
    pub repository: Repository,
    pub store: ObjectStore,
}

impl RepositoryFiles {
    pub fn new(repository: Repository) -> Self {
        let store = ObjectStore::new(&repository.top);
        Self { repository, store }
    }

    /// Returns the file as `commit` has it or, for `None`, as it is on disk. Returns `None` if no
    /// text file is there.
    pub fn read(&self, commit: Option<&str>, path: &str) -> Result<Option<Rc<FileVersion>>> {
        let Some(commit) = commit else {
            let Ok(mut open_file) = Tree::new(&self.repository.top)?.open(path) else {
                return Ok(None);
            };
            return Ok(FileVersion::read(
                path,
                &mut open_file.file,
                open_file.size,
            )?);
        };
        let name = [commit.as_bytes(), b":", &names::to_bytes(path)].concat();
        match self.store.open(&name)? {
            Some(mut object) if object.kind == "blob" => {
                let size = object.size;
                Ok(FileVersion::read(path, &mut object, size)?)
            }
            _ => Ok(None),
        }
    }

    /// Lists the files of `parent` that `commit`, or for `None` the working tree, has changed or deleted.
    pub fn changed_paths(&self, parent: &str, commit: Option<&str>) -> Result<Vec<ChangedPath>> {
        let top = self.repository.top.as_std_path();
        let mut paths_and_ids = Vec::new();
        if let Some(commit) = commit {
            paths_and_ids = commit_log::replaced_files(top, parent, commit)?;
        } else {
            let no_untracked_files = Vec::new();
            for (path, entry) in differences::compare(top, parent, no_untracked_files)?.entries {
                if let Some(entry) = entry
                    && entry.is_regular_file()
                    && entry.store.top() == top
                {
                    paths_and_ids.push((path, entry.id));
                }
            }
        }

        let to_changed_path = |(path, old_id): (Vec<u8>, String)| ChangedPath {
            path: names::to_text(&path),
            old_id,
        };
        Ok(paths_and_ids.into_iter().map(to_changed_path).collect())
    }

    /// Returns the old version of a changed file, or `None` if it is no text.
    pub fn read_old(&self, changed: &ChangedPath) -> Result<Option<Rc<FileVersion>>> {
        let mut object = self
            .store
            .open(changed.old_id.as_bytes())?
            .context(NotInClone)?;
        let size = object.size;
        Ok(FileVersion::read(&changed.path, &mut object, size)?)
    }

    /// Pairs `old` with the same file in `commit`.
    pub fn change_of(&self, old: Rc<FileVersion>, commit: Option<&str>) -> Result<FileChange> {
        let new = self.read(commit, &old.path)?;
        Ok(FileChange { old, new })
    }
}
