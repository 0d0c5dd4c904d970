//! Decides where to search: which provider's index covers each requested path.
//!
//! A *project* is a folder that is indexed: a git checkout, or a subfolder of one. A [`Target`] is
//! a project together with the provider that indexes it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};

use super::FileRules;
use super::filter::FileFilter;
use super::scope::{RequestedScope, Scope, WorkspaceScope};
use crate::checkout::names;
use crate::config::Config;
use crate::error::problem;
use crate::gap::Gap;
use crate::git::objects::ObjectStore;
use crate::git::revision::find_commit;
use crate::git::{Repository, spelling};
use crate::model::Target;
use crate::paths;
use crate::state::State;
use crate::track::inventory::Inventory;
use crate::track::{IndexDir, location};
use crate::workspace::{self, Workspace};

/// Turns the paths that the user asked for into scopes.
pub struct ScopeResolver<'a> {
    /// The argument of `--rev`. If it is set, paths are looked up in that commit, and need not exist on disk.
    pub revision: Option<&'a str>,
    state: &'a State,
    config: &'a Config,
    /// The provider that the user chose. With `None`, the config chooses one for each project.
    provider_name: Option<&'a str>,
    current_dir: &'a Utf8Path,
    /// The checkout that contains `current_dir`, if there is one.
    current_checkout: Option<Repository>,
    rules: &'a FileRules,
    /// The `rules`, compiled relative to `current_dir`.
    current_dir_filter: Arc<FileFilter>,
    /// Caches the checkout and target of each folder, since `xargs` may pass thousands of files.
    targets_by_folder: HashMap<Utf8PathBuf, (Repository, Target)>,
    has_made_scope: bool,
}

impl<'a> ScopeResolver<'a> {
    /// Creates a resolver whose scopes are all filtered by the `rules`.
    pub fn new(
        state: &'a State,
        config: &'a Config,
        provider_name: Option<&'a str>,
        current_dir: &'a Utf8Path,
        rules: &'a FileRules,
    ) -> Result<Self> {
        let current_checkout = workspace::find_checkout(current_dir);
        let current_dir_filter = Arc::new(FileFilter::new(rules, current_dir)?);
        Ok(Self {
            revision: None,
            state,
            config,
            provider_name,
            current_dir,
            current_checkout,
            rules,
            current_dir_filter,
            targets_by_folder: HashMap::new(),
            has_made_scope: false,
        })
    }

    /// Returns the scope for a path as the user typed it. The empty path means the current folder.
    pub fn resolve_path(&mut self, typed_path: &Utf8Path) -> Result<RequestedScope> {
        let real_path = paths::resolve_symlinks(&self.current_dir.join(typed_path));
        let folder = paths::nearest_folder(&real_path);
        if self.targets_by_folder.contains_key(folder) || workspace::find_checkout(folder).is_some()
        {
            let scope = self.resolve_path_in_checkout(typed_path)?;
            return Ok(RequestedScope::InProject(scope));
        }
        let workspace = self.resolve_workspace(typed_path)?;
        Ok(RequestedScope::Workspace(workspace))
    }

    fn resolve_workspace(&mut self, typed_path: &Utf8Path) -> Result<WorkspaceScope> {
        let real_path = paths::resolve_existing(self.current_dir, typed_path)?;
        let is_folder = real_path.is_dir();
        let mut found = Workspace::default();
        if is_folder {
            found = Workspace::find(&real_path)?;
        } else {
            found.root = real_path.parent().unwrap_or(&real_path).into();
        }

        let mut scope = WorkspaceScope {
            repositories: Vec::new(),
            loose_files: None,
            repository_gaps: found.repository_gaps(),
            loose_gaps: Vec::new(),
        };
        let mut first_failure = None;
        for checkout in &found.checkouts {
            match self.scope_for_found_checkout(typed_path, &found.root, checkout) {
                Ok(repository) => scope.repositories.push(repository),
                Err(failure) => {
                    Gap::for_failed_repository(&checkout.top, &failure)
                        .merge_into(&mut scope.repository_gaps);
                    first_failure.get_or_insert(failure);
                }
            }
        }

        // A file in no repository has no commits, and only an exact search reads files itself.
        let entry = match self.provider_name {
            Some(name) => self.config.require_provider(name)?,
            None => self.config.first_search_provider(),
        };
        if self.revision.is_some() || !entry.is_exact_search {
            if scope.repositories.is_empty() {
                return Err(
                    first_failure.unwrap_or_else(|| workspace::no_repository_error(&real_path))
                );
            }
            scope.loose_gaps = found.loose_gaps();
            return Ok(scope);
        }

        let path_in_root = real_path.strip_prefix(&found.root)?;
        scope.loose_files = Some(Scope {
            target: Target::new(&found.root, &entry.name),
            uses_main_checkout: false,
            is_project_named: true,
            uses_index: false,
            path_in_project: names::to_text(path_in_root.as_str().as_bytes()),
            is_folder,
            commit: None,
            display_path: typed_path.into(),
            separate_projects: Arc::new(found.repository_folders()),
            depth: 0,
            filter: Arc::clone(&self.current_dir_filter),
        });
        Ok(scope)
    }

