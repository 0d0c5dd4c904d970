//! The entries of watched folders that are neither tracked regular files nor watched folders: mostly
//! ignored files, ignored folders and symlinks. Flags such as ripgrep's `-u`, `-g` and `-L` reach them.

use super::path_map::{PathMap, remove_tree};

/// The list goes out with each answer to `rg`. Beyond this length, as after a build that puts its output
/// beside the sources, listing the folders is not much slower.
const MAX_STRAYS: usize = 5000;

/// It may keep a path that is gone, but it lacks none. None once there have been too many.
pub struct Strays(Option<PathMap<()>>);

impl Default for Strays {
    fn default() -> Self {
        Self(Some(PathMap::new()))
    }
}

impl Strays {
    pub fn add(&mut self, path: String) {
        self.0.take_if(|paths| {
            paths.insert(path, ());
            paths.len() > MAX_STRAYS
        });
    }

    pub fn forget(&mut self, path: &str) {
        self.0
            .iter_mut()
            .for_each(|paths| _ = remove_tree(paths, path));
    }

    pub fn paths(&self) -> Option<Vec<String>> {
        self.0.as_ref().map(|paths| paths.keys().cloned().collect())
    }
}
