//! Walks a checkout, sets a watch on each folder that git looks into, and keeps what the watcher
//! needs to know about those folders.
//!
//! An ignored folder gets no watch unless it holds tracked files. A nested clone gets no watch,
//! because each search reads it afresh.
//!
//! The tree also records where *a walk*, meaning ripgrep's walk of the folders, may find files that
//! git does not list. See [`WalkDifferences`].
//!
//! Two kinds of relative path occur here. The maps are keyed by paths relative to the checkout. A
//! function with a `repository_top` parameter takes and returns paths relative to that repository,
//! which is `TOP_LEVEL` for the checkout's own repository and a folder for a submodule.

use std::path::Path;

use anyhow::Result;
use camino::Utf8Path;

use super::folder_watches::{FolderWatches, WatchOutcome};
use super::inotify::Inotify;
use super::path_map::{PathMap, PathSet, TOP_LEVEL, remove_tree};
use super::polled_files::{PolledFiles, stat_regular_file};
use super::repository_state::{DotGitState, RepositoryState};
use crate::checkout::names;
use crate::error::problem;
use crate::paths::{folder_prefix, parent_folders};
use crate::track::watch::{ExternalRulesMatch, GitPathKind, WalkDifferences, WalkRules};

/// The limit on `ExtraEntries`, which are sent with each response for `rg`. With more entries, as
/// after a build that puts its output beside the sources, `rg` lists the folders itself, which is
/// then not much slower.
const MAX_EXTRA_ENTRIES: usize = 5000;

/// The watched folders of a checkout, and what was found in them.
pub struct WatchedTree {
    pub watches: FolderWatches,
    /// The checkout's own repository and the repository of each submodule, by top folder.
    pub repositories: PathMap<RepositoryState>,
    /// The folders below the top level that have a `.git`: submodules and nested clones.
    pub dot_git_states: PathMap<DotGitState>,
    /// Folders that git tracks as a file, or as a submodule that has no repository. How such a
    /// folder is reported depends on whether it is empty, so any change in it affects the folder.
    folders_tracked_as_entries: PathSet,
    /// The folders whose own ignore files may let a walk find more files than git.
    walk_difference_folders: PathSet,
    pub extra_entries: ExtraEntries,
    /// The files that may change without an event, such as files with several hard links.
    pub polled_files: PolledFiles,
    pub walk_rules: &'static dyn WalkRules,
}

impl WatchedTree {
    /// Creates a tree for the checkout at `top`, with nothing watched yet.
    pub fn new(top: &Utf8Path, walk_rules: &'static dyn WalkRules, inotify: &Inotify) -> Self {
        Self {
            watches: FolderWatches::new(top, inotify),
            repositories: PathMap::new(),
            dot_git_states: PathMap::new(),
            folders_tracked_as_entries: PathSet::new(),
            walk_difference_folders: PathSet::new(),
            extra_entries: ExtraEntries::new(),
            polled_files: PolledFiles::default(),
            walk_rules,
        }
    }

