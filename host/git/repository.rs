//! `Repository`: finds a checkout and its git folders, and answers queries about its commits and
//! remotes.
//!
//! Starting git would noticeably slow down hooks and searches. So the layouts that git itself
//! creates are read directly from git's files, and git is run only to identify an unusual layout.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Git, Remote, activity, changes, remote};
use crate::error::problem;
use crate::model::ChangeKind;
use crate::paths;

/// The number of hex digits in a SHA-1 commit id. A SHA-256 id is longer.
const MIN_COMMIT_ID_LENGTH: usize = 40;

/// How many commits `Repository::lineage` walks back at most. It does not go on to the first
/// commit, since that takes seconds in a long history.
const MAX_LINEAGE_DEPTH: u32 = 1000;

const NAME_CHECKOUT_REMEDY: &str = "run this inside a git checkout, or name one";

/// A checkout: one working tree of a git repository. All of its paths have their symlinks resolved.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The top-level folder of the working tree.
    pub top: Utf8PathBuf,
    /// The git folder of this working tree, which holds its `HEAD` and its index.
    pub git_dir: Utf8PathBuf,
    /// The git folder that all worktrees share. It equals `git_dir`, except in a linked worktree.
    pub common_dir: Utf8PathBuf,
}

/// Identifies a project's git history. It is stored so that checkouts with a shared history can be
/// matched, even after one of them has been deleted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The project's folder, relative to the top of its checkout.
    pub folder: Utf8PathBuf,
    /// The id of an old commit, which any full clone of the same history has.
    pub ancestor: String,
    /// The remote's URL, which may be the only thing that two shallow clones have in common.
    pub remote_url: Option<String>,
}

// Finding a checkout, and its relation to other checkouts.
impl Repository {
    /// Finds the checkout that contains a folder that the user named. Returns the checkout, and the
    /// folder's path with its symlinks resolved.
    pub fn find_for_user_path(dir: &Utf8Path) -> Result<(Self, Utf8PathBuf)> {
        let real_dir = Self::resolve_user_path(dir)?;
        match Self::find(&real_dir) {
            Some(repository) => Ok((repository, real_dir)),
            None => Err(problem(
                format!("{real_dir} is not in a git repository"),
                NAME_CHECKOUT_REMEDY,
            )),
        }
    }

    /// Makes a path that the user named absolute, and resolves its symlinks.
    pub fn resolve_user_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
        match path.canonicalize() {
            Ok(real_path) => paths::to_utf8(real_path),
            Err(error) => Err(problem(
                format!("cannot open {path}: {error}"),
                NAME_CHECKOUT_REMEDY,
            )),
        }
    }

    /// Finds the innermost checkout that contains `real_dir`, whose symlinks must already be
    /// resolved.
    pub fn find(real_dir: &Utf8Path) -> Option<Self> {
        real_dir.ancestors().find_map(Self::open)
    }

    /// Returns the checkout whose top-level folder is exactly `top`, or `None` if there is no such
    /// checkout.
    pub fn open(top: &Utf8Path) -> Option<Self> {
        let git_dir = find_git_dir(top)?;
        let has_head = git_dir.join("HEAD").symlink_metadata().is_ok();
        if !has_head {
            return None;
        }
        if !has_standard_layout(top, &git_dir) && !is_top_level_according_to_git(top) {
            return None;
        }

        // Only a linked worktree's git folder has the file `commondir`.
        let common_dir = match read_first_line(&git_dir.join("commondir")) {
            Some(dir) => paths::resolve_symlinks(&git_dir.join(dir)),
            None => git_dir.clone(),
        };
        Some(Self {
            top: top.into(),
            git_dir,
            common_dir,
        })
    }

    /// Finds the bare repository that contains the current folder. A bare repository's hooks run in
    /// its git folder, so that folder is used as `top`.
    pub fn find_bare_from_current_dir() -> Option<Self> {
        let output = Git::in_dir(".")
            .run_for_text(&["rev-parse", "--is-bare-repository", "--absolute-git-dir"])
            .ok()?;
        let (is_bare_answer, git_dir) = output.split_once('\n')?;
        if is_bare_answer != "true" {
            return None;
        }
        let git_dir = Utf8PathBuf::from(git_dir);
        Some(Self {
            top: git_dir.clone(),
            common_dir: git_dir.clone(),
            git_dir,
        })
    }

    /// Returns whether this checkout is the user's home folder, or contains it. Its untracked files
    /// then include everything that the user owns, even private keys, so only tracked files are
    /// indexed.
    pub fn contains_home(&self) -> bool {
        paths::is_home_or_above(&self.top)
    }

    /// Returns whether this checkout is a linked worktree, as created by `git worktree add`.
    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// Returns the repository's main worktree. Returns this checkout if `common_dir` is not the
    /// `.git` of any checkout, as in a linked worktree of a bare repository.
    pub fn main_worktree(&self) -> Self {
        if self.is_linked()
            && let Some(parent) = self.common_dir.parent()
            && let Some(main_worktree) = Self::open(parent)
            && main_worktree.git_dir == self.common_dir
        {
            return main_worktree;
        }
        self.clone()
    }

    /// Returns whether this checkout is a submodule of `outer`, directly or through other submodules.
    pub fn is_submodule_of(&self, outer: &Self) -> bool {
        if self.top == outer.top {
            return false;
        }
        let mut superprojects = std::iter::successors(self.superproject(), Self::superproject);
        superprojects.any(|superproject| superproject.top == outer.top)
    }

    /// Returns the checkout that has this checkout as a submodule, or `None` if this is not a
    /// submodule.
    pub fn superproject(&self) -> Option<Self> {
        // A linked worktree is never a submodule, even if it lies inside another checkout.
        if self.is_linked() {
            return None;
        }
        let outer_checkout = Self::find(self.top.parent()?)?;
        let relative_path = self.top.strip_prefix(&outer_checkout.top).ok()?;
        let gitmodules_file = outer_checkout.top.join(".gitmodules");
        if !gitmodules_file.is_file() {
            return None;
        }

        let args = [
            "config",
            "--null",
            "--file",
            gitmodules_file.as_str(),
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        // `--file` needs no repository, so git runs in `/`, where no repository's config applies.
        let listing = Git::in_dir("/").run_for_text(&args).ok()?;
        for entry in listing.split('\0') {
            if let Some((_key, submodule_path)) = entry.split_once('\n')
                && relative_path == submodule_path
            {
                return Some(outer_checkout);
            }
        }
        None
    }
}

