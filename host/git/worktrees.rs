//! Lists a repository's worktrees, and checks whether a worktree can be removed without losing
//! work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Git, Repository, check_version, ignored_files};
use crate::paths;

/// The first git version that supports `git worktree list -z`.
const MIN_VERSION_FOR_NUL_SEPARATOR: (u32, u32) = (2, 36);

/// The entries that exist in a worktree's git folder while a command waits for the user. They may
/// hold a stash or a patch, which would be lost with the worktree.
const UNFINISHED_COMMAND_FILES: [&str; 5] = [
    "MERGE_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "BISECT_LOG",
];

/// An entry of `git worktree list`.
pub struct Worktree {
    pub path: Utf8PathBuf,
    /// The branch that is checked out, or `None` if HEAD is detached.
    pub branch: Option<String>,
    /// Whether the worktree was locked with `git worktree lock`.
    pub is_locked: bool,
}

/// Returns the repository's worktrees, starting with the main worktree. `dir` is a checkout or a
/// git folder.
pub fn list(dir: &Utf8Path) -> Result<Vec<Worktree>> {
    let mut args = vec!["worktree", "list", "--porcelain"];
    let mut field_separator = "\n";
    if check_version()? >= MIN_VERSION_FOR_NUL_SEPARATOR {
        args.push("-z");
        field_separator = "\0";
    }
    let listing = Git::in_dir(dir).run_for_text(&args)?;

    // An empty field ends each worktree's record.
    let record_separator = field_separator.repeat(2);
    let worktrees = listing
        .split(&record_separator)
        .filter_map(|record| parse_worktree(record, field_separator))
        .collect();
    Ok(worktrees)
}

/// Parses one record of `git worktree list --porcelain`. Returns `None` if the record has no path.
fn parse_worktree(record: &str, field_separator: &str) -> Option<Worktree> {
    let fields: Vec<&str> = record.split(field_separator).collect();
    let path = fields
        .iter()
        .find_map(|field| field.strip_prefix("worktree "))?;
    let branch = fields
        .iter()
        .find_map(|field| field.strip_prefix("branch refs/heads/"));
    Some(Worktree {
        path: path.into(),
        branch: branch.map(str::to_owned),
        is_locked: fields.iter().any(|field| field.starts_with("locked")),
    })
}

/// Returns the local branches whose upstream branch has been deleted.
pub fn branches_whose_upstream_is_gone(checkout_top: &Utf8Path) -> Result<Vec<String>> {
    let listing = Git::in_dir(checkout_top).run_for_text(&[
        "for-each-ref",
        "--format=%(upstream:track) %(refname)",
        "refs/heads",
    ])?;
    let branches = listing
        .lines()
        .filter_map(|line| line.strip_prefix("[gone] refs/heads/"))
        .map(str::to_owned)
        .collect();
    Ok(branches)
}

impl Worktree {
    /// Returns why this worktree and its `branch` must not be removed, or `None` if they are safe
    /// to remove. `main_top` is the top folder of the main worktree.
    pub fn reason_to_keep(&self, main_top: &Utf8Path, branch: &str) -> Result<Option<String>> {
        if self.is_locked {
            return Ok(Some("it is locked".into()));
        }
        if !self.path.is_dir() {
            return Ok(Some("its folder is missing".into()));
        }
        if self.contains_other_repository()? {
            return Ok(Some("it holds another repository".into()));
        }
        if self.has_changes_in_status()? || self.has_changes_hidden_from_status()? {
            return Ok(Some("it has uncommitted changes".into()));
        }
        if self.has_unfinished_command() {
            return Ok(Some("a git command there is unfinished".into()));
        }
        if self.has_per_worktree_refs()? {
            return Ok(Some("it has refs of its own".into()));
        }
        if has_unpushed_commits(main_top, branch)? {
            return Ok(Some("it has unpushed commits".into()));
        }
        if let Some(file) = ignored_files::find_irreplaceable(&self.path, main_top)? {
            return Ok(Some(format!(
                "it has an ignored file that may exist nowhere else: {file:?}"
            )));
        }
        Ok(None)
    }

