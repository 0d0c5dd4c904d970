//! The `find` command: finds files by fuzzy matching on their paths. It builds no index, but uses
//! an existing index to avoid scanning the project.

use anyhow::Result;
use camino::Utf8PathBuf;

use super::place::Place;
use super::{Area, Folder, clones};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::gap::Gap;
use crate::git::Repository;
use crate::git::revision::Versions;
use crate::git::spelling;
use crate::model::Target;
use crate::search::fuzzy::FuzzyName;
use crate::view::View;
use crate::worker::watching;
use crate::{parallel, paths};

/// The matching files, and what the search could not cover.
#[derive(Default)]
pub struct FindReport {
    /// The folder that was searched, or one around all those that were.
    pub root: Utf8PathBuf,
    /// The best match comes first. The paths are relative to `root`.
    pub paths: Vec<String>,
    /// The top folders of the repositories below `root`, relative to it.
    pub repository_folders: Vec<String>,
    pub notes: Vec<String>,
    /// The parts of the area whose files are not listed.
    pub gaps: Vec<Gap>,
}

/// Finds the files that match `pattern` in the folders of `area`: those on disk, or those of the commit
/// that `revision` names.
pub fn run(app: &App, area: &Area, pattern: &str, revision: Option<&str>) -> Result<FindReport> {
    // The pattern may be a place, copied from a stack trace.
    let place = Place::parse(pattern);
    let absolute_prefix = paths::folder_prefix(root_of(area).as_str());
    let fuzzy_name = FuzzyName::new(
        place
            .path
            .strip_prefix(&absolute_prefix)
            .unwrap_or(&place.path),
    )?;

    let mut report = list_files(app, area, revision)?;
    if place.is_absolute() || place.line().is_some() {
        let matches = place.best_matches(&report.paths, &report.repository_folders);
        if !matches.is_empty() {
            report.paths = matches;
            return Ok(report);
        }
    }
    report.paths = fuzzy_name.rank(report.paths);
    Ok(report)
}

fn root_of(area: &Area) -> &Utf8PathBuf {
    match area {
        Area::Project(folder) => &folder.path,
        Area::Repositories(group) => &group.root,
    }
}

/// Like `run`, but returns every file.
pub fn list_files(app: &App, area: &Area, revision: Option<&str>) -> Result<FindReport> {
    let mut report = FindReport {
        root: root_of(area).clone(),
        gaps: area.gaps(app),
        ..FindReport::default()
    };
    let mut listings: Vec<FolderListing> = Vec::new();
    let mut failures = Vec::new();
    let mut checkouts: Vec<Repository> = Vec::new();
    let mut folders = area.folders().to_vec();
    checkouts.extend(folders.iter().map(|folder| folder.checkout.clone()));

    let is_only_project = matches!(area, Area::Project(_));
    // Each round lists the clones that the round before has found.
    while !folders.is_empty() {
        let list = |folder: Folder| {
            (
                FolderListing::new(app, &folder, revision, is_only_project),
                folder,
            )
        };
        for (listing, folder) in parallel::map(std::mem::take(&mut folders), list) {
            let listing = match listing {
                Ok(listing) => listing,
                Err(failure) => {
                    Gap::for_failed_repository(&folder.checkout.top, &failure)
                        .merge_into(&mut report.gaps);
                    failures.push(failure);
                    continue;
                }
            };
            for clone in &listing.clones {
                if clones::admits_clone(app, &checkouts, clone) {
                    checkouts.push(clone.clone());
                    folders.push(Folder::at_top(clone.clone()));
                }
            }
            listings.push(listing);
        }
    }
    if listings.is_empty() {
        return Err(failures.remove(0));
    }

    let indexed = listings
        .iter()
        .filter_map(|listing| listing.indexed_target.clone());
    watching::start_for_all_if_wanted(&app.state, &app.config, &Vec::from_iter(indexed));
    report.add_listings(listings, &checkouts)?;
    if report.paths.is_empty() {
        report
            .notes
            .push(format!("git shows no file in {}", report.root));
    }
    Ok(report)
}

impl FindReport {
    /// An outer project's listing comes before those of the clones in it. The `checkouts` are covered, or
    /// have a gap already.
    fn add_listings(
        &mut self,
        listings: Vec<FolderListing>,
        checkouts: &[Repository],
    ) -> Result<()> {
        let has_several = listings.len() > 1;
        let mut outer_rules: Vec<(Utf8PathBuf, Ignore)> = Vec::new();
        for mut listing in listings {
            // The config's `ignore` may hide a part of a clone from the project around it.
            for (project, ignore) in &outer_rules {
                if let Ok(folder) = listing.folder.strip_prefix(project) {
                    let prefix = paths::folder_prefix(folder.as_str());
                    listing
                        .files
                        .retain(|path| !ignore.ignores_file(&format!("{prefix}{path}")));
                }
            }
            if !listing.clones.is_empty() && !listing.ignore.is_empty() {
                outer_rules.push((listing.project, listing.ignore));
            }

            let folder = listing.folder.strip_prefix(&self.root)?;
            let folder = names::to_text(folder.as_str().as_bytes());
            if !folder.is_empty() {
                for path in &mut listing.files {
                    *path = format!("{folder}/{path}");
                }
                self.repository_folders.push(folder);
            }
            self.paths.append(&mut listing.files);

            self.gaps.extend(
                listing
                    .nested_gap
                    .and_then(|gap| clones::without_checkouts(gap, checkouts)),
            );
            self.gaps.extend(listing.gaps);
        }
        if has_several {
            // The user may have named a folder, and another inside it.
            self.paths.sort();
            self.paths.dedup();
        }
        Ok(())
    }
}

