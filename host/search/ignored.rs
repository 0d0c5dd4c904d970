//! Asks git which paths of a project it ignores, whether or not they exist.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use camino::Utf8Path;

use super::walk::has_repository;
use crate::checkout::names;
use crate::git::{self, Git};

/// How far down a repository's ignore rules apply.
#[derive(Clone, Copy)]
pub enum Reach {
    /// They stop at a nested repository, as in git.
    OwnFiles,
    /// They apply inside nested repositories too, which is safer with secrets.
    AllBelow,
}

/// A path may pass through nested repositories. Each has its own ignore rules, so each is asked.
pub fn by_git<'a>(project: &Utf8Path, paths: &[&'a str], reach: Reach) -> Result<HashSet<&'a str>> {
    let on_disk = |path: &str| project.as_std_path().join(names::to_path(path));
    let mut questions = BTreeMap::<&str, Vec<(&str, &str)>>::new();
    for &path in paths {
        let slashes = path.match_indices('/').map(|(at, _)| at);
        let mut start = 0;
        for end in slashes
            .filter(|&at| has_repository(&on_disk(&path[..at])))
            .chain([path.len()])
        {
            let stretch = match reach {
                Reach::OwnFiles => &path[start..end],
                Reach::AllBelow => &path[start..],
            };
            questions
                .entry(&path[..start])
                .or_default()
                .push((stretch, path));
            start = end + 1;
        }
    }
    let mut ignored = HashSet::new();
    for (top, stretches) in questions {
        let asked = Vec::from_iter(stretches.iter().map(|(stretch, _)| *stretch));
        let covered = git::files::find_ignored(Git::in_dir(on_disk(top)), &asked)?;
        ignored.extend(
            stretches
                .into_iter()
                .filter(|(stretch, _)| covered.contains(stretch))
                .map(|(_, path)| path),
        );
    }
    Ok(ignored)
}
