//! The `find` command: finds files by fuzzy matching on their paths. It builds no index, but uses
//! an existing index to avoid scanning the project.

use anyhow::Result;

use super::Folder;
use super::place::Place;
use crate::app::App;
use crate::checkout::names;
use crate::gap::Gap;
use crate::git::revision::Versions;
use crate::model::Target;
use crate::paths;
use crate::search::fuzzy::FuzzyName;
use crate::view::View;
use crate::worker::watching;

/// The matching files, and what the search could not cover.
pub struct FindReport {
    /// The best match comes first. The paths are relative to the folder that was searched.
    pub paths: Vec<String>,
    pub notes: Vec<String>,
    /// The parts of the folder whose files are not listed, such as nested repositories.
    pub gaps: Vec<Gap>,
}

/// Finds the files in `folder` and its subfolders that match `pattern`: those on disk, or those
/// of the commit that `revision` names.
pub fn run(
    app: &App,
    folder: &Folder,
    pattern: &str,
    revision: Option<&str>,
) -> Result<FindReport> {
    // The pattern may be a place, copied from a stack trace.
    let place = Place::parse(pattern);
    let absolute_prefix = paths::folder_prefix(folder.path.as_str());
    let fuzzy_name = FuzzyName::new(
        place
            .path
            .strip_prefix(&absolute_prefix)
            .unwrap_or(&place.path),
    )?;

    let mut report = list_files(app, folder, revision)?;
    if place.is_absolute() || place.line().is_some() {
        let matches = place.best_matches(&report.paths);
        if !matches.is_empty() {
            report.paths = matches;
            return Ok(report);
        }
    }
    report.paths = fuzzy_name.rank(report.paths);
    Ok(report)
}

/// Like `run`, but returns every file.
pub fn list_files(app: &App, folder: &Folder, revision: Option<&str>) -> Result<FindReport> {
    let versions = Versions::at(&folder.checkout, revision)?;
    let mut view = open_view(app, folder)?;
    view.select_versions(app, &versions)?;

    // The view's paths are relative to the project, so the paths in its folder `src` start with the
    // prefix `src/`.
    let relative_folder = folder.path.strip_prefix(&view.target.project)?;
    let folder_in_project = names::to_text(relative_folder.as_str().as_bytes());
    let prefix_in_project = paths::folder_prefix(&folder_in_project);
    let searched_paths = [folder_in_project];
    // Only a checkout of the home folder needs this: any other view has its untracked files.
    view.add_untracked_files(app, &searched_paths)?;
    let mut files = view.diff.working_tree.snapshot.paths(&prefix_in_project)?;

    let mut gaps = Vec::new();
    // A folder that git could not list is in `files` as `folder/*`. This moves it to `gaps`.
    gaps.extend(view.take_unlisted_folders(&mut files));
    gaps.extend(view.nested_gap(&searched_paths));
    gaps.extend(view.absent_gaps(&searched_paths)?);
    gaps.extend(view.untracked_gap(&searched_paths));

    // Make each path relative to `folder`, without allocating a new string.
    for path in &mut files {
        path.replace_range(..prefix_in_project.len(), "");
    }

    let mut notes = Vec::new();
    if files.is_empty() {
        notes.push(format!("git shows no file in {}", folder.path));
    }
    Ok(FindReport {
        paths: files,
        notes,
        gaps,
    })
}

/// Opens a view of the project's files from the first usable index, and starts a watcher for that
/// index if one is wanted. An index only saves a scan, so if none can be opened, git lists the
/// files.
fn open_view(app: &App, folder: &Folder) -> Result<View> {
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
            watching::start_if_wanted(&app.state, &app.config, &target);
            return Ok(view);
        }
    }

    let target = Target::new(top, &search_entry.name);
    let ignore = search_entry.ignored_files(top, app.state.dir())?;
    let reason_for_no_index = "none is needed";
    View::without_index(&target, &ignore, reason_for_no_index)
}
