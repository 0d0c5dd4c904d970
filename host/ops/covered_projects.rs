//! Opens one provider's index of each project that a tool's call covers.
//!
//! If the call is about one project, a failure there fails the call. Any other project that fails, such
//! as a clone inside that one, or one repository in a workspace, becomes a gap.

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Area, Folder, clones};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::gap::Gap;
use crate::git::Repository;
use crate::git::revision::Versions;
use crate::model::Target;
use crate::view::ChangeCheck;
use crate::worker::refresh::{OpenIndex, RefreshPolicy, StillIndexing};
use crate::worker::{refresh_all, watching};
use crate::{formatting, parallel, paths};

/// What a tool call asks about: which paths of an `Area`, and at which revision.
pub(super) struct CallScope<'a> {
    pub area: &'a Area,
    /// Relative to the area's root. Empty for all of it.
    pub paths: &'a [String],
    /// Whether the tool follows a name into projects outside `paths`. If not, those are not opened.
    pub resolves_names: bool,
    /// A commit or, with `is_about_change`, a change, as the user has typed it.
    pub revision: Option<&'a str>,
    pub is_about_change: bool,
}

impl CallScope<'_> {
    /// A question about a commit leaves an index as it is, since an index follows the working tree.
    pub fn refresh_policy(&self) -> RefreshPolicy {
        match self.revision {
            Some(_) => RefreshPolicy::IfUnusable,
            None => RefreshPolicy::IfBehind,
        }
    }

    fn versions_in(&self, checkout: &Repository) -> Result<Versions> {
        if self.is_about_change {
            Versions::of_change(checkout, self.revision)
        } else {
            Versions::at(checkout, self.revision)
        }
    }

    /// Returns the parts of `paths` that are in the project at `folder`, relative to that project.
    fn paths_in(&self, folder: &str) -> Vec<String> {
        let whole_project = vec![String::new()];
        if self.paths.is_empty() || self.paths.iter().any(|path| paths::is_within(folder, path)) {
            return whole_project;
        }
        let prefix = paths::folder_prefix(folder);
        let inner_paths = self
            .paths
            .iter()
            .filter_map(|path| path.strip_prefix(&prefix));
        inner_paths.map(str::to_owned).collect()
    }
}

pub(super) struct CoveredProject<'a> {
    /// Relative to the area's root.
    pub folder: String,
    pub index: OpenIndex<'a>,
    /// The paths that the call asks about, relative to the project. An empty string is all of it.
    pub requested_paths: Vec<String>,
    /// The call comes from a linked worktree, but the main checkout's index answers it.
    pub uses_main_checkout: bool,
}

pub(super) struct CoveredProjects<'a> {
    pub root: Utf8PathBuf,
    /// Sorted by folder, and never empty.
    pub projects: Vec<CoveredProject<'a>>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    /// The checkouts that are in `projects` or in `gaps`.
    pub checkouts: Vec<Repository>,
}

impl<'a> CoveredProjects<'a> {
    /// Opens the indexes for `scope`, and runs their jobs first if `policy` calls for that.
    pub fn open(
        app: &'a App,
        entry: &ProviderEntry,
        scope: &CallScope,
        policy: RefreshPolicy,
    ) -> Result<Self> {
        let mut opener = Opener {
            app,
            entry,
            scope,
            policy,
            covered: Self {
                root: scope.area.root_for(app, entry)?,
                projects: Vec::new(),
                gaps: scope.area.gaps(app),
                notes: Vec::new(),
                checkouts: Vec::new(),
            },
            targets: Vec::new(),
            first_failure: None,
            without_change: Vec::new(),
        };
        match scope.area {
            Area::Project(folder) => opener.open_only_project(folder)?,
            Area::Repositories(group) => opener.open_group(group.folders.clone())?,
        }
        opener.finish()
    }
}

