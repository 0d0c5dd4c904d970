//! Resolves the `project` and `path` arguments of a call, and checks that the agent may read them.
//!
//! Every tool covers a whole project, even if `serve` was started in a subfolder. The paths in
//! arguments and replies are relative to the project's top folder, which is called the *root* here.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::access::{AccessPolicy, access_denied};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::{Gap, GapAudience};
use crate::git::Repository;
use crate::ops::{Area, Folder};
use crate::{paths, workspace};

/// The folder that a tool call works in.
pub struct CallLocation {
    /// The folder that `project` names, or else the folder in which `serve` was started.
    dir: Utf8PathBuf,
    has_project_argument: bool,
    /// The checkout that contains `dir`, if there is one.
    checkout: Option<Repository>,
}

impl CallLocation {
    /// Resolves a call's `project` argument. Fails unless it names a folder that the agent may
    /// read.
    pub fn new(app: &App, access: &AccessPolicy, project: Option<&str>) -> Result<Self> {
        let start_dir = &access.start_dir;
        let start_checkout = workspace::find_checkout(start_dir);
        let Some(project) = project else {
            return Ok(Self {
                dir: start_dir.clone(),
                has_project_argument: false,
                checkout: start_checkout,
            });
        };

        let base_dir = match &start_checkout {
            Some(checkout) => &checkout.top,
            None => start_dir,
        };
        let path = to_absolute_path(project, base_dir, start_dir);
        if path.is_dir() && access.allows_path(app, &path) {
            return Ok(Self {
                checkout: workspace::find_checkout(&path),
                dir: path,
                has_project_argument: true,
            });
        }
        // Every failure gets the same error, so that the agent cannot learn which paths exist.
        Err(access_denied(Utf8Path::new(project)))
    }

    /// Makes a call's `path` argument absolute. It need not exist. Fails unless the agent may read it.
    pub fn resolve_path(
        &self,
        app: &App,
        access: &AccessPolicy,
        root: &Utf8Path,
        path_argument: &str,
    ) -> Result<Utf8PathBuf> {
        let path = to_absolute_path(path_argument, root, &self.dir);
        if access.allows_path(app, &path) {
            return Ok(path);
        }
        Err(access_denied(Utf8Path::new(path_argument)))
    }

    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    /// Returns the checkout that the call works in, if there is one.
    pub fn checkout(&self) -> Option<&Repository> {
        self.checkout.as_ref()
    }

    /// Fails if the call's folder is one that no agent is served, such as the home folder.
    pub fn check_dir(&self, app: &App, access: &AccessPolicy) -> Result<()> {
        if self.checkout.is_some() || access.allows_path(app, &self.dir) {
            return Ok(());
        }
        Err(problem(
            format!(
                "this server was started in {}, which is in no repository",
                self.dir
            ),
            "name a repository in `project`",
        ))
    }

    /// Returns what a call without paths is about: the project that has `folder`, or else the repositories in the
    /// call's folder. Fails if there are none.
    pub fn area(&self, app: &App, access: &AccessPolicy, folder: &Utf8Path) -> Result<Area> {
        self.check_dir(app, access)?;
        let Some(checkout) = &self.checkout else {
            return Area::at(&self.dir).map_err(|failure| {
                error::into_problem(
                    failure,
                    "name a repository or a smaller folder in `project`, or use search",
                )
            });
        };
        Ok(Area::Project(Folder {
            checkout: checkout.clone(),
            path: folder.into(),
        }))
    }

    /// Returns the folder that relative paths start from: the top of the provider's project, or
    /// the top of the call's checkout if that project lies outside it. Without a checkout, returns
    /// the call's own folder.
    pub fn root_for_provider(&self, app: &App, entry: &ProviderEntry) -> Utf8PathBuf {
        let Some(checkout) = &self.checkout else {
            return self.dir.clone();
        };
        let project = app.config.project_for(entry, checkout, &self.dir);
        root_in_checkout(&project, checkout).to_owned()
    }

    /// Like `root_for_provider`, for the provider of the built-in search.
    pub fn root_for_search(&self, app: &App) -> Utf8PathBuf {
        let Some(checkout) = &self.checkout else {
            return self.dir.clone();
        };
        let entry = app.config.search_provider(checkout, &self.dir);
        self.root_for_provider(app, entry)
    }

