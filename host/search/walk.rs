//! Finds files as ripgrep does, in the folders whose files git does not list for the project.

use std::path::Path;

use camino::Utf8Path;
use ignore::{DirEntry, WalkBuilder};

use super::Scope;
use crate::checkout::names;
use crate::git::Repository;

/// Every path is relative to the project.
#[derive(Default)]
pub struct Walked {
    pub files: Vec<String>,
    /// What could not be read.
    pub errors: Vec<String>,
}

impl Walked {
    /// Adds the files in `folder` that are in the scope's path. Ignore rules hold for everything
    /// below `folder`, but not for `folder` itself.
    pub fn add(&mut self, scope: &Scope, folder: &str) {
        let project = &scope.target.project;
        let [start, wanted] = [folder, &scope.below].map(|path| project.as_std_path().join(names::to_path(path)));
        let (ours, searched_apart) =
            (Repository::find(project).map(|ours| ours.common_dir), scope.searched_apart.clone());
        // Another worktree of the project's repository only holds copies of its own files.
        let is_left_out = move |folder: &Path| {
            let checkout = Utf8Path::from_path(folder).and_then(Repository::at);
            checkout
                .is_some_and(|theirs| ours.as_ref() == Some(&theirs.common_dir) || searched_apart.contains(&theirs.top))
        };
        if is_left_out(&start) {
            return;
        }
        let is_wanted = move |entry: &DirEntry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()));
            (path.starts_with(&wanted) || wanted.starts_with(path))
                && entry.file_name() != ".git"
                && !(is_folder && is_left_out(path))
        };
        for entry in WalkBuilder::new(start).hidden(false).ignore(false).filter_entry(is_wanted).build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    let path = entry.path().strip_prefix(project).unwrap_or(entry.path());
                    self.files.push(names::to_text(path.as_os_str().as_encoded_bytes()));
                }
                Err(error) if error.io_error().is_some_and(|cause| cause.kind() != std::io::ErrorKind::NotFound) => {
                    self.errors.push(error.to_string());
                }
                // A file that has just gone, or a bad line in an ignore file, hides nothing.
                Ok(_) | Err(_) => {}
            }
        }
    }
}
