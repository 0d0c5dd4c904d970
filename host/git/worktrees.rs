//! A repository's worktrees, and which of them can go without losing work.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

pub struct Worktree {
    pub path: Utf8PathBuf,
    /// None if it is detached.
    pub branch: Option<String>,
    pub is_locked: bool,
}

/// The main one first.
pub fn list(top: &Utf8Path) -> Result<Vec<Worktree>> {
    let listing = super::text(top, &["worktree", "list", "--porcelain", "-z"])?;
    let worktree = |record: &str| {
        let field = |name: &str| record.split('\0').find_map(|field| field.strip_prefix(name));
        Some(Worktree {
            path: field("worktree ")?.into(),
            branch: field("branch refs/heads/").map(Into::into),
            is_locked: field("locked").is_some(),
        })
    };
    Ok(listing.split("\0\0").filter_map(worktree).collect())
}

pub fn branches_whose_upstream_is_gone(top: &Utf8Path) -> Result<Vec<String>> {
    let listing = super::text(top, &["for-each-ref", "--format=%(upstream:track) %(refname)", "refs/heads"])?;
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
        } else if !super::run(&self.path, &status)?.is_empty() {
            Some("it has uncommitted changes")
        } else if !super::run(top, &unique)?.is_empty() {
            Some("it has unpushed commits")
        } else {
            None
        })
    }
}