    /// Returns the scope that covers all of `checkout`, one of a workspace's repositories. `root` is the
    /// workspace's real path. `typed_root` is how the user spelled it, which is how the results must spell it.
    fn scope_for_found_checkout(
        &self,
        typed_root: &Utf8Path,
        root: &Utf8Path,
        checkout: &Repository,
    ) -> Result<Scope> {
        let target = self.choose_target(checkout, &checkout.top)?;
        if target.project != checkout.top {
            bail!("{} does not index linked worktrees", target.provider);
        }
        let mut commit = None;
        if let Some(revision) = self.revision {
            commit = Some(find_commit(checkout, revision)?.id);
        }

        let path_in_root = checkout.top.strip_prefix(root)?;
        let entry = self.config.require_provider(&target.provider)?;
        Ok(Scope {
            uses_index: entry.claims(&target.project),
            target,
            uses_main_checkout: false,
            is_project_named: false,
            path_in_project: String::new(),
            is_folder: true,
            commit,
            display_path: typed_root.join(path_in_root),
            separate_projects: Arc::default(),
            depth: path_in_root.components().count(),
            filter: Arc::clone(&self.current_dir_filter),
        })
    }

    fn resolve_path_in_checkout(&mut self, typed_path: &Utf8Path) -> Result<Scope> {
        let Some(revision) = self.revision else {
            let real_path = paths::resolve_existing(self.current_dir, typed_path)?;
            let is_folder = real_path.is_dir();
            let folder = if is_folder {
                real_path.as_path()
            } else {
                real_path.parent().unwrap_or(real_path.as_path())
            };
            return self.new_scope(typed_path, &real_path, folder, is_folder);
        };

        let (real_path, folder) = paths::resolve_possibly_missing(self.current_dir, typed_path)?;
        let checkout = self.choose_checkout(&folder)?;
        let commit = find_commit(&checkout, revision)?.id;
        let path_in_checkout = real_path.strip_prefix(&checkout.top)?;
        let listed_path = spelling::as_listed(&checkout.top, path_in_checkout);
        let name = format!("{commit}:{listed_path}");
        let is_folder = match ObjectStore::new(&checkout.top).open(name.as_bytes())? {
            Some(object) => object.kind == "tree",
            // The path may be in a submodule. If the commit lacks it, the search says so.
            None => real_path.is_dir(),
        };
        let mut scope = self.new_scope(typed_path, &real_path, &folder, is_folder)?;
        scope.commit = Some(commit);
        Ok(scope)
    }