/// The files in one folder of one project.
struct FolderListing {
    project: Utf8PathBuf,
    ignore: Ignore,
    folder: Utf8PathBuf,
    /// Relative to `folder`.
    files: Vec<String>,
    clones: Vec<Repository>,
    /// The gap for the repositories in the folder, the `clones` among them.
    nested_gap: Option<Gap>,
    gaps: Vec<Gap>,
    /// The target whose index has spared a scan, if there is one.
    indexed_target: Option<Target>,
}

impl FolderListing {
    fn new(
        app: &App,
        folder: &Folder,
        revision: Option<&str>,
        is_only_project: bool,
    ) -> Result<Self> {
        let versions = Versions::at(&folder.checkout, revision)?;
        let (mut view, ignore) = open_view(app, folder)?;
        view.select_versions(app, &versions)?;

        // The view's paths are relative to the project, so the paths in its folder `src` start with the
        // prefix `src/`.
        let relative_folder = folder.path.strip_prefix(&view.target.project)?;
        let relative_folder = spelling::as_listed(&view.target.project, relative_folder);
        let folder_in_project = names::to_text(relative_folder.as_str().as_bytes());
        let prefix_in_project = paths::folder_prefix(&folder_in_project);
        let searched_paths = [folder_in_project];
        // Only a checkout of the home folder needs this: any other view has its untracked files. They
        // may be private, so they are not listed for `--all`.
        if is_only_project {
            view.add_untracked_files(app, &searched_paths)?;
        }
        let mut files = view.diff.working_tree.snapshot.paths(&prefix_in_project)?;

        let mut gaps = Vec::new();
        // A folder that git could not list is in `files` as `folder/*`. This moves it to `gaps`.
        gaps.extend(view.take_unlisted_folders(&mut files));
        gaps.extend(view.absent_gaps(&searched_paths)?);
        gaps.extend(view.untracked_gap(&searched_paths));

        // Make each path relative to `folder`, without allocating a new string.
        for path in &mut files {
            path.replace_range(..prefix_in_project.len(), "");
        }
        let mut clones = view.nested_checkouts(&searched_paths);
        clones.retain(|clone| clone.top.starts_with(&folder.path));
        let mut indexed_target = None;
        if view.unusable_reason.is_none() {
            indexed_target = Some(view.target.clone());
        }

        Ok(Self {
            project: view.target.project.clone(),
            ignore,
            folder: folder.path.clone(),
            files,
            clones,
            nested_gap: view.nested_gap(&searched_paths),
            gaps,
            indexed_target,
        })
    }
}

/// Opens a view of the project's files from the first usable index, and returns it with the rules that
/// it obeys. An index only saves a scan, so if none can be opened, git lists the files.
fn open_view(app: &App, folder: &Folder) -> Result<(View, Ignore)> {
    let top = &folder.checkout.top;
    let search_entry = app.config.search_provider(&folder.checkout, &folder.path);
    // The on-demand providers (built-ins with no entry in the config) index the same files as the
    // search provider, so their indexes will do too.
    let mut entries = vec![search_entry];
    for entry in &app.config.on_demand {
        // Of the exact-search providers, only `search_entry` is tried.
        if !entry.is_exact_search {
            entries.push(entry);
        }
    }

    for entry in entries {
        let project = folder.project_for(&app.config, entry);
        let target = Target::new(&project, &entry.name);
        let is_project_in_checkout = target.project.starts_with(top);
        let is_folder_in_project = folder.path.starts_with(&target.project);
        if !is_project_in_checkout || !is_folder_in_project || !app.index_dir(&target).exists() {
            continue;
        }
        let Ok(ignore) = entry.ignored_files(&target.project, app.state.dir()) else {
            continue;
        };
        if let Ok(Some(view)) = View::for_file_listing(app, &target, &ignore) {
            return Ok((view, ignore));
        }
    }

    let target = Target::new(top, &search_entry.name);
    let ignore = search_entry.ignored_files(top, app.state.dir())?;
    let reason_for_no_index = "none is needed";
    let view = View::without_index(&target, &ignore, reason_for_no_index)?;
    Ok((view, ignore))
}
