//! `Folder`, the folder that an operation works on, and lookups that start from the current folder.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::git::Repository;
use crate::model::Target;
use crate::worker::discovery;

/// A folder in a checkout.
///
/// The project that the folder belongs to depends on the provider, because a provider's marker file
/// can make a subfolder of the checkout a separate project.
#[derive(Clone)]
pub struct Folder {
    pub checkout: Repository,
    /// The folder's path, with symlinks resolved.
    pub path: Utf8PathBuf,
}

impl Folder {
    /// Returns the folder at `path`. Fails if `path` does not exist, or is not in a checkout.
    pub fn from_path(path: &Utf8Path) -> Result<Self> {
        let (checkout, real_path) = Repository::find_for_user_path(path)?;
        Ok(Self {
            checkout,
            path: real_path,
        })
    }

    pub fn at_top(checkout: Repository) -> Self {
        let path = checkout.top.clone();
        Self { checkout, path }
    }

    /// Returns the current folder, or `None` if it is not in a checkout.
    pub fn current() -> Option<Self> {
        Self::from_path(Utf8Path::new(".")).ok()
    }

    /// Returns `outer` if this folder is in one of its submodules, since a project's index includes
    /// those. Otherwise returns this folder.
    pub fn outside_submodules_of(self, outer: Option<Self>) -> Self {
        match outer {
            Some(outer) if self.checkout.is_submodule_of(&outer.checkout) => outer,
            _ => self,
        }
    }

    /// Returns the project that this folder belongs to for the provider `entry`.
    pub(super) fn project_for(&self, config: &Config, entry: &ProviderEntry) -> Utf8PathBuf {
        config.project_for(entry, &self.checkout, &self.path)
    }

    /// Returns the target whose index answers the provider's tools here. Fails if the provider does not
    /// claim the project.
    pub(super) fn target_for(&self, config: &Config, entry: &ProviderEntry) -> Result<Target> {
        entry.target_in(&self.project_for(config, entry))
    }

    /// Returns a target (a project and a provider) for each configured provider that indexes this
    /// folder.
    pub(super) fn targets(&self, config: &Config) -> Vec<Target> {
        config.route(&self.checkout, &self.path)
    }

    /// Returns the on-demand providers that have been used in this folder's project, each with its
    /// target. An on-demand provider is a built-in provider that has no entry in the config file.
    pub(super) fn on_demand_providers_in_use<'a>(
        &self,
        app: &'a App,
    ) -> Vec<(&'a ProviderEntry, Target)> {
        let mut in_use = Vec::new();
        for entry in &app.config.on_demand {
            let project = self.project_for(&app.config, entry);
            let target = Target::new(&project, &entry.name);
            let has_been_used = app.index_dir(&target).exists();
            if has_been_used {
                in_use.push((entry, target));
            }
        }
        in_use
    }
}

/// Returns the top folder of the checkout that contains the current folder, if there is such a
/// checkout.
pub(super) fn current_checkout() -> Option<Utf8PathBuf> {
    Folder::current().map(|folder| folder.checkout.top)
}

/// Returns the checkouts that `discovery` finds, and the repository that contains the current
/// folder, which may be bare.
pub(super) fn known_repositories(app: &App) -> Result<Vec<Repository>> {
    let mut repositories = discovery::known_checkouts(&app.state, &app.config)?;

    let current_repository = match Folder::current() {
        Some(folder) => Some(folder.checkout),
        None => Repository::find_bare_from_current_dir(),
    };
    if let Some(current) = current_repository {
        let is_listed = repositories.iter().any(|other| other.top == current.top);
        if !is_listed {
            repositories.push(current);
        }
    }
    Ok(repositories)
}
