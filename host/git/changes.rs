//! Lists the files that differ from a commit, and parses git's listings of its index and of diffs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::Git;
use crate::error::problem;
use crate::model::ChangeKind;

/// The length of the `XY ` that precedes a path in `git status --porcelain`.
const STATUS_PREFIX_BYTES: usize = 3;

pub(super) const SYMLINK_MODE: &str = "120000";
pub(super) const SUBMODULE_MODE: &str = "160000";

/// A path in git's index.
pub(super) struct IndexEntry<'a> {
    pub path: &'a [u8],
    pub mode: &'a str,
    pub id: &'a str,
    /// False if git does not look at the file, as when it is marked assume-unchanged or skip-worktree.
    pub is_examined: bool,
    pub has_conflict: bool,
}

/// A path at which two trees differ, or at which a tree differs from the working tree.
pub(super) struct TreeDiffEntry<'a> {
    pub path: &'a [u8],
    pub old_mode: &'a str,
    pub new_mode: &'a str,
    pub old_id: &'a str,
    pub new_id: &'a str,
}

impl TreeDiffEntry<'_> {
    /// Returns whether git has only seen that the file on disk has a new size or new times.
    pub fn is_content_unknown(&self) -> bool {
        self.old_mode == self.new_mode && is_regular_file(self.old_mode) && is_zero(self.new_id)
    }
}

/// Returns the paths where the working tree at `top`, or git's index, differs from HEAD. Untracked
/// files are included, unless git ignores them. A submodule is included only if it has another
/// commit checked out.
pub(super) fn list_uncommitted(top: &Path) -> Result<BTreeSet<Vec<u8>>> {
    let filter_sections = list_filter_sections(top)?;
    let status = git_without_filters(top, &filter_sections).run(&[
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=dirty",
    ])?;

    let mut paths = BTreeSet::new();
    for entry in status.split_str("\0") {
        // The empty entry after the last NUL has no path.
        if let Some(path) = entry.get(STATUS_PREFIX_BYTES..) {
            paths.insert(path.to_vec());
        }
    }
    paths.extend(list_edits_hidden_from_status(top, &filter_sections)?);
    Ok(paths)
}

/// Returns the files that differ between two commits. If `from` is `None`, every file counts as
/// added.
pub(super) fn diff_commits(
    top: &Path,
    from: Option<&str>,
    to: &str,
) -> Result<Vec<(Vec<u8>, ChangeKind)>> {
    let base = match from {
        Some(commit) => commit.to_owned(),
        None => empty_tree_id(top)?,
    };
    let listing = Git::offline(top).run(&["diff-tree", "-r", "-z", &base, to])?;

    let mut changes = Vec::new();
    for entry in parse_tree_diff(&listing) {
        let kind = if is_zero(entry.old_mode) {
            ChangeKind::Added
        } else if is_zero(entry.new_mode) {
            ChangeKind::Deleted
        } else {
            ChangeKind::Modified
        };
        changes.push((entry.path.to_vec(), kind));
    }
    Ok(changes)
}

/// Returns the id of the tree with no files, which is the hash of no bytes as a tree.
pub fn empty_tree_id(top: &Path) -> Result<String> {
    Git::in_dir(top).run_for_text(&["hash-object", "-t", "tree", "/dev/null"])
}

/// Returns the config sections that define content filters, such as `filter.lfs`. Fails if
/// `git_without_filters` could not turn one of them off.
pub(super) fn list_filter_sections(top: &Path) -> Result<BTreeSet<String>> {
    let args = [
        "config",
        "--null",
        "--name-only",
        "--get-regexp",
        r"^filter\.",
    ];
    let Some(stdout) = Git::in_dir(top).run_lookup(&args)? else {
        // No filter is configured.
        return Ok(BTreeSet::new());
    };

    let mut sections = BTreeSet::new();
    for key in String::from_utf8_lossy(&stdout).split('\0') {
        if let Some((section, _)) = key.rsplit_once('.') {
            // `git -c` ends a key at its first `=`.
            if section.contains('=') {
                return Err(problem(
                    format!("git cannot turn off {section:?}, because its name contains \"=\""),
                    "rename the filter in git's config",
                ));
            }
            sections.insert(section.to_owned());
        }
    }
    Ok(sections)
}

/// Returns a git command with the content filters turned off, so that a repository's config cannot
/// make us run a program. As a result, a filtered file that was only touched may be reported as
/// changed.
pub(super) fn git_without_filters(top: &Path, filter_sections: &BTreeSet<String>) -> Git {
    let mut git = Git::offline(top);
    for section in filter_sections {
        git = git
            .with_config(&format!("{section}.clean="))
            .with_config(&format!("{section}.process="))
            .with_config(&format!("{section}.required=false"));
    }
    git
}

