//! Sets watches on the folders that git looks into, and keeps what the watcher must know of them.

use std::path::Path;

use anyhow::Result;
use camino::Utf8Path;

use super::folders::{Folders, Watched};
use super::git_view::{GitView, RepositorySigns};
use super::outside_rules::OutsideRules;
use super::path_map::{PathMap, remove_tree};
use super::polled::{self, PolledFiles};
use super::strays::Strays;
use crate::checkout::names;
use crate::error::problem;
use crate::paths::{folder_prefix, parent_folders};
use crate::track::watch::Shown;
use crate::track::watch::beyond_git::{self, BeyondGit};

/// Every key is a folder, relative to the checkout.
pub struct WatchedTree {
    pub folders: Folders,
    /// The checkout's own repository, and each submodule that has one.
    pub repositories: PathMap<GitView>,
    /// The folders below the top level that have a `.git`.
    pub with_dot_git: PathMap<RepositorySigns>,
    /// Folders that git tracks as a file, or as a submodule that has no repository. What is made of
    /// such a folder depends on whether it is empty.
    hollow: PathMap<()>,
    /// The folders whose own ignore files may let ripgrep find more than git.
    wider_for_ripgrep: PathMap<()>,
    pub strays: Strays,
    pub polled: PolledFiles,
}

impl WatchedTree {
    /// A tree with nothing watched yet.
    pub fn new(top: &Utf8Path) -> Result<Self> {
        let (repositories, with_dot_git, hollow, wider_for_ripgrep, strays, polled) =
            Default::default();
        Ok(Self {
            folders: Folders::new(top)?,
            repositories,
            with_dot_git,
            hollow,
            wider_for_ripgrep,
            strays,
            polled,
        })
    }

