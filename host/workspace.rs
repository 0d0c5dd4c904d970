//! Finds the repositories in a *workspace*: a folder that is in no checkout, and holds some.
//!
//! A file of the workspace that is in none of its repositories is *loose*.
//!
//! Nothing is stored, so a clone that is added or removed is seen by the next question.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::checkout::names;
use crate::error::problem;
use crate::gap::{Gap, GapCause};
use crate::git::files::FileListing;
use crate::git::{self, Git, Repository};
use crate::paths;

/// A repository is found if it is at most this many folders down.
const MAX_DEPTH: usize = 6;
const MAX_REPOSITORIES: usize = 1000;
/// The most folders outside repositories that are looked into.
const MAX_FOLDERS: usize = 10_000;

/// These folders hold what a package manager or a build has fetched, so they are not looked into.
const DEPENDENCY_FOLDERS: [&str; 10] = [
    "Pods",
    "_deps",
    "bower_components",
    "deps",
    "node_modules",
    "site-packages",
    "target",
    "third_party",
    "vendor",
    "venv",
];

const NAME_FOLDERS_REMEDY: &str = "run this inside a git checkout, or name the folders that you want as arguments, or for `find` and `impact` with --in";

/// The paths in the lists are relative to `root`.
#[derive(Default)]
pub struct Workspace {
    pub root: Utf8PathBuf,
    /// The outermost checkouts, one for each repository.
    pub checkouts: Vec<Repository>,
    /// The further worktrees of those repositories.
    other_worktrees: Vec<String>,
    /// The folders with a `.git` that leads to no repository.
    broken: Vec<String>,
    unreadable: Vec<String>,
    /// The checkouts whose paths are not UTF-8, which no project's may be.
    misnamed: Vec<String>,
    /// The symlinks to folders.
    symlinks: Vec<String>,
    /// The folders below `MAX_DEPTH`.
    too_deep: Vec<String>,
    /// The files in no repository, and the folders with only such files. None is hidden.
    loose_paths: Vec<String>,
    visited_folder_count: usize,
}

/// Returns the checkout that contains the folder `real_dir`, or `None` if the folder is a workspace.
///
/// A repository of dotfiles contains the whole home folder. So a folder in it is still a workspace if it
/// holds clones, and no tracked file.
pub fn find_checkout(real_dir: &Utf8Path) -> Option<Repository> {
    let checkout = Repository::find(real_dir)?;
    if !checkout.contains_home() {
        return Some(checkout);
    }
    let has_clones = Workspace::find(real_dir).is_ok_and(|found| !found.checkouts.is_empty());
    if has_clones
        && let Ok(tracked) = FileListing::tracked(Git::in_dir(real_dir))
        && tracked.iter().next().is_none()
    {
        return None;
    }
    Some(checkout)
}

impl Workspace {
    /// Looks for the repositories under `root`, whose symlinks must be resolved. Fails at once in the home
    /// folder or above it, and as soon as a limit is passed.
    pub fn find(root: &Utf8Path) -> Result<Self> {
        if paths::is_home_or_above(root) {
            return Err(problem(
                format!(
                    "{root} is not in a git repository, and none is looked for from the home folder or above"
                ),
                NAME_FOLDERS_REMEDY,
            ));
        }
        if is_in_bare_repository(root) {
            return Err(no_repository_error(root));
        }

        let mut workspace = Self {
            root: root.into(),
            ..Self::default()
        };
        let depth = 0;
        workspace.visit_folder(root.as_std_path(), depth)?;
        workspace.set_other_worktrees_aside();
        Ok(workspace)
    }

    fn visit_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        self.visited_folder_count += 1;
        if self.visited_folder_count > MAX_FOLDERS {
            return Err(self.limit_error(&format!("{MAX_FOLDERS} folders outside repositories")));
        }
        let listing = folder.read_dir().and_then(|entries| entries.collect());
        let mut entries: Vec<std::fs::DirEntry> = match listing {
            Ok(entries) => entries,
            Err(error) if depth == 0 => anyhow::bail!("cannot read {}: {error}", self.root),
            Err(_) => {
                self.unreadable.push(self.relative_path(folder));
                return Ok(());
            }
        };
        entries.sort_by_cached_key(std::fs::DirEntry::file_name);

