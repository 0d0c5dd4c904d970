//! Tells a walk which files and folders it can pass over.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::DirEntry;

use crate::checkout::names;
use crate::track::FileState;

/// What is known of one project. Paths are relative to it, and the empty path is its top folder.
#[derive(Default)]
pub struct Sieve {
    /// Sorted. At and under these paths, ripgrep may find files that we do not know of. Elsewhere,
    /// only `to_read` can match.
    pub walked: Vec<String>,
    /// Sorted.
    pub to_read: Vec<String>,
    /// The files under `walked` that the index rules out.
    pub ruled_out: HashMap<String, Unless>,
}

/// What would make a file that the index rules out worth reading after all.
pub enum Unless {
    /// A watcher vouches that the file is as it was indexed.
    Nothing,
    /// It has changed since it had this stamp.
    Changed(u64),
}

impl Sieve {
    fn is_walked(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        [""].into_iter().chain(folders).chain([path]).any(|at| has(&self.walked, at))
    }

    fn needs_folder(&self, folder: &str) -> bool {
        let leads_to_any = |paths: &[String]| {
            let prefix = format!("{folder}/");
            paths.get(paths.partition_point(|path| *path < prefix)).is_some_and(|path| path.starts_with(&prefix))
        };
        self.is_walked(folder) || leads_to_any(&self.to_read) || leads_to_any(&self.walked)
    }

    fn needs_file(&self, path: &str, on_disk: &Path) -> bool {
        match self.ruled_out.get(path) {
            Some(Unless::Nothing) => false,
            Some(Unless::Changed(stamp)) => FileState::stamp_at(on_disk) != Some(*stamp),
            None => self.is_walked(path) || has(&self.to_read, path),
        }
    }
}

fn has(sorted: &[String], path: &str) -> bool {
    sorted.binary_search_by(|it| it.as_str().cmp(path)).is_ok()
}

/// The sieves of all the folders that a walk starts from.
#[derive(Default)]
pub struct Sieves {
    /// The key is what the walk's paths under a folder start with, and the text is what the project's do.
    by_root: HashMap<Vec<u8>, (Arc<Sieve>, String)>,
    has_passed_over_file: AtomicBool,
}

impl Sieves {
    /// `root` is as the walk was given it, and `prefix` is what the project's paths in it start with.
    pub fn add(&mut self, root: &Path, prefix: String, sieve: Arc<Sieve>) {
        self.by_root.insert(root.join("").as_os_str().as_bytes().into(), (sieve, prefix));
    }

    pub fn is_empty(&self) -> bool {
        self.by_root.is_empty()
    }

    /// Whether ripgrep would have searched a file that `needs` refused.
    pub fn has_passed_over_file(&self) -> bool {
        self.has_passed_over_file.load(Ordering::Relaxed)
    }

    /// `entry` lies below a root, and ripgrep's own rules have let it through.
    pub fn needs(&self, entry: &DirEntry) -> bool {
        let path = entry.path().as_os_str().as_bytes();
        let below_root = memchr::memrchr_iter(b'/', path).nth(entry.depth().saturating_sub(1)).map_or(0, |at| at + 1);
        let Some((sieve, prefix)) = self.by_root.get(&path[..below_root]) else { return true };
        let mut in_project = names::to_text(&path[below_root..]);
        in_project.insert_str(0, prefix);
        match entry.file_type() {
            Some(kind) if kind.is_dir() => sieve.needs_folder(&in_project),
            Some(kind) if kind.is_file() && !sieve.needs_file(&in_project, entry.path()) => {
                // A store on each file would make the threads fight over the flag's cache line.
                if !self.has_passed_over_file() {
                    self.has_passed_over_file.store(true, Ordering::Relaxed);
                }
                false
            }
            _ => true,
        }
    }
}
