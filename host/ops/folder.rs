//! The folder that an operation is about.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::git::Repository;
use crate::model::Target;
use crate::worker::discovery;

/// A folder in a checkout. Which project it belongs to depends on the provider, whose marker may
/// lie below the checkout's top level.
#[derive(Clone)]
pub struct Folder {
    pub checkout: Repository,
    /// With symlinks resolved.
    pub path: Utf8PathBuf,
}

impl Folder {
    pub fn at(path: &Utf8Path) -> Result<Self> {
        Repository::find_for_user_path(path).map(|(checkout, path)| Self { checkout, path })
    }

    /// The current folder, if that is in a checkout.
    pub fn current() -> Option<Self> {
        Self::at(".".as_ref()).ok()
    }

    pub(super) fn project_for(&self, config: &Config, entry: &ProviderEntry) -> Utf8PathBuf {
        config.project_for(entry, &self.checkout, &self.path)
    }

    /// The indexes that the configured providers keep for this folder.
    pub(super) fn targets(&self, config: &Config) -> Vec<Target> {
        config.route(&self.checkout, &self.path)
    }

    /// The built-in providers without an entry that have been used in this folder's project.
    pub(super) fn on_demand_in_use<'a>(
        &self,
        app: &'a App,
    ) -> impl Iterator<Item = (&'a ProviderEntry, Target)> {
        let with_target = |entry: &'a ProviderEntry| {
            (
                entry,
                Target::new(&self.project_for(&app.config, entry), &entry.name),
            )
        };
        app.config
            .on_demand
            .iter()
            .map(with_target)
            .filter(|(_, target)| app.index_dir(target).exists())
    }
}

/// The top level around the current folder, if that is in a checkout.
pub(super) fn current_checkout() -> Option<Utf8PathBuf> {
    Folder::current().map(|folder| folder.checkout.top)
}

/// The checkouts that we have heard of, and the repository around the current folder, even a bare one.
pub(super) fn known_repositories(app: &App) -> Result<Vec<Repository>> {
    let mut known = discovery::known_checkouts(&app.state, &app.config)?;
    let current = Folder::current()
        .map(|folder| folder.checkout)
        .or_else(Repository::find_bare_from_current_dir);
    known.extend(current.filter(|current| known.iter().all(|other| other.top != current.top)));
    Ok(known)
}