/// Returns the edited files that `git status` misses because they are marked assume-unchanged or
/// skip-worktree. They are found by hashing each marked file.
fn list_edits_hidden_from_status(
    top: &Path,
    filter_sections: &BTreeSet<String>,
) -> Result<Vec<Vec<u8>>> {
    let index_listing = list_index(top)?;
    let unexamined: Vec<IndexEntry> = parse_index(&index_listing)
        .filter(|entry| !entry.is_examined && can_hash(top, entry.path))
        .collect();
    let paths: Vec<&[u8]> = unexamined.iter().map(|entry| entry.path).collect();
    let hashes = hash_files(top, filter_sections, &paths)?;

    let mut edited_paths = Vec::new();
    for (entry, hash) in unexamined.iter().zip(hashes) {
        if hash != entry.id {
            edited_paths.push(entry.path.to_vec());
        }
    }
    Ok(edited_paths)
}

/// Returns the listing that `parse_index` reads.
pub(super) fn list_index(top: &Path) -> Result<Vec<u8>> {
    Git::offline(top).run(&["ls-files", "-z", "-v", "--stage"])
}

/// Returns the entries of git's index, sorted by path.
pub(super) fn parse_index(listing: &[u8]) -> impl Iterator<Item = IndexEntry<'_>> {
    listing.split_str("\0").filter_map(parse_index_entry)
}

/// Parses `<tag> <mode> <id> <stage>\t<path>`.
fn parse_index_entry(entry: &[u8]) -> Option<IndexEntry<'_>> {
    let (fields, path) = entry.split_at(entry.find_byte(b'\t')?);
    let mut fields = fields.to_str().ok()?.split(' ');
    Some(IndexEntry {
        // The tag `H` stands for a tracked file without any mark.
        is_examined: fields.next()? == "H",
        mode: fields.next()?,
        id: fields.next()?,
        has_conflict: fields.next()? != "0",
        path: &path[1..],
    })
}

/// Parses what `diff-tree -z` or `diff-index -z` prints without renames. Each entry is
/// `:<old mode> <new mode> <old id> <new id> <status>`, and then a path.
pub(super) fn parse_tree_diff(listing: &[u8]) -> Vec<TreeDiffEntry<'_>> {
    let mut parts = listing.split_str("\0");
    let mut entries = Vec::new();
    while let Some(fields) = parts.next()
        && let Some(path) = parts.next()
    {
        let fields = fields.to_str().unwrap_or_default().trim_start_matches(':');
        let fields: Vec<&str> = fields.split(' ').collect();
        if let [old_mode, new_mode, old_id, new_id, _status] = fields[..] {
            entries.push(TreeDiffEntry {
                path,
                old_mode,
                new_mode,
                old_id,
                new_id,
            });
        }
    }
    entries
}

/// Returns whether a mode or an id is all zeros, which stands for none.
pub(super) fn is_zero(digits: &str) -> bool {
    digits.bytes().all(|digit| digit == b'0')
}

pub(super) fn is_regular_file(mode: &str) -> bool {
    mode.starts_with("100")
}

/// Returns whether `hash_files` accepts `path`: it is a readable regular file, and has no newline
/// in its name.
pub(super) fn can_hash(top: &Path, path: &[u8]) -> bool {
    let absolute_path = top.join(OsStr::from_bytes(path));
    let is_file = absolute_path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file());
    is_file && !path.contains(&b'\n') && std::fs::File::open(absolute_path).is_ok()
}

/// Returns the id that each file would get if it were added.
pub(super) fn hash_files(
    top: &Path,
    filter_sections: &BTreeSet<String>,
    paths: &[&[u8]],
) -> Result<Vec<String>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut input: Vec<u8> = Vec::new();
    for path in paths {
        // Without `./`, git would read a name that starts with a quote as an escaped name.
        input.extend_from_slice(b"./");
        input.extend_from_slice(path);
        input.push(b'\n');
    }
    let hashes = git_without_filters(top, filter_sections)
        .with_input(input)
        .run_for_text(&["hash-object", "--stdin-paths"])?;
    Ok(hashes.lines().map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn a_filter_that_cannot_be_turned_off_is_refused_and_never_runs() {
        let scratch = Scratch::new();
        let checkout = scratch.repository("r");
        scratch.shell(
            "r",
            r#"git config filter.a=b.clean "touch $HOME/ran; cat"
               echo '* filter=a=b' > .git/info/attributes; echo omega > a.txt"#,
        );

        let result = list_uncommitted(checkout.top.as_std_path());
        assert!(!scratch.dir.join("ran").exists());
        assert_eq!(
            result.unwrap_err().to_string(),
            "git cannot turn off \"filter.a=b\", because its name contains \"=\""
        );
    }
}
