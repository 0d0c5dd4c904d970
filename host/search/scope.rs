//! Where to search: which provider answers for a path, and how the files under it are named.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::FileRules;
use super::filter::Filter;
use crate::checkout::names;
use crate::config::Config;
use crate::error::problem;
use crate::git::Repository;
use crate::model::Target;
use crate::paths;
use crate::state::State;
use crate::track::IndexDir;
use crate::track::inventory::Inventory;
use crate::track::location;

pub struct Scope {
    pub target: Target,
    /// Whether the project is the main checkout, standing in for a linked worktree.
    pub(super) uses_main_checkout: bool,
    /// False if it is searched only as one of all the indexed projects.
    pub(super) is_named: bool,
    /// False if every file is read, since the project is not to get an index.
    pub(super) uses_index: bool,
    /// The file or folder, relative to the project. Empty for all of it.
    pub(super) path_in_project: String,
    pub(super) is_folder: bool,
    /// How the file or folder is named in results. Empty for the current folder.
    pub(super) shown_as: Utf8PathBuf,
    /// The projects that have scopes of their own in this search. A clone among them is not searched
    /// again as part of the project around it.
    pub(super) separate_projects: Arc<BTreeSet<Utf8PathBuf>>,
    filter: Arc<Filter>,
}

impl Scope {
    /// The name to show for a path in the project, unless that is out of scope.
    pub(super) fn show(&self, path: &str) -> Option<PathBuf> {
        let rest = match path.strip_prefix(&self.path_in_project)? {
            "" => return Some(self.shown_as.clone().into()),
            rest if self.path_in_project.is_empty() => rest,
            rest => rest.strip_prefix('/')?,
        };
        let shown = self.shown_as.as_std_path().join(names::to_path(rest));
        // `folder/*` stands for whatever an unreadable folder holds, which may well pass.
        let is_unreadable = shown.ends_with("*")
            && !self
                .target
                .project
                .as_std_path()
                .join(names::to_path(path))
                .exists();
        let depth = rest.split('/').count();
        let passes = match is_unreadable {
            true => self.filter.passes(shown.parent()?, depth - 1, true),
            false => self.filter.passes(&shown, depth, false),
        };
        passes.then_some(shown)
    }

    pub(super) fn has_globs(&self) -> bool {
        self.filter.has_globs()
    }

    pub(super) fn has_filter(&self) -> bool {
        !self.filter.is_empty()
    }

    /// Whether the scope leaves out any part of the project.
    pub(super) fn is_narrow(&self) -> bool {
        self.has_filter() || !self.path_in_project.is_empty()
    }

    /// What the paths in this folder start with.
    pub(super) fn prefix(&self) -> String {
        paths::folder_prefix(&self.path_in_project)
    }

    /// The run of the sorted `paths` that lies in this folder.
    pub(super) fn slice<'a>(&self, paths: &'a [String]) -> &'a [String] {
        let prefix = self.prefix();
        let rest = &paths[paths.partition_point(|path| *path < prefix)..];
        &rest[..rest.partition_point(|path| path.starts_with(&prefix))]
    }
}

/// Turns what the user asked for into scopes.
pub struct Resolver<'a> {
    state: &'a State,
    config: &'a Config,
    provider: Option<&'a str>,
    here: &'a Utf8Path,
    around_here: Option<Repository>,
    rules: &'a FileRules,
    filter_from_here: Arc<Filter>,
    /// The checkout and target of each folder seen so far. `xargs` may name thousands of files.
    targets_by_folder: HashMap<Utf8PathBuf, (Repository, Target)>,
}

impl<'a> Resolver<'a> {
    /// The `rules` narrow every scope.
    pub fn new(
        state: &'a State,
        config: &'a Config,
        provider: Option<&'a str>,
        here: &'a Utf8Path,
        rules: &'a FileRules,
    ) -> Result<Self> {
        let (around_here, filter_from_here) =
            (Repository::find(here), Filter::new(rules, here)?.into());
        Ok(Self {
            state,
            config,
            provider,
            here,
            around_here,
            rules,
            filter_from_here,
            targets_by_folder: HashMap::new(),
        })
    }

    /// `path` is as the user typed it, and empty for the current folder.
    pub fn path(&mut self, path: &Utf8Path) -> Result<Scope> {
        let real = paths::resolve_existing(self.here, path)?;
        let is_folder = real.is_dir();
        let folder = real.parent().filter(|_| !is_folder).unwrap_or(&real);
        if !self.targets_by_folder.contains_key(folder) {
            let repository = self.repository_for(folder)?;
            let target = self.target_in(&repository, folder)?;
            self.targets_by_folder
                .insert(folder.into(), (repository, target));
        }
        let (repository, target) = &self.targets_by_folder[folder];
        let uses_main_checkout = !target.project.starts_with(&repository.top);
        let (searched, shown_as) = if uses_main_checkout {
            let in_main = paths::normalize(
                &repository
                    .main_worktree()
                    .top
                    .join(real.strip_prefix(&repository.top)?),
            );
            (in_main.clone(), in_main)
        } else {
            (real, path.into())
        };
        let path_in_project =
            names::to_text(searched.strip_prefix(&target.project)?.as_str().as_bytes());
        Ok(Scope {
            target: target.clone(),
            uses_main_checkout,
            is_named: true,
            uses_index: self
                .config
                .require_provider(&target.provider)?
                .claims(&target.project),
            filter: self.filter_from_here.clone(),
            path_in_project,
            is_folder,
            shown_as,
            separate_projects: Arc::default(),
        })
    }

