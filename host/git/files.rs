//! Lists the files that git shows in a checkout, and checks which paths git ignores.

use std::collections::HashSet;
use std::hash::Hash;

use anyhow::Result;

use super::Git;
use crate::paths::folder_prefix;

/// The tag that `git ls-files -t` gives an untracked path. Every other tag means a tracked path.
const UNTRACKED_TAG: u8 = b'?';

/// A path in a `FileListing`. It is relative to the folder that git ran in.
pub enum ListedPath<'a> {
    /// A tracked file, symlink or submodule. It may be missing from the disk.
    Tracked(&'a [u8]),
    Untracked(&'a [u8]),
    /// The top folder of an untracked repository. Git does not list the files inside it.
    Repository(&'a [u8]),
}

/// The output of `git ls-files -z -t`. Each entry is a tag character, a space, a path and a NUL.
pub struct FileListing(Vec<u8>);

impl FileListing {
    /// Lists the tracked paths, and the untracked paths that are not ignored.
    ///
    /// `subfolder` is the folder that `git` runs in, relative to the top of the checkout.
    pub fn tracked_and_untracked(git: Git, subfolder: &str, pathspecs: &[&str]) -> Result<Self> {
        Self::list_with_untracked(git, subfolder, &["--cached"], pathspecs)
    }

    /// Lists only the tracked paths. Git does not have to read any folder for this.
    pub fn tracked(git: Git) -> Result<Self> {
        let stdout = git.run(&["ls-files", "-z", "-t", "--cached"])?;
        Ok(Self(stdout))
    }

    /// Lists only the untracked paths that are not ignored, at or under any of `paths`. If `paths`
    /// is empty, lists them all.
    ///
    /// `subfolder` is the folder that `git` runs in, relative to the top of the checkout.
    pub fn untracked(git: Git, subfolder: &str, paths: &[String]) -> Result<Self> {
        let pathspecs: Vec<&str> = paths.iter().map(String::as_str).collect();
        // A `*` or `[` in a path is part of its name, and not a wildcard.
        let git = git.with_env("GIT_LITERAL_PATHSPECS", "1");
        let no_flags = &[];
        Self::list_with_untracked(git, subfolder, no_flags, &pathspecs)
    }

    /// Runs `git ls-files` with the flags that list untracked files, and with `extra_flags`.
    fn list_with_untracked(
        git: Git,
        subfolder: &str,
        extra_flags: &[&str],
        pathspecs: &[&str],
    ) -> Result<Self> {
        let mut args = vec!["ls-files", "-z", "-t", "--others", "--exclude-standard"];
        args.extend_from_slice(extra_flags);
        args.push("--");
        if !pathspecs.is_empty() {
            args.extend_from_slice(pathspecs);
            // Git forgets the tracked paths outside the pathspecs' common folder, though they can decide what
            // is untracked inside it. This pathspec matches nothing, and leaves no common folder.
            args.push(".git");
        }
        // Unlike `run`, `run_expecting` also returns stderr.
        let expected_exit_codes = [0];
        let output = git.run_expecting(&args, &expected_exit_codes)?;
        let mut entries = output.stdout;
        if !pathspecs.is_empty() {
            entries = without_files_in_repositories(&entries);
        }

        // Git only warns about a folder that it cannot read, and lists nothing in it. Add the
        // made-up untracked path `folder/*` for each such folder. Opening that path fails with
        // "permission denied", which is how the caller learns of the folder.
        //
        // The warning's path starts at the top of the checkout, but an entry's path starts at
        // `subfolder`, so `subfolder` is stripped too.
        let warning_prefix = format!(
            "warning: could not open directory '{}",
            folder_prefix(subfolder)
        );
        for line in output.stderr.split(|&byte| byte == b'\n') {
            if let Some(after_prefix) = line.strip_prefix(warning_prefix.as_bytes())
                && let Some(folder_with_slash) = after_prefix.strip_suffix(b"': Permission denied")
            {
                entries.extend_from_slice(&[UNTRACKED_TAG, b' ']);
                entries.extend_from_slice(folder_with_slash);
                entries.extend_from_slice(b"*\0");
            }
        }
        Ok(Self(entries))
    }

    pub fn iter(&self) -> impl Iterator<Item = ListedPath<'_>> {
        self.0.split(|&byte| byte == 0).filter_map(parse_entry)
    }
}

/// Given a pathspec, git 2.24 also lists the files in an untracked repository, straight after its folder.
fn without_files_in_repositories(entries: &[u8]) -> Vec<u8> {
    let mut kept_entries = Vec::with_capacity(entries.len());
    let mut last_repository: Option<&[u8]> = None;
    for entry in entries.split_inclusive(|&byte| byte == 0) {
        if last_repository.is_some_and(|prefix| entry.starts_with(prefix)) {
            continue;
        }
        if entry.starts_with(&[UNTRACKED_TAG]) && entry.ends_with(b"/\0") {
            last_repository = entry.strip_suffix(b"\0");
        }
        kept_entries.extend_from_slice(entry);
    }
    kept_entries
}

/// Parses one entry of a `FileListing`. Returns `None` for the empty piece after the last NUL.
fn parse_entry(entry: &[u8]) -> Option<ListedPath<'_>> {
    let [tag, b' ', path @ ..] = entry else {
        return None;
    };
    if *tag != UNTRACKED_TAG {
        return Some(ListedPath::Tracked(path));
    }

    // The only folders that git lists with a trailing slash are untracked repositories.
    match path.strip_suffix(b"/") {
        Some(folder) => Some(ListedPath::Repository(folder)),
        None => Some(ListedPath::Untracked(path)),
    }
}

