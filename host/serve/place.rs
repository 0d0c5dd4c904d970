//! Turns the `project` and `path` arguments of a call into a place that the agent may reach. Every tool
//! covers a whole project, and its paths start from that project's top, wherever `serve` was started.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::Tools;
use super::reach::refusal;
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::git::Repository;
use crate::ops::Folder;
use crate::paths;

pub struct Place {
    /// The folder that `project` names, or else the one where `serve` was started.
    pub start: Utf8PathBuf,
    /// The call had a `project`.
    pub is_named: bool,
    /// None if `start` is in no checkout.
    checkout: Option<Repository>,
}

impl Tools {
    pub(super) fn place(&self, app: &App, project: Option<&str>) -> Result<Place> {
        let started_in = &self.reach.started_in;
        let Some(project) = project else {
            return Ok(Place {
                start: started_in.clone(),
                is_named: false,
                checkout: Repository::find(started_in),
            });
        };
        // Replies give paths from the top, and users from where they are.
        let top = Repository::find(started_in).map(|checkout| checkout.top);
        let path = first_existing(project, top.as_deref().unwrap_or(started_in), started_in);
        match Folder::at(&path) {
            Ok(folder) if path.is_dir() && self.reach.covers(app, &folder.path) => Ok(Place {
                start: folder.path,
                is_named: true,
                checkout: Some(folder.checkout),
            }),
            _ => Err(refusal(project.as_ref())),
        }
    }

    /// The absolute path that a `path` argument means, and the folder of the checkout that holds it. It
    /// need not exist.
    pub(super) fn resolve(
        &self,
        app: &App,
        place: &Place,
        root: &Utf8Path,
        typed: &str,
    ) -> Result<(Utf8PathBuf, Folder)> {
        let path = first_existing(typed, root, &place.start);
        let nearest = path.ancestors().find(|folder| folder.is_dir());
        match nearest.map(Folder::at) {
            Some(Ok(folder)) if self.reach.covers(app, &folder.path) => Ok((path, folder)),
            _ => Err(refusal(typed.as_ref())),
        }
    }
}

impl Place {
    pub fn folder(&self) -> Result<Folder> {
        match &self.checkout {
            Some(checkout) => Ok(Folder {
                checkout: checkout.clone(),
                path: self.start.clone(),
            }),
            None => Err(problem(
                format!(
                    "this server was started in {}, which is in no repository",
                    self.start
                ),
                "name a repository in `project`",
            )),
        }
    }

    pub fn is_in_checkout(&self) -> bool {
        self.checkout.is_some()
    }

    /// What relative paths start from: the top of the provider's project, in this place's own worktree.
    pub fn root(&self, app: &App, entry: &ProviderEntry) -> Utf8PathBuf {
        let Some(checkout) = &self.checkout else {
            return self.start.clone();
        };
        let project = app.config.project_for(entry, checkout, &self.start);
        if project.starts_with(&checkout.top) {
            project
        } else {
            checkout.top.clone()
        }
    }

    /// `root` for the built-in search.
    pub fn search_root(&self, app: &App) -> Utf8PathBuf {
        match &self.checkout {
            Some(checkout) => self.root(app, app.config.search_provider(checkout, &self.start)),
            None => self.start.clone(),
        }
    }

    /// For a reply with paths, unless they start from where the agent would expect.
    pub fn describe_root(&self, root: &Utf8Path) -> Option<String> {
        if root == self.start {
            None
        } else {
            Some(format!("Paths are relative to {root}"))
        }
    }
}

/// How a reply names an absolute path.
pub fn shown_from(root: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix(root).unwrap_or(path).into()
}

/// The path from `root` unless only the one from `start` exists, with its symlinks resolved. A reply may
/// have quoted it.
fn first_existing(typed: &str, root: &Utf8Path, start: &Utf8Path) -> Utf8PathBuf {
    let unquoted = names::unquote(typed);
    let typed = unquoted.as_deref().unwrap_or(typed);
    let (from_root, from_start) = (root.join(typed), start.join(typed));
    let path = if !from_root.exists() && from_start.exists() {
        from_start
    } else {
        from_root
    };
    paths::resolve_symlinks(&path)
}