    /// `folder` is the innermost folder on disk at or above `real_path`.
    fn new_scope(
        &mut self,
        typed_path: &Utf8Path,
        real_path: &Utf8Path,
        folder: &Utf8Path,
        is_folder: bool,
    ) -> Result<Scope> {
        if !self.targets_by_folder.contains_key(folder) {
            let checkout = self.choose_checkout(folder)?;
            let target = self.choose_target(&checkout, folder)?;
            self.targets_by_folder
                .insert(folder.into(), (checkout, target));
        }
        let (checkout, target) = &self.targets_by_folder[folder];

        let is_project_in_checkout = target.project.starts_with(&checkout.top);
        // The project is elsewhere only for a linked worktree that uses the main checkout's index.
        // The same path in the main checkout is then searched and displayed.
        let uses_main_checkout = !is_project_in_checkout;
        let searched_path = if uses_main_checkout {
            let path_in_checkout = real_path.strip_prefix(&checkout.top)?;
            paths::normalize(&checkout.main_worktree().top.join(path_in_checkout))
        } else {
            real_path.to_path_buf()
        };
        let display_path = if uses_main_checkout {
            searched_path.clone()
        } else {
            typed_path.to_path_buf()
        };

        let mut path_in_project = searched_path.strip_prefix(&target.project)?.to_owned();
        // Respelling may run git, which is too slow for a list from `xargs`. Such files are read as typed.
        let is_further_file = !is_folder && self.has_made_scope;
        if !is_further_file || self.revision.is_some() {
            path_in_project = spelling::as_listed(&target.project, &path_in_project);
        }
        self.has_made_scope = true;
        let entry = self.config.require_provider(&target.provider)?;
        Ok(Scope {
            target: target.clone(),
            uses_main_checkout,
            is_project_named: true,
            // `choose_target` returns a target even if no provider claims (accepts) the project.
            // Such a project is searched without an index.
            uses_index: entry.claims(&target.project),
            path_in_project: names::to_text(path_in_project.as_str().as_bytes()),
            is_folder,
            commit: None,
            display_path,
            separate_projects: Arc::default(),
            depth: 0,
            filter: Arc::clone(&self.current_dir_filter),
        })
    }

    /// Returns the checkout whose index is used to search `folder`.
    ///
    /// This is normally the innermost checkout that contains the folder. But the current checkout
    /// is used for its own submodules, and for the clones nested in it that have no index of their
    /// own.
    fn choose_checkout(&self, folder: &Utf8Path) -> Result<Repository> {
        let (innermost, _real_folder) = Repository::find_for_user_path(folder)?;
        let Some(current) = &self.current_checkout else {
            return Ok(innermost);
        };
        let is_nested = innermost.top != current.top && innermost.top.starts_with(&current.top);
        if !is_nested {
            return Ok(innermost);
        }

        if innermost.is_submodule_of(current)
            || (self.revision.is_none() && self.is_searched_as_part_of(&innermost, current, folder))
        {
            Ok(current.clone())
        } else {
            Ok(innermost)
        }
    }

    /// Returns whether `folder`, which is in the nested `clone`, is searched as part of `outer`.
    /// That requires that the clone has no index of its own, and that the provider of `outer` is an
    /// *exact search*: a provider whose results are the same as from reading every file.
    fn is_searched_as_part_of(
        &self,
        clone: &Repository,
        outer: &Repository,
        folder: &Utf8Path,
    ) -> bool {
        // A search of `outer` skips other worktrees of the same repository, and everything in them.
        let is_in_worktree_of_outer = clone
            .top
            .ancestors()
            .take_while(|dir| *dir != outer.top)
            .filter_map(Repository::open)
            .any(|checkout| checkout.common_dir == outer.common_dir);
        if is_in_worktree_of_outer {
            return false;
        }

        // If no provider can search `outer`, the clone is searched on its own.
        let Ok(outer_target) = self.choose_target(outer, folder) else {
            return false;
        };
        let Some(outer_entry) = self.config.provider(&outer_target.provider) else {
            return false;
        };
        if !outer_entry.is_exact_search {
            return false;
        }

        let clone_has_index = self
            .choose_target(clone, folder)
            .is_ok_and(|target| IndexDir::new(self.state, &target).exists());
        !clone_has_index
    }

    /// Returns the target whose index is used to search `folder` in `checkout`. Fails if the user
    /// chose a provider that is unknown, or does not accept the project.
    fn choose_target(&self, checkout: &Repository, folder: &Utf8Path) -> Result<Target> {
        match self.provider_name {
            Some(name) => {
                let entry = self.config.require_provider(name)?;
                let project = self.config.project_for(entry, checkout, folder);
                entry.target_in(&project)
            }
            None => {
                let entry = self.config.search_provider(checkout, folder);
                let project = self.config.project_for(entry, checkout, folder);
                Ok(Target::new(&project, &entry.name))
            }
        }
    }