/// Returns the `paths` that git's ignore rules exclude. Only the rules count, so a path is returned
/// even if it is tracked, holds tracked files, or does not exist.
pub fn find_ignored<'a, P>(git: Git, paths: &[&'a P]) -> Result<HashSet<&'a P>>
where
    P: AsRef<[u8]> + Eq + Hash + ?Sized,
{
    let mut input: Vec<u8> = Vec::new();
    for path in paths {
        // Without `./`, git would read a name that starts with a colon as pathspec magic.
        input.extend_from_slice(b"./");
        input.extend_from_slice(path.as_ref());
        input.push(0);
    }

    // `run_lookup` returns `None` if no rule matches. Old versions of git also print a path that a `!`
    // rule matches, so `--verbose` is needed to see the rule.
    let stdout = git
        .with_input(input)
        .run_lookup(&["check-ignore", "--no-index", "--verbose", "-z", "--stdin"])?
        .unwrap_or_default();
    let fields: Vec<&[u8]> = stdout.split(|&byte| byte == 0).collect();
    let (matches, _empty_last_field) = fields.as_chunks::<4>();
    let mut reported_paths = HashSet::new();
    for [_rule_file, _line_number, rule, path] in matches {
        if !rule.starts_with(b"!") {
            reported_paths.extend(path.strip_prefix(b"./"));
        }
    }

    let mut ignored_paths = HashSet::new();
    for &path in paths {
        let path_bytes: &[u8] = path.as_ref();
        if reported_paths.contains(path_bytes) {
            ignored_paths.insert(path);
        }
    }
    Ok(ignored_paths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn an_untracked_file_is_listed_in_a_nested_repository_that_has_tracked_files() {
        let scratch = Scratch::new();
        let repository = scratch.repository("r");
        let script =
            "mkdir -p dir/deep; : > dir/tracked; git add -A; git init -q dir; : > dir/deep/new";
        scratch.shell("r", script);
        let paths = ["dir/deep/new".to_owned()];
        let listing = FileListing::untracked(Git::in_dir(&repository.top), "", &paths).unwrap();
        assert_eq!(listing.0, b"? dir/deep/new\0");
    }

    #[test]
    fn the_files_in_an_untracked_repository_are_dropped() {
        let entries = b"? c/\0? c/f\0? c2\0H c/tracked\0";
        let kept_entries = without_files_in_repositories(entries);
        assert_eq!(kept_entries, b"? c/\0? c2\0H c/tracked\0");
    }
}
