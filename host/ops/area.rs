//! [`Area`]: what a question is about, which is one project or several repositories.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::Folder;
use super::clones::is_unignored_clone_in;
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::{Gap, GapAudience, GapCause};
use crate::git::{Repository, spelling};
use crate::paths;
use crate::search::spec::FileRules;
use crate::search::{self, ScopeResolver};
use crate::workspace::{self, Workspace};

/// The code that a question covers. Clones nested in a checkout are covered too, but are not listed here:
/// they are found later, when that checkout's files are listed.
#[derive(Clone)]
pub enum Area {
    /// The project that contains this folder.
    Project(Folder),
    Repositories(RepositoryGroup),
}

/// The repositories of a workspace, those that the user has named, or all that are indexed.
#[derive(Clone)]
pub struct RepositoryGroup {
    /// The common ancestor of the repositories. Paths sent to a provider's tool, and those that it returns, are
    /// relative to this folder.
    pub root: Utf8PathBuf,
    /// At least one folder in each repository.
    pub folders: Vec<Folder>,
    /// The repositories that the question cannot cover, such as broken ones.
    pub repository_gaps: Vec<Gap>,
    /// The files that are in no repository. An agent may not see all their names.
    loose_gaps: Vec<Gap>,
}

/// The paths that a question names, and how they choose its area.
pub struct NamedPaths<'a> {
    /// Absolute, with symlinks resolved. They need not exist.
    pub paths: &'a [Utf8PathBuf],
    /// The folder that the user or the agent works in.
    pub current_dir: &'a Utf8Path,
    /// Whether the question follows a name into other repositories, as `refs` does. If so, `paths` inside the
    /// current folder's area filter the results, and all of that area is still opened.
    pub resolves_names: bool,
    pub is_about_commit: bool,
    /// Whether a path in a submodule of the current checkout is answered by that checkout.
    pub includes_submodules: bool,
}

impl RepositoryGroup {
    /// Collects the repository that contains each path or, for a workspace, the repositories in it. A path in a
    /// submodule of `outer` counts as part of `outer`. `real_paths` must not be empty.
    fn of_paths(real_paths: &[Utf8PathBuf], outer: Option<Folder>) -> Result<Self> {
        let mut folders: Vec<Folder> = Vec::new();
        let mut repository_gaps = Vec::new();
        let mut loose_gaps = Vec::new();
        let mut plain_folders = Vec::new();
        for path in real_paths {
            let nearest_folder = paths::nearest_folder(path);
            if let Some(checkout) = workspace::find_checkout(nearest_folder) {
                let path = nearest_folder.to_owned();
                folders.push(Folder { checkout, path }.outside_submodules_of(outer.clone()));
                continue;
            }

            plain_folders.push(nearest_folder);
            if nearest_folder != path {
                let name = path.strip_prefix(nearest_folder)?.to_string();
                loose_gaps.push(Gap::new(
                    nearest_folder,
                    vec![name],
                    GapCause::OutsideRepositories,
                ));
                continue;
            }
            let found = Workspace::find(path)?;
            repository_gaps.extend(found.repository_gaps());
            loose_gaps.extend(found.loose_gaps());
            folders.extend(found.checkouts.into_iter().map(Folder::at_top));
        }

        if folders.is_empty() {
            return Err(no_usable_repository_error(&real_paths[0], &repository_gaps));
        }
        let mut covered_folders = tops_of(&folders);
        covered_folders.extend(plain_folders);
        let root = paths::common_ancestor(&covered_folders);
        Ok(Self {
            root,
            folders,
            repository_gaps,
            loose_gaps,
        })
    }

    /// Returns `Area::Project` if all the `real_paths` are in one checkout, and otherwise this group.
    fn into_area(mut self, real_paths: &[Utf8PathBuf]) -> Area {
        let top = &self.folders[0].checkout.top;
        let is_one_checkout = self
            .folders
            .iter()
            .all(|folder| folder.checkout.top == *top);
        if is_one_checkout && real_paths.iter().all(|path| path.starts_with(top)) {
            return Area::Project(self.folders.swap_remove(0));
        }
        Area::Repositories(self)
    }
}

impl Area {
    /// Returns the area of a folder as the user has typed it.
    pub fn at(folder: &Utf8Path) -> Result<Self> {
        Self::of_typed_paths(&[folder.into()])
    }

    /// Fails if a path does not exist.
    pub fn of_typed_paths(typed_paths: &[Utf8PathBuf]) -> Result<Self> {
        let mut real_paths = Vec::new();
        for path in typed_paths {
            real_paths.push(Repository::resolve_user_path(path)?);
        }
        let no_outer_checkout = None;
        let group = RepositoryGroup::of_paths(&real_paths, no_outer_checkout)?;
        // Two folders of one checkout may be two projects, and `find` lists each by itself.
        if real_paths.len() == 1 {
            return Ok(group.into_area(&real_paths));
        }
        Ok(Self::Repositories(group))
    }

    pub fn for_question(app: &App, entry: &ProviderEntry, named: &NamedPaths) -> Result<Self> {
        if named.paths.is_empty() {
            return Self::at(named.current_dir);
        }
        let mut outer = None;
        if named.includes_submodules {
            outer = Folder::from_path(named.current_dir).ok();
        }
        let area = RepositoryGroup::of_paths(named.paths, outer)?.into_area(named.paths);

        if named.resolves_names
            && let Ok(current_area) = Self::at(named.current_dir)
            && current_area.surrounds(app, entry, &area, named.is_about_commit)
        {
            return Ok(current_area);
        }
        Ok(area)
    }

