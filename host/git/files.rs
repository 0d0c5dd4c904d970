//! Which files git shows in a checkout, and which it ignores.

use std::collections::HashSet;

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
        let list = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", "--"];
        let mut output = git.finish(&[&list, pathspecs].concat(), &[0])?;
        let slash = if below_top.is_empty() { "" } else { "/" };
        let warning = format!("warning: could not open directory '{below_top}{slash}");
        // A folder that git cannot read is listed as `folder/*`, so that opening that path reports the error.
        for line in output.stderr.split(|&byte| byte == b'\n') {
            let folder = line.strip_prefix(warning.as_bytes());
            if let Some(folder) = folder.and_then(|rest| rest.strip_suffix(b"': Permission denied")) {
                output.stdout.extend([b"? ", folder, b"*\0"].concat());
            }
        }
        Ok(Self(output.stdout))
    }

    pub fn iter(&self) -> impl Iterator<Item = Listed<'_>> {
        self.0.split(|&byte| byte == 0).filter_map(|entry| match entry {
            [b'?', b' ', folder @ .., b'/'] => Some(Listed::Repository(folder)),
            [b'?', b' ', path @ ..] => Some(Listed::Untracked(path)),
            [_, b' ', path @ ..] => Some(Listed::Tracked(path)),
            _ => None,
        })
    }
}

/// The `paths` that an ignore rule covers, even if they hold tracked files or do not exist.
pub fn ignored_among<'a>(git: Git, paths: &[&'a str]) -> Result<HashSet<&'a str>> {
    // With `./` in front, a name that starts with a colon is no pathspec magic.
    let spelled = |path: &str| format!("./{path}");
    let input = paths.iter().flat_map(|path| (spelled(path) + "\0").into_bytes()).collect();
    let output = git.with_input(input).look_up(&["check-ignore", "--no-index", "-z", "--stdin"])?.unwrap_or_default();
    let ignored: HashSet<_> = output.split(|&byte| byte == 0).collect();
    Ok(paths.iter().copied().filter(|path| ignored.contains(spelled(path).as_bytes())).collect())
}
