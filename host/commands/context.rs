//! What most commands begin with.

use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::app::{self, App};
use crate::config::Config;
use crate::git::Repository;
use crate::paths;
use crate::places::Places;
use crate::provider::Loader;
use crate::state::State;
use crate::ui::{self, Mark};
use crate::worker::discovery;

pub fn open_app() -> Result<App> {
    App::open(&Places::from_environment()?, Arc::new(ui::Terminal)).inspect(|app| warn_if_absent(&app.config))
}

pub fn load_config() -> Result<Config> {
    app::load_config(&Places::from_environment()?).inspect(warn_if_absent)
}

pub fn warn_if_absent(config: &Config) {
    config.missing_file.iter().for_each(|absence| ui::aside(Mark::Warning, absence.to_string()));
}

pub fn open_state() -> Result<State> {
    app::open_state(&Places::from_environment()?)
}

pub fn open_loader() -> Result<Loader> {
    Ok(Loader::new(&open_state()?, Arc::new(ui::Terminal)))
}

/// For commands that can do without the state folder. Whatever needs it finds out again why not.
pub fn loader_without_state(places: &Places) -> Arc<Loader> {
    Loader::new(&app::open_state(places).unwrap_or_else(|_| State::at(places)), Arc::new(ui::Terminal)).into()
}

/// The checkouts that we have heard of, and the repository around the current folder, even if it is bare.
pub fn known_repositories(app: &App) -> Result<Vec<Repository>> {
    let mut known = discovery::known(&app.state, &app.config)?;
    let here = Repository::around(".".as_ref()).ok().map(|(repository, _)| repository).or_else(Repository::bare_here);
    known.extend(here.filter(|here| known.iter().all(|other| other.top != here.top)));
    Ok(known)
}

/// The top level around the current folder, if that is in a repository.
pub fn checkout_here() -> Option<Utf8PathBuf> {
    Repository::around(".".as_ref()).ok().map(|(repository, _)| repository.top)
}

#[derive(clap::Args, Default)]
pub struct RepoArg {
    /// A folder in the repository [default: the current one]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    pub repo: Option<Utf8PathBuf>,
}

impl RepoArg {
    pub fn path(&self) -> Utf8PathBuf {
        paths::expand(self.repo.as_ref().map_or(".", |repo| repo.as_str()))
    }

    /// The checkout, and the real path of the folder named.
    pub fn resolve(&self) -> Result<(Repository, Utf8PathBuf)> {
        Repository::around(&self.path())
    }
}
