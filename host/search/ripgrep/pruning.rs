//! Uses the existing indexes to work out which paths ripgrep's walker can skip.
//!
//! The walk must visit:
//!
//! 1. the *candidates*, which are the files that may match according to the index;
//! 2. the files that changed since they were indexed;
//! 3. everything that ripgrep may search but the index does not hold, such as ignored files.
//!
//! The checkout's file watcher, a background process, reports 2 and 3. Where it cannot,
//! `FolderLister` finds them by listing folders.
//!
//! This module never builds an index or waits for a job. After any failure, the walk simply skips
//! nothing in that project.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::folder_lister::{ChangeDetection, FolderLister};
use super::ignore_rules;
use super::walk_filter::{PathsToVisit, WalkFilter};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::git::Repository;
use crate::model::Target;
use crate::parallel;
use crate::paths::{folder_prefix, is_home_or_above, parent_folders};
use crate::sandbox::SearchAnswer;
use crate::search::lookup::CandidateFiles;
use crate::search::spec::{Conversion, FileRules, SearchSpec};
use crate::track::watch::WalkDifferences;
use crate::track::{Baseline, IndexDir, Snapshot, StoredBaseline, WatcherReliance, inventory};
use crate::view::{ChangeCheck, View};
use crate::worker::watching;

/// A query always covers the whole index. If the project has this many times more files than the
/// searched folders, it is quicker to read those folders than to query the index.
const MAX_PROJECT_TO_SEARCH_RATIO: usize = 32;

/// Builds the filter for a walk that starts from `paths`, as the user typed them in `current_dir`.
/// Also starts a watcher for each searched project that should have one.
pub fn build_walk_filter(
    app: &App,
    spec: &SearchSpec,
    current_dir: &Path,
    paths: &[PathBuf],
) -> WalkFilter {
    let mut roots_by_target: HashMap<Target, Vec<WalkRoot>> = HashMap::new();
    let mut walk_filter = WalkFilter::default();
    for path in paths {
        if let Some((target, root)) = resolve_root(app, current_dir, path) {
            roots_by_target.entry(target).or_default().push(root);
            continue;
        }
        for project_path in indexed_projects_under(app, path) {
            if let Some((target, root)) = resolve_root(app, current_dir, &project_path) {
                roots_by_target.entry(target).or_default().push(root);
                walk_filter.has_roots_inside_walk = true;
            }
        }
    }

    let mut targets: Vec<Target> = roots_by_target.keys().cloned().collect();
    targets.sort();
    let prune = |target: &Target| {
        let pruner = ProjectPruner {
            app,
            spec,
            current_dir,
            index_dir: app.index_dir(target),
            roots: &roots_by_target[target],
        };
        pruner.find_paths_to_visit()
    };
    for (target, result) in targets
        .iter()
        .zip(parallel::map(targets.iter().collect(), prune))
    {
        if let Ok(Some(paths_to_visit)) = result {
            let paths_to_visit = Arc::new(paths_to_visit);
            for root in &roots_by_target[target] {
                let prefix = folder_prefix(&root.path_in_project);
                walk_filter.add_root(&root.typed_path, prefix, Arc::clone(&paths_to_visit));
            }
        }
    }
    watching::start_for_all_if_wanted(&app.state, &app.config, &targets);
    walk_filter
}

/// If `typed_path` is a workspace, returns the indexed projects in it, spelled as the walk will spell them.
/// This lists the stored indexes instead of calling `Workspace::find`, because ripgrep is about to walk the
/// workspace anyway.
fn indexed_projects_under(app: &App, typed_path: &Path) -> BTreeSet<PathBuf> {
    let mut projects = BTreeSet::new();
    let Some(Ok(real_path)) = typed_path.canonicalize().ok().map(Utf8PathBuf::try_from) else {
        return projects;
    };
    if !real_path.is_dir() || is_home_or_above(&real_path) || Repository::find(&real_path).is_some()
    {
        return projects;
    }
    for target in inventory::all_targets(&app.state).unwrap_or_default() {
        if let Ok(relative_path) = target.project.strip_prefix(&real_path) {
            projects.insert(typed_path.join(relative_path));
        }
    }
    projects
}

/// A folder in an indexed project that the walk starts from, or at which it enters that project.
struct WalkRoot {
    /// The folder as the user typed it.
    typed_path: PathBuf,
    /// The folder, relative to the project. It is empty for the project's top folder.
    path_in_project: String,
    /// Whether `typed_path` is free of `..`, symlinks and doubled slashes. Any of these can keep
    /// ripgrep from applying an ignore rule.
    is_typed_canonically: bool,
}

