//! The files that one call may read: those of one project, or those of several under one folder.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::{OpenFile, Tree};
use crate::git::objects::Object;
use crate::model::UnsavedFiles;
use crate::paths;
use crate::track::{CommitFiles, FileState, Snapshot};

/// One project's part of a `FileSet`.
pub struct ProjectFiles {
    /// What the guest sees in front of each of the project's paths. It is empty, or ends in a slash.
    prefix: String,
    snapshot: Snapshot,
    /// Set if the files are those of a commit. The ones that differ from the disk are then read from git.
    commit_files: Option<Arc<CommitFiles>>,
    unsaved_files: UnsavedFiles,
    tree: Tree,
}

impl ProjectFiles {
    /// `folder` is where the guest sees the project, and `root` is where it is.
    pub fn new(
        folder: &str,
        root: &Utf8Path,
        snapshot: Snapshot,
        commit_files: Option<Arc<CommitFiles>>,
    ) -> Result<Self> {
        Ok(Self {
            prefix: paths::folder_prefix(folder),
            snapshot,
            commit_files,
            unsaved_files: UnsavedFiles::new(),
            tree: Tree::new(root)?,
        })
    }

    /// Makes the guest read these texts in place of the files on disk.
    pub fn with_unsaved_files(mut self, unsaved_files: UnsavedFiles) -> Self {
        self.unsaved_files = unsaved_files;
        self
    }

    fn add_prefix(&self, mut paths: Vec<String>) -> Vec<String> {
        for path in &mut paths {
            path.insert_str(0, &self.prefix);
        }
        paths
    }
}

/// The files of the projects that one call covers. Paths start from the call's root, so they include the
/// project's folder, as in `shop/cart.go`.
pub struct FileSet {
    /// Sorted by prefix.
    projects: Vec<ProjectFiles>,
}

/// Keeps folders open from one `FileSet::open_on_disk` to the next.
#[derive(Default)]
pub struct OpenFolders {
    /// The index in `FileSet::projects` of the project that was read last, and a `Tree` with its open folders.
    tree: Option<(usize, Tree)>,
}

impl FileSet {
    pub fn new(mut projects: Vec<ProjectFiles>) -> Self {
        projects.sort_by(|a, b| a.prefix.cmp(&b.prefix));
        Self { projects }
    }

    /// Returns the snapshot of a set that has one project, as in a job.
    pub fn only_snapshot(&self) -> &Snapshot {
        &self.projects[0].snapshot
    }

    /// Returns the position of the innermost project that has `path`, and the path in that project.
    fn locate<'a>(&self, path: &'a str) -> Option<(usize, &'a str)> {
        let prefix_lengths = path.rmatch_indices('/').map(|(slash, _)| slash + 1);
        for length in prefix_lengths.chain([0]) {
            let (prefix, rest) = path.split_at(length);
            let found = self
                .projects
                .binary_search_by(|project| project.prefix.as_str().cmp(prefix));
            if let Ok(position) = found {
                return Some((position, rest));
            }
        }
        None
    }

    /// Returns the folder of the project that has `path`.
    pub fn folder_of(&self, path: &str) -> &str {
        match self.locate(path) {
            Some((position, _)) => self.projects[position].prefix.trim_end_matches('/'),
            None => "",
        }
    }

    /// Returns the file's state, whose own `path` is relative to its project.
    pub fn get(&self, path: &str) -> Result<Option<FileState>> {
        match self.locate(path) {
            Some((position, rest)) => self.projects[position].snapshot.get(rest),
            None => Ok(None),
        }
    }

    /// Returns the paths that start with `prefix`, sorted.
    pub fn paths(&self, prefix: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for project in &self.projects {
            let prefix_in_project = match prefix.strip_prefix(&project.prefix) {
                Some(rest) => rest,
                None if project.prefix.starts_with(prefix) => "",
                None => continue,
            };
            paths.extend(project.add_prefix(project.snapshot.paths(prefix_in_project)?));
        }
        // The files of a clone inside a checkout belong between those of the checkout.
        paths.sort();
        Ok(paths)
    }

    /// Returns the text of a file that an editor has not saved.
    pub fn unsaved_text(&self, path: &str) -> Option<&str> {
        let (position, rest) = self.locate(path)?;
        let text = self.projects[position].unsaved_files.get(rest)?;
        Some(text)
    }

    /// Opens a commit's version of a file. Returns `None` if that is the version on disk.
    pub fn open_in_git(&self, path: &str) -> io::Result<Option<Object>> {
        let (position, rest) = self.locate(path).ok_or(io::ErrorKind::NotFound)?;
        match &self.projects[position].commit_files {
            Some(commit_files) => commit_files.open(rest),
            None => Ok(None),
        }
    }

    pub fn open_on_disk(&self, folders: &mut OpenFolders, path: &str) -> io::Result<OpenFile> {
        let (position, rest) = self.locate(path).ok_or(io::ErrorKind::NotFound)?;
        if let Some((open_position, tree)) = &mut folders.tree
            && *open_position == position
        {
            return tree.open(rest);
        }
        let mut tree = self.projects[position].tree.clone();
        let file = tree.open(rest);
        folders.tree = Some((position, tree));
        file
    }

    /// For each recent commit that touched any of `paths`, returns all that it touched. A project has such
    /// commits only if its files are those of a commit.
    pub fn recent_commits(&self, paths: &[String]) -> Result<Vec<Vec<String>>> {
        let mut paths_by_project = vec![Vec::new(); self.projects.len()];
        for path in paths {
            if let Some((position, rest)) = self.locate(path) {
                paths_by_project[position].push(rest.to_owned());
            }
        }

        let mut commits = Vec::new();
        for (project, paths) in self.projects.iter().zip(paths_by_project) {
            if let Some(commit_files) = &project.commit_files
                && !paths.is_empty()
            {
                for touched_paths in commit_files.recent_commits(&paths)? {
                    commits.push(project.add_prefix(touched_paths));
                }
            }
        }
        Ok(commits)
    }
}
