//! The `cleanup` operation, which lists or removes the indexes of deleted projects, and the indexes
//! whose removal failed earlier.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::remove::{self, DroppedIndex};
use super::{RemovalMode, StepRecorder, watch};
use crate::app::App;
use crate::mcp::launch;
use crate::model::Target;
use crate::provider::Removal;
use crate::sandbox::PluginError;
use crate::state::leftovers;
use crate::track::{inventory, location};
use crate::worker::follow_record::FollowRecord;
use crate::worker::removal;

/// A step that `run` reports.
pub enum CleanupStep {
    /// A provider has no way to list its projects, and the text says why. Its indexes that the
    /// state folder knows of are still checked.
    NoListing(String),
    /// A provider failed to list its projects, so none of its indexes is touched.
    ListingFailed {
        provider: String,
        failure: PluginError,
    },
    /// The project's folder is missing, but its volume may just not be mounted. The index stays.
    MaybeUnmounted {
        target: Target,
        /// Whether the `remove` command that is suggested to the user should have `--provider`.
        should_name_provider: bool,
    },
    /// `RemovalMode::Apply` would remove this index.
    Removable {
        target: Target,
        /// The end of a sentence that starts with the project's path, such as "is gone".
        reason: &'static str,
    },
    /// An index was removed.
    Dropped(DroppedIndex),
    /// The index stays, because `other_project` uses it too.
    Shared {
        target: Target,
        other_project: Utf8PathBuf,
    },
    RemovalFailed(anyhow::Error),
}

impl CleanupStep {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::ListingFailed { .. } | Self::RemovalFailed(_))
    }
}

/// Lists or removes the indexes that are no longer needed.
///
/// `RemovalMode::Apply` also deletes the files that killed processes left in the state folder, and
/// compiled plugin code that is no longer used.
pub fn run(
    app: &App,
    mode: RemovalMode,
    on_step: impl FnMut(&CleanupStep),
) -> Result<Vec<CleanupStep>> {
    let mut steps = StepRecorder::new(on_step);

    let targets = find_all_indexes(app, &mut steps)?;
    for target in targets {
        if let Some(step) = clean_up_index(app, target, mode)? {
            steps.record(step);
        }
    }

    if mode == RemovalMode::Apply {
        watch::remove_leftover_files(&app.state)?;
        leftovers::remove_unused(&app.state)?;
        app.loader.prune_cache()?;
    }
    Ok(steps.into_vec())
}

/// Returns every target that has an index directory, or that a provider lists. If a provider's
/// listing fails, all of that provider's targets are left out. Records a step for each provider
/// whose listing fails or is unsupported.
fn find_all_indexes(app: &App, steps: &mut StepRecorder<CleanupStep>) -> Result<BTreeSet<Target>> {
    let mut targets: BTreeSet<Target> = inventory::all_targets(&app.state)?.into_iter().collect();

    for entry in &app.config.providers {
        // Skip a server that several users share. It lists everyone's projects, and those that were
        // never on this machine would look deleted.
        if entry.backend.is_shared() {
            continue;
        }

        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => {
                for project in projects {
                    targets.insert(Target::new(project.path.as_ref(), &entry.name));
                }
            }
            Err(PluginError::Unsupported) => {
                let message = launch::cannot_list_projects_message(entry);
                steps.record(CleanupStep::NoListing(message));
            }
            Err(failure) => {
                targets.retain(|target| target.provider != entry.name);
                steps.record(CleanupStep::ListingFailed {
                    provider: entry.name.clone(),
                    failure,
                });
            }
        }
    }
    Ok(targets)
}

/// Checks one index, and removes it if it is no longer needed and `mode` allows that. Returns the
/// step to report, or `None` if the index is still needed.
fn clean_up_index(app: &App, target: Target, mode: RemovalMode) -> Result<Option<CleanupStep>> {
    let reason = match check_index(app, &target)? {
        IndexCheck::Needed => return Ok(None),
        IndexCheck::MaybeUnmounted => {
            let should_name_provider = match app.config.provider(&target.provider) {
                // On a shared server, `remove --provider` would delete the index for all its users.
                Some(entry) => !entry.backend.is_shared(),
                // `remove` would reject the name of a provider that is not configured.
                None => false,
            };
            return Ok(Some(CleanupStep::MaybeUnmounted {
                target,
                should_name_provider,
            }));
        }
        IndexCheck::EarlierRemovalFailed => "could not be removed before",
        IndexCheck::ProjectDeleted => "is gone",
    };

    let step = match mode {
        RemovalMode::List => CleanupStep::Removable { target, reason },
        RemovalMode::Apply => match drop_index(app, target) {
            Ok(step) => step,
            Err(failure) => CleanupStep::RemovalFailed(failure),
        },
    };
    Ok(Some(step))
}

/// Whether an index is still needed, and if not, why.
enum IndexCheck {
    Needed,
    /// The project's folder is missing, but may be on a volume that is not mounted.
    MaybeUnmounted,
    EarlierRemovalFailed,
    ProjectDeleted,
}

fn check_index(app: &App, target: &Target) -> Result<IndexCheck> {
    let index_dir = app.index_dir(target);
    if index_dir.load_failed_removal()?.is_some() {
        return Ok(IndexCheck::EarlierRemovalFailed);
    }

    let project = &target.project;
    // If a provider lists a relative path, there is no way to tell whether the folder is gone.
    if !project.is_absolute() || project.exists() {
        return Ok(IndexCheck::Needed);
    }

    let last_location = index_dir.load_record()?.and_then(|record| record.location);
    if location::is_deleted(project, last_location) {
        Ok(IndexCheck::ProjectDeleted)
    } else {
        Ok(IndexCheck::MaybeUnmounted)
    }
}

/// Removes the index, unless another project uses it. If the project is gone, also deletes the
/// [`FollowRecord`] that makes git hooks and the periodic sync timer update the project.
fn drop_index(app: &App, target: Target) -> Result<CleanupStep> {
    let project = target.project.clone();

    let step = if let Some(entry) = app.config.provider(&target.provider) {
        let removal_result = removal::remove_index(app, entry, &project);
        if let Ok(Removal::SharedWith(other_project)) = removal_result {
            CleanupStep::Shared {
                target,
                other_project,
            }
        } else {
            CleanupStep::Dropped(remove::require_removed(target, removal_result)?)
        }
    } else {
        CleanupStep::Dropped(remove::drop_index_of_unconfigured_provider(app, target)?)
    };

    if !project.exists() {
        FollowRecord::delete(&app.state, &project)?;
    }
    Ok(step)
}
