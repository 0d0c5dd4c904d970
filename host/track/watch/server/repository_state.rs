//! What the watcher knows about one git repository, which is the checkout's own or a submodule's:
//! its tracked paths and its ignore rules.
//!
//! Git's index, config and ignore files lie outside the watched folders, and an inotify watch would
//! miss a file that does not exist yet or lies behind a symlink. So the watcher instead compares
//! fingerprints of those files before each response. If the index has changed, the watcher runs one
//! `git ls-files` to find the affected paths, so that its clients need not scan the whole checkout.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::path_map::TOP_LEVEL;
use crate::checkout::names;
use crate::error::problem;
use crate::git::files::{self, FileListing, ListedPath};
use crate::git::rules::IgnoreSources;
use crate::git::tracked::TrackedPaths;
use crate::git::{Git, Repository};
use crate::track::watch::namespace::fingerprint_files;
use crate::track::watch::{ExternalRulesMatch, GitPathKind, WalkRules};

/// With more paths than this, it is faster to have git list the whole repository, because git tries
/// each pathspec on each name.
const MAX_PATHSPECS: usize = 200;

/// Fingerprints of the files outside the working tree that decide which paths git lists.
///
/// They are taken before git reads the files, so that a concurrent write is noticed later.
#[derive(PartialEq)]
struct GitFingerprints {
    config: u64,
    ignore_files: u64,
    index: u64,
}

impl GitFingerprints {
    fn read(repository: &Repository, ignore_sources: &IgnoreSources) -> Self {
        Self {
            config: fingerprint_files(&ignore_sources.config_files),
            ignore_files: fingerprint_files(&ignore_sources.ignore_files),
            index: fingerprint_files(&[index_file(repository)]),
        }
    }
}

/// The result of `RepositoryState::refresh`.
pub enum RepositoryChange {
    Unchanged,
    /// Git's index or config was written, but the ignore rules are the same.
    IndexOrConfigWritten {
        /// The paths that have become tracked, or have stopped being tracked.
        added_or_removed: Vec<String>,
    },
    /// Any untracked file may have become ignored, or stopped being ignored. The `RepositoryState`
    /// must be loaded again.
    IgnoreRulesChanged,
}

/// The tracked paths and ignore rules of one repository. The paths that its methods take and return
/// are relative to the repository's top level.
pub struct RepositoryState {
    repository: Repository,
    is_submodule: bool,
    ignore_sources: IgnoreSources,
    tracked_paths: TrackedPaths,
    /// The fingerprints as of `load` or the last `refresh`.
    fingerprints: GitFingerprints,
}

impl RepositoryState {
    /// Reads the state of the repository whose top level is the absolute path `top`.
    pub fn load(top: &Path, is_submodule: bool) -> Result<Self> {
        let repository = Utf8Path::from_path(top)
            .and_then(Repository::open)
            .with_context(|| format!("cannot read the repository in {}", top.display()))?;

        // The fingerprints must be taken before `ignore_sources` is read, or a write in between
        // would go unnoticed. But only the sources say which files to fingerprint, so they are read
        // twice.
        let preliminary_sources = read_ignore_sources(&repository, is_submodule)?;
        let fingerprints = GitFingerprints::read(&repository, &preliminary_sources);
        let ignore_sources = read_ignore_sources(&repository, is_submodule)?;
        let tracked_paths = TrackedPaths::load(git_command(&repository, is_submodule))?;

        if ignore_sources.ignores_case {
            return Err(problem(
                format!(
                    "core.ignoreCase is on in {}, so the watcher cannot match the names of \
                     changed files to git's names",
                    top.display()
                ),
                "if the file system is case-sensitive, run in that folder: \
                 git config core.ignoreCase false",
            ));
        }

        Ok(Self {
            repository,
            is_submodule,
            ignore_sources,
            tracked_paths,
            fingerprints,
        })
    }

