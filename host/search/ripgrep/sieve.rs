//! Tells a walk which files and folders it can pass over.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::DirEntry;

use crate::checkout::names;
use crate::paths::parent_folders;

/// The part of one project that a search needs. Paths are relative to the project.
pub struct Sieve {
    /// A folder stands for everything in it, and the empty path for the whole project.
    needed: HashSet<String>,
    on_the_way: HashSet<String>,
}

impl Sieve {
    pub fn of(needed: Vec<String>) -> Self {
        let mut on_the_way = HashSet::new();
        for path in &needed {
            let is_new = |folder: &&str| !on_the_way.contains(*folder);
            let new = Vec::from_iter(
                parent_folders(path)
                    .rev()
                    .take_while(is_new)
                    .map(String::from),
            );
            on_the_way.extend(new);
        }
        Self {
            needed: HashSet::from_iter(needed),
            on_the_way,
        }
    }

    fn needs(&self, path: &str, is_folder: bool) -> bool {
        let mut path_and_above = [path].into_iter().chain(parent_folders(path)).chain([""]);
        (is_folder && self.on_the_way.contains(path))
            || path_and_above.any(|at| self.needed.contains(at))
    }
}

/// The sieves of all the folders that a walk starts from.
#[derive(Default)]
pub struct Sieves {
    /// The key is what the walk's paths under a folder start with, and the text is what the project's do.
    by_root: HashMap<Vec<u8>, (Arc<Sieve>, String)>,
    has_passed_over_any: AtomicBool,
}

impl Sieves {
    /// `root` is as the walk was given it, and `prefix` is what the project's paths in it start with.
    pub fn add(&mut self, root: &Path, prefix: String, sieve: Arc<Sieve>) {
        self.by_root
            .insert(root.join("").as_os_str().as_bytes().into(), (sieve, prefix));
    }

    /// Whether `needs` has refused anything.
    pub fn has_passed_over_any(&self) -> bool {
        self.has_passed_over_any.load(Ordering::Relaxed)
    }

    /// `entry` lies below a root, and ripgrep's own rules have let it through.
    pub fn needs(&self, entry: &DirEntry) -> bool {
        if self.by_root.is_empty() {
            return true;
        }
        let path = entry.path().as_os_str().as_bytes();
        let below_root = memchr::memrchr_iter(b'/', path)
            .nth(entry.depth().saturating_sub(1))
            .map_or(0, |at| at + 1);
        let Some((sieve, prefix)) = self.by_root.get(&path[..below_root]) else {
            return true;
        };
        let mut in_project = names::to_text(&path[below_root..]);
        in_project.insert_str(0, prefix);
        let is_needed = sieve.needs(
            &in_project,
            entry.file_type().is_some_and(|kind| kind.is_dir()),
        );
        // A store for each entry would make the threads fight over the flag's cache line.
        if !is_needed && !self.has_passed_over_any() {
            self.has_passed_over_any.store(true, Ordering::Relaxed);
        }
        is_needed
    }
}