// HEAD, history and the working tree.
impl Repository {
    /// Returns the id of the commit that is checked out, or `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        // Starting git would take a fifth of the time of a `search --cached`, so HEAD is read from
        // git's files. Git is run only for a reftable, a chain of symbolic refs or an unborn
        // branch.
        if let Some(commit) = self.read_head_from_files() {
            return Ok(Some(commit));
        }
        self.look_up_text(&["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    /// Resolves HEAD without running git. Returns `None` if git's files do not lead to a commit id.
    fn read_head_from_files(&self) -> Option<String> {
        let head_line = read_first_line(&self.git_dir.join("HEAD"))?;
        let commit = match head_line.strip_prefix("ref: ") {
            Some(ref_name) => self.read_ref(ref_name)?,
            None => head_line,
        };

        if commit.len() >= MIN_COMMIT_ID_LENGTH && is_hex(&commit) {
            Some(commit)
        } else {
            None
        }
    }

    /// Reads a ref's value from the ref's own file, or else from `packed-refs`.
    fn read_ref(&self, ref_name: &str) -> Option<String> {
        if let Some(value) = read_first_line(&self.common_dir.join(ref_name)) {
            return Some(value);
        }

        // A line of `packed-refs` has the form `<commit id> <ref name>`.
        let packed_refs = std::fs::read_to_string(self.common_dir.join("packed-refs")).ok()?;
        for line in packed_refs.lines() {
            if let Some(before_name) = line.strip_suffix(ref_name)
                && let Some(commit) = before_name.strip_suffix(' ')
            {
                return Some(commit.to_owned());
            }
        }
        None
    }

    /// Returns the name of the branch that is checked out, or `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let Some(ref_name) = self.look_up_text(&["symbolic-ref", "--quiet", "HEAD"])? else {
            return Ok(None);
        };
        Ok(ref_name.strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// Returns the lineage of a project in this checkout, or `None` before the first commit.
    pub fn lineage(&self, project: &Utf8Path) -> Result<Option<Lineage>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };

        let max_count_flag = format!("--max-count={MAX_LINEAGE_DEPTH}");
        let args = [
            "rev-list",
            "--first-parent",
            max_count_flag.as_str(),
            head.as_str(),
        ];
        let commits = Git::offline(&self.top).run_for_text(&args)?;
        let oldest_commit = commits.lines().next_back().unwrap_or(&head);

        let folder = project.strip_prefix(&self.top)?;
        let no_branch = None;
        let default_remote = self.remote(no_branch)?;
        Ok(Some(Lineage {
            folder: folder.into(),
            ancestor: oldest_commit.into(),
            remote_url: default_remote.map(|remote| remote.url),
        }))
    }