    /// Returns the top folder of the innermost repository above `path`. So for a submodule's own
    /// folder, returns the top folder of its superproject.
    pub fn repository_top_for<'a>(&self, path: &'a str) -> &'a str {
        parent_folders(path)
            .rfind(|folder| self.repositories.contains_key(*folder))
            .unwrap_or(TOP_LEVEL)
    }

    /// Returns the path that must be inspected again after a change at `changed_path`. That is
    /// `changed_path` itself or a folder above it.
    pub fn path_affected_by<'a>(&self, changed_path: &'a str) -> &'a str {
        let (parent, name) = changed_path
            .rsplit_once('/')
            .unwrap_or((TOP_LEVEL, changed_path));
        // A change to a file such as `.gitignore` may hide or reveal anything in its folder.
        let affected_path = if self.is_rule_file(name) {
            parent
        } else {
            changed_path
        };

        // A folder that is not watched, or that git tracks as one entry, is inspected as a whole.
        // The outermost such folder comes first.
        for folder in parent_folders(affected_path) {
            if !self.watches.is_watched(folder)
                || self.folders_tracked_as_entries.contains_key(folder)
            {
                return folder;
            }
        }
        affected_path
    }

    /// Removes the watches and all other state at and under `path`, except for the polled files.
    /// Polling drops those once they are deleted.
    pub fn remove(&mut self, path: &str) {
        self.watches.unwatch(path);
        remove_tree(&mut self.repositories, path);
        remove_tree(&mut self.dot_git_states, path);
        remove_tree(&mut self.folders_tracked_as_entries, path);
        remove_tree(&mut self.walk_difference_folders, path);
        self.extra_entries.remove(path);
    }

    /// Returns the places where a walk may find files that git does not list.
    pub fn walk_differences(&self) -> WalkDifferences {
        let mut paths: Vec<String> = self.walk_difference_folders.keys().cloned().collect();
        for folder in self.dot_git_states.keys() {
            let is_nested_clone = !self.repositories.contains_key(folder);
            if is_nested_clone {
                paths.push(folder.clone());
            }
        }

        let mut depends_on_current_folder = false;
        for (top, repository) in &self.repositories {
            let is_same_as_git = match repository.compare_external_rules(self.walk_rules) {
                ExternalRulesMatch::Always => true,
                // Assume that the walk runs in the checkout's top folder. The rules then match for
                // the checkout's own repository, but not for a submodule.
                ExternalRulesMatch::InTopFolder => {
                    depends_on_current_folder = true;
                    top == TOP_LEVEL
                }
                ExternalRulesMatch::Never => false,
            };
            if is_same_as_git {
                // Git never lists the contents of `.git`, but a walk of hidden files finds them.
                paths.push(folder_prefix(top) + ".git");
            } else {
                // A walk may find more files than git anywhere in this repository.
                paths.push(top.clone());
            }
        }

        WalkDifferences {
            paths,
            extra_entries: self.extra_entries.to_list(),
            depends_on_current_folder,
        }
    }

    /// Returns whether a folder entry with this name affects which files git or a walk finds in the
    /// folder.
    fn is_rule_file(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(".git")
            || name == ".gitignore"
            || self.walk_rules.is_own_rule_file(name)
    }

    /// Loads the repository at `repository_top`, and watches its top folder and everything in it.
    pub fn watch_repository(&mut self, repository_top: &str) -> Result<()> {
        let absolute_path = self.watches.absolute_path(repository_top);
        let outcome = self.watches.watch(repository_top)?;
        if outcome == WatchOutcome::Unreadable {
            return Err(unreadable_folder_error(&absolute_path));
        }

        let is_submodule = repository_top != TOP_LEVEL;
        let repository = RepositoryState::load(&absolute_path, is_submodule)?;
        self.watches.wake_on_git_writes(repository.git_dir())?;
        self.repositories
            .insert(repository_top.to_owned(), repository);

        // Here `TOP_LEVEL` is relative to `repository_top`, so this reads that folder itself.
        let subfolders = self.read_folder(repository_top, TOP_LEVEL);
        self.watch_folders(repository_top, subfolders)
    }

    /// Watches `folders` and the folders under them, including submodules. A folder that gets no
    /// watch, such as an ignored folder, is added to `extra_entries`.
    ///
    /// The walk is breadth-first, so that git is run for each level and not for each folder. Each
    /// folder is watched before it is read, so that no change can be missed in between.
    pub fn watch_folders(&mut self, repository_top: &str, folders: Vec<String>) -> Result<()> {
        let prefix = folder_prefix(repository_top);
        let mut submodules = Vec::new();

        let mut level = folders;
        while !level.is_empty() {
            let folders_to_read = self.watch_level(repository_top, &level, &mut submodules)?;
            for folder in &level {
                let checkout_path = format!("{prefix}{folder}");
                if !self.watches.is_watched(&checkout_path) {
                    self.extra_entries.add(checkout_path);
                }
            }

            let mut next_level = Vec::new();
            for folder in &folders_to_read {
                next_level.extend(self.read_folder(repository_top, folder));
            }
            level = next_level;
        }

        for submodule_top in &submodules {
            self.watch_repository(submodule_top)?;
        }
        Ok(())
    }

    /// Sets watches on the folders in `level` that git looks into, and returns the watched folders
    /// that belong to the same repository. Submodules are appended to `submodules` instead, by
    /// their path relative to the checkout.
    ///
    /// Also fills in `dot_git_states` and `folders_tracked_as_entries` for these folders.
    fn watch_level(
        &mut self,
        repository_top: &str,
        level: &[String],
        submodules: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let prefix = folder_prefix(repository_top);
        let repository = &self.repositories[repository_top];
        let mut ordinary_folders = Vec::new();
        let mut possible_clones = Vec::new();

        for folder in folders_visited_by_git(repository, level)? {
            let checkout_path = format!("{prefix}{folder}");
            let absolute_path = self.watches.absolute_path(&checkout_path);
            match self.watches.watch(&checkout_path)? {
                WatchOutcome::Watched => {}
                WatchOutcome::Missing => continue,
                WatchOutcome::Unreadable => {
                    // Tracked files can be opened by name even if their folder cannot be listed.
                    // Their changes would be missed, so fail in that case.
                    if repository.has_tracked_paths_at(&folder) && can_enter(&absolute_path) {
                        return Err(unreadable_folder_error(&absolute_path));
                    }
                    continue;
                }
            }

            let dot_git_state = DotGitState::read(&absolute_path);
            let is_tracked = repository.is_tracked(&folder);
            if dot_git_state.has_dot_git() {
                if is_tracked {
                    submodules.push(checkout_path.clone());
                } else {
                    possible_clones.push(folder);
                }
                self.dot_git_states.insert(checkout_path, dot_git_state);
            } else {
                if is_tracked {
                    self.folders_tracked_as_entries.insert(checkout_path, ());
                }
                ordinary_folders.push(folder);
            }
        }

        ordinary_folders.extend(self.unwatch_nested_clones(repository_top, possible_clones)?);
        Ok(ordinary_folders)
    }

    /// Asks git which of `possible_clones`, untracked folders with a `.git`, are nested clones.
    /// Removes the watches on the clones, and returns the other folders.
    fn unwatch_nested_clones(
        &mut self,
        repository_top: &str,
        possible_clones: Vec<String>,
    ) -> Result<Vec<String>> {
        let prefix = folder_prefix(repository_top);
        let repository = &self.repositories[repository_top];
        let listed_by_git = repository.list_untracked(&possible_clones)?;

        let mut ordinary_folders = Vec::new();
        for folder in possible_clones {
            let is_nested_clone = listed_by_git
                .iter()
                .any(|(path, kind)| *path == folder && *kind == GitPathKind::Repository);
            if is_nested_clone {
                // Each search reads a nested clone afresh, so nothing in the clone is watched.
                self.watches.unwatch(&format!("{prefix}{folder}"));
            } else {
                ordinary_folders.push(folder);
            }
        }
        Ok(ordinary_folders)
    }

    /// Lists a watched folder, and returns its subfolders. Also records the folder's hard-linked
    /// files, its extra entries, and whether a walk may find more files in it than git.
    fn read_folder(&mut self, repository_top: &str, folder: &str) -> Vec<String> {
        let repository = &self.repositories[repository_top];
        let repository_prefix = folder_prefix(repository_top);
        let entry_prefix = folder_prefix(folder);
        let is_repository_top = folder == TOP_LEVEL;
        let folder_in_checkout = if is_repository_top {
            repository_top.to_owned()
        } else {
            format!("{repository_prefix}{folder}")
        };
        let absolute_path = self.watches.absolute_path(&folder_in_checkout);

        // In a sparse checkout, git reads a missing `.gitignore` from its index. A walk does not,
        // so it may find more files.
        if repository.is_tracked(&format!("{entry_prefix}.gitignore"))
            && !absolute_path.join(".gitignore").exists()
        {
            self.walk_difference_folders
                .insert(folder_in_checkout.clone(), ());
        }

        let Ok(entries) = absolute_path.read_dir() else {
            // The folder was deleted or made unreadable after it got its watch. That raises an
            // event, so the folder will be inspected again.
            return Vec::new();
        };
        let mut subfolders = Vec::new();
        for entry in entries {
            let Ok(entry) = entry else {
                continue;
            };
            let name = names::to_text(entry.file_name().as_encoded_bytes());
            if self.is_rule_file(&name)
                && self
                    .walk_rules
                    .may_reveal_files(&entry.path(), &name, is_repository_top)
            {
                self.walk_difference_folders
                    .insert(folder_in_checkout.clone(), ());
            }

            let repository_path = format!("{entry_prefix}{name}");
            let file_type = entry.file_type().ok();
            let is_folder = file_type.is_some_and(|file_type| file_type.is_dir());
            // A `.git` folder is never watched, so it becomes an extra entry below.
            if is_folder && name != ".git" {
                subfolders.push(repository_path);
                continue;
            }

            let checkout_path = format!("{repository_prefix}{repository_path}");
            let is_regular_file = file_type.is_some_and(|file_type| file_type.is_file());
            if is_regular_file && let Some(stat) = stat_regular_file(&entry.path()) {
                self.polled_files.add_if_hard_linked(&checkout_path, &stat);
            }
            let is_tracked_file = is_regular_file && repository.is_tracked(&repository_path);
            if !is_tracked_file {
                self.extra_entries.add(checkout_path);
            }
        }
        subfolders
    }
}

