//! Sets watches on the folders that git looks into, and keeps what the watcher must know of them.

use std::path::Path;

use anyhow::Result;
use camino::Utf8Path;

use super::folders::{Folders, Watched};
use super::git_view::{GitView, RepositorySigns};
use super::path_map::{PathMap, prefix_of, remove_tree};
use crate::checkout::names;
use crate::error::problem;
use crate::track::watch::Shown;
use crate::track::watch::protocol::folders_above;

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
}

impl WatchedTree {
    /// A tree with nothing watched yet.
    pub fn new(top: &Utf8Path) -> Result<Self> {
        let (repositories, with_dot_git, hollow) = Default::default();
        Ok(Self { folders: Folders::new(top)?, repositories, with_dot_git, hollow })
    }

    /// The repository that lists `path`. A submodule's own folder is listed by its superproject.
    pub fn owner_of<'a>(&self, path: &'a str) -> &'a str {
        folders_above(path).rfind(|folder| self.repositories.contains_key(*folder)).unwrap_or("")
    }

    /// What must be looked at again after a change at `path`: the path itself, or a folder above it.
    pub fn affected_by<'a>(&self, path: &'a str) -> &'a str {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let path = if matches!(name, ".git" | ".gitignore") { folder } else { path };
        folders_above(path)
            .find(|above| !self.folders.is_watched(above) || self.hollow.contains_key(*above))
            .unwrap_or(path)
    }

    pub fn forget(&mut self, path: &str) {
        self.folders.unwatch(path);
        remove_tree(&mut self.repositories, path);
        remove_tree(&mut self.with_dot_git, path);
        remove_tree(&mut self.hollow, path);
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
        self.watch_folders(top, subfolders(&path, "").collect())
    }

    /// Watches the folders and those under them, a level at a time so that git is asked seldom. They are
    /// relative to the repository at `owner`. Each is watched before it is read, so no change falls between.
    pub fn watch_folders(&mut self, owner: &str, mut level: Vec<String>) -> Result<()> {
        let (prefix, mut submodules) = (prefix_of(owner), Vec::new());
        while !level.is_empty() {
            let view = &self.repositories[owner];
            let holds_tracked = |folder: &String| view.tracks(folder) || view.tracked_in(folder).next().is_some();
            let (mut wanted, untracked): (Vec<_>, Vec<_>) = level.into_iter().partition(holds_tracked);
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
                        self.hollow.extend(is_tracked.then(|| (in_checkout.clone(), ())));
                        plain.push(folder);
                    }
                }
                self.with_dot_git.extend(signs.has_dot_git().then_some((in_checkout, signs)));
            }
            let listed = view.untracked(&may_be_clones)?;
            for folder in may_be_clones {
                // A clone is read anew by each search, so nothing in it is watched.
                match listed.iter().any(|(path, shown)| *path == folder && *shown == Shown::Repository) {
                    true => self.folders.unwatch(&format!("{prefix}{folder}")),
                    false => plain.push(folder),
                }
            }
            let inside = |folder: &String| subfolders(&self.folders.on_disk(&format!("{prefix}{folder}")), folder);
            level = plain.iter().flat_map(inside).collect();
        }
        submodules.iter().try_for_each(|top| self.watch_repository(top))
    }
}

/// The folders in `path`, each named as a child of `shown_as`.
fn subfolders(path: &Path, shown_as: &str) -> impl Iterator<Item = String> + use<> {
    let (entries, prefix) = (path.read_dir().into_iter().flatten().flatten(), prefix_of(shown_as));
    let folders =
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git");
    folders.map(move |entry| prefix.clone() + &names::to_text(entry.file_name().as_encoded_bytes()))
}

fn can_enter(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK).is_ok()
}

fn unreadable(folder: &Path) -> anyhow::Error {
    problem(format!("cannot watch {}, which you may not list", folder.display()), "give your user the right to read it")
}
