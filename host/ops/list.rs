//! Asks each provider what it holds for one repository.

use camino::Utf8PathBuf;

use super::Folder;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::sandbox::{IndexStatus, NoAnswer};

pub struct Report {
    /// The project of the provider that gets this folder.
    pub repo: Utf8PathBuf,
    pub providers: Vec<Holding>,
}

pub struct Holding {
    pub provider: String,
    /// None if the provider does not claim the project.
    pub status: Option<Result<IndexStatus, NoAnswer>>,
}

impl Report {
    pub fn is_success(&self) -> bool {
        self.providers.iter().all(|holding| matches!(holding.status, None | Some(Ok(_) | Err(NoAnswer::Unsupported))))
    }
}

pub fn run(app: &App, folder: &Folder) -> Report {
    let ask = |entry: &ProviderEntry| {
        let project = folder.project_for(&app.config, entry);
        let status = entry.claims(&project).then(|| app.loader.ask(entry, |provider| provider.status(&project)));
        Holding { provider: entry.name.clone(), status }
    };
    let first = folder.targets(&app.config).into_iter().next();
    Report {
        repo: first.map_or(folder.checkout.main().top, |target| target.project),
        providers: app.config.providers.iter().map(ask).collect(),
    }
}