    /// Returns the ids in `commits` that exist in this repository.
    pub fn existing_commits(
        &self,
        commits: impl Iterator<Item = String>,
    ) -> Result<BTreeSet<String>> {
        // Git would resolve other text, such as `HEAD`, as the name of a commit.
        let commit_ids: BTreeSet<String> = commits.filter(|id| is_hex(id)).collect();
        if commit_ids.is_empty() {
            return Ok(BTreeSet::new());
        }

        let input: String = commit_ids.into_iter().map(|id| id + "\n").collect();
        let output = Git::offline(&self.top)
            .with_input(input.into_bytes())
            .run_for_text(&["cat-file", "--batch-check=%(objectname)"])?;

        // Git prints only the id for an object that exists, and `<id> missing` for an unknown
        // object.
        let existing_ids = output.lines().filter(|line| !line.contains(' '));
        Ok(existing_ids.map(str::to_owned).collect())
    }

    /// Returns the paths that have uncommitted changes or are untracked, relative to `top`. A
    /// submodule counts as changed only if it has another commit checked out.
    pub fn uncommitted_paths(&self) -> Result<BTreeSet<Vec<u8>>> {
        changes::list_uncommitted(self.top.as_std_path())
    }

    /// Returns the files that differ between two commits, relative to `top`. If `from` is `None`,
    /// every file in `to` counts as added.
    pub fn changes_between(
        &self,
        from: Option<&str>,
        to: &str,
    ) -> Result<Vec<(Vec<u8>, ChangeKind)>> {
        changes::diff_commits(self.top.as_std_path(), from, to)
    }

    /// Returns when an unfinished git command last made progress, or `None` if there is no such
    /// command. A rebase that has stopped to wait for the user counts as finished.
    pub fn last_activity(&self) -> Option<SystemTime> {
        activity::last_progress_time(&self.top, &self.git_dir)
    }

    /// Returns whether this is a shallow clone, which lacks the parents of its oldest commits.
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Runs git in this checkout, and returns its output without trailing whitespace. Returns
    /// `None` if git exits with code 1, which means "not found".
    fn look_up_text(&self, args: &[&str]) -> Result<Option<String>> {
        let Some(stdout) = Git::in_dir(&self.top).run_lookup(args)? else {
            return Ok(None);
        };
        Ok(Some(String::from_utf8_lossy(&stdout).trim_end().into()))
    }
}

// Remotes, as of the last fetch or push.
impl Repository {
    /// Returns the remote that `branch` tracks, or else `origin`, or else the first remote. Returns
    /// `None` if the repository has no remote.
    pub fn remote(&self, branch: Option<&str>) -> Result<Option<Remote>> {
        let args = ["config", "--null", "--get-regexp", remote::CONFIG_KEY_REGEX];
        let config_listing = self.look_up_text(&args)?.unwrap_or_default();
        Ok(remote::choose_remote(&config_listing, branch))
    }

    /// Returns the last commit of a remote's branch, or `None` if the branch is unknown. The branch
    /// name `HEAD` stands for the remote's default branch.
    pub fn remote_branch_tip(&self, remote: &Remote, branch: &str) -> Result<Option<String>> {
        let ref_name = format!("refs/remotes/{}/{branch}", remote.name);
        self.look_up_text(&["rev-parse", "--quiet", "--verify", &ref_name])
    }

    /// Returns whether any branch of the remote contains the commit.
    pub fn is_commit_on_remote(&self, remote: &Remote, commit: &str) -> Result<bool> {
        let ref_prefix = format!("refs/remotes/{}", remote.name);
        let args = [
            "for-each-ref",
            "--count=1",
            "--contains",
            commit,
            ref_prefix.as_str(),
        ];
        let matching_refs = Git::in_dir(&self.top).run_for_text(&args)?;
        Ok(!matching_refs.is_empty())
    }
}

/// Returns `Repository::contains_home` for the checkout that contains `project`.
pub fn is_in_home_checkout(project: &Utf8Path) -> bool {
    // Every search calls this, so a project at the top of its checkout skips `Repository::find`.
    if project.join(".git").exists() {
        return paths::is_home_or_above(project);
    }
    Repository::find(project).is_some_and(|checkout| checkout.contains_home())
}

