//! What commands begin with: the user's folders and config, and the repository that they name.

use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::ui::{self, Mark, Terminal};
use crate::app::{self, App};
use crate::config::Config;
use crate::locations::Locations;
use crate::ops::Folder;
use crate::paths;
use crate::provider::Loader;
use crate::state::State;

pub fn open_app() -> Result<App> {
    App::open(&Locations::from_environment()?, Arc::new(Terminal))
        .inspect(|app| warn_if_missing(&app.config))
}

/// Opens the state folder without reading the config, for commands that must work when that is broken.
pub fn open_state() -> Result<State> {
    app::open_state(&Locations::from_environment()?)
}

/// Like `open_state`, for commands that load plugins.
pub fn open_loader() -> Result<Loader> {
    Ok(Loader::new(&open_state()?, Arc::new(Terminal)))
}

/// A loader for commands that can do without the state folder. If the folder is unusable, whatever
/// needs it later reports why.
pub fn loader_with_any_state(places: &Locations) -> Arc<Loader> {
    Loader::new(
        &app::open_state(places).unwrap_or_else(|_| State::new(places)),
        Arc::new(Terminal),
    )
    .into()
}

/// An `App` for a question, which is answered even where the state folder cannot be used.
pub fn app_for_questions() -> Result<App> {
    let places = Locations::from_environment()?;
    let app = App::load(&places, loader_with_any_state(&places))?;
    warn_if_missing(&app.config);
    Ok(app)
}

/// Reads the config without opening the state folder, for commands that only show the config.
pub fn load_config() -> Result<Config> {
    app::load_config(&Locations::from_environment()?).inspect(warn_if_missing)
}

pub fn warn_if_missing(config: &Config) {
    config
        .missing_file
        .iter()
        .for_each(|warning| ui::aside(Mark::Warning, warning.to_string()));
}

#[derive(clap::Args, Default)]
pub struct RepoArg {
    /// A folder in the repository [default: the current one]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    pub repo: Option<Utf8PathBuf>,
}

impl RepoArg {
    pub fn path(&self) -> Utf8PathBuf {
        paths::expand_tilde(self.repo.as_ref().map_or(".", |repo| repo.as_str()))
    }

    pub fn folder(&self) -> Result<Folder> {
        Folder::at(&self.path())
    }

    /// None if the user named no folder.
    pub fn named_folder(&self) -> Result<Option<Folder>> {
        self.repo.is_some().then(|| self.folder()).transpose()
    }
}