    /// The repository that lists `path`. A submodule's own folder is listed by its superproject.
    pub fn owner_of<'a>(&self, path: &'a str) -> &'a str {
        parent_folders(path)
            .rfind(|folder| self.repositories.contains_key(*folder))
            .unwrap_or("")
    }

    /// What must be looked at again after a change at `path`: the path itself, or a folder above it.
    pub fn affected_by<'a>(&self, path: &'a str) -> &'a str {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let path = if beyond_git::has_say_in_folder(name) {
            folder
        } else {
            path
        };
        parent_folders(path)
            .find(|above| !self.folders.is_watched(above) || self.hollow.contains_key(*above))
            .unwrap_or(path)
    }

    pub fn forget(&mut self, path: &str) {
        self.folders.unwatch(path);
        remove_tree(&mut self.repositories, path);
        remove_tree(&mut self.with_dot_git, path);
        remove_tree(&mut self.hollow, path);
        remove_tree(&mut self.wider_for_ripgrep, path);
        self.strays.forget(path);
    }

    pub fn beyond_git(&self) -> BeyondGit {
        let clones = self
            .with_dot_git
            .keys()
            .filter(|folder| !self.repositories.contains_key(*folder));
        let paths = self
            .wider_for_ripgrep
            .keys()
            .chain(clones)
            .cloned()
            .collect();
        let mut beyond = BeyondGit {
            paths,
            strays: self.strays.paths(),
            depends_on_current_folder: false,
        };
        let ripgreps_user_file =
            std::cell::LazyCell::new(ignore::gitignore::gitconfig_excludes_path);
        for (top, view) in &self.repositories {
            let is_alike = match view.outside_rules() {
                OutsideRules::Alike => true,
                OutsideRules::AlikeWithUserFile { file, has_anchored } => {
                    beyond.depends_on_current_folder |= has_anchored;
                    // Ripgrep's current folder cannot be the top of a submodule as well.
                    ripgreps_user_file.as_ref() == Some(file) && (top.is_empty() || !has_anchored)
                }
                OutsideRules::Unlike => false,
            };
            beyond.paths.push(if is_alike {
                folder_prefix(top) + ".git"
            } else {
                top.clone()
            });
        }
        beyond
    }

    /// Watches the checkout's top level or a submodule, with everything in it.
    pub fn watch_repository(&mut self, top: &str) -> Result<()> {
        let path = self.folders.on_disk(top);
        if let Watched::Unreadable = self.folders.watch(top)? {
            return Err(unreadable(&path));
        }
        let view = GitView::new(&path, !top.is_empty())?;
        self.folders.wake_for_writes_to(view.git_dir())?;
        self.repositories.insert(top.into(), view);
        let subfolders = self.read_folder(top, "");
        self.watch_folders(top, subfolders)
    }

    /// Watches the folders and those under them, a level at a time so that git is asked seldom. They are
    /// relative to the repository at `owner`. Each is watched before it is read, so no change falls between.
    pub fn watch_folders(&mut self, owner: &str, mut level: Vec<String>) -> Result<()> {
        let (prefix, mut submodules) = (folder_prefix(owner), Vec::new());
        while !level.is_empty() {
            let view = &self.repositories[owner];
            let holds_tracked =
                |folder: &String| view.tracks(folder) || view.tracked_in(folder).next().is_some();
            let (mut wanted, untracked): (Vec<_>, Vec<_>) =
                level.iter().cloned().partition(holds_tracked);
            wanted.extend(view.unignored(untracked)?);
            let (mut plain, mut may_be_clones) = (Vec::new(), Vec::new());
            for folder in wanted {
                let in_checkout = format!("{prefix}{folder}");
                let path = self.folders.on_disk(&in_checkout);
                match self.folders.watch(&in_checkout)? {
                    Watched::Yes => {}
                    // Tracked files can be opened by name in a folder that cannot be listed.
                    Watched::Unreadable if holds_tracked(&folder) && can_enter(&path) => {
                        return Err(unreadable(&path));
                    }
                    Watched::Unreadable | Watched::Gone => continue,
                }
                let signs = RepositorySigns::of(&path);
                match (view.tracks(&folder), signs.has_dot_git()) {
                    (true, true) => submodules.push(in_checkout.clone()),
                    (false, true) => may_be_clones.push(folder),
                    (is_tracked, false) => {
                        self.hollow
                            .extend(is_tracked.then(|| (in_checkout.clone(), ())));
                        plain.push(folder);
                    }
                }
                self.with_dot_git
                    .extend(signs.has_dot_git().then_some((in_checkout, signs)));
            }
            let listed = view.untracked(&may_be_clones)?;
            for folder in may_be_clones {
                // A clone is read anew by each search, so nothing in it is watched.
                match listed
                    .iter()
                    .any(|(path, shown)| *path == folder && *shown == Shown::Repository)
                {
                    true => self.folders.unwatch(&format!("{prefix}{folder}")),
                    false => plain.push(folder),
                }
            }
            let in_checkout = level.iter().map(|folder| format!("{prefix}{folder}"));
            in_checkout
                .filter(|folder| !self.folders.is_watched(folder))
                .for_each(|folder| self.strays.add(folder));
            level = plain
                .iter()
                .flat_map(|folder| self.read_folder(owner, folder))
                .collect();
        }
        submodules
            .iter()
            .try_for_each(|top| self.watch_repository(top))
    }

    /// Gives the folders in a watched folder, and notes what its other entries mean for ripgrep. Both
    /// `folder` and the result are relative to the repository at `owner`.
    fn read_folder(&mut self, owner: &str, folder: &str) -> Vec<String> {
        let in_checkout = if folder.is_empty() {
            owner.into()
        } else {
            folder_prefix(owner) + folder
        };
        let (path, prefix, mut subfolders) = (
            self.folders.on_disk(&in_checkout),
            folder_prefix(folder),
            Vec::new(),
        );
        let view = &self.repositories[owner];
        // In a sparse checkout, git reads a missing `.gitignore` from its index.
        let mut is_wider =
            view.tracks(&format!("{prefix}.gitignore")) && !path.join(".gitignore").exists();
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let name = names::to_text(entry.file_name().as_encoded_bytes());
            is_wider |= beyond_git::has_say_in_folder(&name)
                && beyond_git::widens_folder(&entry.path(), &name, folder.is_empty());
            let in_repository = format!("{prefix}{name}");
            if entry.file_type().is_ok_and(|kind| kind.is_file())
                && let Some(stat) = polled::regular_file(&entry.path())
            {
                self.polled
                    .note(&(folder_prefix(owner) + &in_repository), &stat);
            }
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && name != ".git" => subfolders.push(in_repository),
                Ok(kind) if kind.is_file() && view.tracks(&in_repository) => {}
                _ => self.strays.add(folder_prefix(owner) + &in_repository),
            }
        }
        self.wider_for_ripgrep
            .extend(is_wider.then_some((in_checkout, ())));
        subfolders
    }
}

fn can_enter(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK).is_ok()
}

fn unreadable(folder: &Path) -> anyhow::Error {
    problem(
        format!("cannot watch {}, which you may not list", folder.display()),
        "give your user the right to read it",
    )
}