        let repository_count = self.checkouts.len() + self.broken.len();
        let loose_count = self.loose_paths.len();
        for entry in entries {
            // An entry without a type has just been deleted.
            if let Ok(file_type) = entry.file_type() {
                self.visit_entry(&entry.path(), file_type, depth + 1)?;
            }
        }

        let has_repository = self.checkouts.len() + self.broken.len() > repository_count;
        if depth > 0 && !has_repository && self.loose_paths.len() > loose_count {
            self.loose_paths.truncate(loose_count);
            self.loose_paths.push(self.relative_path(folder));
        }
        Ok(())
    }

    fn visit_entry(
        &mut self,
        path: &Path,
        file_type: std::fs::FileType,
        depth: usize,
    ) -> Result<()> {
        let name = path.file_name().unwrap_or_default();
        if file_type.is_dir() && self.add_if_repository(path)? {
            return Ok(());
        }
        if name.as_bytes().starts_with(b".") {
            return Ok(());
        }

        let is_dependency = DEPENDENCY_FOLDERS.iter().any(|known| name == *known);
        if file_type.is_symlink() && path.is_dir() {
            self.symlinks.push(self.relative_path(path));
        } else if file_type.is_file() || (file_type.is_dir() && is_dependency) {
            self.loose_paths.push(self.relative_path(path));
        } else if file_type.is_dir() && depth == MAX_DEPTH {
            self.too_deep.push(self.relative_path(path));
        } else if file_type.is_dir() && !is_bare_repository(path) {
            self.visit_folder(path, depth)?;
        }
        Ok(())
    }

    /// Returns whether `folder` is a checkout, even a broken one.
    fn add_if_repository(&mut self, folder: &Path) -> Result<bool> {
        if folder.join(".git").symlink_metadata().is_err() {
            return Ok(false);
        }
        let Some(utf8_folder) = Utf8Path::from_path(folder) else {
            self.misnamed.push(self.relative_path(folder));
            return Ok(true);
        };
        match Repository::open(utf8_folder) {
            Some(checkout) => self.checkouts.push(checkout),
            // A `.git` may lead to a bare repository, whose worktrees are in the folder.
            None if git::has_git_dir(utf8_folder) => return Ok(false),
            None => self.broken.push(self.relative_path(folder)),
        }
        if self.checkouts.len() > MAX_REPOSITORIES {
            return Err(self.limit_error(&format!("{MAX_REPOSITORIES} repositories")));
        }
        Ok(true)
    }

    fn limit_error(&self, limit: &str) -> anyhow::Error {
        let message = format!(
            "{} is not in a git repository, and has over {limit}",
            self.root
        );
        problem(message, NAME_FOLDERS_REMEDY)
    }

    /// Where several of the `checkouts` are worktrees of one repository, moves all but one to `other_worktrees`.
    fn set_other_worktrees_aside(&mut self) {
        let other_tops = other_worktree_tops(self.checkouts.iter().collect());
        for top in &other_tops {
            let path = self.relative_path(top.as_std_path());
            self.other_worktrees.push(path);
        }
        self.checkouts
            .retain(|checkout| !other_tops.contains(&checkout.top));
        self.checkouts.sort_by(|a, b| a.top.cmp(&b.top));
    }

    fn relative_path(&self, path: &Path) -> String {
        names::relative_text(&self.root, path)
    }

    /// Returns the folders whose files are not loose: the checkouts, and those in `repository_gaps`.
    pub fn repository_folders(&self) -> BTreeSet<Utf8PathBuf> {
        let mut folders = BTreeSet::new();
        for checkout in &self.checkouts {
            folders.insert(checkout.top.clone());
        }
        for path in [&self.other_worktrees, &self.broken, &self.unreadable]
            .into_iter()
            .flatten()
        {
            folders.insert(self.root.join(path));
        }
        folders
    }

    /// Returns gaps for the folders that no question covers: broken repositories, unreadable folders, and each
    /// repository's worktrees beyond one.
    pub fn repository_gaps(&self) -> Vec<Gap> {
        let broken = GapCause::repositories("its .git leads to no repository");
        self.to_gaps(vec![
            (&self.other_worktrees, GapCause::OtherWorktrees),
            (&self.broken, broken),
            (&self.unreadable, GapCause::unreadable_folders()),
        ])
    }

    /// Returns gaps for the loose files, and for the folders that were not looked into for repositories. They
    /// apply only to a question that does not read loose files.
    pub fn loose_gaps(&self) -> Vec<Gap> {
        let symlink = GapCause::repositories("a symlink, which is followed only if you name it");
        let misnamed = GapCause::repositories("its path is not UTF-8; rename it");
        let too_deep = GapCause::repositories(&format!(
            "a repository over {MAX_DEPTH} folders down is found only if you name it"
        ));
        self.to_gaps(vec![
            (&self.loose_paths, GapCause::OutsideRepositories),
            (&self.symlinks, symlink),
            (&self.too_deep, too_deep),
            (&self.misnamed, misnamed),
        ])
    }

    fn to_gaps(&self, lists: Vec<(&Vec<String>, GapCause)>) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (paths, cause) in lists {
            let mut paths = paths.clone();
            paths.sort();
            if !paths.is_empty() {
                gaps.push(Gap::new(&self.root, paths, cause));
            }
        }
        gaps
    }
}

