//! Decides which files a search reads: the index's candidates, and the requested files that are in no
//! index. A requested path that it skips gets a warning or an error.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::check::{Candidate, Origin};
use super::ignored::{self, Reach};
use super::lookup::Files;
use super::walk::Walked;
use super::{FileRules, Scope};
use crate::checkout::{Ignore, is_in_git_folder};
use crate::track::Snapshot;

/// What becomes of a path that is named, but ignored.
#[derive(Clone, Copy, PartialEq)]
pub enum IgnoredFiles {
    ReadIfNamed,
    /// For an agent: ignored files are where secrets are kept.
    NeverRead,
}

#[derive(Default)]
pub struct Selection<'a> {
    pub candidates: Vec<Candidate>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The folder scopes that gave no candidate.
    without_candidates: Vec<&'a Scope>,
}

impl<'a> Selection<'a> {
    /// All of the `scopes` are in one project, and `ignore` is its provider's.
    pub fn of(
        scopes: &[&'a Scope],
        files: &Files,
        ignore: &Ignore,
        policy: IgnoredFiles,
        rules: &FileRules,
    ) -> Result<Self> {
        let mut selection = Self::default();
        let ignored_folders = ignored_folders(scopes, ignore)?;
        for scope in scopes {
            let path_in_project = scope.path_in_project.as_str();
            let mut walked = Walked::new(scope);
            if scope.is_folder || policy == IgnoredFiles::NeverRead {
                files
                    .nested
                    .iter()
                    .for_each(|nested| walked.add_nested(nested));
                if rules.reach_beyond_git() {
                    walked.add_beyond_git(rules, files.all.as_ref());
                }
                walked
                    .files
                    .retain(|path| !(rules.heeds_gitignore && ignore.ignores_file(path)));
            }
            let is_shown = || match &files.all {
                _ if walked.files.iter().any(|path| path == path_in_project) => Ok(true),
                Some(all) => all.contains(path_in_project),
                None => Ok(false),
            };
            let is_ignored = if scope.is_folder {
                ignored_folders.contains(path_in_project)
            } else {
                policy == IgnoredFiles::NeverRead && !is_shown()?
            };
            match (is_ignored, policy) {
                (true, IgnoredFiles::NeverRead) => {
                    selection.warnings.push(format!(
                        "{} is ignored, and this server reads no ignored file",
                        name_of(scope)
                    ));
                }
                (true, IgnoredFiles::ReadIfNamed) => walked.add_ignored(),
                (false, _) => {}
            }
            if scope.is_folder {
                selection.add_folder(
                    scope,
                    files,
                    walked,
                    is_ignored && policy == IgnoredFiles::NeverRead,
                );
            } else if !is_ignored {
                let (path, shown) = (scope.path_in_project.clone(), scope.shown_as.clone().into());
                selection.candidates.push(Candidate {
                    path,
                    shown,
                    origin: Origin::Named,
                });
            }
        }
        if let Some(order) = rules.order {
            selection.candidates = order.sort(selection.candidates, |candidate| &candidate.shown);
        }
        Ok(selection)
    }

    fn add_folder(&mut self, scope: &'a Scope, files: &Files, walked: Walked, is_explained: bool) {
        let listed = scope
            .slice(&files.candidates)
            .iter()
            .map(|path| (path, Origin::Listed));
        let mut paths: Vec<_> = listed
            .chain(walked.files.iter().map(|path| (path, Origin::Walked)))
            .collect();
        paths.sort_by_key(|(path, _)| *path);
        paths.dedup_by_key(|(path, _)| *path);
        let candidate = |(path, origin): (&String, _)| {
            Some(Candidate {
                shown: scope.show(path)?,
                path: path.clone(),
                origin,
            })
        };
        let before = self.candidates.len();
        self.candidates
            .extend(paths.into_iter().filter_map(candidate));
        if self.candidates.len() == before && scope.is_narrow() && !is_explained {
            self.without_candidates.push(scope);
        }
        self.errors.extend(walked.errors);
    }

    /// After a search without a match, names each scope that had no file to search, and says why.
    pub fn explain_no_match(&self, all_files: impl FnOnce() -> Option<Snapshot>) -> Vec<String> {
        let all = if self.without_candidates.is_empty() {
            None
        } else {
            all_files()
        };
        let explain = |scope: &&Scope| {
            let mut paths = all.as_ref()?.paths(&scope.prefix()).ok()?.into_iter();
            let cause = match (scope.has_globs(), scope.has_filter()) {
                (true, _) => "the globs let none through; to name a folder, write folder/**",
                (false, true) => "the flags that choose files let none through",
                (false, false) => "git shows none there",
            };
            let is_empty = paths.all(|path| scope.show(&path).is_none());
            is_empty.then(|| format!("no files were searched in {}: {cause}", name_of(scope)))
        };
        self.without_candidates.iter().filter_map(explain).collect()
    }
}

fn name_of(scope: &Scope) -> &str {
    if scope.shown_as == "" {
        "."
    } else {
        scope.shown_as.as_str()
    }
}

/// The folders among the scopes whose files git does not list, or the provider does not get.
fn ignored_folders<'a>(scopes: &[&'a Scope], ignore: &Ignore) -> Result<HashSet<&'a str>> {
    let named = scopes
        .iter()
        .filter(|scope| scope.is_folder && !scope.path_in_project.is_empty());
    let folders: BTreeSet<_> = named.map(|scope| scope.path_in_project.as_str()).collect();
    let (known, unknown): (Vec<_>, Vec<_>) = folders
        .into_iter()
        .partition(|folder| is_in_git_folder(folder) || ignore.ignores_folder(folder));
    Ok(
        ignored::by_git(&scopes[0].target.project, &unknown, Reach::OwnFiles)?
            .into_iter()
            .chain(known)
            .collect(),
    )
}
