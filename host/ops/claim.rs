//! The `claim` and `unclaim` operations, which write and delete the marker file by which a provider
//! claims a project.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::remove::{self, DroppedIndex};
use super::{Folder, StepRecorder};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::model::Target;
use crate::sandbox::PluginError;

/// The options of `run_claim`.
pub struct ClaimRequest<'a> {
    /// The provider's name. It may be `None` if only one provider could be meant.
    pub provider: Option<&'a str>,
    /// The id to write into the marker, by which the provider names the project's index. The
    /// default is the name of the repository's folder.
    pub id: Option<&'a str>,
    /// Whether to remove an index that the provider already has of this path. If this is false,
    /// such an index makes the claim fail, because the new id would orphan it.
    pub replaces_index: bool,
}

/// A step that `run_claim` reports.
pub enum ClaimStep {
    /// The marker exists already, so nothing was changed.
    AlreadyClaimed(Target),
    /// The provider's earlier index of the project was removed.
    Dropped(DroppedIndex),
    /// The marker file was written.
    Wrote {
        marker: Utf8PathBuf,
        provider: String,
    },
}

/// Writes a provider's marker into the main worktree of the folder's repository. The provider's
/// next job then indexes every file.
pub fn run_claim(
    app: &App,
    folder: &Folder,
    request: ClaimRequest,
    on_step: impl FnMut(&ClaimStep),
) -> Result<Vec<ClaimStep>> {
    let mut steps = StepRecorder::new(on_step);

    let project = folder.checkout.main_worktree().top;
    if let Some(root) = app.config.root()
        && !project.starts_with(&root)
    {
        return Err(problem(
            format!("{project} is outside the root, {root}"),
            "move it there, or change \"root\" in the config",
        ));
    }

    let entry = choose_provider(&app.config, request.provider)?;
    let target = Target::new(&project, &entry.name);
    if entry.marker.exists_in(&project) {
        steps.record(ClaimStep::AlreadyClaimed(target));
        return Ok(steps.into_vec());
    }

    let folder_name = project.file_name().unwrap_or_default();
    let marker_text = entry.marker.render(request.id.unwrap_or(folder_name))?;
    let marker_path = entry.marker.path_in(&project)?;

    if has_index(app, entry, &project)? {
        if !request.replaces_index {
            let name = &entry.name;
            return Err(problem(
                format!("{name} already has an index of {project}, which a new id would orphan"),
                "add --replace to remove that index first",
            ));
        }
        let dropped_index = remove::drop_index(app, entry, &project)?;
        steps.record(ClaimStep::Dropped(dropped_index));
    }

    // The new marker may name a different index than before, so delete the baseline, which lists
    // the files that the old index held.
    let locked_index_dir = app.lock_index_dir(&target)?;
    locked_index_dir.delete_baseline()?;

    create_marker_file(&marker_path, &marker_text)
        .with_context(|| format!("cannot write {marker_path}"))?;
    steps.record(ClaimStep::Wrote {
        marker: marker_path,
        provider: target.provider,
    });
    Ok(steps.into_vec())
}

/// Returns the provider that should claim the project, or an error if several could be meant.
fn choose_provider<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a ProviderEntry> {
    let mut entries = config.select_providers(name)?;
    if entries.len() > 1 {
        entries.retain(|entry| {
            // An `alongside` provider runs in addition to a project's main provider.
            let can_be_main_provider = !entry.alongside;
            let has_marker_content = entry.marker.template.is_some();
            can_be_main_provider || has_marker_content
        });
    }

    if entries.len() != 1 {
        return Err(config.ambiguous_provider_error());
    }
    Ok(entries[0])
}

/// Returns whether the provider lists an index of `project`. Returns `false` for a provider that
/// has no listing.
fn has_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> Result<bool> {
    let lookup = app
        .loader
        .ask(entry, |provider| provider.find_project(project));
    match lookup {
        Ok(Some(_)) => Ok(true),
        Ok(None) | Err(PluginError::Unsupported) => Ok(false),
        Err(failure) => {
            let name = &entry.name;
            Err(problem(
                format!("cannot tell whether {name} has an index of {project}: {failure}"),
                "see `codeindex-sync doctor`",
            ))
        }
    }
}

/// Creates the file and its parent folders. Fails if the file exists.
fn create_marker_file(path: &Utf8Path, text: &str) -> std::io::Result<()> {
    if let Some(parent) = path.parent() {
        std::fs::create_dir_all(parent)?;
    }
    let mut file = File::create_new(path)?;
    file.write_all(text.as_bytes())
}

/// What `run_unclaim` does with the provider's index of the project.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexAction {
    Keep,
    Remove,
}

/// A step that `run_unclaim` reports.
pub enum UnclaimStep {
    /// No provider claims the folder, so nothing was changed.
    NotClaimed { checkout: Utf8PathBuf },
    /// The provider's index of the project was removed.
    Dropped(DroppedIndex),
    /// The marker file was deleted.
    Deleted { marker: Utf8PathBuf },
    /// The backend may still have this index, which is no longer kept up to date.
    IndexLeft(Target),
}

/// Deletes the marker of the provider that claims the folder's project. `IndexAction::Remove` also
/// removes that provider's index.
pub fn run_unclaim(
    app: &App,
    folder: &Folder,
    index_action: IndexAction,
    on_step: impl FnMut(&UnclaimStep),
) -> Result<Vec<UnclaimStep>> {
    let mut steps = StepRecorder::new(on_step);

    let Some((entry, project)) = find_claim(&app.config, folder) else {
        let checkout = folder.checkout.top.clone();
        steps.record(UnclaimStep::NotClaimed { checkout });
        return Ok(steps.into_vec());
    };

    let marker = entry.marker.path_in(&project)?;
    let marker_exists = marker.symlink_metadata().is_ok();
    if !marker_exists {
        let name = &entry.name;
        return Err(problem(
            format!(
                "{marker} is not there; {name} claims this project by another of its detectFiles"
            ),
            "delete that other file yourself",
        ));
    }

    // The index is removed first, because the backend needs the marker to identify the index.
    if index_action == IndexAction::Remove {
        let dropped_index = remove::drop_index(app, entry, &project)?;
        steps.record(UnclaimStep::Dropped(dropped_index));
    }

    std::fs::remove_file(&marker).with_context(|| format!("cannot delete {marker}"))?;
    steps.record(UnclaimStep::Deleted { marker });

    if index_action == IndexAction::Keep && remove::may_have_index(app, entry, &project) {
        let target = Target::new(&project, &entry.name);
        steps.record(UnclaimStep::IndexLeft(target));
    }
    Ok(steps.into_vec())
}

/// Returns a provider that claims the folder, and the project that it claims.
///
/// The first provider with a marker in its project is preferred. A provider without `detectFiles`
/// needs no marker to claim a project. The fallback is the first of those that is not `alongside`.
fn find_claim<'a>(config: &'a Config, folder: &Folder) -> Option<(&'a ProviderEntry, Utf8PathBuf)> {
    let mut fallback = None;
    for entry in &config.providers {
        let project = folder.project_for(config, entry);
        if !entry.claims(&project) {
            continue;
        }
        if entry.marker.exists_in(&project) {
            return Some((entry, project));
        }
        if fallback.is_none() && !entry.alongside {
            fallback = Some((entry, project));
        }
    }
    fallback
}