/// Chooses one of the `checkouts` of each repository: the main one, or else the first. Returns the top folders of
/// the others.
pub fn other_worktree_tops(mut checkouts: Vec<&Repository>) -> BTreeSet<Utf8PathBuf> {
    checkouts.sort_by_key(|checkout| checkout.is_linked());

    let mut chosen_tops = HashMap::new();
    let mut other_tops = BTreeSet::new();
    for checkout in checkouts {
        let chosen_top = chosen_tops
            .entry(&checkout.common_dir)
            .or_insert(&checkout.top);
        if **chosen_top != checkout.top {
            other_tops.insert(checkout.top.clone());
        }
    }
    other_tops
}

/// Returns the error for a question about a path that is in no checkout, and holds none.
pub fn no_repository_error(path: &Utf8Path) -> anyhow::Error {
    problem(
        format!("{path} is not in a git repository"),
        "run this inside a git checkout or a folder of them, or name one",
    )
}

pub fn is_in_bare_repository(path: &Utf8Path) -> bool {
    path.as_std_path().ancestors().any(is_bare_repository)
}

pub fn is_bare_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Creates each file. One named `.git/HEAD` makes a checkout.
    fn find_in(files: &[impl AsRef<str>]) -> Result<Workspace> {
        let scratch = tempfile::tempdir().unwrap();
        let root = paths::resolve_symlinks(Utf8Path::from_path(scratch.path()).unwrap());
        for file in files {
            let path = root.join(file.as_ref());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        std::os::unix::fs::symlink(&root, root.join("loop")).unwrap();
        Workspace::find(&root)
    }

    #[test]
    fn each_path_is_a_checkout_or_has_a_reason_for_being_none() {
        let found = find_in(&[
            "app/.git/HEAD",
            "app/inner/.git/HEAD",
            ".github/.git/HEAD",
            ".cache/tool/.git/HEAD",
            "libs/core/.git/HEAD",
            "libs/README",
            "docs/a/b.md",
            "docs/c.md",
            "node_modules/left/.git/HEAD",
            "1/2/3/4/5/six/.git/HEAD",
            "1/2/3/4/5/6/seven/.git/HEAD",
            "old/.git",
            ".env",
        ])
        .unwrap();

        let tops = found.checkouts.iter();
        let tops: Vec<String> = tops
            .map(|checkout| found.relative_path(checkout.top.as_ref()))
            .collect();
        assert_eq!(tops, [".github", "1/2/3/4/5/six", "app", "libs/core"]);
        assert_eq!(found.loose_paths, ["docs", "libs/README", "node_modules"]);
        assert_eq!(found.too_deep, ["1/2/3/4/5/6"]);
        assert_eq!(found.broken, ["old"]);
        assert_eq!(found.symlinks, ["loop"]);
    }

    #[test]
    fn one_repository_more_than_the_limit_is_refused() {
        let heads: Vec<String> = (0..=MAX_REPOSITORIES)
            .map(|n| format!("{n}/.git/HEAD"))
            .collect();
        assert_eq!(
            find_in(&heads[1..]).unwrap().checkouts.len(),
            MAX_REPOSITORIES
        );
        let error = find_in(&heads).err().unwrap();
        assert!(
            error.to_string().ends_with("has over 1000 repositories"),
            "{error}"
        );
    }
}
