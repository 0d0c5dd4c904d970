//! Lists a project's files with git. In a large project, git reads only the folders that have changed.
//!
//! Git gets the tracked files from its index. To find the untracked files, it must read every folder and
//! match the ignore rules against every entry. So both lists are stored, with what they depend on: git's
//! index, the ignore rules, and the entries of the folders. While a folder keeps its *stamp*, a hash of its
//! times and inode, it has the same entries.
//!
//! Each stamp is taken before git reads the folder or file, so a write in between only causes another
//! listing. The stored file says nothing about an index. Any process may replace it without a lock, and
//! losing it only costs one full listing.
//!
//! # Format
//!
//! The file `listing` in the index directory is a [`SavedListing`] in the encoding of `checksummed`, with
//! [`FORMAT_VERSION`] as the seed.

mod folders;
mod listed_paths;
mod rules;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::checksummed;
use super::file_state::{may_have_changed_since, stamp};
use crate::checkout::Tree;
use crate::git::files::FileListing;
use crate::git::{Git, Repository, spelling};
use crate::paths;
use crate::state::files;
use folders::{FolderStamp, FolderWalk};
pub use listed_paths::ListedPaths;
use rules::RuleStamps;

const FORMAT_VERSION: u64 = 1;
/// Git's index has this size at about a thousand files. For fewer, a full listing is as quick.
const MIN_GIT_INDEX_BYTES: i64 = 80_000;
/// Git compares each path with each pathspec, so with more changed folders a full listing is quicker.
const MAX_CHANGED_FOLDERS: usize = 64;
const ROOT: &str = "";

/// What to list.
pub struct Listing {
    pub repository: Repository,
    /// The project's folder.
    pub root: Utf8PathBuf,
    /// Where the paths are stored between listings. `None` if the project has no index.
    pub saved_file: Option<Utf8PathBuf>,
    /// A time before any file was examined.
    pub started_at: SystemTime,
}

/// The paths of a project, and what they depend on.
#[derive(Serialize, Deserialize)]
struct SavedListing {
    tracked: TrackedList,
    untracked: UntrackedList,
}

#[derive(Serialize, Deserialize)]
struct TrackedList {
    /// `None` if git's index was too new for its stamp to show another write.
    git_index_stamp: Option<u64>,
    /// The sorted paths, each followed by a NUL. One long text is quicker to load than a list.
    paths: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct UntrackedList {
    rules: RuleStamps,
    /// Every folder in which git looks for untracked files. A folder comes before those inside it.
    folders: Vec<FolderStamp>,
    files: Vec<String>,
    nested: Vec<String>,
}

impl Listing {
    /// Returns the tracked paths, and the untracked paths that are not ignored. If the checkout contains the
    /// home folder, whose untracked files include private keys, returns only the tracked paths.
    pub fn run(&self) -> Result<ListedPaths> {
        if self.repository.contains_home() {
            let tracked = FileListing::tracked(self.git())?;
            return Ok(ListedPaths::from_listing(&tracked));
        }
        let mut listed = if let Some(saved_file) = &self.saved_file
            && let Ok(git_index) = rustix::fs::stat(self.git_index_file().as_str())
            && git_index.st_size >= MIN_GIT_INDEX_BYTES
        {
            self.run_with_saved_listing(saved_file)?
        } else {
            self.list_folders(&[ROOT.into()])?
        };
        if spelling::ignores_case(&self.repository) {
            listed.respell_untracked();
        }
        Ok(listed)
    }

    fn run_with_saved_listing(&self, saved_file: &Utf8Path) -> Result<ListedPaths> {
        let git_index = rustix::fs::stat(self.git_index_file().as_str())?;
        let mut git_index_stamp = Some(stamp(&git_index));
        if may_have_changed_since(&git_index, self.started_at) {
            git_index_stamp = None;
        }
        let saved = SavedListing::load(saved_file);
        let saved_index_stamp = saved.as_ref().map(|saved| saved.tracked.git_index_stamp);
        let (tracked, saved_untracked) = self.refresh_tracked(saved, git_index_stamp)?;
        let mut paths: Vec<String> = tracked
            .paths
            .split_terminator('\0')
            .map(String::from)
            .collect();

        let mut tree = Tree::new(&self.root)?;
        let mut changed_folders = vec![ROOT.to_owned()];
        if let Some(saved) = &saved_untracked {
            changed_folders = saved.changed_folders(&mut tree);
        }
        let mut untracked = match &saved_untracked {
            Some(saved) if changed_folders != [ROOT] => saved.without(&changed_folders),
            _ if is_in_writable_folder(saved_file) => UntrackedList {
                rules: RuleStamps::take(&self.repository, &self.root, self.started_at)?,
                folders: Vec::new(),
                files: Vec::new(),
                nested: Vec::new(),
            },
            _ => return self.list_folders(&changed_folders),
        };

        if !changed_folders.is_empty() {
            let walk = FolderWalk::new(&self.root, tree, &paths, self.started_at);
            untracked.folders.extend(walk.run(changed_folders.clone())?);
            let relisted = self.list_folders(&changed_folders)?;
            // A file that was added to git's index meanwhile is in no other list.
            paths.extend(relisted.files);
            untracked.files.extend(relisted.untracked);
            untracked.nested.extend(relisted.nested);
            untracked.sort();
        }

        let has_changed = saved_index_stamp != Some(git_index_stamp)
            || saved_untracked.as_ref() != Some(&untracked);
        let updated = SavedListing { tracked, untracked };
        // If git's index was written meanwhile, the two lists may not fit together.
        if has_changed && self.has_git_index_kept_stamp(stamp(&git_index)) {
            // An error is ignored, since it only makes the next listing slower.
            let _ = updated.store(saved_file);
        }

        paths.extend_from_slice(&updated.untracked.files);
        let mut listed = ListedPaths {
            files: paths,
            untracked: updated.untracked.files,
            nested: updated.untracked.nested,
        };
        listed.sort();
        Ok(listed)
    }