    /// Returns whether another repository is inside this worktree. `git worktree remove` deletes
    /// such a repository without a warning, if it is ignored or shares a folder with tracked files.
    fn contains_other_repository(&self) -> Result<bool> {
        // The worktree's own `.git` is at depth 1.
        for entry in walkdir::WalkDir::new(&self.path).min_depth(2) {
            let entry = entry.with_context(|| format!("cannot list the files in {}", self.path))?;
            if entry.file_name() == ".git" {
                return Ok(true);
            }

            let is_head_of_bare_repository = entry.file_name() == "HEAD"
                && entry.path().with_file_name("objects").is_dir()
                && entry.path().with_file_name("refs").is_dir();
            if is_head_of_bare_repository {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_changes_in_status(&self) -> Result<bool> {
        let status = Git::in_dir(&self.path).run(&[
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ])?;
        Ok(!status.is_empty())
    }

    /// Returns whether there are changes that `git status` misses: hidden edits, or files in the
    /// folder of a submodule.
    ///
    /// Git's index can hide an edit through skip-worktree, assume-unchanged or stale timestamps. So
    /// the files are compared against a temporary index that is built from HEAD.
    fn has_changes_hidden_from_status(&self) -> Result<bool> {
        let temp_dir = tempfile::tempdir()?;
        let index_file = temp_dir.path().join("index");
        self.git_with_index(&index_file)
            .run(&["read-tree", "HEAD"])?;

        // The files that a sparse checkout leaves out are listed as modified too. They are missing
        // from the disk, so only existing files count.
        let modified_paths = self.list_paths(&index_file, &["ls-files", "-z", "--modified"])?;
        if modified_paths
            .iter()
            .any(|path| path.symlink_metadata().is_ok())
        {
            return Ok(true);
        }

        // Git never looks into the folder of a submodule that is not checked out, though the user
        // may have put files there. A tracked path is a folder only if it is a submodule, or a
        // symlink to a folder.
        let tracked_paths = self.list_paths(&index_file, &["ls-files", "-z"])?;
        let has_files_in_submodule = tracked_paths
            .iter()
            .any(|path| !path.is_symlink() && paths::has_entries(path));
        Ok(has_files_in_submodule)
    }

    /// Returns a git command that uses `index_file` as a plain, complete index, and runs no hooks.
    fn git_with_index(&self, index_file: &Path) -> Git {
        Git::in_dir(&self.path)
            .with_env("GIT_INDEX_FILE", index_file)
            .with_config("core.sparseCheckout=false")
            .with_config("core.ignoreStat=false")
            .with_config("core.splitIndex=false")
            .with_config("core.hooksPath=/dev/null")
    }

    /// Runs a git command that prints NUL-separated paths from `index_file`, and returns them as
    /// absolute paths.
    fn list_paths(&self, index_file: &Path, args: &[&str]) -> Result<Vec<PathBuf>> {
        let listing = self.git_with_index(index_file).run(args)?;
        let absolute_paths = listing
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| self.path.as_std_path().join(OsStr::from_bytes(path)))
            .collect();
        Ok(absolute_paths)
    }

    fn has_unfinished_command(&self) -> bool {
        let Some(repository) = Repository::open(&self.path) else {
            // The folder is not a checkout, so there is no git folder to look in.
            return false;
        };
        UNFINISHED_COMMAND_FILES
            .iter()
            .any(|name| repository.git_dir.join(name).exists())
    }

    fn has_per_worktree_refs(&self) -> Result<bool> {
        let refs = Git::in_dir(&self.path).run(&["for-each-ref", "refs/worktree"])?;
        Ok(!refs.is_empty())
    }
}

/// Returns whether `branch` has a commit that is neither on a remote nor in the main worktree's
/// HEAD.
fn has_unpushed_commits(main_top: &Utf8Path, branch: &str) -> Result<bool> {
    let ref_name = format!("refs/heads/{branch}");
    // Git lists at most one commit that is reachable from `ref_name`, but not from any of the refs
    // after `--not`.
    let args = [
        "rev-list",
        "-1",
        ref_name.as_str(),
        "--not",
        "--remotes",
        "HEAD",
        "--",
    ];
    let unpushed_commits = Git::in_dir(main_top).run(&args)?;
    Ok(!unpushed_commits.is_empty())
}