/// Returns the root for `typed_path`, and the target whose index covers it. Returns `None` if the
/// path is not a folder in an indexed project.
fn resolve_root(app: &App, current_dir: &Path, typed_path: &Path) -> Option<(Target, WalkRoot)> {
    if !typed_path.is_dir() {
        return None;
    }
    let real_path = Utf8PathBuf::try_from(typed_path.canonicalize().ok()?).ok()?;
    let target = find_indexed_target(app, &real_path)?;

    let path_in_project = real_path.strip_prefix(&target.project).ok()?;
    let root = WalkRoot {
        typed_path: typed_path.into(),
        path_in_project: names::to_text(path_in_project.as_str().as_bytes()),
        is_typed_canonically: is_canonical_spelling(typed_path, &real_path, current_dir),
    };
    Some((target, root))
}

/// Returns the target of the innermost indexed project that contains `folder`. For a folder in a
/// submodule, that may be the superproject.
fn find_indexed_target(app: &App, folder: &Utf8Path) -> Option<Target> {
    for checkout in folder.ancestors().filter_map(Repository::open) {
        let search_entry = app.config.search_provider(&checkout, folder);
        let project = app.config.project_for(search_entry, &checkout, folder);
        let target = Target::new(&project, &search_entry.name);

        if search_entry.claims(&target.project)
            && folder.starts_with(&target.project)
            && app.index_dir(&target).exists()
        {
            return Some(target);
        }
    }
    None
}

/// Returns whether `typed_path` is spelled like its `real_path`, either in full or relative to
/// `current_dir`. A leading `./` and a trailing slash make no difference.
fn is_canonical_spelling(typed_path: &Path, real_path: &Utf8Path, current_dir: &Path) -> bool {
    // A path that is not UTF-8 is taken as empty, which fails the comparison below.
    let text = typed_path.to_str().unwrap_or_default();
    if text == "." || text == "./" {
        return true;
    }
    let trimmed = text.strip_prefix("./").unwrap_or(text);
    let trimmed = trimmed.strip_suffix('/').unwrap_or(trimmed);
    // Compare as strings, since comparing as paths would overlook doubled slashes.
    current_dir.join(trimmed).as_os_str() == real_path.as_os_str()
}

/// Finds the paths that the walk must visit in one indexed project.
///
/// In the lists of paths below, each path is relative to the project. A folder stands for
/// everything in it, and the empty path stands for the whole project.
struct ProjectPruner<'a> {
    app: &'a App,
    spec: &'a SearchSpec,
    current_dir: &'a Path,
    index_dir: IndexDir,
    /// The roots that are in this project.
    roots: &'a [WalkRoot],
}

