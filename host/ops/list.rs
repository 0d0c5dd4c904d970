//! Asks each provider what it holds for one repository.

use camino::Utf8PathBuf;

use super::Folder;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::sandbox::{IndexStatus, PluginError};

pub struct Holding {
    pub provider: String,
    /// None if the provider does not claim the project.
    pub status: Option<Result<IndexStatus, PluginError>>,
}

impl Holding {
    pub fn is_failure(&self) -> bool {
        matches!(
            self.status,
            Some(Err(PluginError::Damaged(_) | PluginError::Failed(_)))
        )
    }
}

/// The project of the first provider that gets this folder.
pub fn project(app: &App, folder: &Folder) -> Utf8PathBuf {
    folder
        .targets(&app.config)
        .into_iter()
        .next()
        .map_or(folder.checkout.main_worktree().top, |target| target.project)
}

/// Gives each provider's answer to `on_step` as it comes, since a later provider may be slow.
pub fn run(app: &App, folder: &Folder, on_step: impl FnMut(&Holding)) -> Vec<Holding> {
    let ask = |entry: &ProviderEntry| {
        let project = folder.project_for(&app.config, entry);
        let status = entry
            .claims(&project)
            .then(|| app.loader.ask(entry, |provider| provider.status(&project)));
        Holding {
            provider: entry.name.clone(),
            status,
        }
    };
    app.config
        .providers
        .iter()
        .chain(folder.on_demand_in_use(app).map(|(entry, _)| entry))
        .map(ask)
        .inspect(on_step)
        .collect()
}
