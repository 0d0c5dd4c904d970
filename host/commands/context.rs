//! What most commands begin with.

use anyhow::Result;
use camino::Utf8PathBuf;

use crate::config::Config;
use crate::git::Repository;
use crate::provider::Loader;
use crate::queue::{Queue, legacy};
use crate::state::State;
use crate::ui::{self, Mark};
use crate::worker::follow;
use crate::{log, places};

pub struct Context {
    pub state: State,
    pub config: Config,
    pub loader: Loader,
}

impl Context {
    pub fn new() -> Result<Self> {
        let state = open_state()?;
        let config = load_config()?;
        legacy::adopt(&state, &config)?;
        Ok(Self { loader: Loader::new(&state), state, config })
    }

    /// The checkouts that we have heard of, and the repository around the current folder, even if it is bare.
    pub fn known_repositories(&self) -> Result<Vec<Repository>> {
        let mut known = follow::known(&self.state, &self.config)?;
        let here =
            Repository::around(".".as_ref()).ok().map(|(repository, _)| repository).or_else(Repository::bare_here);
        known.extend(here.filter(|here| known.iter().all(|other| other.top != here.top)));
        Ok(known)
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue(&self.state)
    }
}

pub fn load_config() -> Result<Config> {
    Config::load()
        .inspect(|config| config.absence.iter().for_each(|absence| ui::aside(Mark::Warning, absence.to_string())))
}

/// For commands that must work whatever is in the config.
pub fn open_state() -> Result<State> {
    let state = State::open()?;
    log::init(state.log_file());
    Ok(state)
}

/// For commands that can do without the state folder. Whatever needs it finds out again why not.
pub fn open_state_if_possible() -> Result<State> {
    open_state().or_else(|_| State::locate())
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
        places::expand(self.repo.as_ref().map_or(".", |repo| repo.as_str()))
    }

    /// The checkout, and the real path of the folder named.
    pub fn resolve(&self) -> Result<(Repository, Utf8PathBuf)> {
        Repository::around(&self.path())
    }
}
