//! A repository's worktrees, and which of them can go without losing work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Git, version};

pub struct Worktree {
    pub path: Utf8PathBuf,
    /// None if it is detached.
    pub branch: Option<String>,
    pub is_locked: bool,
}

/// The main one first. `dir` is a checkout or a git folder.
pub fn list(dir: &Utf8Path) -> Result<Vec<Worktree>> {
    let (flags, separator): (&[_], _) = if version::supported()? >= (2, 36) { (&["-z"], "\0") } else { (&[], "\n") };
    let listing = Git::at(dir).text(&[&["worktree", "list", "--porcelain"], flags].concat())?;
    let worktree = |record: &str| {
        let field = |name: &str| record.split(separator).find_map(|field| field.strip_prefix(name));
        Some(Worktree {
            path: field("worktree ")?.into(),
            branch: field("branch refs/heads/").map(Into::into),
            is_locked: field("locked").is_some(),
        })
    };
    Ok(listing.split(&separator.repeat(2)).filter_map(worktree).collect())
}

pub fn branches_whose_upstream_is_gone(top: &Utf8Path) -> Result<Vec<String>> {
    let listing = Git::at(top).text(&["for-each-ref", "--format=%(upstream:track) %(refname)", "refs/heads"])?;
    Ok(listing.lines().filter_map(|line| line.strip_prefix("[gone] refs/heads/")).map(Into::into).collect())
}

impl Worktree {
    /// What would be lost with it and its branch.
    pub fn reason_to_keep(&self, top: &Utf8Path, branch: &str) -> Result<Option<&'static str>> {
        let unique = ["rev-list", "-1", &format!("refs/heads/{branch}"), "--not", "--remotes", "HEAD", "--"];
        let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(if self.is_locked {
            Some("it is locked")
        } else if !self.path.is_dir() {
            Some("its folder is missing")
        } else if !Git::at(&self.path).run(&status)?.is_empty() || self.has_hidden_edits()? {
            Some("it has uncommitted changes")
        } else if !Git::at(top).run(&unique)?.is_empty() {
            Some("it has unpushed commits")
        } else if self.holds_ignored_repository()? {
            Some("it holds another repository")
        } else {
            None
        })
    }

    /// `git status` trusts the index, which can hide an edit: by skip-worktree, by
    /// assume-unchanged, or by timestamps. Against a new index, git reads every file.
    fn has_hidden_edits(&self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let git = || {
            let settings = ["core.sparseCheckout=false", "core.ignoreStat=false", "core.splitIndex=false"];
            let git = Git::at(&self.path).with_variable("GIT_INDEX_FILE", scratch.path().join("index"));
            settings.into_iter().fold(git, Git::with_setting).with_setting("core.hooksPath=/dev/null")
        };
        git().run(&["read-tree", "HEAD"])?;
        let modified = git().run(&["ls-files", "-z", "--modified"])?;
        // What a sparse checkout leaves out counts as modified too.
        let is_there = |path: &[u8]| self.path.as_std_path().join(OsStr::from_bytes(path)).symlink_metadata().is_ok();
        Ok(modified.split(|&byte| byte == 0).filter(|path| !path.is_empty()).any(is_there))
    }

    /// `git worktree remove` deletes ignored folders unseen, even a clone or a worktree with work in it.
    fn holds_ignored_repository(&self) -> Result<bool> {
        let untracked = Git::at(&self.path).run(&["ls-files", "-z", "--others"])?;
        Ok(untracked.split(|&byte| byte == 0).any(|path| path.ends_with(b"/")))
    }
}
