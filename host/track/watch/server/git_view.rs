//! What git shows of one repository: the checkout's own, or a submodule's.
//!
//! Git's index, config and ignore files lie outside the watched folders, and may be missing or
//! behind symlinks. So they are not watched: they are looked at before each answer.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::outside_rules::OutsideRules;
use crate::checkout::names;
use crate::error::problem;
use crate::git::files::{self, FileListing, ListedPath};
use crate::git::rules::IgnoreSources;
use crate::git::tracked::TrackedPaths;
use crate::git::{Git, Repository};
use crate::track::watch::Shown;
use crate::track::watch::surroundings::fingerprint;

/// Git tries each pathspec on each name, so beyond this many it is quicker to list everything.
const MAX_PATHSPECS: usize = 200;
/// Paths are relative to the repository's top level.
pub struct GitView {
    repository: Repository,
    is_submodule: bool,
    sources: IgnoreSources,
    outside_rules: OutsideRules,
    tracked: TrackedPaths,
    seen: Fingerprints,
}

/// Each is taken before git reads the files.
#[derive(PartialEq)]
struct Fingerprints {
    config: u64,
    ignore_files: u64,
    index: u64,
}

pub enum Drift {
    None,
    /// Git's index or config was written. These paths have become tracked, or stopped being so.
    Written(Vec<String>),
    /// Any untracked file may have become ignored, or stopped being so.
    Rules,
}

impl GitView {
    pub fn new(top: &Path, is_submodule: bool) -> Result<Self> {
        let repository = Utf8Path::from_path(top).and_then(Repository::open);
        let repository = repository
            .with_context(|| format!("cannot read the repository in {}", top.display()))?;
        let git = || git_in(&repository, is_submodule);
        // The first reading only says which files to fingerprint.
        let first = IgnoreSources::load(&repository, git)?;
        let seen = Fingerprints::of(&repository, &first);
        let (sources, tracked) = (
            IgnoreSources::load(&repository, git)?,
            TrackedPaths::load(git())?,
        );
        if sources.ignores_case {
            return Err(problem(
                format!(
                    "core.ignoreCase is on in {}, so an event may spell a name unlike git",
                    top.display()
                ),
                "if its file system does heed case, run there: git config core.ignoreCase false",
            ));
        }
        let outside_rules = OutsideRules::of(&repository, &sources);
        Ok(Self {
            repository,
            is_submodule,
            sources,
            outside_rules,
            tracked,
            seen,
        })
    }

    pub fn outside_rules(&self) -> &OutsideRules {
        &self.outside_rules
    }

    pub fn git_dir(&self) -> &Utf8Path {
        &self.repository.git_dir
    }

    /// The files outside the working tree that decide what git shows.
    pub fn rule_files(&self) -> Vec<PathBuf> {
        let mut files = self.sources.config_files.clone();
        files.extend_from_slice(&self.sources.ignore_files);
        files.push(self.repository.git_dir.join("index").into());
        files
    }

    fn git(&self) -> Git {
        git_in(&self.repository, self.is_submodule)
    }

    /// Whether git's files are still as `refresh` last found them.
    pub fn is_current(&self) -> bool {
        self.seen == Fingerprints::of(&self.repository, &self.sources)
    }

    /// After `Drift::Rules`, the view must be made anew.
    pub fn refresh(&mut self) -> Result<Drift> {
        let now = Fingerprints::of(&self.repository, &self.sources);
        if now == self.seen {
            return Ok(Drift::None);
        }
        if now.ignore_files != self.seen.ignore_files
            || (now.config != self.seen.config && self.has_other_rules()?)
        {
            return Ok(Drift::Rules);
        }
        let mut paths = Vec::new();
        if now.index != self.seen.index {
            let tracked = TrackedPaths::load(self.git())?;
            paths.extend(
                tracked
                    .symmetric_difference(&self.tracked)
                    .into_iter()
                    .map(names::to_text),
            );
            self.tracked = tracked;
        }
        self.seen = now;
        Ok(Drift::Written(paths))
    }

    /// Most writes to the config, such as a branch's upstream, change no rule.
    fn has_other_rules(&self) -> Result<bool> {
        let now = IgnoreSources::load(&self.repository, || self.git())?;
        Ok(now.settings != self.sources.settings || now.config_files != self.sources.config_files)
    }

    pub fn tracks(&self, path: &str) -> bool {
        self.tracked.contains(&names::to_bytes(path))
    }

    pub fn tracked_in(&self, folder: &str) -> impl Iterator<Item = String> {
        self.tracked
            .starting_with([&names::to_bytes(folder)[..], b"/"].concat())
            .map(names::to_text)
    }

    /// The folders that no ignore rule covers.
    pub fn unignored(&self, folders: Vec<String>) -> Result<Vec<String>> {
        if folders.is_empty() {
            return Ok(folders);
        }
        let spelled = Vec::from_iter(folders.iter().map(|folder| names::to_bytes(folder)));
        let ignored = files::find_ignored(
            self.git(),
            &Vec::from_iter(spelled.iter().map(|name| &name[..])),
        )?;
        Ok(spelled
            .iter()
            .filter(|name| !ignored.contains(&name[..]))
            .map(|name| names::to_text(name))
            .collect())
    }

    /// The untracked files and repositories that git lists at or under `paths`, and perhaps others.
    pub fn untracked(&self, paths: &[String]) -> Result<Vec<(String, Shown)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let is_plain = |path: &String| *names::to_bytes(path) == *path.as_bytes();
        let named = if paths.len() <= MAX_PATHSPECS && paths.iter().all(is_plain) {
            paths
        } else {
            &[]
        };
        let describe = |listed| match listed {
            ListedPath::Repository(name) => (names::to_text(name), Shown::Repository),
            ListedPath::Tracked(name) | ListedPath::Untracked(name) => {
                (names::to_text(name), Shown::Untracked)
            }
        };
        Ok(FileListing::untracked(self.git(), "", named)?
            .iter()
            .map(describe)
            .collect())
    }
}

fn git_in(repository: &Repository, is_submodule: bool) -> Git {
    if is_submodule {
        Git::in_submodule(&repository.top)
    } else {
        Git::in_dir(&repository.top)
    }
}

impl Fingerprints {
    fn of(repository: &Repository, sources: &IgnoreSources) -> Self {
        Self {
            config: fingerprint(&sources.config_files),
            ignore_files: fingerprint(&sources.ignore_files),
            index: fingerprint(&[repository.git_dir.join("index").into()]),
        }
    }
}

/// What decides whether git takes a folder that has a `.git` for a repository. It changes inside
/// that `.git`, where nothing is watched.
#[derive(PartialEq)]
pub struct RepositorySigns {
    git_dir: Option<PathBuf>,
    parts: [bool; 4],
}

impl RepositorySigns {
    pub fn of(folder: &Path) -> Self {
        let dot_git = folder.join(".git");
        let named = || {
            Some(
                folder.join(
                    std::fs::read_to_string(&dot_git)
                        .ok()?
                        .strip_prefix("gitdir: ")?
                        .trim_end(),
                ),
            )
        };
        let git_dir = if dot_git.is_file() {
            named()
        } else {
            dot_git.exists().then(|| dot_git.clone())
        };
        let has = |name| {
            git_dir.as_ref().is_some_and(|dir| {
                dir.join(name)
                    .metadata()
                    .is_ok_and(|meta| meta.is_dir() || meta.len() > 0)
            })
        };
        Self {
            parts: ["HEAD", "objects", "refs", "commondir"].map(has),
            git_dir,
        }
    }

    pub fn has_dot_git(&self) -> bool {
        self.git_dir.is_some()
    }
}
