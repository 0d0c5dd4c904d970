//! Decides where to search: which provider's index covers each requested path, and how the files
//! under that path are named in the results.
//!
//! A *project* is a folder that is indexed: a git checkout, or a subfolder of one. A [`Target`] is
//! a project together with the provider that indexes it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::FileRules;
use super::filter::FileFilter;
use crate::checkout::names;
use crate::config::Config;
use crate::error::problem;
use crate::git::Repository;
use crate::git::objects::ObjectStore;
use crate::git::revision::find_commit;
use crate::model::Target;
use crate::paths;
use crate::state::State;
use crate::track::inventory::Inventory;
use crate::track::{IndexDir, location};

/// One file or folder that a search covers, with the target whose index is used for it.
pub struct Scope {
    pub target: Target,
    /// Whether the user's path is in a linked worktree, and the main checkout is searched instead.
    pub(super) uses_main_checkout: bool,
    /// Whether the user chose this project, by a path or by the current folder. False with `--all`.
    pub(super) is_project_named: bool,
    /// Whether the search uses the target's index, and may build it. If not, every file is read.
    pub(super) uses_index: bool,
    /// The file or folder, relative to the project. It is empty for the whole project.
    pub(super) path_in_project: String,
    pub is_folder: bool,
    /// The commit to search. `None` for the working tree.
    pub(super) commit: Option<String>,
    /// The name of the file or folder in the results. It is empty for the current folder.
    pub(super) display_path: Utf8PathBuf,
    /// The projects that have scopes of their own in this search. If one of them is a clone nested
    /// in this project, it is not searched a second time as part of this scope.
    pub(super) separate_projects: Arc<BTreeSet<Utf8PathBuf>>,
    filter: Arc<FileFilter>,
}

impl Scope {
    /// Converts `path`, which is relative to the project, to its name in the results. Returns
    /// `None` if the path is outside the scope, or if the scope's filter excludes it.
    pub(super) fn display_path_if_included(&self, path: &str) -> Option<PathBuf> {
        let suffix = path.strip_prefix(&self.path_in_project)?;
        if suffix.is_empty() {
            // The user named this very path, so the filter does not apply.
            return Some(self.display_path.clone().into_std_path_buf());
        }
        let path_in_scope = if self.path_in_project.is_empty() {
            suffix
        } else {
            // Without a slash, `path` is outside the scope, as `src2/a` is outside `src`.
            suffix.strip_prefix('/')?
        };
        let scope_dir = self.display_path.as_std_path();
        let display_path = scope_dir.join(names::to_path(path_in_scope));
        let depth = path_in_scope.split('/').count();

        // A folder that cannot be read is listed as the placeholder `folder/*`. The filter may well
        // allow some of the unknown files in it, so the filter is applied to the folder instead.
        let is_placeholder = display_path.ends_with("*") && !self.exists_on_disk(path);
        let is_allowed = if is_placeholder {
            let unreadable_folder = display_path.parent()?;
            let folder_depth = depth - 1;
            self.filter.allows_folder(unreadable_folder, folder_depth)
        } else {
            self.filter.allows_file(&display_path, depth)
        };
        if is_allowed { Some(display_path) } else { None }
    }

    /// Returns whether `path`, which is relative to the project, exists.
    fn exists_on_disk(&self, path: &str) -> bool {
        let project = self.target.project.as_std_path();
        project.join(names::to_path(path)).exists()
    }

    pub(super) fn has_globs(&self) -> bool {
        self.filter.has_globs()
    }

    /// Returns whether any glob, file type, limit or other rule may exclude files from the scope.
    pub(super) fn has_filter(&self) -> bool {
        !self.filter.allows_everything()
    }

    /// Returns whether the scope is the project's top folder, without any filter.
    pub(super) fn covers_whole_project(&self) -> bool {
        self.path_in_project.is_empty() && !self.has_filter()
    }

    /// Returns the prefix of all project-relative paths in the scope's folder.
    pub(super) fn folder_prefix(&self) -> String {
        paths::folder_prefix(&self.path_in_project)
    }

    /// Returns the part of `sorted_paths` that is in the scope's folder.
    pub(super) fn paths_in_folder<'a>(&self, sorted_paths: &'a [String]) -> &'a [String] {
        let prefix = self.folder_prefix();
        let start = sorted_paths.partition_point(|path| *path < prefix);
        let count = sorted_paths[start..].partition_point(|path| path.starts_with(&prefix));
        &sorted_paths[start..start + count]
    }
}

/// Turns the paths that the user asked for into scopes.
pub struct ScopeResolver<'a> {
    /// If this is set, paths are looked up in the commit that it names.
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
        let current_checkout = Repository::find(current_dir);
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
        })
    }

    /// Returns the scope for a path as the user typed it. The empty path means the current folder.
    pub fn resolve_path(&mut self, typed_path: &Utf8Path) -> Result<Scope> {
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
        let name = format!("{commit}:{}", real_path.strip_prefix(&checkout.top)?);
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

        let path_in_project = searched_path.strip_prefix(&target.project)?;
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
            filter,
        })
    }
}

/// The projects that have an index in the state folder.
struct IndexedProjects {
    /// The target to search for each project that is on disk.
    targets: BTreeSet<Target>,
    /// The index directories that are too damaged to tell which project they belong to.
    damaged_index_dirs: Vec<Utf8PathBuf>,
    /// The projects whose folder is missing, but is not known to have been deleted.
    unmounted_projects: BTreeSet<Utf8PathBuf>,
}
