//! Finds the files that git does not list for the project: files in ignored folders and nested
//! repositories, and files that a flag such as `-u` includes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::WalkBuilder;
use ignore::types::Types;

use super::{FileRules, Scope};
use crate::checkout::names;
use crate::error;
use crate::git::files::{FileListing, ListedPath};
use crate::git::{Git, Repository, has_repository};
use crate::track::Snapshot;

/// Collects the files that git does not list for the project, in one scope: a file or folder that
/// the search covers.
pub struct UnlistedFiles<'a> {
    /// The files found so far, relative to the project.
    pub paths: Vec<String>,
    /// A message for each file or folder that could not be read.
    pub errors: Vec<String>,
    project: &'a Utf8Path,
    /// The absolute path of the scope's file or folder. Files outside this path are not collected.
    scope_path: PathBuf,
    /// The projects that the search covers separately. A nested clone among them is skipped.
    separate_projects: &'a BTreeSet<Utf8PathBuf>,
}

impl<'a> UnlistedFiles<'a> {
    /// Creates an empty collection for `scope`.
    pub fn new(scope: &'a Scope) -> Self {
        let project = scope.target.project.as_path();
        let scope_path = project
            .as_std_path()
            .join(names::to_path(&scope.path_in_project));
        Self {
            paths: Vec::new(),
            errors: Vec::new(),
            project,
            scope_path,
            separate_projects: &scope.separate_projects,
        }
    }

    /// Adds the files of a nested repository. `folder` is one of `WorkingTree::nested`.
    pub fn add_nested_repository(&mut self, folder: &str) {
        let absolute_folder = self.project.as_std_path().join(names::to_path(folder));
        self.add_git_listing(&absolute_folder);
    }