    /// Returns the projects that `search --all` covers.
    pub fn of_indexed_projects(app: &App) -> Result<Self> {
        let any_provider = None;
        let rules = FileRules::default();
        let root_folder = Utf8Path::new("/");
        let resolver =
            ScopeResolver::new(&app.state, &app.config, any_provider, root_folder, &rules)?;

        let mut folders = Vec::new();
        let mut gaps = Vec::new();
        for scope in resolver.resolve_indexed_projects()? {
            match scope.and_then(|scope| Folder::from_path(&scope.target.project)) {
                Ok(folder) => folders.push(folder),
                Err(failure) => {
                    let cause = GapCause::repositories(&error::format_with_remedy(&failure));
                    gaps.push(Gap::new(root_folder, Vec::new(), cause));
                }
            }
        }
        if folders.is_empty() {
            return Err(super::search::nothing_indexed_error());
        }
        let root = paths::common_ancestor(&tops_of(&folders));

        let checkouts = folders.iter().map(|folder| &folder.checkout).collect();
        let other_tops = workspace::other_worktree_tops(checkouts);
        for top in &other_tops {
            let path = top.strip_prefix(&root)?.to_string();
            Gap::new(&root, vec![path], GapCause::OtherWorktrees).merge_into(&mut gaps);
        }
        folders.retain(|folder| !other_tops.contains(&folder.checkout.top));
        Ok(Self::Repositories(RepositoryGroup {
            root,
            folders,
            repository_gaps: gaps,
            loose_gaps: Vec::new(),
        }))
    }

    pub fn folders(&self) -> &[Folder] {
        match self {
            Self::Project(folder) => std::slice::from_ref(folder),
            Self::Repositories(group) => &group.folders,
        }
    }

    pub fn gaps(&self, app: &App) -> Vec<Gap> {
        match self {
            Self::Project(_) => Vec::new(),
            Self::Repositories(group) => {
                let mut gaps = search::without_folders_closed_to_agent(app, &group.repository_gaps);
                gaps.extend(search::without_paths_closed_to_agent(
                    app,
                    &group.loose_gaps,
                ));
                gaps
            }
        }
    }

    pub fn checkout_tops(&self) -> Vec<Utf8PathBuf> {
        let folders = self.folders().iter();
        folders.map(|folder| folder.checkout.top.clone()).collect()
    }

    /// Returns the folder that the paths in the answers of the provider's tools are relative to. Fails if
    /// the area is one project, which the provider does not claim.
    pub fn root_for(&self, app: &App, entry: &ProviderEntry) -> Result<Utf8PathBuf> {
        match self {
            Self::Project(folder) => Ok(folder.target_for(&app.config, entry)?.project),
            Self::Repositories(group) => Ok(group.root.clone()),
        }
    }

    /// Returns an absolute path in the form that the provider's tools take. Fails if it is outside the area.
    pub fn path_for_tool(
        &self,
        app: &App,
        entry: &ProviderEntry,
        path: &Utf8Path,
    ) -> Result<String> {
        let root = self.root_for(app, entry)?;
        let mut base_dir = root.as_path();
        // The main checkout's index may answer for a path in a linked worktree.
        if let Self::Project(folder) = self
            && !root.starts_with(&folder.checkout.top)
        {
            base_dir = &folder.checkout.top;
        }

        let Ok(relative_path) = path.strip_prefix(base_dir) else {
            return Err(problem(
                format!("{path} is not in {root}"),
                "ask about one project of a checkout at a time",
            ));
        };
        let listed_path = spelling::as_listed(base_dir, relative_path);
        Ok(names::to_text(listed_path.as_str().as_bytes()))
    }

    /// Returns whether this area has all the files of `inner`, and those of other repositories too.
    fn surrounds(
        &self,
        app: &App,
        entry: &ProviderEntry,
        inner: &Area,
        is_about_commit: bool,
    ) -> bool {
        let Ok(root) = self.root_for(app, entry) else {
            return false;
        };
        if let Self::Repositories(group) = inner
            && !group.root.starts_with(&root)
        {
            return false;
        }

        for Folder { checkout, .. } in inner.folders() {
            if !checkout.top.starts_with(&root) || !self.covers(app, checkout, is_about_commit) {
                return false;
            }
        }
        true
    }

    /// Returns whether `checkout` is one of a group's repositories, or is covered as a part of a checkout
    /// around it.
    fn covers(&self, app: &App, checkout: &Repository, is_about_commit: bool) -> bool {
        for Folder {
            checkout: outer, ..
        } in self.folders()
        {
            if !checkout.top.starts_with(&outer.top) || outer.contains_home() {
                continue;
            }
            if checkout.common_dir == outer.common_dir {
                return checkout.top == outer.top && matches!(self, Self::Repositories(_));
            }
            // A commit has no clones.
            let is_covered_clone = !is_about_commit && is_unignored_clone_in(app, outer, checkout);
            if is_covered_clone || checkout.is_submodule_of(outer) {
                return true;
            }
        }
        false
    }
}

fn tops_of(folders: &[Folder]) -> Vec<&Utf8Path> {
    folders
        .iter()
        .map(|folder| folder.checkout.top.as_path())
        .collect()
}

fn no_usable_repository_error(folder: &Utf8Path, gaps: &[Gap]) -> anyhow::Error {
    if gaps.is_empty() {
        return workspace::no_repository_error(folder);
    }
    let mut reasons = Vec::new();
    for gap in gaps {
        reasons.push(gap.describe(GapAudience::Shell(folder)).message);
    }
    problem(
        format!(
            "{folder} has no repository that can be read; {}",
            reasons.join("; ")
        ),
        "repair one, or name another folder",
    )
}
