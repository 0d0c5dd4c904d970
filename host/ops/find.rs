//! Finds files by a loosely typed name. It builds no index, but one that exists spares it a scan.

use anyhow::Result;

use super::Folder;
use crate::app::App;
use crate::checkout::names;
use crate::gap::Gap;
use crate::model::Target;
use crate::paths;
use crate::search::fuzzy::FuzzyName;
use crate::view::View;
use crate::worker::watching;

pub struct Report {
    /// Best first, and relative to the folder.
    pub paths: Vec<String>,
    pub notes: Vec<String>,
    pub gaps: Vec<Gap>,
}

/// Covers the files in and under the folder.
pub fn run(app: &App, folder: &Folder, pattern: &str) -> Result<Report> {
    // A path from a stack trace may be absolute.
    let pattern = pattern
        .strip_prefix(&paths::folder_prefix(folder.path.as_str()))
        .unwrap_or(pattern);
    let name = FuzzyName::new(pattern)?;
    let mut view = open_view(app, folder)?;

    let in_project = names::to_text(
        folder
            .path
            .strip_prefix(&view.target.project)?
            .as_str()
            .as_bytes(),
    );
    let prefix = paths::folder_prefix(&in_project);
    let wanted = [in_project];
    view.add_untracked_files(app, &wanted)?;
    let mut files = view.diff.working_tree.snapshot.paths(&prefix)?;
    let mut gaps = Vec::new();
    gaps.extend(view.take_unlisted_folders(&mut files));
    gaps.extend(view.nested_gap(&wanted));
    gaps.extend(view.absent_gaps(&wanted)?);
    gaps.extend(view.untracked_gap(&wanted));
    for path in &mut files {
        path.replace_range(..prefix.len(), "");
    }

    let mut notes = Vec::new();
    if files.is_empty() {
        notes.push(format!("git shows no file in {}", folder.path));
    }
    Ok(Report {
        paths: name.rank(files),
        notes,
        gaps,
    })
}

/// Any index will do that gets the same files as the built-in search.
fn open_view(app: &App, folder: &Folder) -> Result<View> {
    let top = &folder.checkout.top;
    let search = app.config.search_provider(&folder.checkout, &folder.path);
    let others = app
        .config
        .on_demand
        .iter()
        .filter(|entry| !entry.traits.is_exact_search);
    for entry in [search].into_iter().chain(others) {
        let target = Target::new(&folder.project_for(&app.config, entry), &entry.name);
        let is_around = target.project.starts_with(top) && folder.path.starts_with(&target.project);
        if is_around
            && app.index_dir(&target).exists()
            && let Ok(ignore) = entry.ignored_files(&target.project, app.state.dir())
            && let Ok(Some(view)) = View::for_file_listing(app, &target, &ignore)
        {
            watching::start_if_wanted(&app.state, &app.config, &target);
            return Ok(view);
        }
    }
    let ignore = search.ignored_files(top, app.state.dir())?;
    View::without_index(&Target::new(top, &search.name), &ignore, "none is needed")
}