/// Returns whether `folder` is the top of a checkout. In a submodule or a linked worktree, `.git`
/// is a file.
pub fn has_repository(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

/// Returns whether `top/.git` is a git folder or leads to one, which may be bare.
pub fn has_git_dir(top: &Utf8Path) -> bool {
    find_git_dir(top).is_some_and(|git_dir| git_dir.join("HEAD").exists())
}

/// Returns the git folder that `top/.git` is, or points to. Returns `None` if there is no valid
/// `.git`.
fn find_git_dir(top: &Utf8Path) -> Option<Utf8PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.is_dir() {
        return Some(paths::resolve_symlinks(&dot_git));
    }

    // In a linked worktree or a submodule, `.git` is a file that names the git folder.
    let line = read_first_line(&dot_git)?;
    let git_dir = line.strip_prefix("gitdir: ")?;
    Some(paths::resolve_symlinks(&top.join(git_dir)))
}

/// Returns whether `core.bare` and `core.worktree` are unset, or are exactly as `git init` and
/// `git submodule` write them for a working tree at `top`. Returns false if the config cannot be
/// read, so that `Repository::open` asks git.
fn has_standard_layout(top: &Utf8Path, git_dir: &Utf8Path) -> bool {
    for name in ["config", "config.worktree"] {
        let config_file = git_dir.join(name);
        if !config_file.is_file() {
            continue;
        }
        let Ok(config_text) = std::fs::read_to_string(&config_file) else {
            return false;
        };
        for line in config_text.lines() {
            if !is_standard_config_line(line, top, git_dir) {
                return false;
            }
        }
    }
    true
}

/// Returns whether a line of git's config certainly leaves the repository non-bare, with its
/// working tree at `top`.
fn is_standard_config_line(line: &str, top: &Utf8Path, git_dir: &Utf8Path) -> bool {
    if !may_set_bare_or_worktree(line) {
        return true;
    }

    // Accept only the exact lines that `git init` and `git submodule` write.
    if line == "\tbare = false" {
        return true;
    }
    match line.strip_prefix("\tworktree = ") {
        Some(worktree) => paths::resolve_symlinks(&git_dir.join(worktree)) == top,
        None => false,
    }
}

/// Returns whether a line of git's config may set `core.bare` or `core.worktree`. A false match is
/// harmless, since `Repository::open` then asks git.
fn may_set_bare_or_worktree(line: &str) -> bool {
    // A setting may follow a section header, as in `[core] bare = true`. A value or a comment may
    // contain `]` too, so every part of the line is tried.
    for part in line.split(']') {
        let key = match part.split_once('=') {
            Some((key, _value)) => key,
            None => part,
        };
        let key = key.trim().to_lowercase();
        // `bare` needs no value, so a comment may follow the key directly.
        if key.starts_with("bare") || key == "worktree" {
            return true;
        }
    }
    false
}

/// Asks git whether `dir` is the top of a working tree. Returns true if git fails.
fn is_top_level_according_to_git(dir: &Utf8Path) -> bool {
    match Git::in_dir(dir).run_for_text(&["rev-parse", "--is-inside-work-tree", "--show-prefix"]) {
        // The prefix is empty at the top level, so only the first answer is printed there.
        Ok(output) => output == "true",
        // Accept the folder, so that the next git command there reports git's own error.
        Err(_) => true,
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the first line of a small file, or `None` if the path is not a readable regular file or
/// the file is empty.
fn read_first_line(path: &Utf8Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn a_folder_is_no_checkout_if_the_config_makes_it_bare_or_moves_its_working_tree() {
        for (setting, is_checkout) in [
            ("[core]\n\tbare = true", false),
            ("[core] bare = true", false),
            ("[core]\n\tbare = true # [note]", false),
            ("[core]\n\tworktree = ../../[old]", false),
            ("[remote \"a]b\"] [core] Worktree = ../../[old]", false),
            ("[core]\n\tworktree = ..", true),
            ("[alias]\n\tbare = status", true),
        ] {
            let scratch = Scratch::new();
            scratch.write("setting", setting);
            scratch.shell(
                "r",
                "git init -q; mkdir '../[old]'; cat ~/setting >> .git/config",
            );
            let checkout = Repository::open(&scratch.dir.join("r"));
            assert_eq!(checkout.is_some(), is_checkout, "{setting}");
        }
    }
}
