//! Finds the files of a workspace that are in no repository, as ripgrep's walker does.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use ignore::{DirEntry, WalkBuilder};

use super::executor::{Candidate, Origin};
use super::filter::is_hidden;
use super::walk::{self, may_hide_files};
use super::{FileRules, Scope};
use crate::app::{App, Audience};
use crate::checkout::names;
use crate::gap::{Gap, GapCause};
use crate::workspace;

/// The paths of the `candidates` are relative to the project of the scope's target.
#[derive(Default)]
pub struct LooseFiles {
    pub candidates: Vec<Candidate>,
    pub errors: Vec<String>,
    pub gaps: Vec<Gap>,
}

impl LooseFiles {
    pub fn find(app: &App, scope: &Scope, rules: &FileRules) -> Result<Self> {
        let root = &scope.target.project;
        let mut found = Self::default();
        if !scope.is_folder && matches!(app.audience, Audience::User) {
            found.add_candidate(scope, scope.path_in_project.clone());
            return Ok(found);
        }

        let repository_folders = Arc::clone(&scope.separate_projects);
        let (skipped_sender, skipped_receiver) = mpsc::channel();
        // An agent's walk starts at the top, so that naming a path cannot get past an ignore rule.
        let walk_start = match &app.audience {
            Audience::Agent(start_dir) => start_dir,
            Audience::User => root,
        };
        let mut walker = new_walker(app, walk_start, rules);
        if let Audience::Agent(_) = app.audience {
            let scope_path = root
                .as_std_path()
                .join(names::to_path(&scope.path_in_project));
            walker.filter_entry(move |entry| {
                let path = entry.path();
                let is_in_scope = path.starts_with(&scope_path);
                if is_among(entry, &repository_folders) || is_hidden(entry.path()) {
                    return false;
                }
                if is_in_scope && is_checkout(entry) {
                    // Sending cannot fail, since the receiver outlives the walk.
                    let _ = skipped_sender.send(path.to_owned());
                }
                (is_in_scope || scope_path.starts_with(path)) && is_open_to_agent(entry)
            });
        } else {
            walker.filter_entry(move |entry| {
                entry.file_name() != ".git" && !is_among(entry, &repository_folders)
            });
        }

        let entry = app.config.require_provider(&scope.target.provider)?;
        let provider_ignore = entry.ignored_files(walk_start, app.state.dir())?;
        for result in walker.build() {
            match result {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    let is_ignored = provider_ignore
                        .ignores_file(&names::relative_text(walk_start, entry.path()));
                    if !is_ignored || !rules.respects_gitignore {
                        found.add_candidate(scope, names::relative_text(root, entry.path()));
                    }
                }
                Err(error) if may_hide_files(&error) => found.errors.push(error.to_string()),
                Ok(_) | Err(_) => {}
            }
        }

        for folder in skipped_receiver.try_iter() {
            let cause = GapCause::repositories(
                "a repository where none is looked for, such as a dependency folder",
            );
            Gap::new(root, vec![names::relative_text(root, &folder)], cause)
                .merge_into(&mut found.gaps);
        }
        Ok(found)
    }

    fn add_candidate(&mut self, scope: &Scope, path: String) {
        if let Some(display_path) = scope.display_path_if_included(&path) {
            let origin = if scope.is_folder {
                Origin::Walked
            } else {
                Origin::Named
            };
            self.candidates.push(Candidate {
                path,
                display_path,
                origin,
            });
        }
    }
}

/// Returns those of the absolute `paths` that an agent started in `start_dir` may know of: the ones that its
/// search would reach. None of them is hidden, ignored, or in a repository.
pub fn paths_open_to_agent(app: &App, start_dir: &Utf8Path, paths: &[PathBuf]) -> HashSet<PathBuf> {
    let mut open_paths = HashSet::new();
    let entry = app.config.first_search_provider();
    let Ok(provider_ignore) = entry.ignored_files(start_dir, app.state.dir()) else {
        return open_paths;
    };

    let mut paths_and_parents = HashSet::new();
    for path in paths {
        paths_and_parents.extend(path.ancestors().map(Path::to_owned));
    }
    let mut walker = new_walker(app, start_dir, &FileRules::default());
    walker.filter_entry(move |entry| {
        paths_and_parents.contains(entry.path()) && is_open_to_agent(entry)
    });
    for entry in walker.build().flatten() {
        let path = names::relative_text(start_dir, entry.path());
        let is_ignored = if is_folder(&entry) {
            entry.depth() > 0 && provider_ignore.ignores_folder(&path)
        } else {
            provider_ignore.ignores_file(&path)
        };
        if !is_ignored {
            open_paths.insert(entry.into_path());
        }
    }
    open_paths
}

/// Removes the hidden and ignored paths from gaps about files in no repository, since an agent must not learn
/// their names. A user at the shell gets the gaps unchanged.
pub fn without_paths_closed_to_agent(app: &App, loose_gaps: &[Gap]) -> Vec<Gap> {
    let mut gaps = loose_gaps.to_vec();
    let Audience::Agent(start_dir) = &app.audience else {
        return gaps;
    };
    for gap in &mut gaps {
        let absolute_path = |path: &String| gap.project.as_std_path().join(names::to_path(path));
        let all_paths: Vec<PathBuf> = gap.paths.iter().map(absolute_path).collect();
        let open_paths = paths_open_to_agent(app, start_dir, &all_paths);
        gap.paths
            .retain(|path| open_paths.contains(&absolute_path(path)));
    }
    gaps.retain(|gap| !gap.paths.is_empty());
    gaps
}

/// Like `without_paths_closed_to_agent`, for a workspace's gaps about repositories. An agent may know of any
/// repository there, but an unreadable folder may be a plain one that is ignored.
pub fn without_folders_closed_to_agent(app: &App, repository_gaps: &[Gap]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for gap in repository_gaps {
        if gap.cause == GapCause::unreadable_folders() {
            gaps.extend(without_paths_closed_to_agent(
                app,
                std::slice::from_ref(gap),
            ));
        } else {
            gaps.push(gap.clone());
        }
    }
    gaps
}

fn new_walker(app: &App, start: &Utf8Path, rules: &FileRules) -> WalkBuilder {
    let mut walk_rules = walk::rules_for_walker(rules);
    // Here nothing but `.ignore` files can do the work of git's rules.
    walk_rules.respects_dot_ignore = rules.respects_gitignore;
    if let Audience::Agent(_) = app.audience {
        // A folder that was unpacked from an archive has its `.gitignore`, but no repository.
        walk_rules.requires_git = false;
    }
    let (mut walker, _ignore_file_errors) = walk_rules.walk_builder(start.as_std_path());
    walker.add(start);
    walker
}

fn is_open_to_agent(entry: &DirEntry) -> bool {
    let is_bare = is_folder(entry) && workspace::is_bare_repository(entry.path());
    !is_hidden(entry.path()) && !is_checkout(entry) && !is_bare
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Returns whether the entry is a checkout, even a broken one.
fn is_checkout(entry: &DirEntry) -> bool {
    is_folder(entry) && entry.path().join(".git").symlink_metadata().is_ok()
}

fn is_among(entry: &DirEntry, folders: &BTreeSet<Utf8PathBuf>) -> bool {
    Utf8Path::from_path(entry.path()).is_some_and(|path| folders.contains(path))
}
