//! Finds the indexes that should be gone: those of deleted projects, and those whose removal failed.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::remove::{self, Dropped};
use super::{Action, Steps};
use crate::app::App;
use crate::mcp::launch;
use crate::model::Target;
use crate::provider::Removal;
use crate::sandbox::PluginError;
use crate::state::leftovers;
use crate::track::{inventory, location};
use crate::worker::follow_record::FollowRecord;
use crate::worker::removal;

pub enum Step {
    /// A provider cannot list its projects, for this reason, so only our own records are checked.
    NoListing(String),
    /// None of this provider's indexes is touched.
    ListingFailed {
        provider: String,
        failure: PluginError,
    },
    /// The project's folder is missing, but perhaps only because its volume is not mounted.
    MaybeUnmounted {
        target: Target,
        /// The command that removes it should name the provider.
        names_provider: bool,
    },
    /// An index that `Action::Apply` would remove.
    Unwanted {
        target: Target,
        why: &'static str,
    },
    Dropped(Dropped),
    /// The index stays, since the project `sharer` uses it too.
    Shared {
        target: Target,
        sharer: Utf8PathBuf,
    },
    RemovalFailed(anyhow::Error),
}

impl Step {
    pub fn is_failure(&self) -> bool {
        matches!(self, Step::ListingFailed { .. } | Step::RemovalFailed(_))
    }
}

/// `Action::Apply` also deletes what killed processes left in the state folder.
pub fn run(app: &App, action: Action, on_step: impl FnMut(&Step)) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        for target in all_indexes(app, done)? {
            let (slot, project) = (app.index_dir(&target), &target.project);
            let why = if slot.load_failed_removal()?.is_some() {
                "could not be removed before"
            } else if !project.is_absolute() || project.exists() {
                continue;
            } else if location::is_deleted(
                project,
                slot.load_record()?.and_then(|record| record.location),
            ) {
                "is gone"
            } else {
                done.push(Step::MaybeUnmounted {
                    names_provider: app
                        .config
                        .provider(&target.provider)
                        .is_some_and(|entry| !entry.backend.is_http()),
                    target,
                });
                continue;
            };
            done.push(match action {
                Action::List => Step::Unwanted { target, why },
                Action::Apply => drop_index(app, target).unwrap_or_else(Step::RemovalFailed),
            });
        }
        if action == Action::Apply {
            super::watch::sweep(&app.state)?;
            leftovers::remove_unused(&app.state).and_then(|()| app.loader.prune_cache())
        } else {
            Ok(())
        }
    })
}

/// Every index that we have a slot for, or that a backend lists.
fn all_indexes(app: &App, done: &mut Steps<Step>) -> Result<BTreeSet<Target>> {
    let mut targets = BTreeSet::from_iter(inventory::all_targets(&app.state)?);
    // A shared server lists the projects of the whole team, and most were never on this machine.
    for entry in app
        .config
        .providers
        .iter()
        .filter(|entry| !entry.backend.is_http())
    {
        let name = &entry.name;
        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => targets.extend(
                projects
                    .iter()
                    .map(|project| Target::new(project.path.as_ref(), name)),
            ),
            Err(PluginError::Unsupported) => {
                done.push(Step::NoListing(launch::cannot_list_projects_message(entry)))
            }
            Err(failure) => {
                targets.retain(|target| target.provider != *name);
                done.push(Step::ListingFailed {
                    provider: name.clone(),
                    failure,
                });
            }
        }
    }
    Ok(targets)
}

fn drop_index(app: &App, target: Target) -> Result<Step> {
    let project = target.project.clone();
    let step = match app
        .config
        .provider(&target.provider)
        .map(|entry| removal::remove_index(app, entry, &project))
    {
        Some(Ok(Removal::SharedWith(sharer))) => Step::Shared { target, sharer },
        Some(removal) => Step::Dropped(remove::require_gone(target, removal)?),
        None => Step::Dropped(remove::drop_unconfigured(app, target)?),
    };
    if !project.exists() {
        FollowRecord::delete(&app.state, &project)?;
    }
    Ok(step)
}
