//! Lists the commits that changed some files, and describes a commit.

use std::io;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::objects::is_partial_clone;
use super::running::RunningGit;
use super::{Git, changes};

/// How far back `recent_changes` looks. Going through a whole history can take many seconds.
const MAX_EXAMINED_COMMITS: usize = 1000;
const MAX_RECENT_COMMITS: usize = 100;
/// Git compares every commit with every path, so further paths are left out.
const MAX_PATHS: usize = 200;
/// A commit that touches more files, such as a reformatting, says little about which belong together.
const MAX_FILES_IN_COMMIT: usize = 40;

/// Lists the commits that changed one file, along the chain of first parents. A merge counts if the
/// file differs from its first parent's.
pub struct FileLog(RunningGit);

impl FileLog {
    pub fn start(top: &Path, newest_commit: &str, path: &[u8]) -> Result<Self> {
        let mut git = Git::offline(top)
            .with_env("GIT_LITERAL_PATHSPECS", "1")
            .start(&["rev-list", "--first-parent", "--stdin"])?;
        git.write(format!("{newest_commit}\n--\n").as_bytes())?;
        git.write(&format_pathspecs([path].into_iter()))?;
        git.close_stdin();
        Ok(Self(git))
    }

    /// Returns the id of the next older commit, or `None` after the oldest.
    pub fn next_commit(&mut self) -> io::Result<Option<String>> {
        self.0.read_line()
    }
}

/// What a list of commits shows of each.
pub struct CommitSummary {
    /// When it was written, in ISO 8601.
    pub date: String,
    pub author: String,
    pub subject: String,
}

pub fn summary(top: &Path, commit: &str) -> Result<CommitSummary> {
    let format = "--format=%x00%aI%x00%aN%x00%s";
    let text = Git::offline(top).run_for_text(&[
        "rev-list",
        "--max-count=1",
        "--encoding=UTF-8",
        format,
        commit,
        "--",
    ])?;
    // The first field is the line with the commit's id, which `rev-list` always prints.
    let mut fields = text.split('\0').skip(1).map(String::from);
    Ok(CommitSummary {
        date: fields.next().unwrap_or_default(),
        author: fields.next().unwrap_or_default(),
        subject: fields.next().unwrap_or_default(),
    })
}

pub fn is_ancestor(top: &Path, ancestor: &str, commit: &str) -> Result<bool> {
    let output =
        Git::offline(top).run_lookup(&["merge-base", "--is-ancestor", ancestor, commit])?;
    Ok(output.is_some())
}

/// Returns the path and the id of each regular file of `parent` that `commit` changed or deleted.
pub fn replaced_files(top: &Path, parent: &str, commit: &str) -> Result<Vec<(Vec<u8>, String)>> {
    let listing = Git::offline(top).run(&["diff-tree", "-r", "-z", parent, commit, "--"])?;
    let mut files = Vec::new();
    for entry in changes::parse_tree_diff(&listing) {
        if changes::is_regular_file(entry.old_mode) {
            files.push((entry.path.to_vec(), entry.old_id.to_owned()));
        }
    }
    Ok(files)
}

/// For each recent commit up to `start` that touched any of `paths`, returns the files that it
/// touched. The newest comes first, and merges are left out. Paths are relative to `folder`.
pub fn recent_changes(folder: &Path, start: &str, paths: &[Vec<u8>]) -> Result<Vec<Vec<Vec<u8>>>> {
    let listing = match list_recent_changes(folder, start, paths) {
        Ok(listing) => listing,
        Err(_) if is_partial_clone(folder) => Vec::new(),
        Err(failure) => return Err(failure),
    };

    // A commit's id comes first. Each of its files is then a field that starts with `:`, and a path.
    let mut commits: Vec<Vec<Vec<u8>>> = Vec::new();
    let mut fields = listing.split_str("\0");
    while let Some(field) = fields.next() {
        if !field.starts_with(b":") {
            commits.push(Vec::new());
        } else if let Some(commit) = commits.last_mut()
            && let Some(path) = fields.next()
        {
            commit.push(path.to_vec());
        }
    }
    commits.retain(|files| (1..=MAX_FILES_IN_COMMIT).contains(&files.len()));
    Ok(commits)
}

/// Returns what `diff-tree` prints for the commits of `recent_changes`.
fn list_recent_changes(folder: &Path, start: &str, paths: &[Vec<u8>]) -> Result<Vec<u8>> {
    let pathspecs = format_pathspecs(paths.iter().take(MAX_PATHS).map(Vec::as_slice));
    let max_count = format!("--max-count={MAX_EXAMINED_COMMITS}");
    let recent_commits =
        Git::offline(folder).run(&["rev-list", "--no-merges", &max_count, start, "--"])?;
    if recent_commits.is_empty() || pathspecs.is_empty() {
        return Ok(Vec::new());
    }

    let touching_commits = Git::offline(folder)
        .with_env("GIT_LITERAL_PATHSPECS", "1")
        .with_input([&recent_commits[..], b"--\n", &pathspecs].concat())
        .run(&["rev-list", "--no-walk=unsorted", "--stdin"])?;
    let newest_lines = touching_commits
        .lines_with_terminator()
        .take(MAX_RECENT_COMMITS);
    Git::offline(folder)
        .with_input(bstr::concat(newest_lines))
        .run(&["diff-tree", "--stdin", "-r", "-z", "--relative"])
}

/// Returns a line for each path, as `rev-list --stdin` reads them. A path with a line break is left out.
fn format_pathspecs<'a>(paths: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut lines = Vec::new();
    for path in paths {
        if !path.is_empty() && !path.contains(&b'\n') {
            lines.extend_from_slice(path);
            lines.push(b'\n');
        }
    }
    lines
}
