//! Removes a project's index from its provider.
//!
//! A project's *index directory* is our own folder for it in the state folder. Its *marker* is a
//! file in the project, from which a server reads the project's id.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Provider, with_backend_log};
use crate::sandbox::PluginError;
use crate::track::{StoredBaseline, inventory};

/// What became of an index that was to be removed.
pub enum Removal {
    /// The index is gone: the provider no longer lists the project, or the index was in a folder
    /// that has been deleted.
    Confirmed,
    /// The backend accepted the removal. The text says why no listing confirms it.
    Unverified(String),
    /// The server has no tool that removes an index. Our index directory is kept.
    Impossible,
    /// A clone, or the same folder under a new name, uses the index, so it stays.
    SharedWith(Utf8PathBuf),
    /// The index is on a server that other users share, so only our own files were deleted.
    LeftOnSharedServer,
}

/// Removes the project's index, and its index directory. Both stay if the result is
/// `Removal::Impossible` or `Removal::SharedWith`.
///
/// The project's clones may share the index, so their baselines are deleted too.
pub fn remove_index(provider: &Provider, project: &Utf8Path) -> Result<Removal> {
    // The set is sorted, so the removals of two clones take their locks in one order and cannot
    // deadlock.
    let mut affected_projects = clones_of(provider, project)?;
    affected_projects.insert(project.into());
    let mut locked_dirs = BTreeMap::new();
    for affected in &affected_projects {
        let locked = provider.index_dir(affected).lock(&*provider.events)?;
        locked_dirs.insert(affected.as_path(), locked);
    }
    let index_dir = &locked_dirs[project];

    // If the marker is gone, recover the project's id from the server's list of projects, and pass
    // it to the server in the environment variable that `idVariable` names.
    let mut provider_with_id = provider.clone();
    if let Some(variable) = &provider.entry.marker.id_variable
        && !provider.entry.marker.exists_in(project)
        && let Some(id) = id_in_listing(provider, project, &variable.in_collection_after)?
    {
        if let Some(other_project) = project_with_id(provider, project, &id)? {
            return Ok(Removal::SharedWith(other_project));
        }
        provider_with_id.entry.env.insert(variable.name.clone(), id);
    }
    let call = provider_with_id
        .prepare_call(Some(project))
        .with_write_access(index_dir);
    let was_index_deleted_with_project = !project.exists() && kept_index_inside(provider, project)?;

    // A baseline says what an index holds. Delete the baselines first, since even a removal that
    // fails may drop part of the index.
    for locked in locked_dirs.values() {
        locked.delete_baseline()?;
    }
    let removal = match with_backend_log(|| provider.plugin.remove(call)) {
        Err(PluginError::Unsupported) if was_index_deleted_with_project => Removal::Confirmed,
        // The server keeps its index, so return before the index directory is deleted.
        Err(PluginError::Unsupported) if provider.runs_server() => return Ok(Removal::Impossible),
        // A plugin needs no `remove` if all of its index is in the index directory.
        Ok(()) | Err(PluginError::Unsupported) => confirm_removal(provider, project)?,
        Err(failure) => return Err(failure.into()),
    };
    index_dir.delete()?;
    Ok(removal)
}

/// Checks that the provider no longer lists the project.
fn confirm_removal(provider: &Provider, project: &Utf8Path) -> Result<Removal> {
    // The host's listing comes from the index directory, which the caller is about to delete.
    if provider.is_listed_by_host() {
        return Ok(Removal::Confirmed);
    }
    match provider.find_project(project) {
        Ok(None) => Ok(Removal::Confirmed),
        Ok(Some(_)) => bail!(
            "{} still lists {project} after removing it",
            provider.name()
        ),
        Err(PluginError::Unsupported) => Ok(Removal::Unverified("it has no listing".into())),
        Err(failure) => Ok(Removal::Unverified(format!(
            "its listing failed: {failure}"
        ))),
    }
}

/// Returns whether the last job saw the backend's index files inside the project's folder, and
/// nowhere else.
fn kept_index_inside(provider: &Provider, project: &Utf8Path) -> Result<bool> {
    let StoredBaseline::Usable(baseline) = provider.index_dir(project).load_baseline()? else {
        return Ok(false);
    };
    // There is one flag for each file that the last job saw. Whether the file is still there does not matter.
    let seen_file_count = match baseline.index_files.backend_files_in_place() {
        Some(flag_per_file) => flag_per_file.len(),
        None => 0,
    };
    if seen_file_count == 0 {
        return Ok(false);
    }
    let index_paths = provider.entry.index_paths(project);
    Ok(index_paths.iter().all(|path| path.starts_with(project)))
}

/// Returns the synced projects whose marker file has the same text as that of `project`, which may
/// be among them. A server may keep a single index for all of them. Returns an empty set if the
/// provider runs no server.
fn clones_of(provider: &Provider, project: &Utf8Path) -> Result<BTreeSet<Utf8PathBuf>> {
    let mut clones = BTreeSet::new();
    let marker = &provider.entry.marker;
    if provider.runs_server()
        && let Some(marker_text) = marker.read(project)
    {
        for target in inventory::all_targets(&provider.state)? {
            if marker.read(&target.project).as_ref() == Some(&marker_text) {
                clones.insert(target.project);
            }
        }
    }
    Ok(clones)
}

/// Returns the project's id, which follows `prefix` in the collection name that the server lists
/// for it.
fn id_in_listing(provider: &Provider, project: &Utf8Path, prefix: &str) -> Result<Option<String>> {
    let listed = match provider.find_project(project) {
        Ok(Some(listed)) => listed,
        Ok(None) | Err(PluginError::Unsupported) => return Ok(None),
        Err(failure) => return Err(failure.into()),
    };
    let Some(collection) = listed.collection else {
        return Ok(None);
    };
    Ok(collection.split_once(prefix).map(|(_, id)| id.to_owned()))
}

/// Returns another folder whose marker file has this id. Looks at the synced projects, and then at
/// the siblings of `project`, in case the project's folder was renamed.
fn project_with_id(
    provider: &Provider,
    project: &Utf8Path,
    id: &str,
) -> Result<Option<Utf8PathBuf>> {
    let marker = &provider.entry.marker;
    for target in inventory::all_targets(&provider.state)? {
        if marker.has_id(&target.project, id) {
            return Ok(Some(target.project));
        }
    }
    if let Some(parent) = project.parent()
        && let Ok(siblings) = parent.read_dir_utf8()
    {
        for sibling in siblings.flatten() {
            if marker.has_id(sibling.path(), id) {
                return Ok(Some(sibling.into_path()));
            }
        }
    }
    Ok(None)
}
