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

mod folders;
mod listed_paths;
mod rules;
mod saved;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::file_state::{may_have_changed_since, stamp};
use crate::checkout::Tree;
use crate::git::files::FileListing;
use crate::git::{Git, Repository, spelling};
use folders::FolderWalk;
pub use listed_paths::ListedPaths;
use rules::RuleStamps;
use saved::{SavedListing, TrackedList, UntrackedList, is_in_writable_folder};

/// Git's index has this size at about a thousand files. For fewer, a full listing is as quick.
const MIN_GIT_INDEX_BYTES: i64 = 80_000;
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
        let mut paths = tracked.paths();

        let mut tree = Tree::new(&self.root)?;
        let mut changed_folders = vec![ROOT.to_owned()];
        if let Some(saved) = &saved_untracked {
            changed_folders = saved.changed_folders(&mut tree);
        }
        // Stamps that cannot be stored are not worth a walk of every folder.
        if changed_folders == [ROOT] && !is_in_writable_folder(saved_file) {
            return self.list_folders(&changed_folders);
        }
        let mut untracked = match &saved_untracked {
            Some(saved) => saved.without(&changed_folders),
            None => UntrackedList {
                rules: RuleStamps::take(&self.repository, &self.root, self.started_at)?,
                folders: Vec::new(),
                files: Vec::new(),
                nested: Vec::new(),
            },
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
        if !tracked.has_same_paths_as(&saved.tracked) {
            return Ok((tracked, None));
        }
        Ok((tracked, Some(saved.untracked)))
    }

    fn list_tracked(&self, git_index_stamp: Option<u64>) -> Result<TrackedList> {
        let listing = FileListing::tracked(self.git())?;
        let listed = ListedPaths::from_listing(&listing);
        Ok(TrackedList::new(git_index_stamp, &listed.files))
    }

    /// Has git list the tracked and untracked paths in these folders.
    fn list_folders(&self, folders: &[String]) -> Result<ListedPaths> {
        // Git rejects an empty pathspec, and lists everything if it gets no pathspecs.
        let mut pathspecs = Vec::new();
        if folders != [ROOT] {
            pathspecs.extend(folders.iter().map(String::as_str));
        }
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