/// Returns the `folders` that git looks into: the folders that are tracked or hold tracked paths,
/// followed by the other folders that are not ignored.
fn folders_visited_by_git(repository: &RepositoryState, folders: &[String]) -> Result<Vec<String>> {
    let mut visited_folders = Vec::new();
    let mut untracked_folders = Vec::new();
    for folder in folders {
        if repository.has_tracked_paths_at(folder) {
            visited_folders.push(folder.clone());
        } else {
            untracked_folders.push(folder.clone());
        }
    }
    visited_folders.extend(repository.unignored_among(&untracked_folders)?);
    Ok(visited_folders)
}

/// Returns whether the user may open files in `folder` by name.
fn can_enter(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK).is_ok()
}

fn unreadable_folder_error(folder: &Path) -> anyhow::Error {
    problem(
        format!(
            "cannot watch {}, because you have no permission to list it",
            folder.display()
        ),
        "give your user permission to read that folder",
    )
}

/// The entries of watched folders that are neither tracked regular files nor watched folders. Most
/// are ignored files, ignored folders and symlinks. See `WalkDifferences::extra_entries`.
pub struct ExtraEntries {
    /// A superset of the entries: it may hold deleted paths. It becomes `None`, and stays `None`,
    /// once there are more than `MAX_EXTRA_ENTRIES`.
    paths: Option<PathSet>,
}

impl ExtraEntries {
    fn new() -> Self {
        Self {
            paths: Some(PathSet::new()),
        }
    }

    /// Adds `path`, which is relative to the checkout.
    pub fn add(&mut self, path: String) {
        let Some(paths) = &mut self.paths else {
            return;
        };
        paths.insert(path, ());
        if paths.len() > MAX_EXTRA_ENTRIES {
            self.paths = None;
        }
    }

    /// Removes `path` and everything under it.
    fn remove(&mut self, path: &str) {
        if let Some(paths) = &mut self.paths {
            remove_tree(paths, path);
        }
    }

    /// Returns the entries in sorted order, or `None` if there have been too many.
    fn to_list(&self) -> Option<Vec<String>> {
        let paths = self.paths.as_ref()?;
        Some(paths.keys().cloned().collect())
    }
}