    /// Returns the tracked paths, which git lists only if its index has changed. Also returns the saved
    /// untracked files, unless the tracked paths or the rules have changed.
    fn refresh_tracked(
        &self,
        saved: Option<SavedListing>,
        git_index_stamp: Option<u64>,
    ) -> Result<(TrackedList, Option<UntrackedList>)> {
        let Some(saved) = saved else {
            return Ok((self.list_tracked(git_index_stamp)?, None));
        };
        if !saved.untracked.rules.are_current(&self.repository) {
            return Ok((self.list_tracked(git_index_stamp)?, None));
        }
        if git_index_stamp.is_some() && git_index_stamp == saved.tracked.git_index_stamp {
            return Ok((saved.tracked, Some(saved.untracked)));
        }

        let tracked = self.list_tracked(git_index_stamp)?;
        if tracked.paths != saved.tracked.paths {
            return Ok((tracked, None));
        }
        Ok((tracked, Some(saved.untracked)))
    }

    fn list_tracked(&self, git_index_stamp: Option<u64>) -> Result<TrackedList> {
        let listing = FileListing::tracked(self.git())?;
        let mut paths = String::new();
        for path in ListedPaths::from_listing(&listing).files {
            paths += &path;
            paths.push('\0');
        }
        Ok(TrackedList {
            git_index_stamp,
            paths,
        })
    }

    /// Has git list the tracked and untracked paths in these folders.
    fn list_folders(&self, folders: &[String]) -> Result<ListedPaths> {
        // Git rejects an empty pathspec, and lists everything if it gets no pathspecs.
        let mut pathspecs: Vec<&str> = folders.iter().map(String::as_str).collect();
        pathspecs.retain(|folder| *folder != ROOT);
        let git = self.git().with_env("GIT_LITERAL_PATHSPECS", "1");
        let subfolder = self.root.strip_prefix(&self.repository.top)?;
        let listing = FileListing::tracked_and_untracked(git, subfolder.as_str(), &pathspecs)?;
        Ok(ListedPaths::from_listing(&listing))
    }

    fn git(&self) -> Git {
        Git::in_dir(&self.root)
    }

    fn git_index_file(&self) -> Utf8PathBuf {
        self.repository.git_dir.join("index")
    }

    fn has_git_index_kept_stamp(&self, earlier_stamp: u64) -> bool {
        let stat = rustix::fs::stat(self.git_index_file().as_str());
        stat.is_ok_and(|stat| stamp(&stat) == earlier_stamp)
    }
}

impl SavedListing {
    /// Returns `None` if the file is missing or damaged.
    fn load(file: &Utf8Path) -> Option<Self> {
        let bytes = std::fs::read(file).ok()?;
        let (saved, _checksum) = checksummed::decode(&bytes, FORMAT_VERSION)?;
        Some(saved)
    }

    fn store(&self, file: &Utf8Path) -> Result<()> {
        // `files::write` would create the folder of an index that has just been removed.
        if !is_in_writable_folder(file) {
            return Ok(());
        }
        let (bytes, _checksum) = checksummed::encode(self, FORMAT_VERSION)?;
        files::write(file, bytes)
    }
}

impl UntrackedList {
    /// Returns the folders that git must list again, with all that is in them. None is inside another.
    fn changed_folders(&self, tree: &mut Tree) -> Vec<String> {
        let mut changed: Vec<String> = Vec::new();
        for folder in &self.folders {
            if is_within_any(&folder.path, &changed) || folder.is_current(tree) {
                continue;
            }
            let path = nearest_ascii_folder(&folder.path);
            if path == ROOT || changed.len() == MAX_CHANGED_FOLDERS {
                return vec![ROOT.into()];
            }
            changed.retain(|other| !paths::is_within(other, path));
            changed.push(path.into());
        }
        changed
    }

    /// Returns a copy that has nothing at or under these folders.
    fn without(&self, folders: &[String]) -> Self {
        let mut copy = self.clone();
        copy.folders
            .retain(|folder| !is_within_any(&folder.path, folders));
        copy.files.retain(|path| !is_within_any(path, folders));
        copy.nested.retain(|path| !is_within_any(path, folders));
        copy
    }

    fn sort(&mut self) {
        self.folders.sort_by(|a, b| a.path.cmp(&b.path));
        self.files.sort();
        self.nested.sort();
    }
}

/// Returns `folder`, or the innermost folder around it whose path is ASCII. On macOS, git may spell an
/// accented name differently from the disk, so its paths could not be matched with such a folder.
fn nearest_ascii_folder(mut folder: &str) -> &str {
    while !folder.is_ascii() {
        folder = match folder.rsplit_once('/') {
            Some((parent, _name)) => parent,
            None => ROOT,
        };
    }
    folder
}

fn is_within_any(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| paths::is_within(path, folder))
}

fn is_in_writable_folder(file: &Utf8Path) -> bool {
    file.parent()
        .is_some_and(|folder| rustix::fs::access(folder.as_str(), Access::WRITE_OK).is_ok())
}
