//! The `list` operation, which asks each provider for the status of its index of one project.

use camino::Utf8PathBuf;

use super::{Folder, StepRecorder};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::sandbox::{IndexStatus, PluginError};

/// The status of one provider's index of the project.
pub struct ProviderIndexStatus {
    pub provider: String,
    /// The provider's answer, or `None` if its config does not accept the project.
    pub status: Option<Result<IndexStatus, PluginError>>,
}

impl ProviderIndexStatus {
    /// Returns whether the provider failed. A provider that does not support statuses has not
    /// failed.
    pub fn is_failure(&self) -> bool {
        matches!(
            self.status,
            Some(Err(PluginError::Damaged(_) | PluginError::Failed(_)))
        )
    }
}

/// Returns the project that the listing is named after. Providers may map the folder to different
/// projects, so this takes the project of the first provider that indexes the folder. If no
/// provider does, returns the top folder of the main worktree.
pub fn main_project(app: &App, folder: &Folder) -> Utf8PathBuf {
    match folder.targets(&app.config).first() {
        Some(target) => target.project.clone(),
        None => folder.checkout.main_worktree().top,
    }
}

/// Returns a status for each configured provider, and for each on-demand (built-in, unconfigured)
/// provider that has been used in the project. `on_status` gets each status as it arrives, because
/// a later provider may be slow.
pub fn run(
    app: &App,
    folder: &Folder,
    on_status: impl FnMut(&ProviderIndexStatus),
) -> Vec<ProviderIndexStatus> {
    let mut statuses = StepRecorder::new(on_status);
    for entry in &app.config.providers {
        statuses.record(request_status(app, folder, entry));
    }
    for (entry, _target) in folder.on_demand_providers_in_use(app) {
        statuses.record(request_status(app, folder, entry));
    }
    statuses.into_vec()
}

fn request_status(app: &App, folder: &Folder, entry: &ProviderEntry) -> ProviderIndexStatus {
    let project = folder.project_for(&app.config, entry);
    let status = if entry.claims(&project) {
        Some(app.loader.ask(entry, |provider| provider.status(&project)))
    } else {
        None
    };
    ProviderIndexStatus {
        provider: entry.name.clone(),
        status,
    }
}
