//! Lists the files that differ from a commit. Only an index that is built from a remote needs this.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use bstr::ByteSlice;
use camino::Utf8Path;

use super::Git;
use crate::error::problem;
use crate::model::ChangeKind;

/// The length of the `XY ` that precedes a path in `git status --porcelain`.
const STATUS_PREFIX_BYTES: usize = 3;

/// A file that `git status` does not examine, because it is marked assume-unchanged or
/// skip-worktree.
struct UncheckedFile<'a> {
    path: &'a [u8],
    /// The hash that git's index has for the file's content.
    staged_hash: &'a [u8],
}

/// Returns the paths where the working tree at `top`, or git's index, differs from HEAD. Untracked
/// files are included, unless git ignores them. A submodule is included only if it has another
/// commit checked out.
pub(super) fn list_uncommitted(top: &Utf8Path) -> Result<BTreeSet<Vec<u8>>> {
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
    top: &Utf8Path,
    from: Option<&str>,
    to: &str,
) -> Result<Vec<(Vec<u8>, ChangeKind)>> {
    let base = match from {
        Some(commit) => commit.to_owned(),
        None => empty_tree_id(top)?,
    };
    let listing = Git::in_dir(top).run(&["diff-tree", "-r", "--name-status", "-z", &base, to])?;

    // The fields alternate between a status letter and a path.
    let mut fields = listing.split_str("\0");
    let mut changes = Vec::new();
    while let Some(status) = fields.next()
        && let Some(path) = fields.next()
    {
        let kind = match status {
            b"A" => ChangeKind::Added,
            b"D" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        changes.push((path.to_vec(), kind));
    }
    Ok(changes)
}

/// Returns the id of the tree with no files, which is the hash of no bytes as a tree.
fn empty_tree_id(top: &Utf8Path) -> Result<String> {
    Git::in_dir(top).run_for_text(&["hash-object", "-t", "tree", "/dev/null"])
}

/// Returns the config sections that define content filters, such as `filter.lfs`. Fails if
/// `git_without_filters` could not turn one of them off.
fn list_filter_sections(top: &Utf8Path) -> Result<BTreeSet<String>> {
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
fn git_without_filters(top: &Utf8Path, filter_sections: &BTreeSet<String>) -> Git {
    let mut git = Git::in_dir(top);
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
    top: &Utf8Path,
    filter_sections: &BTreeSet<String>,
) -> Result<Vec<Vec<u8>>> {
    let index_listing = Git::in_dir(top).run(&["ls-files", "-z", "-v", "--stage"])?;
    let unchecked_files: Vec<UncheckedFile> = index_listing
        .split_str("\0")
        .filter_map(|entry| parse_unchecked_file(top, entry))
        .collect();
    if unchecked_files.is_empty() {
        return Ok(Vec::new());
    }

    let mut input: Vec<u8> = Vec::new();
    for file in &unchecked_files {
        // Without `./`, git would read a name that starts with a quote as an escaped name.
        input.extend_from_slice(b"./");
        input.extend_from_slice(file.path);
        input.push(b'\n');
    }
    let current_hashes = git_without_filters(top, filter_sections)
        .with_input(input)
        .run(&["hash-object", "--stdin-paths"])?;

    let mut edited_paths = Vec::new();
    for (file, current_hash) in unchecked_files.iter().zip(current_hashes.lines()) {
        if current_hash != file.staged_hash {
            edited_paths.push(file.path.to_vec());
        }
    }
    Ok(edited_paths)
}

/// Parses an entry of `git ls-files -v --stage`, which has the form
/// `<tag> <mode> <hash> <stage>\t<path>`. Returns `None` if `git status` examines the file, or if
/// the file cannot be hashed: it is missing, is not a regular file, or has a newline in its path.
fn parse_unchecked_file<'a>(top: &Utf8Path, entry: &'a [u8]) -> Option<UncheckedFile<'a>> {
    // The tag `H` stands for a tracked file without any mark.
    if entry.starts_with(b"H") {
        return None;
    }
    let (fields, path) = entry.split_once_str("\t")?;
    let mut fields = fields.split_str(" ");
    let _tag = fields.next()?;
    let _mode = fields.next()?;
    let staged_hash = fields.next()?;

    let absolute_path = top.as_std_path().join(OsStr::from_bytes(path));
    let metadata = absolute_path.symlink_metadata().ok()?;
    // `git hash-object --stdin-paths` reads one path from each line.
    if !metadata.is_file() || path.contains(&b'\n') {
        return None;
    }
    Some(UncheckedFile { path, staged_hash })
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

        let result = list_uncommitted(&checkout.top);
        assert!(!scratch.dir.join("ran").exists());
        assert_eq!(
            result.unwrap_err().to_string(),
            "git cannot turn off \"filter.a=b\", because its name contains \"=\""
        );
    }
}
