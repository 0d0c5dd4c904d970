//! Finds the folders in which git looks for untracked files, and records a stamp for each. A *stamp* is a
//! hash of a folder's or file's size, times and inode.

use std::os::fd::BorrowedFd;
use std::time::SystemTime;

use anyhow::Result;
use camino::Utf8Path;
use rustix::fs::{AtFlags, Dir, FileType, Stat};
use serde::{Deserialize, Serialize};

use crate::checkout::{Tree, names};
use crate::git::{self, Git};
use crate::paths;
use crate::track::file_state::{may_have_changed_since, stamp};
use crate::track::file_system;

const IGNORE_FILE: &str = ".gitignore";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FolderStamp {
    /// Relative to the project.
    pub path: String,
    /// `None` if stamps cannot show every change, so that git must list the folder each time. The folders
    /// inside it are then not recorded.
    stamps: Option<Stamps>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamps {
    folder: u64,
    /// `None` if the folder has no `.gitignore`. A write to that file leaves the folder's stamp as it is.
    ignore_file: Option<u64>,
    is_on_nfs: bool,
}

impl FolderStamp {
    /// Returns whether the folder is known to have the same entries and ignore file as before.
    pub fn is_current(&self, tree: &mut Tree) -> bool {
        let Some(stamps) = self.stamps else {
            return false;
        };
        // Only opening a folder makes an NFS client fetch its times from the server, but that is slower.
        let stat = if stamps.is_on_nfs || self.path.is_empty() {
            tree.open_folder(&self.path)
                .and_then(|folder| Ok(rustix::fs::fstat(folder)?))
        } else {
            tree.stat(&self.path)
        };
        if !stat.is_ok_and(|stat| stamp(&stat) == stamps.folder) {
            return false;
        }
        match stamps.ignore_file {
            Some(saved_stamp) => {
                let path = paths::folder_prefix(&self.path) + IGNORE_FILE;
                tree.stat(&path)
                    .is_ok_and(|stat| stamp(&stat) == saved_stamp)
            }
            None => true,
        }
    }
}

pub struct FolderWalk<'a> {
    root: &'a Utf8Path,
    tree: Tree,
    /// Sorted.
    tracked_paths: &'a [String],
    started_at: SystemTime,
}

impl<'a> FolderWalk<'a> {
    pub fn new(
        root: &'a Utf8Path,
        tree: Tree,
        tracked_paths: &'a [String],
        started_at: SystemTime,
    ) -> Self {
        Self {
            root,
            tree,
            tracked_paths,
            started_at,
        }
    }

    /// Records these folders, and the folders inside them that git does not ignore.
    pub fn run(mut self, mut pending: Vec<String>) -> Result<Vec<FolderStamp>> {
        let mut recorded = Vec::new();
        while !pending.is_empty() {
            let mut untracked_folders = Vec::new();
            while let Some(path) = pending.pop() {
                let Some((stamps, subfolders)) = self.read_folder(&path) else {
                    recorded.push(FolderStamp { path, stamps: None });
                    continue;
                };
                let stamps = Some(stamps);
                recorded.push(FolderStamp { path, stamps });
                for subfolder in subfolders {
                    // A folder with tracked files is seldom ignored, and recording it does no harm.
                    if self.has_tracked_path_in(&subfolder) {
                        pending.push(subfolder);
                    } else {
                        untracked_folders.push(subfolder);
                    }
                }
            }
            pending = self.without_ignored(untracked_folders)?;
        }
        Ok(recorded)
    }

    /// Returns a folder's stamps and the paths of its subfolders. Returns `None` if the folder cannot be read,
    /// or if stamps would not show every change to what git lists there.
    fn read_folder(&mut self, path: &str) -> Option<(Stamps, Vec<String>)> {
        let folder = self.tree.open_folder(path).ok()?;
        let stat = rustix::fs::fstat(folder).ok()?;
        let file_system = rustix::fs::fstatfs(folder).ok()?;
        if may_have_changed_since(&stat, self.started_at)
            || !file_system::keeps_folder_times(&file_system)
        {
            return None;
        }

        let prefix = paths::folder_prefix(path);
        let mut ignore_file = None;
        let mut subfolders = Vec::new();
        for entry in Dir::read_from(folder).ok()? {
            let entry = entry.ok()?;
            let name = entry.file_name().to_bytes();
            if matches!(name, b"." | b"..") || (name == b".git" && path.is_empty()) {
                continue;
            }
            // Whether git takes this folder for a repository depends on what `.git` holds or points to.
            if name.eq_ignore_ascii_case(b".git") {
                return None;
            }
            if name.eq_ignore_ascii_case(IGNORE_FILE.as_bytes()) {
                ignore_file = Some(ignore_file_stamp(folder, self.started_at)?);
            }

            let mut file_type = entry.file_type();
            if file_type == FileType::Unknown {
                file_type = FileType::from_raw_mode(stat_entry(folder, name)?.st_mode);
            }
            if file_type.is_dir() {
                subfolders.push(prefix.clone() + &names::to_text(name));
            }
        }

        // In a sparse checkout, git reads a missing `.gitignore` from its index.
        let ignore_path = prefix + IGNORE_FILE;
        if ignore_file.is_none() && self.tracked_paths.binary_search(&ignore_path).is_ok() {
            return None;
        }
        let stamps = Stamps {
            folder: stamp(&stat),
            ignore_file,
            is_on_nfs: file_system::is_nfs(&file_system),
        };
        Some((stamps, subfolders))
    }

    fn has_tracked_path_in(&self, folder: &str) -> bool {
        let prefix = paths::folder_prefix(folder);
        let position = self.tracked_paths.partition_point(|path| *path < prefix);
        let first = self.tracked_paths.get(position);
        first.is_some_and(|path| path.starts_with(&prefix))
    }

    fn without_ignored(&self, mut folders: Vec<String>) -> Result<Vec<String>> {
        if folders.is_empty() {
            return Ok(folders);
        }
        let raw_paths: Vec<Vec<u8>> = folders
            .iter()
            .map(|folder| names::to_bytes(folder).into_owned())
            .collect();
        let raw_path_refs: Vec<&[u8]> = raw_paths.iter().map(Vec::as_slice).collect();
        let ignored = git::files::find_ignored(Git::in_dir(self.root), &raw_path_refs)?;
        folders.retain(|folder| !ignored.contains(&*names::to_bytes(folder)));
        Ok(folders)
    }
}

/// Returns `None` if the stamp may not show the next write: the file is too new, or is a symlink.
fn ignore_file_stamp(folder: BorrowedFd, started_at: SystemTime) -> Option<u64> {
    let stat = stat_entry(folder, IGNORE_FILE)?;
    let is_regular = FileType::from_raw_mode(stat.st_mode).is_file();
    if !is_regular || may_have_changed_since(&stat, started_at) {
        return None;
    }
    Some(stamp(&stat))
}

fn stat_entry(folder: BorrowedFd, name: impl rustix::path::Arg) -> Option<Stat> {
    rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()
}
