//! A repository's worktrees, and which of them can go without losing work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Git, Repository, ignored_files, version};
use crate::paths;

/// The files that git keeps in a worktree's git folder while a command waits for the user. They may
/// hold a stash or a patch.
const UNFINISHED: [&str; 5] = [
    "MERGE_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "BISECT_LOG",
];

pub struct Worktree {
    pub path: Utf8PathBuf,
    /// None if HEAD is detached.
    pub branch: Option<String>,
    pub is_locked: bool,
}

/// The repository's worktrees, the main one first. `dir` is a checkout or a git folder.
pub fn list(dir: &Utf8Path) -> Result<Vec<Worktree>> {
    let (flags, separator): (&[_], _) = if version::supported()? >= (2, 36) {
        (&["-z"], "\0")
    } else {
        (&[], "\n")
    };
    let listing = Git::at(dir).text(&[&["worktree", "list", "--porcelain"], flags].concat())?;
    let worktree = |record: &str| {
        let field = |name: &str| {
            record
                .split(separator)
                .find_map(|field| field.strip_prefix(name))
        };
        Some(Worktree {
            path: field("worktree ")?.into(),
            branch: field("branch refs/heads/").map(Into::into),
            is_locked: field("locked").is_some(),
        })
    };
    Ok(listing
        .split(&separator.repeat(2))
        .filter_map(worktree)
        .collect())
}

pub fn branches_whose_upstream_is_gone(top: &Utf8Path) -> Result<Vec<String>> {
    let listing = Git::at(top).text(&[
        "for-each-ref",
        "--format=%(upstream:track) %(refname)",
        "refs/heads",
    ])?;
    Ok(listing
        .lines()
        .filter_map(|line| line.strip_prefix("[gone] refs/heads/"))
        .map(Into::into)
        .collect())
}

impl Worktree {
    /// Why this worktree and its branch must not be removed. None if nothing would be lost.
    pub fn reason_to_keep(&self, top: &Utf8Path, branch: &str) -> Result<Option<String>> {
        if let Some(reason) = self.work_known_to_git(top, branch)? {
            return Ok(Some(reason.into()));
        }
        let Some(file) = ignored_files::find_irreplaceable(&self.path, top)? else {
            return Ok(None);
        };
        Ok(Some(format!(
            "it has an ignored file that may exist nowhere else: {file:?}"
        )))
    }

    fn work_known_to_git(&self, top: &Utf8Path, branch: &str) -> Result<Option<&'static str>> {
        let unique = [
            "rev-list",
            "-1",
            &format!("refs/heads/{branch}"),
            "--not",
            "--remotes",
            "HEAD",
            "--",
        ];
        let status = [
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        Ok(if self.is_locked {
            Some("it is locked")
        } else if !self.path.is_dir() {
            Some("its folder is missing")
        } else if self.holds_repository()? {
            Some("it holds another repository")
        } else if !Git::at(&self.path).run(&status)?.is_empty() || self.has_hidden_edits()? {
            Some("it has uncommitted changes")
        } else if Repository::at(&self.path).is_some_and(|own| {
            UNFINISHED
                .iter()
                .any(|name| own.git_dir.join(name).exists())
        }) {
            Some("a git command there is unfinished")
        } else if !Git::at(&self.path)
            .run(&["for-each-ref", "refs/worktree"])?
            .is_empty()
        {
            Some("it has refs of its own")
        } else if !Git::at(top).run(&unique)?.is_empty() {
            Some("it has unpushed commits")
        } else {
            None
        })
    }

    /// Whether there are edits that `git status` misses. Git's index can hide one by skip-worktree,
    /// by assume-unchanged or by timestamps, so the files are compared against a new index.
    fn has_hidden_edits(&self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let git = || {
            let settings = [
                "core.sparseCheckout=false",
                "core.ignoreStat=false",
                "core.splitIndex=false",
            ];
            let git =
                Git::at(&self.path).with_variable("GIT_INDEX_FILE", scratch.path().join("index"));
            settings
                .into_iter()
                .fold(git, Git::with_setting)
                .with_setting("core.hooksPath=/dev/null")
        };
        git().run(&["read-tree", "HEAD"])?;
        let modified = git().run(&["ls-files", "-z", "--modified"])?;
        let on_disk = |paths: Vec<u8>| {
            let paths = paths
                .split(|&byte| byte == 0)
                .filter(|path| !path.is_empty());
            Vec::from_iter(paths.map(|path| self.path.as_std_path().join(OsStr::from_bytes(path))))
        };
        // Git also lists the files that a sparse checkout leaves out, so only those on disk count.
        let is_edited = on_disk(modified)
            .iter()
            .any(|path| path.symlink_metadata().is_ok());
        // Git never looks into the folder of a submodule that is not checked out.
        let is_filled = |path: &PathBuf| !path.is_symlink() && paths::has_entries(path);
        Ok(is_edited
            || on_disk(git().run(&["ls-files", "-z"])?)
                .iter()
                .any(is_filled))
    }

    /// Whether another repository lies inside this worktree. `git worktree remove` would delete that
    /// one without warning, if it is ignored or lies among tracked files.
    fn holds_repository(&self) -> Result<bool> {
        for entry in walkdir::WalkDir::new(&self.path).min_depth(2) {
            let entry = entry.with_context(|| format!("cannot tell what {} holds", self.path))?;
            let is_bare = || {
                ["objects", "refs"]
                    .iter()
                    .all(|name| entry.path().with_file_name(name).is_dir())
            };
            if entry.file_name() == ".git" || (entry.file_name() == "HEAD" && is_bare()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