struct Opener<'a, 's> {
    app: &'a App,
    entry: &'s ProviderEntry,
    scope: &'s CallScope<'s>,
    policy: RefreshPolicy,
    covered: CoveredProjects<'a>,
    /// The targets whose indexes have been opened, even those that are not ready.
    targets: Vec<Target>,
    first_failure: Option<anyhow::Error>,
    /// The folders of the projects that lack the change which was named, each with the error.
    without_change: Vec<(String, anyhow::Error)>,
}

/// A project whose index is about to be opened.
struct Candidate {
    folder: String,
    target: Target,
    versions: Versions,
}

impl<'a> Opener<'a, '_> {
    fn open_only_project(&mut self, folder: &Folder) -> Result<()> {
        let versions = self.scope.versions_in(&folder.checkout)?;
        let target = folder.target_for(&self.app.config, self.entry)?;
        let mut index = OpenIndex::open(self.app, &target, ChangeCheck::Content, self.policy)?;

        // A provider with `reads_changes` reads the files that differ from its index. Any other
        // provider answers only from its index, so without a usable index the call fails with the
        // job's error.
        let lacks_needed_index =
            !index.provider.reads_changes() && index.view.unusable_reason.is_some();
        if lacks_needed_index && let Some(failure) = index.view.job_failure.take() {
            return Err(failure);
        }
        if versions.commit.is_some() && !index.provider.reads_changes() {
            return Err(problem(
                format!("{} cannot answer about another commit", self.entry.name),
                "its plugin needs the grant `checkout`, and must read changed files in its tools",
            ));
        }
        index.select_versions(&versions)?;
        if index.provider.reads_changes() {
            // This matters only if the checkout is the home folder, where no index holds untracked
            // files.
            index.add_untracked_files(&paths_for_untracked_files(
                &target,
                folder,
                self.scope.paths,
            ))?;
        }

        let uses_main_checkout = !target.project.starts_with(&folder.checkout.top);
        let covers_clones = index.provider.combines_projects() && !uses_main_checkout;
        self.covered.checkouts.push(folder.checkout.clone());
        self.covered.projects.push(CoveredProject {
            folder: String::new(),
            index,
            requested_paths: self.scope.paths_in(""),
            uses_main_checkout,
        });
        self.targets.push(target);
        if !covers_clones {
            return Ok(());
        }
        let clones = self.clones_in_projects_from(0);
        self.open_outermost_first(clones)
    }

    fn open_group(&mut self, folders: Vec<Folder>) -> Result<()> {
        if !self.app.loader.load(self.entry)?.combines_projects() {
            return Err(problem(
                format!("{} answers for one repository at a time", self.entry.name),
                "name one as the project, or ask in there",
            ));
        }
        self.open_outermost_first(folders)
    }

    /// Opens the projects of the `folders`, and those of the clones in them. An outer project goes first,
    /// since it may have the files of an inner one, as it does those of a submodule.
    fn open_outermost_first(&mut self, mut folders: Vec<Folder>) -> Result<()> {
        while !folders.is_empty() {
            folders.sort_by(|a, b| a.path.cmp(&b.path));
            let mut candidates: Vec<Candidate> = Vec::new();
            let mut inner_folders = Vec::new();
            for folder in folders {
                let outer = candidates.last().map(|outer| &outer.target.project);
                if outer.is_some_and(|outer| folder.path.starts_with(outer)) {
                    inner_folders.push(folder);
                } else {
                    candidates.extend(self.prepare_candidate(folder)?);
                }
            }

            let first_new_position = self.covered.projects.len();
            self.open_candidates(candidates)?;
            folders = inner_folders;
            folders.extend(self.clones_in_projects_from(first_new_position));
        }
        Ok(())
    }

    /// Returns `None` if the folder's project is not needed, is covered already, or is a gap.
    fn prepare_candidate(&mut self, folder: Folder) -> Result<Option<Candidate>> {
        let project = folder.project_for(&self.app.config, self.entry);
        let checkout = folder.checkout;
        if !project.starts_with(&checkout.top) {
            let reason = format!("{} does not index linked worktrees", self.entry.name);
            self.add_gap(&checkout.top, &reason);
            return Ok(None);
        }
        let relative_path = project.strip_prefix(&self.covered.root)?;
        let folder = names::to_text(relative_path.as_str().as_bytes());
        let is_needed = self.scope.resolves_names || !self.scope.paths_in(&folder).is_empty();
        let is_open = self.targets.iter().any(|target| target.project == project);
        if !is_needed || is_open {
            return Ok(None);
        }
        if self.is_in_outer_project(&folder)? {
            let has_all_its_files =
                |outer: &Repository| outer.top == checkout.top || checkout.is_submodule_of(outer);
            if !self.covered.checkouts.iter().any(has_all_its_files) {
                self.add_gap(
                    &project,
                    "the repository around it tracks files there too; ask in there",
                );
            }
            return Ok(None);
        }

        self.covered.checkouts.push(checkout.clone());
        if !self.entry.claims(&project) {
            self.add_gap(&project, &format!("{} does not claim it", self.entry.name));
            return Ok(None);
        }
        let versions = match self.scope.versions_in(&checkout) {
            Ok(versions) => versions,
            // A change to one repository may affect the others as they are today.
            Err(failure) if self.scope.is_about_change && self.scope.revision.is_some() => {
                self.without_change.push((folder.clone(), failure));
                Versions::default()
            }
            Err(failure) => {
                self.add_failure(&project, failure);
                return Ok(None);
            }
        };
        Ok(Some(Candidate {
            folder,
            target: Target::new(&project, &self.entry.name),
            versions,
        }))
    }

    /// Returns each open project that contains `folder`, with the path from that project to it.
    fn outer_projects<'s>(
        &'s self,
        folder: &'s str,
    ) -> impl Iterator<Item = (&'s CoveredProject<'a>, &'s str)> {
        self.covered.projects.iter().filter_map(move |outer| {
            if !paths::is_within(folder, &outer.folder) {
                return None;
            }
            Some((outer, folder[outer.folder.len()..].trim_start_matches('/')))
        })
    }

    fn is_in_outer_project(&self, folder: &str) -> Result<bool> {
        for (outer, path_in_outer) in self.outer_projects(folder) {
            let snapshot = &outer.index.view.diff.working_tree.snapshot;
            if !snapshot
                .paths(&paths::folder_prefix(path_in_outer))?
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether a rule in the config's `ignore` hides one of the project's files from a project
    /// around it. Such a rule, as `/clone/secrets/`, does not apply to the project's own index.
    fn has_file_that_outer_project_hides(&self, folder: &str, index: &OpenIndex) -> Result<bool> {
        for (outer, path_in_outer) in self.outer_projects(folder) {
            let outer_ignore = outer
                .index
                .provider
                .ignored_files(&outer.index.view.target.project)?;
            if outer_ignore.is_empty() {
                continue;
            }
            for path in index.view.diff.working_tree.snapshot.paths("")? {
                if outer_ignore.ignores_file(&format!("{path_in_outer}/{path}")) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Returns the clones that are yet to be opened, inside the projects from `first_position` on.
    fn clones_in_projects_from(&self, first_position: usize) -> Vec<Folder> {
        let whole_project = [String::new()];
        let mut known_checkouts = self.covered.checkouts.clone();
        let mut clones = Vec::new();
        for project in &self.covered.projects[first_position..] {
            for clone in project.index.view.nested_checkouts(&whole_project) {
                if clones::admits_clone(self.app, &known_checkouts, &clone) {
                    known_checkouts.push(clone.clone());
                    clones.push(Folder::at_top(clone));
                }
            }
        }
        clones
    }

    fn open_candidates(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let targets: Vec<Target> = candidates
            .iter()
            .map(|candidate| candidate.target.clone())
            .collect();
        let indexes = refresh_all::open_all(self.app, &targets, ChangeCheck::Content, self.policy)?;
        self.targets.extend(targets);

        // Selecting a commit runs git.
        let indexes = parallel::map(
            candidates.iter().zip(indexes).collect(),
            |(candidate, index)| {
                let mut index = index?;
                index.select_versions(&candidate.versions)?;
                Ok(index)
            },
        );
        for (candidate, index) in candidates.into_iter().zip(indexes) {
            match index {
                Ok(index) => self.add_project(candidate, index)?,
                Err(failure) => self.add_failure(&candidate.target.project, failure),
            }
        }
        Ok(())
    }

    fn add_project(&mut self, candidate: Candidate, index: OpenIndex<'a>) -> Result<()> {
        let project = &candidate.target.project;
        // If the job has failed, no index is to be expected, and the tool reads the files instead.
        let is_being_built = index.view.unusable_reason.is_some()
            && index.view.job_failure.is_none()
            && self.policy != RefreshPolicy::Never;
        if is_being_built {
            self.add_gap(project, "still being indexed; ask again later");
            let message = format!(
                "{} is still indexing {}",
                self.entry.name, self.covered.root
            );
            self.first_failure = Some(StillIndexing(message).into());
            return Ok(());
        }
        if self.has_file_that_outer_project_hides(&candidate.folder, &index)? {
            let reason = "the config's `ignore` hides some of it from here; ask in there";
            self.add_gap(project, reason);
            return Ok(());
        }

        self.covered.projects.push(CoveredProject {
            requested_paths: self.scope.paths_in(&candidate.folder),
            folder: candidate.folder,
            index,
            uses_main_checkout: false,
        });
        Ok(())
    }

    fn add_gap(&mut self, project: &Utf8Path, reason: &str) {
        Gap::for_repository(project, reason).merge_into(&mut self.covered.gaps);
    }

    fn add_failure(&mut self, project: &Utf8Path, failure: anyhow::Error) {
        Gap::for_failed_repository(project, &failure).merge_into(&mut self.covered.gaps);
        self.first_failure.get_or_insert(failure);
    }

    /// Fails if no project is left to answer.
    fn finish(mut self) -> Result<CoveredProjects<'a>> {
        if self.targets.len() > 1 || matches!(self.scope.area, Area::Repositories(_)) {
            watching::start_for_all_if_wanted(&self.app.state, &self.app.config, &self.targets);
        }
        if self.covered.projects.is_empty() {
            if let Some(failure) = self.first_failure {
                return Err(failure);
            }
            bail!(
                "{} claims no repository in {}",
                self.entry.name,
                self.covered.root
            );
        }

        let has_change = |project: &CoveredProject| project.index.view.base.is_some();
        if !self.without_change.is_empty() {
            if !self.covered.projects.iter().any(has_change) {
                let (_folder, failure) = self.without_change.remove(0);
                return Err(failure);
            }
            let folders: Vec<String> = self
                .without_change
                .into_iter()
                .map(|(folder, _)| folder)
                .collect();
            self.covered.notes.push(format!(
                "these repositories lack that revision, and count as unchanged: {}",
                formatting::abbreviate_list(&folders)
            ));
        }
        self.covered
            .projects
            .sort_by(|a, b| a.folder.cmp(&b.folder));
        Ok(self.covered)
    }
}

/// Returns the paths under which to look for untracked files: `paths`, or only the folder that the
/// user works in if the call is about the whole project.
fn paths_for_untracked_files(target: &Target, folder: &Folder, paths: &[String]) -> Vec<String> {
    if !paths.is_empty() {
        return paths.to_vec();
    }
    match folder.path.strip_prefix(&target.project) {
        Ok(folder_in_project) => vec![folder_in_project.to_string()],
        // `folder` is in a linked worktree, and the project is the main checkout.
        Err(_) => Vec::new(),
    }
}
