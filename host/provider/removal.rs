//! Dropping a project's index.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};

use super::Provider;
use super::questions::with_backend_complaints;
use crate::sandbox::NoAnswer;
use crate::track::{LockedIndexDir, StoredBaseline, inventory};

pub enum Removal {
    /// The provider's listing no longer has the project.
    Confirmed,
    /// The backend accepted the removal. The text says why no listing confirms it.
    Unverified(String),
    /// The server has no tool that removes an index. Our record of the index stays.
    Impossible,
    /// A clone, or the same folder under a new name, uses the index, so it stays.
    SharedWith(Utf8PathBuf),
    /// The index is on a shared server, which was not told.
    LeftToTeam,
}

impl Provider {
    /// Drops the project's index, and all that we know of it.
    pub fn remove(&self, project: &Utf8Path) -> Result<Removal> {
        // The slots are locked in sorted order, so that the removals of two clones cannot deadlock.
        let affected =
            BTreeSet::from_iter(self.clones_of(project)?.into_iter().chain([project.into()]));
        let locked = affected
            .iter()
            .map(|affected| Ok((affected.as_path(), self.slot(affected).lock(&*self.events)?)));
        let slots = locked.collect::<Result<BTreeMap<_, _>>>()?;
        let slot = &slots[project];
        let mut provider = self.clone();
        if let Some((variable, id)) = self.id_without_marker(project)? {
            if let Some(sharer) = self.sharer_of(project, &id)? {
                return Ok(Removal::SharedWith(sharer));
            }
            provider.entry = provider.entry.with_variable(variable, &id);
        }
        let call = provider.call(Some(project)).writing(slot);
        let went_with_project = !project.exists() && self.kept_index_inside(project)?;
        // The baselines go first, since even a removal that fails may drop part of the index.
        slots
            .values()
            .try_for_each(LockedIndexDir::forget_baseline)?;
        match with_backend_complaints(|| self.plugin.remove(call)) {
            Err(NoAnswer::Unsupported) if went_with_project => {
                return slot.delete().map(|()| Removal::Confirmed);
            }
            Err(NoAnswer::Unsupported) if self.behaviour.keeps_index_elsewhere => {
                return Ok(Removal::Impossible);
            }
            Ok(()) | Err(NoAnswer::Unsupported) => {}
            Err(failure) => return Err(failure.into()),
        }
        let listed = if self.behaviour.is_listed_by_host {
            Ok(None)
        } else {
            self.listed(project)
        };
        let removal = match listed {
            Ok(None) => Removal::Confirmed,
            Ok(Some(_)) => bail!("{} still lists {project} after removing it", self.name()),
            Err(NoAnswer::Unsupported) => Removal::Unverified("it has no listing".into()),
            Err(failure) => Removal::Unverified(format!("its listing failed: {failure}")),
        };
        slot.delete().map(|()| removal)
    }

    /// Whether we saw the backend's index in the project's own folder, and nowhere else.
    fn kept_index_inside(&self, project: &Utf8Path) -> Result<bool> {
        let StoredBaseline::Usable(baseline) = self.slot(project).baseline()? else {
            return Ok(false);
        };
        Ok(baseline
            .index_files
            .backend_files_in_place()
            .is_some_and(|seen| !seen.is_empty())
            && self
                .entry
                .index_paths(project)
                .iter()
                .all(|path| path.starts_with(project)))
    }

    /// Synced projects with the same marker, whose index may well be the same one.
    fn clones_of(&self, project: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let Some(marker) = self
            .entry
            .read_marker(project)
            .filter(|_| self.behaviour.keeps_index_elsewhere)
        else {
            return Ok(Vec::new());
        };
        let synced = inventory::all_targets(&self.state)?
            .into_iter()
            .map(|target| target.project);
        Ok(synced
            .filter(|other| self.entry.read_marker(other).as_ref() == Some(&marker))
            .collect())
    }

    /// The variable that tells a server the project's id, and that id, if the marker that the server
    /// would read it from is gone.
    fn id_without_marker(&self, project: &Utf8Path) -> Result<Option<(&str, String)>> {
        let Some(variable) = self
            .entry
            .id_variable
            .as_ref()
            .filter(|_| !self.entry.is_marked(project))
        else {
            return Ok(None);
        };
        let collection = match self.listed(project) {
            Err(NoAnswer::Unsupported) => None,
            listed => listed?.and_then(|listed| listed.collection),
        };
        let id = collection
            .as_ref()
            .and_then(|name| name.split_once(&variable.in_collection_after));
        Ok(id.map(|(_, id)| (variable.name.as_str(), id.to_owned())))
    }

    /// A synced project, or a folder beside `project`, whose marker has this id.
    fn sharer_of(&self, project: &Utf8Path, id: &str) -> Result<Option<Utf8PathBuf>> {
        let synced = inventory::all_targets(&self.state)?
            .into_iter()
            .map(|target| target.project);
        let siblings = project
            .parent()
            .into_iter()
            .flat_map(Utf8Path::read_dir_utf8)
            .flatten()
            .flatten();
        Ok(synced
            .chain(siblings.map(|entry| entry.into_path()))
            .find(|other| self.entry.marker_names(other, id)))
    }
}