    /// Runs git in `folder`, and adds the listed files that are in the scope, including those of
    /// any repositories that are nested further down. Skips a duplicate checkout.
    fn add_git_listing(&mut self, folder: &Path) {
        let overlaps_scope =
            folder.starts_with(&self.scope_path) || self.scope_path.starts_with(folder);
        if !overlaps_scope || !folder.is_dir() || self.is_duplicate_checkout(folder) {
            return;
        }

        let mut git = Git::in_dir(folder);
        if !has_repository(folder) {
            // This is a submodule without a repository. Git lists no files in a folder that its
            // index records as a submodule. So give git a missing index file, which reads as empty.
            let missing_file = folder.join(".git");
            git = git.with_env("GIT_INDEX_FILE", missing_file);
        }
        let top_folder = "";
        let no_pathspecs = &[];
        let listing = match FileListing::tracked_and_untracked(git, top_folder, no_pathspecs) {
            Ok(listing) => listing,
            Err(failure) => {
                self.errors.push(error::format_with_remedy(&failure));
                return;
            }
        };

        for listed_path in listing.iter() {
            let name = match listed_path {
                ListedPath::Tracked(name) => name,
                ListedPath::Untracked(name) => name,
                ListedPath::Repository(name) => name,
            };
            // An entry for the folder itself would make this function recurse for ever.
            if name.is_empty() || name == b"." {
                continue;
            }

            let path = folder.join(OsStr::from_bytes(name));
            let is_folder = path
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir());
            if is_folder {
                self.add_git_listing(&path);
            } else if path.starts_with(&self.scope_path) {
                self.add_file(&path);
            }
        }
    }

    /// Adds the files in the scope's folder, for the case that this folder is ignored. As in
    /// ripgrep, ignore rules still apply to the paths below the folder.
    pub fn add_ignored_scope_folder(&mut self) {
        let folder = self.scope_path.clone();
        if has_repository(&folder) {
            self.add_git_listing(&folder);
            return;
        }

        // The walk skips nested clones, and git lists their files afterwards. The walker's filter
        // cannot borrow a local variable, so it reports the clones through a channel.
        let (clone_sender, clone_receiver) = mpsc::channel();
        let mut walker = WalkBuilder::new(&folder);
        // Like git, include hidden files, and do not read `.ignore` files.
        walker.hidden(false).ignore(false);
        walker.filter_entry(move |entry| {
            if entry.file_name() == ".git" {
                return false;
            }
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if is_folder && has_repository(entry.path()) {
                // Sending cannot fail, since the receiver outlives the walk.
                let _ = clone_sender.send(entry.path().to_path_buf());
                return false;
            }
            true
        });
        self.add_walked_files(&walker);

        for clone_folder in clone_receiver.try_iter() {
            self.add_git_listing(&clone_folder);
        }
    }

    /// Adds the files outside `.git` that ripgrep would find under the `rules`. Then removes the
    /// `listed_files` from the collection, since the index covers them.
    pub fn add_files_included_by_rules(
        &mut self,
        rules: &FileRules,
        listed_files: Option<&Snapshot>,
    ) {
        let walk_rules = rules_for_walker(rules);
        let current_dir = self.project.as_std_path();
        // `FileFilter::new` has already reported any error in the extra ignore files.
        let (mut walker, _ignore_file_errors) = walk_rules.walk_builder(current_dir);
        walker.add(&self.scope_path);
        walker.filter_entry(|entry| entry.file_name() != ".git");
        self.add_walked_files(&walker);

        self.paths.sort();
        if let Some(listed_files) = listed_files {
            self.paths.retain(|path| match listed_files.contains(path) {
                Ok(is_listed) => !is_listed,
                // The list cannot be read. Keep the path, so that no file is missed.
                Err(_) => true,
            });
        }
    }

    /// Runs the walk, and adds the regular files that it finds, and the errors that may hide files.
    fn add_walked_files(&mut self, walker: &WalkBuilder) {
        for result in walker.build() {
            match result {
                Ok(entry) => {
                    if entry.file_type().is_some_and(|kind| kind.is_file()) {
                        self.add_file(entry.path());
                    }
                }
                Err(error) => {
                    if may_hide_files(&error) {
                        self.errors.push(error.to_string());
                    }
                }
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        self.paths.push(names::relative_text(self.project, path));
    }

    /// Returns whether `folder` is a nested checkout whose files would be duplicates. Either it is
    /// searched as a project of its own, or it is another worktree of the project's repository.
    fn is_duplicate_checkout(&self, folder: &Path) -> bool {
        let Some(nested) = Utf8Path::from_path(folder).and_then(Repository::open) else {
            return false;
        };
        if self.separate_projects.contains(&nested.top) {
            return true;
        }
        Repository::find(self.project).is_some_and(|outer| outer.common_dir == nested.common_dir)
    }
}

/// Returns the `rules` that a walker can apply before the scope's filter does the rest.
pub(super) fn rules_for_walker(rules: &FileRules) -> FileRules {
    let mut walk_rules = rules.clone();
    // A glob can include a file that these three rules exclude, and the walker does not know
    // the globs. So leave these rules to the scope's filter, which applies the globs too.
    if walk_rules.globs.has_include_glob() {
        walk_rules.types = Types::empty();
        walk_rules.includes_hidden = true;
        walk_rules.extra_ignore_files = Vec::new();
    }
    walk_rules
}

/// Returns whether the walk may have missed files because of `error`. A dangling symlink counts as
/// such an error. A file that was just deleted does not, nor does a bad line in an ignore file.
pub(super) fn may_hide_files(error: &ignore::Error) -> bool {
    match error {
        ignore::Error::Loop { .. } => true,
        ignore::Error::WithPath { path, err } => {
            let is_broken_symlink = err.is_io() && path.is_symlink();
            is_broken_symlink || may_hide_files(err)
        }
        ignore::Error::WithDepth { err, .. } => may_hide_files(err),
        _ => error
            .io_error()
            .is_some_and(|io_error| io_error.kind() != ErrorKind::NotFound),
    }
}