    /// Returns a scope for each indexed project, or an error for each one that cannot be searched.
    /// If the user chose a provider, only that provider's projects count.
    pub fn resolve_indexed_projects(&self) -> Result<Vec<Result<Scope>>> {
        let indexed = self.find_indexed_projects()?;
        let all_projects: BTreeSet<Utf8PathBuf> = indexed
            .targets
            .iter()
            .map(|target| target.project.clone())
            .collect();
        let all_projects = Arc::new(all_projects);

        let mut scopes = Vec::new();
        for target in indexed.targets {
            // A submodule is searched as part of its superproject, if that is indexed too.
            if let Some(checkout) = Repository::open(&target.project)
                && let Some(superproject) = checkout.superproject()
                && all_projects.contains(&superproject.top)
            {
                continue;
            }
            scopes.push(self.scope_for_indexed_project(target, &all_projects));
        }
        for dir in indexed.damaged_index_dirs {
            scopes.push(Err(problem(
                format!("the index in {dir} is damaged, and its project was not searched"),
                "run `codeindex-sync sync` in the project that the folder is named after, \
                 or delete the folder",
            )));
        }
        for project in indexed.unmounted_projects {
            scopes.push(Err(problem(
                format!("{project} is missing, and was not searched"),
                "mount its volume, or drop its index with `codeindex-sync cleanup`",
            )));
        }
        Ok(scopes)
    }

    /// Lists the indexes in the state folder, and finds the target to search for each of their
    /// projects.
    fn find_indexed_projects(&self) -> Result<IndexedProjects> {
        let chosen_entry = match self.provider_name {
            Some(name) => Some(self.config.require_provider(name)?),
            None => None,
        };
        self.state.prepare()?;
        let inventory = Inventory::load(self.state)?;

        let mut targets = BTreeSet::new();
        let mut unmounted_projects = BTreeSet::new();
        for target in inventory.targets {
            let Some(entry) = self.config.provider(&target.provider) else {
                // The index belongs to a provider that is not in the config any more.
                continue;
            };
            if let Some(chosen_entry) = chosen_entry
                && chosen_entry.name != entry.name
            {
                continue;
            }

            if !target.project.is_dir() {
                // A deleted project is skipped silently, but an unmounted one is reported.
                let record = IndexDir::new(self.state, &target).load_record()?;
                let last_location = record.and_then(|record| record.location);
                if !location::is_deleted(&target.project, last_location) {
                    unmounted_projects.insert(target.project);
                }
                continue;
            }

            // Skip an index that is left over: its provider has stopped accepting the project, or
            // the folder has stopped being part of a checkout.
            if !entry.claims(&target.project) {
                continue;
            }
            let Some(checkout) = Repository::find(&target.project) else {
                continue;
            };
            // The provider that searches the project may not be the one that has this index.
            targets.insert(self.choose_target(&checkout, &target.project)?);
        }

        Ok(IndexedProjects {
            targets,
            damaged_index_dirs: inventory.unidentified_dirs,
            unmounted_projects,
        })
    }

    /// Returns the scope that covers the target's whole project, in a search of `all_projects`.
    fn scope_for_indexed_project(
        &self,
        target: Target,
        all_projects: &Arc<BTreeSet<Utf8PathBuf>>,
    ) -> Result<Scope> {
        // For a project under the current folder, results and globs are relative to that folder.
        // Any other project has absolute paths in the results, and globs are relative to the
        // project.
        let relative_path = target.project.strip_prefix(self.current_dir).ok();
        let display_path = relative_path.unwrap_or(&target.project).to_path_buf();
        let filter = if relative_path.is_some() {
            Arc::clone(&self.current_dir_filter)
        } else {
            Arc::new(FileFilter::new(self.rules, &target.project)?)
        };

        // The project may be indexed only by another provider. A search of all projects then reads
        // its files, and builds no new index.
        let uses_index = IndexDir::new(self.state, &target).exists();
        Ok(Scope {
            target,
            uses_main_checkout: false,
            is_project_named: false,
            uses_index,
            path_in_project: String::new(),
            is_folder: true,
            commit: None,
            display_path,
            separate_projects: Arc::clone(all_projects),
            depth: 0,
            filter,
        })
    }
}

/// The projects that have an index in the state folder.
struct IndexedProjects {
    /// The target to search for each project that is on disk.
    targets: BTreeSet<Target>,
    /// The index directories whose project is unknown, because the files that name it are damaged.
    damaged_index_dirs: Vec<Utf8PathBuf>,
    /// The projects whose folder is missing, but is not known to have been deleted.
    unmounted_projects: BTreeSet<Utf8PathBuf>,
}
