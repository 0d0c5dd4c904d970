//! Finds a checkout and its git folders by reading them, which is quicker than starting git.

use std::time::SystemTime;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::error::problem;
use crate::places;

/// One working tree of a git repository. Every path has its symlinks resolved.
#[derive(Clone, Debug)]
pub struct Repository {
    pub top: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
    /// What all worktrees share. The same as `git_dir`, except in a linked one.
    pub common_dir: Utf8PathBuf,
}

/// A git command that has not finished.
pub struct Activity {
    pub last_change: SystemTime,
}

impl Repository {
    /// The checkout around a folder that the user named, and that folder's real path.
    pub fn around(dir: &Utf8Path) -> Result<(Self, Utf8PathBuf)> {
        let remedy = "run this inside a git checkout, or name one";
        let real = dir.canonicalize().map_err(|error| problem(format!("cannot open {dir}: {error}"), remedy))?;
        let real = places::utf8(real)?;
        match Self::find(&real) {
            Some(repository) => Ok((repository, real)),
            None => Err(problem(format!("{real} is not in a git repository"), remedy)),
        }
    }

    pub fn find(real_dir: &Utf8Path) -> Option<Self> {
        real_dir.ancestors().find_map(Self::at)
    }

    /// The checkout whose top level is exactly `top`.
    pub fn at(top: &Utf8Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let git_dir = if dot_git.is_dir() {
            places::real(&dot_git)
        } else {
            places::real(&top.join(read_line(&dot_git)?.strip_prefix("gitdir: ")?))
        };
        git_dir.join("HEAD").symlink_metadata().ok()?;
        // A `.git` file may lead to a bare repository, whose worktrees lie around it.
        if !dot_git.is_dir() && values(&git_dir.join("config"), "bare") == ["true"] {
            return None;
        }
        let common_dir = read_line(&git_dir.join("commondir")).map(|dir| places::real(&git_dir.join(dir)));
        Some(Self { top: top.into(), common_dir: common_dir.unwrap_or_else(|| git_dir.clone()), git_dir })
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The main worktree. A bare repository has none, so there each worktree is its own.
    pub fn main(&self) -> Self {
        let above = self.common_dir.parent().filter(|_| self.is_linked());
        let main = above.and_then(Self::at).filter(|main| main.git_dir == self.common_dir);
        main.unwrap_or_else(|| self.clone())
    }

    /// The checkout that holds this one as a submodule.
    pub fn superproject(&self) -> Option<Self> {
        let outer = Self::find(self.top.parent()?).filter(|_| !self.is_linked())?;
        let path = self.top.strip_prefix(&outer.top).ok()?;
        values(&outer.top.join(".gitmodules"), "path").iter().any(|listed| path == listed.as_str()).then_some(outer)
    }

    /// A rebase that has not stopped for the user, or any command that is writing the index.
    pub fn activity(&self) -> Option<Activity> {
        let modified = |name: &str| self.git_dir.join(name).metadata().and_then(|meta| meta.modified()).ok();
        let stopped = ["rebase-merge/stopped-sha", "rebase-merge/amend", "rebase-apply/original-commit"];
        let stopped = stopped.into_iter().any(|name| modified(name).is_some()) && modified("REBASE_HEAD").is_some();
        let rebase = ["rebase-merge", "rebase-merge/done", "rebase-apply", "rebase-apply/next"];
        let signs = rebase.into_iter().filter(|_| !stopped).chain(["index.lock"]);
        signs.filter_map(modified).max().map(|last_change| Activity { last_change })
    }
}

/// The first line of one of git's small files.
pub(super) fn read_line(path: &Utf8Path) -> Option<String> {
    let text = path.is_file().then(|| std::fs::read_to_string(path).ok())??;
    text.lines().next().map(str::to_owned)
}

/// The values of a key in one of git's config files, in any section.
fn values(file: &Utf8Path, key: &str) -> Vec<String> {
    let text = file.is_file().then(|| std::fs::read_to_string(file).ok()).flatten().unwrap_or_default();
    let pairs = text.lines().filter_map(|line| line.split_once('=')).filter(|(name, _)| name.trim() == key);
    pairs.map(|(_, value)| value.trim().trim_matches('"').into()).collect()
}
