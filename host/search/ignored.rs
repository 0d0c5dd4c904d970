//! Asks git which paths of a project it ignores, whether or not they exist.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use camino::Utf8Path;

use super::walk::has_repository;
use crate::checkout::names;
use crate::git::{self, Git};

/// A path may pass through nested repositories. Each has its own ignore rules, so each is asked about
/// its own part of the path.
pub fn by_git<'a>(project: &Utf8Path, paths: &[&'a str]) -> Result<HashSet<&'a str>> {
    let on_disk = |path: &str| project.as_std_path().join(names::to_path(path));
    let mut questions = BTreeMap::<&str, Vec<(&str, &str)>>::new();
    for &path in paths {
        let slashes = path.match_indices('/').map(|(at, _)| at);
        let mut start = 0;
        for end in slashes.filter(|&at| has_repository(&on_disk(&path[..at]))).chain([path.len()]) {
            questions.entry(&path[..start]).or_default().push((&path[start..end], path));
            start = end + 1;
        }
    }
    let mut ignored = HashSet::new();
    for (top, stretches) in questions {
        let asked = Vec::from_iter(stretches.iter().map(|(stretch, _)| *stretch));
        let covered = git::files::ignored_among(Git::at(on_disk(top)), &asked)?;
        ignored.extend(stretches.into_iter().filter(|(stretch, _)| covered.contains(stretch)).map(|(_, path)| path));
    }
    Ok(ignored)
}
