//! Finds files by a loosely typed name. It builds no index, but one that exists spares it a scan.

use anyhow::Result;
use camino::Utf8Path;

use super::{Folder, sync};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::model::Target;
use crate::search::fuzzy::FuzzyName;
use crate::track::{Depth, Reliance, StoredBaseline, Tracker, WorkingTree};
use crate::worker::watching;
use crate::{paths, words};

pub struct Report {
    /// Best first, and relative to the folder.
    pub paths: Vec<String>,
    pub notes: Vec<String>,
}

/// Covers the files in and under the folder.
pub fn run(app: &App, folder: &Folder, pattern: &str) -> Result<Report> {
    // A path from a stack trace may be absolute.
    let pattern = pattern.strip_prefix(&paths::prefix_of(folder.path.as_str())).unwrap_or(pattern);
    let (name, top) = (FuzzyName::new(pattern)?, &folder.checkout.top);
    let targets = sync::targets(app, folder, None)?.into_iter();
    let is_around = |target: &Target| target.project.starts_with(top) && folder.path.starts_with(&target.project);
    let tracked = |target: Target| in_folder(tracked_tree(app, &target)?, &target.project, folder).ok();
    let (files, nested) = match targets.filter(is_around).find_map(tracked) {
        Some(found) => found,
        None => in_folder(Tracker::list(top, &Ignore::new(&[])?)?, top, folder)?,
    };
    let notes = [
        files.is_empty().then(|| format!("git shows no file in {}", folder.path)),
        (!nested.is_empty()).then(|| words::nested_not_covered(&nested)),
    ];
    Ok(Report { paths: name.rank(files), notes: notes.into_iter().flatten().collect() })
}

/// The project's files by way of this index's baseline. None if it has none, or not of every file.
fn tracked_tree(app: &App, target: &Target) -> Option<WorkingTree> {
    let ignore = app.config.provider(&target.provider)?.ignored_files(&target.project, app.state.dir()).ok()?;
    let slot = Some(app.slot(target)).filter(|slot| slot.exists() && ignore.is_empty())?;
    let tracker = Tracker::start(&slot, app.reliance(Reliance::Use)).ok()?;
    let StoredBaseline::Usable(baseline) = slot.baseline().ok()? else { return None };
    let diff = tracker.diff(&baseline, &ignore, Depth::Stamps).ok()?;
    watching::start_if_wanted(&app.state, &app.config, target);
    Some(diff.now)
}

/// The files and the nested repositories under the folder, relative to it. `tree` is that of `project`.
fn in_folder(tree: WorkingTree, project: &Utf8Path, folder: &Folder) -> Result<(Vec<String>, Vec<String>)> {
    let prefix = paths::prefix_of(&names::to_text(folder.path.strip_prefix(project)?.as_str().as_bytes()));
    let mut files = tree.snapshot.paths(&prefix)?;
    files.iter_mut().for_each(|path| path.replace_range(..prefix.len(), ""));
    Ok((files, tree.nested.iter().filter_map(|path| Some(path.strip_prefix(&prefix)?.into())).collect()))
}