impl ProjectPruner<'_> {
    fn project(&self) -> &Utf8Path {
        &self.index_dir.target().project
    }

    /// Queries the index. Returns `None` if the index is unusable for this search or would save no
    /// time.
    fn find_paths_to_visit(&self) -> Result<Option<PathsToVisit>> {
        // `--pre` rules out the index, which does not hold the preprocessor's output. The other
        // conversion, `--search-zip`, does not, since no compressed file is skipped below.
        let is_preprocessed = matches!(
            self.spec.input.conversion,
            Some(Conversion::Preprocess { .. })
        );
        if !self.spec.allows_pruning() || is_preprocessed || !self.is_search_large_enough()? {
            return Ok(None);
        }

        let app = self.app;
        let target = self.index_dir.target();
        let mut view = View::open(
            app,
            target,
            ChangeCheck::WatcherOnly,
            WatcherReliance::Trust,
        )?;
        if view.unusable_reason.is_some() {
            return Ok(None);
        }

        let entry = app.config.require_provider(&target.provider)?;
        let provider = app.loader.load(entry)?;
        let no_limit = u32::MAX;
        let search_result =
            provider.search(&target.project, &self.spec.pattern.provider_query(no_limit));
        let Ok(SearchAnswer::Candidates(candidates)) = search_result else {
            return Ok(None);
        };
        // If most files must be read anyway, filtering out the others costs more than it saves.
        if candidates.len() > view.baseline.snapshot.file_count() / 2 {
            return Ok(None);
        }

        let provider_ignore = provider.ignored_files(&target.project)?;
        // `walk_differences` says where ripgrep may find files that git does not list. It is set
        // only if a watcher answered.
        let paths = match view.walk_differences.take() {
            Some(differences) => {
                let files = CandidateFiles::from_view(candidates, &view)?;
                self.find_paths_with_watcher(files, differences, &provider_ignore)?
            }
            None => self.find_paths_without_watcher(candidates, view.baseline)?,
        };
        Ok(Some(PathsToVisit::new(paths)))
    }

    /// Returns whether the roots hold enough of the project's files for a query to save time.
    fn is_search_large_enough(&self) -> Result<bool> {
        let searches_whole_project = self
            .roots
            .iter()
            .any(|root| root.path_in_project.is_empty());
        if searches_whole_project {
            return Ok(true);
        }

        let StoredBaseline::Usable(baseline) = self.index_dir.load_baseline()? else {
            return Ok(false);
        };
        let snapshot = &baseline.snapshot;
        let mut searched_file_count = 0;
        for root in self.roots {
            searched_file_count += snapshot.estimate_file_count_in(&root.path_in_project)?;
        }
        Ok(searched_file_count > snapshot.file_count() / MAX_PROJECT_TO_SEARCH_RATIO)
    }

    /// Returns the paths to visit when no watcher has answered. Every folder under the roots is
    /// then listed, to find the new and changed files.
    fn find_paths_without_watcher(
        &self,
        candidates: Vec<String>,
        baseline: Baseline,
    ) -> Result<Vec<String>> {
        let mut files_to_read = candidates;
        // The index cannot rule out a `dirty` file, which it may hold in any version, or an
        // `unread` file, which was too large or unreadable.
        files_to_read.extend(baseline.dirty);
        files_to_read.extend(baseline.unread);

        let whole_project = vec![String::new()];
        self.find_paths_by_listing(
            whole_project,
            &baseline.snapshot,
            &files_to_read,
            ChangeDetection::Stamps,
        )
    }

    /// Returns the paths to visit when a watcher has answered, so that `files` includes the changed
    /// files. Folders are listed only where the watcher's answer is not enough.
    fn find_paths_with_watcher(
        &self,
        files: CandidateFiles,
        differences: WalkDifferences,
        provider_ignore: &Ignore,
    ) -> Result<Vec<String>> {
        // `listed_files`, the files that git lists, is always set after a watcher's answer.
        let listed_files = files.listed_files.unwrap_or_default();
        // "Extra entries" are symlinks and ignored paths, which ripgrep reaches with flags such as
        // `-u`.
        let roots_with_extra_entries = self.find_roots_with_extra_entries(&differences);

        // Even without such flags, ripgrep may find more than git under `differences.paths`.
        let mut folders_to_list = differences.paths;
        let mut extra_entries = Vec::new();
        // The only other conversion is `--pre`, with which nothing is pruned.
        let searches_compressed_files = self.spec.input.conversion.is_some();
        if searches_compressed_files || !provider_ignore.is_empty() {
            // The index cannot rule out compressed files, or files that the provider ignores. Both
            // can be tracked files, which the watcher does not report as extra entries.
            let whole_project = String::new();
            folders_to_list.push(whole_project);
        } else if !roots_with_extra_entries.is_empty() {
            match differences.extra_entries {
                Some(entries) => extra_entries = entries,
                // There are too many extra entries for the watcher to report.
                None => folders_to_list.extend(roots_with_extra_entries),
            }
        }

        let mut paths = self.find_paths_by_listing(
            folders_to_list,
            &listed_files,
            &files.candidates,
            ChangeDetection::Watcher,
        )?;
        for entry in extra_entries {
            // The extra entries may include files that git lists, and the index covers those.
            if !listed_files.contains(&entry)? {
                paths.push(entry);
            }
        }
        paths.extend(files.candidates);
        paths.extend(files.nested_repositories);
        Ok(paths)
    }

    /// Lists the parts of the `folders` that are under a root. Returns every path in them, except
    /// the files that the index rules out: the unchanged files in `snapshot` that are not
    /// `files_to_read`.
    fn find_paths_by_listing(
        &self,
        folders: Vec<String>,
        snapshot: &Snapshot,
        files_to_read: &[String],
        change_detection: ChangeDetection,
    ) -> Result<Vec<String>> {
        let folders: HashSet<String> = folders.into_iter().collect();
        let root_folders: HashSet<String> = self
            .roots
            .iter()
            .map(|root| root.path_in_project.clone())
            .collect();
        // The set is built only if one of the folders has a file to look up.
        let files_to_read = LazyCell::new(|| files_to_read.iter().collect::<HashSet<&String>>());
        let lister = FolderLister {
            project: self.project().as_std_path(),
            change_detection,
        };

        let mut paths = Vec::new();
        for folder in intersect_folders(&folders, &root_folders) {
            let mut skippable_files = snapshot.files(&folder_prefix(&folder))?;
            skippable_files.retain(|file| {
                // A racy file was written just before it was scanned, so it may have changed again
                // and kept its stamp (its size, times and inode).
                let may_hide_change = file.racy && change_detection == ChangeDetection::Stamps;
                let must_read = may_hide_change
                    || files_to_read.contains(&file.path)
                    || self.is_compressed(&file.path);
                !must_read
            });
            paths.extend(lister.find_paths_to_visit(&folder, &skippable_files));
        }
        Ok(paths)
    }

    /// Returns whether the search decompresses the file, and so reads text that was not indexed.
    fn is_compressed(&self, path: &str) -> bool {
        match &self.spec.input.conversion {
            Some(conversion) => conversion.applies_to(Path::new(path)),
            None => false,
        }
    }

    /// Returns the roots under which ripgrep may reach the `WalkDifferences::extra_entries`, which
    /// are the symlinks and the paths that git ignores.
    fn find_roots_with_extra_entries(&self, differences: &WalkDifferences) -> Vec<String> {
        let checkout_top = match Repository::find(self.project()) {
            Some(checkout) => checkout.top.into_std_path_buf(),
            None => self.project().as_std_path().to_path_buf(),
        };
        let rules_may_differ = self.may_rules_differ_from_git(differences, &checkout_top);
        // `find_unignored_folders` walks the disk, so it runs only if a root is below the top of
        // the checkout.
        let unignored_folders = LazyCell::new(|| self.find_unignored_folders(&checkout_top));

        let mut root_folders = Vec::new();
        for root in self.roots {
            if rules_may_differ || !root.is_typed_canonically {
                root_folders.push(root.path_in_project.clone());
                continue;
            }
            // Ripgrep searches a folder that the user names, even if git ignores that folder.
            let folder = self.absolute_path(root);
            let is_ignored = folder != checkout_top && !unignored_folders.contains(&folder);
            if is_ignored {
                root_folders.push(root.path_in_project.clone());
            }
        }
        root_folders
    }

    /// Returns whether the flags, the current folder or an ignore file above the checkout may make
    /// ripgrep search files that git does not list, whichever root it starts from.
    fn may_rules_differ_from_git(
        &self,
        differences: &WalkDifferences,
        checkout_top: &Path,
    ) -> bool {
        let rules = &self.spec.files;
        let flags_differ_from_git = rules.may_include_files_outside_git()
            || rules.globs.has_include_glob()
            || !rules.requires_git
            || rules.ignore_file_case_insensitive;
        if flags_differ_from_git {
            return true;
        }
        let watcher_assumed_walk_from_top = differences.depends_on_current_folder;
        if watcher_assumed_walk_from_top && self.current_dir != checkout_top {
            return true;
        }
        let mut folders_above_checkout = checkout_top.ancestors().skip(1);
        folders_above_checkout.any(ignore_rules::may_unignore_files_in)
    }

    /// Walks from `checkout_top` towards the roots under git's ignore rules, and returns the
    /// absolute paths of the folders that the walk reaches. A root that git ignores is not among
    /// them.
    fn find_unignored_folders(&self, checkout_top: &Path) -> HashSet<PathBuf> {
        let mut roots_and_parents: HashSet<PathBuf> = HashSet::new();
        let mut max_depth = 0;
        for root in self.roots {
            let folder = self.absolute_path(root);
            let depth = folder.components().count() - checkout_top.components().count();
            max_depth = max_depth.max(depth);
            roots_and_parents.extend(folder.ancestors().map(Path::to_path_buf));
        }

        // The default rules are git's. They have no extra ignore files, so there can be no errors.
        let (mut walker, _ignore_file_errors) = FileRules::default().walk_builder(checkout_top);
        walker
            .add(checkout_top)
            .max_depth(Some(max_depth))
            .filter_entry(move |entry| roots_and_parents.contains(entry.path()));
        walker
            .build()
            .filter_map(Result::ok)
            .map(ignore::DirEntry::into_path)
            .collect()
    }

    fn absolute_path(&self, root: &WalkRoot) -> PathBuf {
        let project = self.project().as_std_path();
        project.join(names::to_path(&root.path_in_project))
    }
}

/// Returns the outermost folders that both sets cover, where a folder covers everything under it.
/// For example, `{a, b/c}` and `{a/x, b, d}` give `a/x` and `b/c`.
fn intersect_folders(left: &HashSet<String>, right: &HashSet<String>) -> Vec<String> {
    let mut common_folders = HashSet::new();
    for folder in left.union(right) {
        let is_in_left = left.contains(folder) || has_ancestor_in(folder, left);
        let is_in_right = right.contains(folder) || has_ancestor_in(folder, right);
        if is_in_left && is_in_right {
            common_folders.insert(folder.clone());
        }
    }
    common_folders
        .iter()
        .filter(|folder| !has_ancestor_in(folder, &common_folders))
        .cloned()
        .collect()
}

/// Returns whether `folder` is strictly below one of the `folders`. The empty path is the top
/// folder.
fn has_ancestor_in(folder: &str, folders: &HashSet<String>) -> bool {
    if folder.is_empty() {
        return false;
    }
    let has_top_folder = folders.contains("");
    has_top_folder || parent_folders(folder).any(|parent| folders.contains(parent))
}