    /// The checkout whose index is used to search `folder`. When the search starts in an outer checkout,
    /// that one is used for its submodules, and for nested clones that have no index of their own.
    fn repository_for(&self, folder: &Utf8Path) -> Result<Repository> {
        let (own, _) = Repository::find_for_user_path(folder)?;
        let Some(outer) = self
            .around_here
            .as_ref()
            .filter(|outer| own.top != outer.top && own.top.starts_with(&outer.top))
        else {
            return Ok(own);
        };
        let is_submodule = std::iter::successors(own.superproject(), Repository::superproject)
            .any(|above| above.top == outer.top);
        let is_unindexed_clone = || {
            let between = own.top.ancestors().take_while(|dir| *dir != outer.top);
            let is_exact = |target: Target| {
                self.config
                    .provider(&target.provider)
                    .is_some_and(|entry| entry.traits.is_exact_search)
            };
            between
                .filter_map(Repository::open)
                .all(|checkout| checkout.common_dir != outer.common_dir)
                && self.target_in(outer, folder).is_ok_and(is_exact)
                && !self
                    .target_in(&own, folder)
                    .is_ok_and(|target| IndexDir::new(self.state, &target).exists())
        };
        Ok(if is_submodule || is_unindexed_clone() {
            outer.clone()
        } else {
            own
        })
    }

    fn target_in(&self, repository: &Repository, folder: &Utf8Path) -> Result<Target> {
        let config = self.config;
        let Some(name) = self.provider else {
            let entry = config.search_provider(repository, folder);
            return Ok(Target::new(
                &config.project_for(entry, repository, folder),
                &entry.name,
            ));
        };
        let entry = config.require_provider(name)?;
        entry.target_in(&config.project_for(entry, repository, folder))
    }

    /// Every indexed project: those of the provider, if one was named. A project that cannot be searched
    /// gives an error in its place.
    pub fn all(&self) -> Result<Vec<Result<Scope>>> {
        let named = self
            .provider
            .map(|name| self.config.require_provider(name))
            .transpose()?;
        self.state.prepare()?;
        let Inventory {
            targets: stored,
            unidentified_dirs: nameless,
        } = Inventory::load(self.state)?;
        let mut targets = BTreeSet::new();
        let mut unmounted = BTreeSet::new();
        for target in stored {
            let Some(entry) = self.config.provider(&target.provider) else {
                continue;
            };
            if named.is_some_and(|named| named.name != entry.name) {
                continue;
            }
            if !target.project.is_dir() {
                let last_seen = IndexDir::new(self.state, &target)
                    .load_record()?
                    .and_then(|record| record.location);
                if !location::is_deleted(&target.project, last_seen) {
                    unmounted.insert(target.project);
                }
            } else if entry.claims(&target.project)
                && let Some(repository) = Repository::find(&target.project)
            {
                targets.insert(self.target_in(&repository, &target.project)?);
            }
        }
        let mut targets = Vec::from_iter(targets);
        let indexed = Arc::new(BTreeSet::from_iter(
            targets.iter().map(|target| target.project.clone()),
        ));
        let outer = |project: &Utf8Path| Repository::open(project)?.superproject();
        targets.retain(|target| {
            outer(&target.project).is_none_or(|outer| !indexed.contains(&outer.top))
        });
        let whole = |target: Target| {
            let below_here = target.project.strip_prefix(self.here).ok();
            let (shown_as, filter) = match below_here {
                Some(below_here) => (below_here, self.filter_from_here.clone()),
                None => (
                    target.project.as_path(),
                    Filter::new(self.rules, &target.project)?.into(),
                ),
            };
            Ok(Scope {
                shown_as: shown_as.into(),
                filter,
                uses_main_checkout: false,
                is_named: false,
                uses_index: IndexDir::new(self.state, &target).exists(),
                path_in_project: String::new(),
                is_folder: true,
                separate_projects: indexed.clone(),
                target,
            })
        };
        let damaged = |dir| {
            let remedy = "run `codeindex-sync sync` in the project that it is named after, or delete that folder";
            Err(problem(
                format!("the index in {dir} is damaged, and its project was not searched"),
                remedy,
            ))
        };
        let missing = |project| {
            let remedy = "mount its volume, or drop its index with `codeindex-sync cleanup`";
            Err(problem(
                format!("{project} is missing, and was not searched"),
                remedy,
            ))
        };
        let mut scopes = Vec::from_iter(targets.into_iter().map(whole));
        scopes.extend(nameless.into_iter().map(damaged));
        scopes.extend(unmounted.into_iter().map(missing));
        Ok(scopes)
    }
}