    /// Returns a note that says which folder a reply's paths are relative to. Returns `None` if
    /// `root` is the call's own folder, since the agent assumes that anyway.
    pub fn root_note(&self, root: &Utf8Path) -> Option<String> {
        if root == self.dir {
            None
        } else {
            Some(format!("Paths are relative to {root}"))
        }
    }

    /// Returns a note for each [`Gap`], a part of the project that the answer does not cover. The
    /// paths in the notes are relative to `root`.
    pub fn gap_notes(&self, gaps: &[Gap], root: &Utf8Path) -> Vec<String> {
        let audience = GapAudience::Agent {
            root,
            has_project_argument: self.has_project_argument,
        };
        gaps.iter()
            .map(|gap| gap.describe(audience).to_string())
            .collect()
    }
}

/// Returns `project` if it is in `checkout`, and otherwise the checkout's top folder. The second
/// case arises when `checkout` is a linked worktree, and the provider indexes only the main one.
fn root_in_checkout<'a>(project: &'a Utf8Path, checkout: &'a Repository) -> &'a Utf8Path {
    let is_in_checkout = project.starts_with(&checkout.top);
    if is_in_checkout {
        project
    } else {
        checkout.top.as_path()
    }
}

/// Returns an absolute path as a reply shows it: relative to `root` if it is inside `root`, and
/// otherwise unchanged.
pub fn path_for_reply(root: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix(root).unwrap_or(path).into()
}

/// Makes a path from an agent absolute, and resolves its symlinks.
///
/// Our replies give paths relative to `root`, while users give them relative to `working_dir`. So
/// `root` is the base, unless the path exists only in `working_dir`.
fn to_absolute_path(argument: &str, root: &Utf8Path, working_dir: &Utf8Path) -> Utf8PathBuf {
    // The agent may have copied the path from a reply, where unusual names are quoted.
    let unquoted = names::unquote(argument);
    let path = unquoted.as_deref().unwrap_or(argument);

    let in_root = root.join(path);
    let in_working_dir = working_dir.join(path);
    if !in_root.exists() && in_working_dir.exists() {
        paths::resolve_symlinks(&in_working_dir)
    } else {
        paths::resolve_symlinks(&in_root)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn a_path_starts_at_the_root_unless_it_exists_only_in_the_working_folder() {
        let scratch = Scratch::new();
        for file in ["both", "sub/both", "sub/own", "a\nb"] {
            scratch.write(file, "");
        }
        scratch.shell("", "ln -s sub/own link");
        let working_dir = scratch.dir.join("sub");

        for (argument, expected) in [
            ("both", "both"),
            ("own", "sub/own"),
            ("sub/own", "sub/own"),
            ("absent", "absent"),
            ("link", "sub/own"),
            (r#""a\nb""#, "a\nb"),
        ] {
            let path = to_absolute_path(argument, &scratch.dir, &working_dir);
            assert_eq!(path, scratch.dir.join(expected), "{argument}");
        }
    }

    #[test]
    fn another_checkout_is_refused_in_the_same_words_whether_or_not_the_path_exists() {
        let scratch = Scratch::new();
        let own = scratch.checkout("own");
        let other = scratch.checkout("other");
        scratch.shell("own", "ln -s ../other link");
        let app = scratch.app(json!({}));
        let access = AccessPolicy {
            start_dir: own.top.clone(),
            allowed_paths: Vec::new(),
        };
        let location = CallLocation::new(&app, &access, None).unwrap();

        let outside = [
            "../other",
            "link",
            "link/new",
            "../absent/a",
            other.top.as_str(),
        ];
        for argument in outside {
            let expected = access_denied(Utf8Path::new(argument)).to_string();
            let as_path = location.resolve_path(&app, &access, &own.top, argument);
            assert_eq!(as_path.err().unwrap().to_string(), expected);
            let as_project = CallLocation::new(&app, &access, Some(argument));
            assert_eq!(as_project.err().unwrap().to_string(), expected);
        }

        let inside = location.resolve_path(&app, &access, &own.top, "new/file");
        assert_eq!(inside.unwrap(), own.top.join("new/file"));
    }
}
