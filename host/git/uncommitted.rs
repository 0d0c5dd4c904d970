//! Which files differ from a commit. Only an index that is built from a remote needs to know.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Git, Repository};
use crate::model::ChangeKind;

/// The length of `XY ` before a path in `git status --porcelain`.
const STATUS_BYTES: usize = 3;

impl Repository {
    /// The paths, from the top level, where the working tree is not HEAD. A submodule counts only by its commit.
    pub fn uncommitted(&self) -> Result<BTreeSet<Vec<u8>>> {
        let filters = self.filter_names()?;
        let git = || filters.iter().fold(Git::at(&self.top), without_filter);
        let args = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        ];
        let status = git().run(&args)?;
        let shown = status
            .split_str("\0")
            .filter_map(|entry| entry.get(STATUS_BYTES..))
            .map(Vec::from);
        Ok(shown.chain(self.edits_that_status_hides(git())?).collect())
    }

    /// What turns the commit `from` into `to`, with paths from the top level. Without `from`, every file is added.
    pub fn changes_between(
        &self,
        from: Option<&str>,
        to: &str,
    ) -> Result<Vec<(Vec<u8>, ChangeKind)>> {
        let nothing = || Git::at(&self.top).text(&["hash-object", "-t", "tree", "/dev/null"]);
        let from = from.map_or_else(nothing, |commit| Ok(commit.into()))?;
        let listing =
            Git::at(&self.top).run(&["diff-tree", "-r", "--name-status", "-z", &from, to])?;
        let mut fields = listing.split_str("\0");
        let next_change = || {
            let kind = match fields.next()? {
                b"A" => ChangeKind::Added,
                b"D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some((fields.next()?.to_vec(), kind))
        };
        Ok(std::iter::from_fn(next_change).collect())
    }

    fn filter_names(&self) -> Result<BTreeSet<String>> {
        let keys = Git::at(&self.top).look_up(&[
            "config",
            "--null",
            "--name-only",
            "--get-regexp",
            r"^filter\.",
        ])?;
        let keys = String::from_utf8_lossy(&keys.unwrap_or_default()).into_owned();
        Ok(keys
            .split('\0')
            .filter_map(|key| Some(key.rsplit_once('.')?.0.into()))
            .collect())
    }

    /// Git does not look at a file that is marked assume-unchanged or skip-worktree.
    fn edits_that_status_hides(&self, hasher: Git) -> Result<Vec<Vec<u8>>> {
        let listing = Git::at(&self.top).run(&["ls-files", "-z", "-v", "--stage"])?;
        let marked = listing.split_str("\0").filter_map(|entry| {
            let (facts, path) = entry
                .split_once_str("\t")
                .filter(|_| !entry.starts_with(b"H"))?;
            let is_file = self
                .top
                .as_std_path()
                .join(std::ffi::OsStr::from_bytes(path))
                .symlink_metadata()
                .ok()?
                .is_file();
            (is_file && !path.contains(&b'\n')).then_some((path, facts.split_str(" ").nth(2)?))
        });
        let marked = Vec::from_iter(marked);
        if marked.is_empty() {
            return Ok(Vec::new());
        }
        // A leading quote would make git read the line as an escaped name.
        let paths = marked
            .iter()
            .flat_map(|(path, _)| [b"./", *path, b"\n"].concat())
            .collect();
        let hashes = hasher
            .with_input(paths)
            .run(&["hash-object", "--stdin-paths"])?;
        let edited = marked
            .iter()
            .zip(hashes.lines())
            .filter(|((_, staged), hash)| staged != hash);
        Ok(edited.map(|((path, _), _)| path.to_vec()).collect())
    }
}

/// A filter is a program, and we run none. A filtered file that was only touched may then pass for changed.
fn without_filter(git: Git, filter: &String) -> Git {
    ["clean=", "process=", "required=false"]
        .iter()
        .fold(git, |git, key| git.with_setting(&format!("{filter}.{key}")))
}