    pub fn compare_external_rules(&self, walk_rules: &dyn WalkRules) -> ExternalRulesMatch {
        walk_rules.compare_external_rules(&self.repository, &self.ignore_sources)
    }

    pub fn git_dir(&self) -> &Utf8Path {
        &self.repository.git_dir
    }

    /// Returns the absolute paths of the files outside the working tree that decide which paths git
    /// lists: the config files, the ignore files and the index.
    pub fn git_files(&self) -> Vec<PathBuf> {
        let mut git_files = self.ignore_sources.config_files.clone();
        git_files.extend_from_slice(&self.ignore_sources.ignore_files);
        git_files.push(index_file(&self.repository));
        git_files
    }

    /// Returns whether git's files are unchanged since `load` or the last `refresh`.
    pub fn is_up_to_date(&self) -> bool {
        self.fingerprints == GitFingerprints::read(&self.repository, &self.ignore_sources)
    }

    /// Checks git's files for changes, and reloads the tracked paths if the index was written. If
    /// the result is `IgnoreRulesChanged`, nothing is updated, and the caller must `load` again.
    pub fn refresh(&mut self) -> Result<RepositoryChange> {
        let current = GitFingerprints::read(&self.repository, &self.ignore_sources);
        if current == self.fingerprints {
            return Ok(RepositoryChange::Unchanged);
        }
        if current.ignore_files != self.fingerprints.ignore_files {
            return Ok(RepositoryChange::IgnoreRulesChanged);
        }
        if current.config != self.fingerprints.config && self.have_ignore_settings_changed()? {
            return Ok(RepositoryChange::IgnoreRulesChanged);
        }

        let mut added_or_removed = Vec::new();
        if current.index != self.fingerprints.index {
            let tracked_paths = TrackedPaths::load(self.git())?;
            for path in tracked_paths.symmetric_difference(&self.tracked_paths) {
                added_or_removed.push(names::to_text(path));
            }
            self.tracked_paths = tracked_paths;
        }
        self.fingerprints = current;
        Ok(RepositoryChange::IndexOrConfigWritten { added_or_removed })
    }

    /// Returns whether git's config has changed in a way that can affect which paths git lists.
    /// Most writes to the config, such as setting a branch's upstream, do not.
    fn have_ignore_settings_changed(&self) -> Result<bool> {
        let current = read_ignore_sources(&self.repository, self.is_submodule)?;
        // `settings` holds only the config entries that affect git's listing. `config_files` counts
        // too, since only `load` updates the list of files to fingerprint.
        Ok(current.settings != self.ignore_sources.settings
            || current.config_files != self.ignore_sources.config_files)
    }

    /// Returns whether git's index has an entry for exactly this path.
    pub fn is_tracked(&self, path: &str) -> bool {
        self.tracked_paths.contains(&names::to_bytes(path))
    }

    /// Returns whether git's index has an entry at or under `folder`.
    pub fn has_tracked_paths_at(&self, folder: &str) -> bool {
        self.is_tracked(folder) || self.tracked_paths_in(folder).next().is_some()
    }

    /// Returns the tracked paths under `folder`, at any depth.
    pub fn tracked_paths_in(&self, folder: &str) -> impl Iterator<Item = String> {
        let folder_bytes = names::to_bytes(folder);
        let prefix = [&folder_bytes[..], b"/"].concat();
        self.tracked_paths.starting_with(prefix).map(names::to_text)
    }

    /// Runs git, and returns the `paths` that no ignore rule covers.
    pub fn unignored_among(&self, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }

        let raw_paths: Vec<Cow<'_, [u8]>> =
            paths.iter().map(|path| names::to_bytes(path)).collect();
        let raw_path_refs: Vec<&[u8]> = raw_paths.iter().map(|path| &path[..]).collect();
        let ignored_paths = files::find_ignored(self.git(), &raw_path_refs)?;

