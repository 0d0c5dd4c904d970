//! Selects the *candidates*, the files that a search reads: those that may match according to the
//! index, and the requested files that are in no index.
//!
//! A *scope* is one file or folder that the user asked to search. A scope that is skipped gets a
//! warning or an error.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::executor::{Candidate, Origin};
use super::lookup::CandidateFiles;
use super::walk::UnlistedFiles;
use super::{FileRules, Scope};
use crate::checkout::{Ignore, is_in_git_folder};
use crate::git::revision::short_id;
use crate::track::ignored::{self, OuterRules};
use crate::track::{CommitFiles, Snapshot};

/// Whether a search reads an ignored file or folder that was requested by name.
#[derive(Clone, Copy, PartialEq)]
pub enum IgnoredFilePolicy {
    ReadIfNamed,
    /// This is the policy for agents, because secrets are kept in ignored files.
    NeverRead,
}

/// The files to read in one project, and the messages about the files that will not be read.
#[derive(Default)]
pub struct FileSelection<'a> {
    pub candidates: Vec<Candidate>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The folder scopes without candidates, which `explain_no_match` checks.
    scopes_without_candidates: Vec<&'a Scope>,
}

impl<'a> FileSelection<'a> {
    /// Selects the files for the `scopes`, which all belong to one project, and sorts the files if
    /// the `rules` ask for that. `provider_ignore` matches the files that the project's provider is
    /// set to ignore.
    pub fn new(
        scopes: &[&'a Scope],
        files: &CandidateFiles,
        provider_ignore: &Ignore,
        policy: IgnoredFilePolicy,
        rules: &FileRules,
    ) -> Result<Self> {
        let mut selection = match &files.commit_files {
            Some(commit_files) => Self::in_commit(scopes, files, commit_files)?,
            None => Self::in_working_tree(scopes, files, provider_ignore, policy, rules)?,
        };
        if let Some(order) = rules.sort_order {
            selection.candidates =
                order.sort(selection.candidates, |candidate| &candidate.display_path);
        }
        Ok(selection)
    }

    /// A commit has no files beside those that git lists.
    fn in_commit(
        scopes: &[&'a Scope],
        files: &CandidateFiles,
        commit_files: &CommitFiles,
    ) -> Result<Self> {
        let mut selection = Self::default();
        let snapshot = &commit_files.snapshot;
        for &scope in scopes {
            let exists = if scope.is_folder {
                scope.path_in_project.is_empty()
                    || !snapshot.paths(&scope.folder_prefix())?.is_empty()
            } else {
                snapshot.contains(&scope.path_in_project)?
            };
            if !exists {
                let commit = short_id(&commit_files.commit);
                let name = scope_name(scope);
                let message = format!("{name}: the commit {commit} has no file to search there");
                selection.errors.push(message);
            } else if scope.is_folder {
                let candidates = folder_candidates(scope, files, &UnlistedFiles::new(scope));
                if candidates.is_empty() && !scope.covers_whole_project() {
                    selection.scopes_without_candidates.push(scope);
                }
                selection.candidates.extend(candidates);
            } else {
                selection.add_named_file(scope);
            }
        }
        Ok(selection)
    }

    fn in_working_tree(
        scopes: &[&'a Scope],
        files: &CandidateFiles,
        provider_ignore: &Ignore,
        policy: IgnoredFilePolicy,
        rules: &FileRules,
    ) -> Result<Self> {
        let mut selection = Self::default();
        let ignored_folders = find_ignored_folders(scopes, provider_ignore)?;
        let refuses_ignored = policy == IgnoredFilePolicy::NeverRead;

        for &scope in scopes {
            if !scope.is_folder {
                if refuses_ignored && is_ignored_file(scope, files, provider_ignore, rules)? {
                    selection.warn_of_ignored_scope(scope);
                } else {
                    selection.add_named_file(scope);
                }
                continue;
            }

            let mut unlisted = find_unlisted_files(scope, files, provider_ignore, rules);
            let is_ignored = ignored_folders.contains(scope.path_in_project.as_str());
            let is_refused = is_ignored && refuses_ignored;
            if is_refused {
                selection.warn_of_ignored_scope(scope);
            } else if is_ignored {
                // The user named this ignored folder, so its files are searched.
                unlisted.add_ignored_scope_folder();
            }

            // Even a refused folder can have candidates, since git may track files in it.
            let candidates = folder_candidates(scope, files, &unlisted);
            // A refused folder has its warning already. A whole, unfiltered project without
            // candidates simply has no match.
            let needs_no_explanation = is_refused || scope.covers_whole_project();
            if candidates.is_empty() && !needs_no_explanation {
                selection.scopes_without_candidates.push(scope);
            }
            selection.candidates.extend(candidates);
            selection.errors.extend(unlisted.errors);
        }
        Ok(selection)
    }

    fn add_named_file(&mut self, scope: &Scope) {
        self.candidates.push(Candidate {
            path: scope.path_in_project.clone(),
            display_path: scope.display_path.clone().into_std_path_buf(),
            origin: Origin::Named,
        });
    }

    fn warn_of_ignored_scope(&mut self, scope: &Scope) {
        self.warnings.push(format!(
            "{} is ignored, and this server reads no ignored file",
            scope_name(scope)
        ));
    }

    /// Returns a message for each scope that had no file to search, for use after a search without
    /// a match. `load_listed_files` returns all the files that git lists, and is called only if
    /// needed. The messages are only hints, so there are none if that list cannot be read.
    pub fn explain_no_match(
        &self,
        load_listed_files: impl FnOnce() -> Option<Snapshot>,
    ) -> Vec<String> {
        if self.scopes_without_candidates.is_empty() {
            return Vec::new();
        }
        let Some(listed_files) = load_listed_files() else {
            return Vec::new();
        };

        let mut messages = Vec::new();
        for scope in &self.scopes_without_candidates {
            let Ok(paths) = listed_files.paths(&scope.folder_prefix()) else {
                continue;
            };
            // A scope that includes files had no candidates only because the index found no match
            // in those files. That needs no message.
            let includes_any_file = paths
                .iter()
                .any(|path| scope.display_path_if_included(path).is_some());
            if includes_any_file {
                continue;
            }

            let cause = if scope.has_globs() {
                "the globs exclude every file; to name a folder, write folder/**"
            } else if scope.has_filter() {
                "the flags that filter files exclude every file"
            } else {
                "git lists no files there"
            };
            messages.push(format!(
                "no files were searched in {}: {cause}",
                scope_name(scope)
            ));
        }
        messages
    }
}

/// Returns the files to read in a folder scope, sorted by path.
fn folder_candidates(
    scope: &Scope,
    files: &CandidateFiles,
    unlisted: &UnlistedFiles,
) -> Vec<Candidate> {
    let listed_paths = scope.paths_in_folder(&files.candidates);
    let mut paths: Vec<(&String, Origin)> =
        Vec::with_capacity(listed_paths.len() + unlisted.paths.len());
    for path in listed_paths {
        paths.push((path, Origin::Listed));
    }
    for path in &unlisted.paths {
        paths.push((path, Origin::Walked));
    }
    // A path that is in both lists keeps `Origin::Listed`: the sort is stable, and `dedup_by_key`
    // keeps the first.
    paths.sort_by_key(|(path, _)| *path);
    paths.dedup_by_key(|(path, _)| *path);

    let mut candidates = Vec::new();
    for (path, origin) in paths {
        if let Some(display_path) = scope.display_path_if_included(path) {
            candidates.push(Candidate {
                path: path.clone(),
                display_path,
                origin,
            });
        }
    }
    candidates
}

/// Finds the files in the scope that are in no index, but are searched all the same: the files of
/// nested repositories, and the files that flags such as `-u` include.
fn find_unlisted_files<'a>(
    scope: &'a Scope,
    files: &CandidateFiles,
    provider_ignore: &Ignore,
    rules: &FileRules,
) -> UnlistedFiles<'a> {
    let mut unlisted = UnlistedFiles::new(scope);
    for folder in &files.nested_repositories {
        unlisted.add_nested_repository(folder);
    }
    if rules.may_include_files_outside_git() {
        unlisted.add_files_included_by_rules(rules, files.listed_files.as_ref());
    }
    // The flags that turn off git's ignore rules turn off the provider's rules too.
    if rules.respects_gitignore {
        unlisted
            .paths
            .retain(|path| !provider_ignore.ignores_file(path));
    }
    unlisted
}

/// Returns whether the file that `scope` names is ignored, which means that it is neither among the
/// files that git lists nor found by `find_unlisted_files`.
fn is_ignored_file(
    scope: &Scope,
    files: &CandidateFiles,
    provider_ignore: &Ignore,
    rules: &FileRules,
) -> Result<bool> {
    let unlisted = find_unlisted_files(scope, files, provider_ignore, rules);
    if unlisted.paths.contains(&scope.path_in_project) {
        return Ok(false);
    }
    let is_listed = match &files.listed_files {
        Some(listed_files) => listed_files.contains(&scope.path_in_project)?,
        // Without the list, the file counts as ignored, so that it is not read.
        None => false,
    };
    Ok(!is_listed)
}

/// Returns the folders of the `scopes` that are in `.git`, or that git or the provider ignores.
fn find_ignored_folders<'a>(
    scopes: &[&'a Scope],
    provider_ignore: &Ignore,
) -> Result<HashSet<&'a str>> {
    let mut folders = BTreeSet::new();
    for &scope in scopes {
        let is_top_of_project = scope.path_in_project.is_empty();
        if scope.is_folder && !is_top_of_project {
            folders.insert(scope.path_in_project.as_str());
        }
    }

    let mut ignored_folders = HashSet::new();
    let mut undecided_folders = Vec::new();
    for folder in folders {
        if is_in_git_folder(folder) || provider_ignore.ignores_folder(folder) {
            ignored_folders.insert(folder);
        } else {
            undecided_folders.push(folder);
        }
    }

    // All the scopes belong to one project.
    let project = &scopes[0].target.project;
    let ignored_by_git = ignored::find_ignored_paths(
        project,
        &undecided_folders,
        OuterRules::StopAtNestedRepository,
    )?;
    ignored_folders.extend(ignored_by_git);
    Ok(ignored_folders)
}

/// Returns the scope's path for use in a message.
fn scope_name(scope: &Scope) -> &str {
    match scope.display_path.as_str() {
        "" => ".",
        path => path,
    }
}
