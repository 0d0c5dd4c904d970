//! Lists folders on disk to find the entries that a search must visit, without applying any ignore
//! rule. A file is *skippable* if the index shows that it had no match when it was indexed. Only
//! skippable files that are still unchanged are left out.
//!
//! Ripgrep's walker spends most of its time matching each name against the ignore rules. Comparing
//! names with the index is cheaper, and afterwards the walker has to enter only the few folders
//! that hold an entry to visit.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, DirEntry, FileType, Mode, OFlags};

use super::ignore_rules;
use crate::checkout::names;
use crate::paths::folder_prefix;
use crate::track::FileState;

/// A folder with fewer files than this, at any depth, is not worth listing on several threads.
const MIN_FILES_FOR_PARALLEL_LISTING: usize = 1000;

/// How to tell that a file has not changed since it was indexed.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangeDetection {
    /// The watcher has reported the changed files, so all other files are unchanged.
    Watcher,
    /// Each file's stamp (its size, times and inode) is compared while its folder is listed. This
    /// is cheaper than a separate scan, in which git would walk the project as well.
    Stamps,
}

/// Compares the folders of one project with its skippable files.
pub struct FolderLister<'a> {
    pub project: &'a Path,
    pub change_detection: ChangeDetection,
}

/// The direct entries of one folder, without the files that can be skipped.
struct FolderListing<'a> {
    /// The entries that the walk must visit, relative to the project.
    paths_to_visit: Vec<String>,
    /// The subfolders that hold skippable files, and so must be listed in turn.
    subfolders: Vec<Subfolder<'a>>,
}

struct Subfolder<'a> {
    /// The path, relative to the project.
    path: String,
    /// The skippable files at any depth in the subfolder.
    skippable_files: &'a [FileState],
}

/// What the index expects to find under one name in a folder.
enum ExpectedEntry<'a> {
    /// A skippable file.
    File(&'a FileState),
    /// A folder with these skippable files at any depth.
    Folder(&'a [FileState]),
}

impl FolderLister<'_> {
    /// Returns the paths at or under `folder` that the walk must visit, which is everything except
    /// the `skippable_files` that are unchanged. A folder in the result stands for everything in
    /// it.
    ///
    /// The `skippable_files` must be sorted by path, and must all be under `folder`.
    pub fn find_paths_to_visit(&self, folder: &str, skippable_files: &[FileState]) -> Vec<String> {
        if skippable_files.is_empty() {
            return vec![folder.to_owned()];
        }
        let Ok(listing) = self.list_folder(folder, skippable_files) else {
            // Leave the whole folder to the walker, which reports the error if it gets one too.
            return vec![folder.to_owned()];
        };

        let mut paths = listing.paths_to_visit;
        if skippable_files.len() < MIN_FILES_FOR_PARALLEL_LISTING {
            for subfolder in &listing.subfolders {
                paths.extend(self.find_paths_to_visit(&subfolder.path, subfolder.skippable_files));
            }
        } else {
            let paths_in_subfolders = listing.subfolders.par_iter().flat_map_iter(|subfolder| {
                self.find_paths_to_visit(&subfolder.path, subfolder.skippable_files)
            });
            paths.par_extend(paths_in_subfolders);
        }
        paths
    }

    /// Reads the direct entries of `folder`, and compares them with the `skippable_files`.
    fn list_folder<'a>(
        &self,
        folder: &str,
        skippable_files: &'a [FileState],
    ) -> io::Result<FolderListing<'a>> {
        let absolute_folder = self.project.join(names::to_path(folder));
        let prefix = folder_prefix(folder);
        let folder_fd = rustix::fs::open(
            &absolute_folder,
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let expected_entries = group_by_entry_name(skippable_files, prefix.len());

        let mut paths_to_visit = Vec::new();
        let mut subfolders = Vec::new();
        let mut dir = Dir::new(folder_fd)?;
        while let Some(entry) = dir.read() {
            let entry = entry?;
            let name = names::to_text(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }

            match (expected_entries.get(name.as_str()), entry.file_type()) {
                (Some(ExpectedEntry::Folder(files)), FileType::Directory) => {
                    subfolders.push(Subfolder {
                        path: prefix.clone() + &name,
                        skippable_files: files,
                    });
                }
                (Some(ExpectedEntry::File(file)), FileType::RegularFile) => {
                    // The walker must visit an invalid ignore file, to report it as ripgrep does.
                    let must_visit = !self.is_unchanged(file, &dir, &entry)
                        || ignore_rules::is_invalid_ignore_file(&absolute_folder, &name);
                    if must_visit {
                        paths_to_visit.push(prefix.clone() + &name);
                    }
                }
                // The entry has no skippable file, or the index knows it as another type of entry.
                _ => paths_to_visit.push(prefix.clone() + &name),
            }
        }
        Ok(FolderListing {
            paths_to_visit,
            subfolders,
        })
    }

    /// Returns whether `entry` in `dir` is still the same as the `indexed_file`. Returns false if
    /// the entry cannot be examined, so that the walker visits it.
    fn is_unchanged(&self, indexed_file: &FileState, dir: &Dir, entry: &DirEntry) -> bool {
        if self.change_detection == ChangeDetection::Watcher {
            return true;
        }
        let Ok(dir_fd) = dir.fd() else {
            return false;
        };
        match rustix::fs::statat(dir_fd, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => indexed_file.matches_stat(&stat),
            Err(_) => false,
        }
    }
}

/// Groups the files under one folder by the first component of their paths within that folder.
/// `prefix_length` is the length in bytes of the folder's path, with its trailing slash.
fn group_by_entry_name(
    sorted_files: &[FileState],
    prefix_length: usize,
) -> HashMap<&str, ExpectedEntry<'_>> {
    let mut entries = HashMap::new();
    let mut remaining_files = sorted_files;
    while let Some(file) = remaining_files.first() {
        let path_in_folder = &file.path[prefix_length..];
        match path_in_folder.find('/') {
            None => {
                entries.insert(path_in_folder, ExpectedEntry::File(file));
                remaining_files = &remaining_files[1..];
            }
            Some(slash_index) => {
                let subfolder_name = &path_in_folder[..slash_index];
                let slash_index_in_path = prefix_length + slash_index;
                let subfolder_prefix = &file.path[..=slash_index_in_path];
                // The files are sorted, so this subfolder's files are the next ones in the list.
                let subfolder_files = FileState::starting_with(remaining_files, subfolder_prefix);
                entries.insert(subfolder_name, ExpectedEntry::Folder(subfolder_files));
                remaining_files = &remaining_files[subfolder_files.len()..];
            }
        }
    }
    entries
}
