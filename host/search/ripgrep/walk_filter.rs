//! Tells ripgrep's walker which files and folders it can skip, because an index shows that they
//! cannot match. `pruning` builds the filter.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::DirEntry;

use crate::checkout::names;
use crate::paths::parent_folders;

/// The project's top folder, as a path relative to the project.
const WHOLE_PROJECT: &str = "";

/// The paths in one project that the walk must visit. All paths are relative to the project.
pub struct PathsToVisit {
    /// A folder, such as `WHOLE_PROJECT`, stands for everything in it.
    paths: HashSet<String>,
    /// The folders that the walk must enter to get to the `paths`.
    ancestor_folders: HashSet<String>,
}

impl PathsToVisit {
    pub fn new(paths: Vec<String>) -> Self {
        let mut ancestor_folders: HashSet<String> = HashSet::new();
        for path in &paths {
            // Go from the innermost folder outwards. If a folder is in the set, so are its parents.
            for folder in parent_folders(path).rev() {
                if ancestor_folders.contains(folder) {
                    break;
                }
                ancestor_folders.insert(folder.to_owned());
            }
        }
        Self {
            paths: paths.into_iter().collect(),
            ancestor_folders,
        }
    }

    fn must_visit(&self, path: &str, is_folder: bool) -> bool {
        if is_folder && self.ancestor_folders.contains(path) {
            return true;
        }
        self.paths.contains(path)
            || parent_folders(path).any(|folder| self.paths.contains(folder))
            || self.paths.contains(WHOLE_PROJECT)
    }
}

/// The filter for one root, which is a folder that the walk starts from.
struct RootFilter {
    /// The prefix that turns a path relative to the root into a path relative to the project.
    prefix_in_project: String,
    /// All roots in one project share these paths.
    paths_to_visit: Arc<PathsToVisit>,
}

/// Decides which entries the walk must visit. Under a root that was not added, it skips nothing.
#[derive(Default)]
pub struct WalkFilter {
    /// The key is the root as the walker was given it, with a trailing slash. The path of each
    /// entry under the root starts with these bytes.
    filters_by_root: HashMap<Vec<u8>, RootFilter>,
    /// Whether a root may be below a folder that the walk starts from, as the repositories of a workspace are.
    pub has_roots_inside_walk: bool,
    has_skipped_any: AtomicBool,
}

impl WalkFilter {
    /// Limits the walk under `root` to the `paths_to_visit`. `root` must be spelled exactly as it
    /// is given to the walker. See `RootFilter` for `prefix_in_project`.
    pub fn add_root(
        &mut self,
        root: &Path,
        prefix_in_project: String,
        paths_to_visit: Arc<PathsToVisit>,
    ) {
        // Joining the empty path adds a slash, unless `root` already ends with one.
        let root_with_slash = root.join("");
        self.filters_by_root.insert(
            root_with_slash.as_os_str().as_bytes().to_vec(),
            RootFilter {
                prefix_in_project,
                paths_to_visit,
            },
        );
    }

    /// Returns whether `must_visit` has returned false for any entry. If so, a walk that found no
    /// file does not prove that ripgrep would have had nothing to search.
    pub fn has_skipped_any(&self) -> bool {
        self.has_skipped_any.load(Ordering::Relaxed)
    }

    /// Returns whether the walk must visit `entry`, which is below a root and has already passed
    /// ripgrep's own rules. If not, `has_skipped_any` returns true from then on.
    pub fn must_visit(&self, entry: &DirEntry) -> bool {
        if self.filters_by_root.is_empty() {
            return true;
        }
        let Some((root_filter, path_in_root)) = self.find_root(entry) else {
            return true;
        };

        let mut path_in_project = names::to_text(path_in_root);
        path_in_project.insert_str(0, &root_filter.prefix_in_project);
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let paths_to_visit = &root_filter.paths_to_visit;
        if paths_to_visit.must_visit(&path_in_project, is_folder) {
            return true;
        }

        // Load before storing: a store for every entry would make the threads contend for the
        // flag's cache line.
        if !self.has_skipped_any() {
            self.has_skipped_any.store(true, Ordering::Relaxed);
        }
        false
    }

    /// Returns the filter of the outermost root above `entry`, and the entry's path from that root.
    fn find_root<'a>(&self, entry: &'a DirEntry) -> Option<(&RootFilter, &'a [u8])> {
        let path = entry.path().as_os_str().as_bytes();
        let mut root_length = start_folder_length(entry);
        loop {
            let (root, path_in_root) = path.split_at(root_length);
            if let Some(root_filter) = self.filters_by_root.get(root) {
                return Some((root_filter, path_in_root));
            }
            if !self.has_roots_inside_walk {
                return None;
            }
            root_length += memchr::memchr(b'/', path_in_root)? + 1;
        }
    }
}

/// Returns the length in the entry's path of the folder that the walk started from, with its trailing slash.
fn start_folder_length(entry: &DirEntry) -> usize {
    let path = entry.path().as_os_str().as_bytes();
    // The relative path has `depth` components, with one slash fewer between them. Counting from
    // the end, the next slash is the one that ends the root.
    let slashes_below_root = entry.depth().saturating_sub(1);
    match memchr::memrchr_iter(b'/', path).nth(slashes_below_root) {
        Some(slash_index) => slash_index + 1,
        None => 0,
    }
}
