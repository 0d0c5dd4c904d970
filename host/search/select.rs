//! Decides which files a search reads: the index's candidates, and all that was asked for and is
//! in no index. Whatever it leaves out of that, it names.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use camino::Utf8Path;

use super::Scope;
use super::check::{Candidate, Origin};
use super::lookup::Files;
use super::walk::Walked;
use crate::checkout::{Ignore, Snapshot, is_in_git_folder};
use crate::git::{self, Git};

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
    /// The folders that gave no candidate.
    barren: Vec<&'a Scope>,
}

impl<'a> Selection<'a> {
    /// All of the `scopes` are in one project, and `ignore` is its provider's.
    pub fn of(scopes: &[&'a Scope], files: &Files, ignore: &Ignore, policy: IgnoredFiles) -> Result<Self> {
        let mut selection = Self::default();
        let ignored_folders = ignored_folders(scopes, ignore)?;
        for scope in scopes {
            let below = scope.below.as_str();
            let mut walked = Walked::default();
            if scope.is_folder || policy == IgnoredFiles::NeverRead {
                let overlaps = |nested: &&String| {
                    Utf8Path::new(below).starts_with(nested) || Utf8Path::new(nested).starts_with(below)
                };
                files.nested.iter().filter(overlaps).for_each(|nested| walked.add(scope, nested));
                walked.files.retain(|path| !ignore.covers_file(path));
            }
            let is_shown = || {
                walked.files.iter().any(|path| path == below)
                    || files.all.as_ref().is_some_and(|all| all.get(below).is_some())
            };
            let is_ignored = if scope.is_folder {
                ignored_folders.contains(below)
            } else {
                policy == IgnoredFiles::NeverRead && !is_shown()
            };
            match (is_ignored, policy) {
                (true, IgnoredFiles::NeverRead) => {
                    selection
                        .warnings
                        .push(format!("{} is ignored, and this server reads no ignored file", name_of(scope)));
                }
                (true, IgnoredFiles::ReadIfNamed) => walked.add(scope, below),
                (false, _) => {}
            }
            if scope.is_folder {
                selection.add_folder(scope, files, walked, is_ignored && policy == IgnoredFiles::NeverRead);
            } else if !is_ignored {
                let (path, shown) = (scope.below.clone(), scope.shown_as.clone().into());
                selection.candidates.push(Candidate { path, shown, origin: Origin::Named });
            }
        }
        Ok(selection)
    }

    fn add_folder(&mut self, scope: &'a Scope, files: &Files, walked: Walked, is_explained: bool) {
        let listed = scope.slice(&files.candidates, String::as_str).iter().map(|path| (path, Origin::Listed));
        let mut paths: Vec<_> = listed.chain(walked.files.iter().map(|path| (path, Origin::Walked))).collect();
        paths.sort_by_key(|(path, _)| *path);
        paths.dedup_by_key(|(path, _)| *path);
        let candidate =
            |(path, origin): (&String, _)| Some(Candidate { shown: scope.show(path)?, path: path.clone(), origin });
        let before = self.candidates.len();
        self.candidates.extend(paths.into_iter().filter_map(candidate));
        if self.candidates.len() == before && scope.is_narrow() && !is_explained {
            self.barren.push(scope);
        }
        self.errors.extend(walked.errors);
    }

    /// For a search without a match: says where that is because there was no file to search.
    pub fn explain_no_match(&mut self, all_files: impl FnOnce() -> Option<std::sync::Arc<Snapshot>>) {
        let Some(all) = Some(all_files).filter(|_| !self.barren.is_empty()).and_then(|load| load()) else { return };
        for scope in &self.barren {
            if scope.slice(&all.files, |file| &file.path).iter().any(|file| scope.show(&file.path).is_some()) {
                continue;
            }
            let cause = match scope.has_globs() {
                true => "the globs let none through; to name a folder, write folder/**",
                false => "it holds none that is not ignored",
            };
            // Like ripgrep, which fails only if no path was named.
            let is_error = scope.has_globs() && scope.shown_as == "";
            let list = if is_error { &mut self.errors } else { &mut self.warnings };
            list.push(format!("no files were searched in {}: {cause}", name_of(scope)));
        }
    }
}

fn name_of(scope: &Scope) -> &str {
    if scope.shown_as == "" { "." } else { scope.shown_as.as_str() }
}

/// The folders among the scopes whose files git does not list, or the provider does not get.
fn ignored_folders<'a>(scopes: &[&'a Scope], ignore: &Ignore) -> Result<HashSet<&'a str>> {
    let named = scopes.iter().filter(|scope| scope.is_folder && !scope.below.is_empty());
    let folders: BTreeSet<_> = named.map(|scope| scope.below.as_str()).collect();
    let (mut ignored, unknown): (Vec<_>, Vec<_>) =
        folders.into_iter().partition(|folder| is_in_git_folder(folder) || ignore.covers_folder(folder));
    if !unknown.is_empty() {
        ignored.extend(git::files::ignored_among(Git::at(&scopes[0].target.project), &unknown)?);
    }
    Ok(ignored.into_iter().collect())
}
