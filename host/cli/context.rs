//! The setup that commands share: opening the state folder, the config and the plugin loader, and
//! the argument that names a repository.

use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::ui::{self, Mark, TerminalEvents};
use crate::app::{self, App};
use crate::config::Config;
use crate::locations::Locations;
use crate::ops::{Area, Folder};
use crate::paths;
use crate::provider::Loader;
use crate::state::State;

/// Opens the state folder and reads the config.
pub fn open_app() -> Result<App> {
    let locations = Locations::from_environment()?;
    let app = App::open(&locations, Arc::new(TerminalEvents))?;
    warn_if_config_is_missing(&app.config);
    Ok(app)
}

/// Like `open_app`, but succeeds even if the state folder is unusable. This is for the commands
/// that answer a question about the code, such as `search` and `def`, which can still answer then.
pub fn open_app_for_questions() -> Result<App> {
    let locations = Locations::from_environment()?;
    let loader = loader_ignoring_state_errors(&locations);
    let app = App::load(&locations, loader)?;
    warn_if_config_is_missing(&app.config);
    Ok(app)
}

/// Opens the state folder without reading the config, for commands that must work when the config
/// is broken.
pub fn open_state() -> Result<State> {
    let locations = Locations::from_environment()?;
    app::open_state(&locations)
}

/// Opens the state folder and returns a plugin loader for it, without reading the config.
pub fn open_loader() -> Result<Loader> {
    let state = open_state()?;
    Ok(Loader::new(&state, Arc::new(TerminalEvents)))
}

/// Returns a plugin loader even if the state folder cannot be opened. The error is then reported
/// later, by the first code that needs the folder.
pub fn loader_ignoring_state_errors(locations: &Locations) -> Arc<Loader> {
    // `State::new` does not touch the disk, so it cannot fail.
    let state = app::open_state(locations).unwrap_or_else(|_| State::new(locations));
    Arc::new(Loader::new(&state, Arc::new(TerminalEvents)))
}

/// Reads the config without opening the state folder, for commands that only show the config.
pub fn load_config() -> Result<Config> {
    let locations = Locations::from_environment()?;
    let config = app::load_config(&locations)?;
    warn_if_config_is_missing(&config);
    Ok(config)
}

fn warn_if_config_is_missing(config: &Config) {
    if let Some(warning) = &config.missing_file_warning {
        ui::eprint_item(Mark::Warning, warning.to_string());
    }
}

/// Returns the area of the `folders` as they were typed, or without any, that of the current folder.
pub fn area_of(folders: &[Utf8PathBuf]) -> Result<Area> {
    if folders.is_empty() {
        return Area::at(".".as_ref());
    }
    let expanded = folders
        .iter()
        .map(|path| paths::expand_tilde(path.as_str()));
    Area::of_typed_paths(&Vec::from_iter(expanded))
}

// The optional `REPO` argument that many commands take.
#[derive(clap::Args, Default)]
pub struct RepoArg {
    /// A folder in the repository [default: the current one]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    repo: Option<Utf8PathBuf>,
}

impl RepoArg {
    /// Returns whether the user gave the argument.
    pub fn is_given(&self) -> bool {
        self.repo.is_some()
    }

    /// Returns the given path with `~` expanded, or `.` if there is none.
    pub fn path(&self) -> Utf8PathBuf {
        match &self.repo {
            Some(path) => paths::expand_tilde(path.as_str()),
            None => Utf8PathBuf::from("."),
        }
    }

    /// Returns the folder at `path()`. Fails if it is not in a checkout.
    pub fn folder(&self) -> Result<Folder> {
        Folder::from_path(&self.path())
    }
}
