//! Finds a checkout and its git folders. Hooks and searches count milliseconds, so the layouts that
//! git itself sets up are read from their files. Only an unusual layout makes us run git.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::Git;
use crate::error::problem;
use crate::paths;

/// One working tree of a git repository. Every path has its symlinks resolved.
#[derive(Clone, Debug)]
pub struct Repository {
    pub top: Utf8PathBuf,
    pub git_dir: Utf8PathBuf,
    /// The git folder that all worktrees share. It equals `git_dir`, except in a linked worktree.
    pub common_dir: Utf8PathBuf,
}

impl Repository {
    /// The checkout around a folder that the user named, and that folder's real path.
    pub fn around(dir: &Utf8Path) -> Result<(Self, Utf8PathBuf)> {
        let remedy = "run this inside a git checkout, or name one";
        let real = dir
            .canonicalize()
            .map_err(|error| problem(format!("cannot open {dir}: {error}"), remedy))?;
        let real = paths::to_utf8(real)?;
        match Self::find(&real) {
            Some(repository) => Ok((repository, real)),
            None => Err(problem(
                format!("{real} is not in a git repository"),
                remedy,
            )),
        }
    }

    pub fn find(real_dir: &Utf8Path) -> Option<Self> {
        real_dir.ancestors().find_map(Self::at)
    }

    /// The checkout whose top level is exactly `top`.
    pub fn at(top: &Utf8Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let git_dir = if dot_git.is_dir() {
            paths::resolve_symlinks(&dot_git)
        } else {
            paths::resolve_symlinks(&top.join(read_line(&dot_git)?.strip_prefix("gitdir: ")?))
        };
        git_dir.join("HEAD").symlink_metadata().ok()?;
        if !has_plain_layout(top, &git_dir) && !git_takes_for_top_level(top) {
            return None;
        }
        let common_dir = read_line(&git_dir.join("commondir"))
            .map(|dir| paths::resolve_symlinks(&git_dir.join(dir)));
        Some(Self {
            top: top.into(),
            common_dir: common_dir.unwrap_or_else(|| git_dir.clone()),
            git_dir,
        })
    }

    /// The bare repository around the current folder. Its hooks run in its git folder, so that stands for `top`.
    pub fn bare_here() -> Option<Self> {
        let answer = Git::at(".")
            .text(&["rev-parse", "--is-bare-repository", "--absolute-git-dir"])
            .ok()?;
        let git_dir = Utf8PathBuf::from(answer.strip_prefix("true\n")?);
        Some(Self {
            top: git_dir.clone(),
            common_dir: git_dir.clone(),
            git_dir,
        })
    }

    /// Whether the user's home folder is this checkout, or lies in it. Its untracked files are then all that
    /// the user owns, keys included, so only tracked ones are indexed.
    pub fn holds_home(&self) -> bool {
        paths::is_home_or_above(&self.top)
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The main worktree. A bare repository has none, so each of its worktrees counts as its own main one.
    pub fn main(&self) -> Self {
        let above = self.common_dir.parent().filter(|_| self.is_linked());
        let main = above
            .and_then(Self::at)
            .filter(|main| main.git_dir == self.common_dir);
        main.unwrap_or_else(|| self.clone())
    }

    /// The checkout that holds this one as a submodule.
    pub fn superproject(&self) -> Option<Self> {
        let outer = Self::find(self.top.parent()?).filter(|_| !self.is_linked())?;
        let path = self.top.strip_prefix(&outer.top).ok()?;
        let modules = Some(outer.top.join(".gitmodules")).filter(|file| file.is_file())?;
        let paths = [
            "config",
            "--null",
            "--file",
            modules.as_str(),
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        let listing = Git::at("/").text(&paths).ok()?;
        let mut entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'));
        entries.any(|(_, listed)| path == listed).then_some(outer)
    }
}

/// `Repository::holds_home` for the checkout around a project. Every search asks, so it costs one `stat`
/// for a project that is a checkout's top.
pub fn is_in_checkout_of_home(project: &Utf8Path) -> bool {
    if project.join(".git").exists() {
        return paths::is_home_or_above(project);
    }
    Repository::find(project).is_some_and(|checkout| checkout.holds_home())
}

/// Whether `core.bare` and `core.worktree` are absent, or just as `git init` and `git submodule`
/// write them for a working tree at `top`.
fn has_plain_layout(top: &Utf8Path, git_dir: &Utf8Path) -> bool {
    let is_plain = |line: &str| {
        let key = line
            .rsplit(']')
            .next()
            .unwrap_or(line)
            .split('=')
            .next()
            .unwrap_or(line)
            .trim()
            .to_lowercase();
        !(key.starts_with("bare") || key == "worktree")
            || line == "\tbare = false"
            || line
                .strip_prefix("\tworktree = ")
                .is_some_and(|dir| paths::resolve_symlinks(&git_dir.join(dir)) == top)
    };
    let mut files = ["config", "config.worktree"]
        .into_iter()
        .map(|name| git_dir.join(name))
        .filter(|file| file.is_file());
    files.all(|file| std::fs::read_to_string(file).is_ok_and(|text| text.lines().all(is_plain)))
}

/// Whether git regards `dir` as the top of a working tree. True if git fails, so that the first real
/// command reports git's reason.
fn git_takes_for_top_level(dir: &Utf8Path) -> bool {
    let answer = Git::at(dir).text(&["rev-parse", "--is-inside-work-tree", "--show-prefix"]);
    answer.map_or(true, |answer| answer == "true")
}

/// The first line of one of git's small files.
pub(super) fn read_line(path: &Utf8Path) -> Option<String> {
    let text = path
        .is_file()
        .then(|| std::fs::read_to_string(path).ok())??;
    text.lines().next().map(str::to_owned)
}