        let mut unignored_paths = Vec::new();
        for &raw_path in &raw_path_refs {
            if !ignored_paths.contains(raw_path) {
                unignored_paths.push(names::to_text(raw_path));
            }
        }
        Ok(unignored_paths)
    }

    /// Runs git, and returns the untracked files and nested repositories that git lists at or under
    /// `paths`. The result may include other paths too.
    pub fn list_untracked(&self, paths: &[String]) -> Result<Vec<(String, GitPathKind)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }

        let can_use_pathspecs =
            paths.len() <= MAX_PATHSPECS && paths.iter().all(|path| is_usable_as_pathspec(path));
        // Without pathspecs, git lists the whole repository.
        let pathspecs: &[String] = if can_use_pathspecs { paths } else { &[] };
        let listing = FileListing::untracked(self.git(), TOP_LEVEL, pathspecs)?;

        let mut untracked = Vec::new();
        for listed in listing.iter() {
            let (raw_path, kind) = match listed {
                ListedPath::Repository(path) => (path, GitPathKind::Repository),
                // `Tracked` does not occur, since git was asked only for untracked paths.
                ListedPath::Tracked(path) | ListedPath::Untracked(path) => {
                    (path, GitPathKind::Untracked)
                }
            };
            untracked.push((names::to_text(raw_path), kind));
        }
        Ok(untracked)
    }

    fn git(&self) -> Git {
        git_command(&self.repository, self.is_submodule)
    }
}

fn git_command(repository: &Repository, is_submodule: bool) -> Git {
    if is_submodule {
        Git::in_submodule(&repository.top)
    } else {
        Git::in_dir(&repository.top)
    }
}

fn read_ignore_sources(repository: &Repository, is_submodule: bool) -> Result<IgnoreSources> {
    IgnoreSources::load(repository, || git_command(repository, is_submodule))
}

fn index_file(repository: &Repository) -> PathBuf {
    repository.git_dir.join("index").into()
}

/// Returns whether the text of `path` is also its name on disk. That is not so for a name that is
/// not UTF-8, in which `names::to_text` has replaced some bytes.
fn is_usable_as_pathspec(path: &str) -> bool {
    let name_on_disk = names::to_bytes(path);
    *name_on_disk == *path.as_bytes()
}

/// The facts that decide whether git treats a folder with a `.git` as a repository.
///
/// Nothing inside a `.git` is watched, so the watcher reads these facts again before each response,
/// to see whether they have changed.
#[derive(Default, PartialEq)]
pub struct DotGitState {
    /// `None` if the folder has no `.git`, or has a `.git` file that names no git directory.
    git_dir: Option<PathBuf>,
    has_head: bool,
    has_objects: bool,
    has_refs: bool,
    has_commondir: bool,
}

impl DotGitState {
    /// Reads the state of the `.git` in `folder`, which is an absolute path.
    pub fn read(folder: &Path) -> Self {
        let Some(git_dir) = find_git_dir(folder) else {
            return Self::default();
        };
        Self {
            has_head: is_folder_or_nonempty_file(&git_dir.join("HEAD")),
            has_objects: is_folder_or_nonempty_file(&git_dir.join("objects")),
            has_refs: is_folder_or_nonempty_file(&git_dir.join("refs")),
            has_commondir: is_folder_or_nonempty_file(&git_dir.join("commondir")),
            git_dir: Some(git_dir),
        }
    }

    /// Returns whether the folder has a `.git` folder, or a `.git` file that names a git directory.
    pub fn has_dot_git(&self) -> bool {
        self.git_dir.is_some()
    }
}

/// Returns `folder/.git` or, if that is a file, the path that the file names.
fn find_git_dir(folder: &Path) -> Option<PathBuf> {
    let dot_git = folder.join(".git");
    if dot_git.is_file() {
        let content = std::fs::read_to_string(&dot_git).ok()?;
        let named_path = content.strip_prefix("gitdir: ")?.trim_end();
        Some(folder.join(named_path))
    } else if dot_git.exists() {
        Some(dot_git)
    } else {
        None
    }
}

fn is_folder_or_nonempty_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_dir() || metadata.len() > 0)
}
