//! Which files git shows in a checkout, and which it ignores.

use std::collections::HashSet;
use std::hash::Hash;

use anyhow::Result;

use super::Git;

/// A path that git lists, relative to the folder that it ran in.
pub enum Listed<'a> {
    /// A file, a symlink or a submodule. It may be missing from the disk.
    Tracked(&'a [u8]),
    Untracked(&'a [u8]),
    /// The top folder of an untracked repository, whose files git does not show.
    Repository(&'a [u8]),
}

pub struct Listing(Vec<u8>);

impl Listing {
    /// The tracked paths, and the untracked ones that are not ignored. `below_top` is the folder
    /// that git runs in, relative to its top level.
    pub fn of(git: Git, below_top: &str, pathspecs: &[&str]) -> Result<Self> {
        Self::run(git, below_top, &[&["--cached", "--"], pathspecs].concat())
    }

    /// Only the tracked paths. Git lists no folder for this.
    pub fn tracked(git: Git) -> Result<Self> {
        git.run(&["ls-files", "-z", "-t", "--cached"]).map(Self)
    }

    /// Only the untracked paths, at or under any of `paths` or, if there are none, anywhere.
    pub fn untracked(git: Git, below_top: &str, paths: &[String]) -> Result<Self> {
        let args = Vec::from_iter(["--"].into_iter().chain(paths.iter().map(String::as_str)));
        Self::run(
            git.with_variable("GIT_LITERAL_PATHSPECS", "1"),
            below_top,
            &args,
        )
    }

    fn run(git: Git, below_top: &str, args: &[&str]) -> Result<Self> {
        let mut output = git.finish(
            &[
                &["ls-files", "-z", "-t", "--others", "--exclude-standard"],
                args,
            ]
            .concat(),
            &[0],
        )?;
        let slash = if below_top.is_empty() { "" } else { "/" };
        let warning = format!("warning: could not open directory '{below_top}{slash}");
        // A folder that git cannot read is listed as `folder/*`, so that opening that path reports the error.
        for line in output.stderr.split(|&byte| byte == b'\n') {
            let folder = line.strip_prefix(warning.as_bytes());
            if let Some(folder) = folder.and_then(|rest| rest.strip_suffix(b"': Permission denied"))
            {
                output.stdout.extend([b"? ", folder, b"*\0"].concat());
            }
        }
        Ok(Self(output.stdout))
    }

    pub fn iter(&self) -> impl Iterator<Item = Listed<'_>> {
        self.0
            .split(|&byte| byte == 0)
            .filter_map(|entry| match entry {
                [b'?', b' ', folder @ .., b'/'] => Some(Listed::Repository(folder)),
                [b'?', b' ', path @ ..] => Some(Listed::Untracked(path)),
                [_, b' ', path @ ..] => Some(Listed::Tracked(path)),
                _ => None,
            })
    }
}

/// The `paths` that an ignore rule covers, even if they hold tracked files or do not exist.
pub fn ignored_among<'a, P>(git: Git, paths: &[&'a P]) -> Result<HashSet<&'a P>>
where
    P: AsRef<[u8]> + Eq + Hash + ?Sized,
{
    // With `./` in front, a name that starts with a colon is no pathspec magic.
    let input = paths
        .iter()
        .flat_map(|path| [b"./", path.as_ref(), b"\0"].concat())
        .collect();
    let output = git
        .with_input(input)
        .look_up(&["check-ignore", "--no-index", "-z", "--stdin"])?
        .unwrap_or_default();
    let ignored: HashSet<_> = output
        .split(|&byte| byte == 0)
        .filter_map(|path| path.strip_prefix(b"./"))
        .collect();
    Ok(paths
        .iter()
        .copied()
        .filter(|path| ignored.contains(path.as_ref()))
        .collect())
}
