//! Finds the files that git does not list for the project: those in ignored folders and nested
//! repositories, and those that a flag such as `-u` lets in.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::types::Types;
use ignore::{DirEntry, WalkBuilder};

use super::{FileRules, Scope};
use crate::checkout::names;
use crate::error;
use crate::git::files::{FileListing, ListedPath};
use crate::git::{Git, Repository};
use crate::track::Snapshot;

/// The files found by walking. Only those under the scope's path are collected.
pub struct Walked<'a> {
    /// Relative to the project.
    pub files: Vec<String>,
    /// What could not be read.
    pub errors: Vec<String>,
    project: &'a Utf8Path,
    wanted: PathBuf,
    separate_projects: &'a BTreeSet<Utf8PathBuf>,
}

impl<'a> Walked<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        let project = scope.target.project.as_path();
        let wanted = project
            .as_std_path()
            .join(names::to_path(&scope.path_in_project));
        Self {
            files: Vec::new(),
            errors: Vec::new(),
            project,
            wanted,
            separate_projects: &scope.separate_projects,
        }
    }

    /// Adds what git shows in one of `WorkingTree::nested`.
    pub fn add_nested(&mut self, folder: &str) {
        self.add_listed(&self.project.as_std_path().join(names::to_path(folder)));
    }

    fn add_listed(&mut self, folder: &Path) {
        let is_in_scope = folder.starts_with(&self.wanted) || self.wanted.starts_with(folder);
        if !is_in_scope || !folder.is_dir() || self.is_left_out(folder) {
            return;
        }
        // Git skips the folder of a submodule that has no repository, as long as its index calls that
        // folder a submodule. A missing index file counts as empty, so git is given one.
        let git = Git::in_dir(folder);
        let git = if has_repository(folder) {
            git
        } else {
            git.with_env("GIT_INDEX_FILE", folder.join(".git"))
        };
        let listing = match FileListing::tracked_and_untracked(git, "", &[]) {
            Ok(listing) => listing,
            Err(failure) => return self.errors.push(error::format_with_remedy(&failure)),
        };
        for listed in listing.iter() {
            let (ListedPath::Tracked(name)
            | ListedPath::Untracked(name)
            | ListedPath::Repository(name)) = listed;
            let path = folder.join(OsStr::from_bytes(name));
            // An entry for the folder itself would make this recurse for ever.
            if name.is_empty() || name == b"." {
                continue;
            } else if path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
                self.add_listed(&path);
            } else if path.starts_with(&self.wanted) {
                self.add_file(&path);
            }
        }
    }

    /// Adds the scope's own folder, which is ignored. As in ripgrep, ignore rules still hold below it.
    pub fn add_ignored(&mut self) {
        if has_repository(&self.wanted) {
            return self.add_listed(&self.wanted.clone());
        }
        let (found, clones) = mpsc::channel();
        let is_plain = move |entry: &DirEntry| {
            let is_clone =
                entry.file_type().is_some_and(|kind| kind.is_dir()) && has_repository(entry.path());
            entry.file_name() != ".git"
                && !(is_clone && found.send(entry.path().to_owned()).is_ok())
        };
        self.add_walk(
            WalkBuilder::new(&self.wanted)
                .hidden(false)
                .ignore(false)
                .filter_entry(is_plain),
        );
        clones.try_iter().for_each(|clone| self.add_listed(&clone));
    }

    /// Adds what ripgrep would find by the `rules`, outside `.git`. The index answers for the `listed` files.
    pub fn add_beyond_git(&mut self, rules: &FileRules, listed: Option<&Snapshot>) {
        let mut rules = rules.clone();
        // A glob outranks these rules, so they wait for the scope's filter, which knows the globs.
        if rules.globs.has_positive() {
            (rules.types, rules.includes_hidden, rules.extra_ignore_files) =
                (Types::empty(), true, Vec::new());
        }
        let (mut walker, _) = rules.walker(self.project.as_std_path());
        self.add_walk(
            walker
                .add(&self.wanted)
                .filter_entry(|entry| entry.file_name() != ".git"),
        );
        self.files.sort();
        self.files
            .retain(|path| !listed.is_some_and(|listed| listed.contains(path).unwrap_or(false)));
    }

    fn add_walk(&mut self, walker: &WalkBuilder) {
        for entry in walker.build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    self.add_file(entry.path())
                }
                Err(error) if may_hide_files(&error) => self.errors.push(error.to_string()),
                Ok(_) | Err(_) => {}
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        self.files.push(names::to_text(
            path.strip_prefix(self.project)
                .unwrap_or(path)
                .as_os_str()
                .as_bytes(),
        ));
    }

    /// Whether to skip a nested checkout: it is searched as a project of its own, or it is another
    /// worktree of the project's repository and so holds only copies.
    fn is_left_out(&self, folder: &Path) -> bool {
        Utf8Path::from_path(folder)
            .and_then(Repository::open)
            .is_some_and(|theirs| {
                self.separate_projects.contains(&theirs.top)
                    || Repository::find(self.project)
                        .is_some_and(|ours| ours.common_dir == theirs.common_dir)
            })
    }
}

/// A file that has just gone, or a bad line in an ignore file, hides nothing. A dangling link may.
fn may_hide_files(error: &ignore::Error) -> bool {
    match error {
        ignore::Error::Loop { .. } => true,
        ignore::Error::WithPath { path, err } if err.is_io() && path.is_symlink() => true,
        ignore::Error::WithPath { err, .. } | ignore::Error::WithDepth { err, .. } => {
            may_hide_files(err)
        }
        _ => error
            .io_error()
            .is_some_and(|cause| cause.kind() != std::io::ErrorKind::NotFound),
    }
}

pub(super) fn has_repository(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}
