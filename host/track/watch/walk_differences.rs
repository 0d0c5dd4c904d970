//! The places where a program that walks the checkout may find files that git does not list.
//!
//! That program, the *walker*, is ripgrep. The `rg` command can use git's list of files instead of
//! walking the checkout, except in those places. The watcher collects the places, because only the
//! watcher sees every ignore file, including the ones that git ignores. The watcher knows nothing
//! of the walker's rules, so its caller supplies them as [`WalkRules`].

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::git::rules::IgnoreSources;

/// How a walker's ignore rules differ from git's.
pub trait WalkRules: Sync {
    /// Returns whether `name` is a file name such as `.ignore`, which affects what the walker finds
    /// in a folder but means nothing to git.
    fn is_own_rule_file(&self, name: &str) -> bool;

    /// Returns whether a folder entry may make the walker find more files than git in that folder.
    /// The entry is a `.git`, a `.gitignore`, or one of the walker's own rule files.
    /// `is_repository_top` says whether the folder is the top of the checkout or of a submodule.
    fn may_reveal_files(&self, entry_path: &Path, name: &str, is_repository_top: bool) -> bool;

    /// Compares how the walker and git apply the ignore files outside the working tree.
    fn compare_external_rules(
        &self,
        repository: &Repository,
        sources: &IgnoreSources,
    ) -> ExternalRulesMatch;
}

/// Whether a walker also ignores every file that git ignores because of `info/exclude` or the
/// user's global ignore file.
pub enum ExternalRulesMatch {
    Always,
    /// Only if the walker runs in the repository's top folder. Ripgrep matches a global rule such
    /// as `a/b` from its current folder, and git from the top folder.
    InTopFolder,
    Never,
}

/// The places in a checkout where the walker may find files that git does not list.
///
/// In both lists a folder stands for everything in it, and the empty path stands for the whole
/// checkout. The watcher sends this type on its socket, so the order of the fields must not change.
#[derive(Serialize, Deserialize)]
pub struct WalkDifferences {
    /// Where the walker may find more than git while it applies its ignore rules.
    pub paths: Vec<String>,
    /// The ignored files, ignored folders and symlinks, which the walker reaches only with flags
    /// such as `--no-ignore`, `--glob` or `--follow`. The list may also hold files that git lists.
    /// It is `None` if there are too many.
    pub extra_entries: Option<Vec<String>>,
    /// Whether `paths` is complete only if the walker runs in the checkout's top folder.
    pub depends_on_current_folder: bool,
}

impl WalkDifferences {
    /// Returns the differences inside `folder`, with paths relative to `folder`.
    pub fn within(mut self, folder: &str) -> Self {
        self.paths = paths_within(&self.paths, folder);
        if let Some(extra_entries) = &mut self.extra_entries {
            *extra_entries = paths_within(extra_entries, folder);
        }
        self
    }
}

/// Returns the `paths` that overlap `folder`, relative to `folder`. For the folder `apps/web`,
/// `apps/web/dist` becomes `dist`, and `apps`, which contains the whole folder, becomes empty.
fn paths_within(paths: &[String], folder: &str) -> Vec<String> {
    let mut relative_paths = Vec::new();
    for path in paths {
        if let Ok(relative_path) = Path::new(path).strip_prefix(folder) {
            // The path came from a `String`, so the conversion loses nothing.
            relative_paths.push(relative_path.to_string_lossy().into_owned());
        } else if Path::new(folder).starts_with(path) {
            relative_paths.push(String::new());
        }
    }
    relative_paths
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts `paths` in both lists of a `WalkDifferences`, and returns what `within` keeps.
    fn paths_within_apps_web(paths: &[&str]) -> Vec<String> {
        let paths: Vec<String> = paths.iter().map(|path| path.to_string()).collect();
        let differences = WalkDifferences {
            paths: paths.clone(),
            extra_entries: Some(paths),
            depends_on_current_folder: false,
        };
        let inside = differences.within("apps/web");
        assert_eq!(inside.extra_entries.as_ref(), Some(&inside.paths));
        inside.paths
    }

    #[test]
    fn within_keeps_the_paths_that_overlap_the_folder() {
        assert_eq!(
            paths_within_apps_web(&[".git", "apps/web/dist", "apps/website"]),
            ["dist"]
        );
        assert_eq!(paths_within_apps_web(&[""]), [""]);
        assert_eq!(paths_within_apps_web(&["apps"]), [""]);
        assert_eq!(paths_within_apps_web(&["apps/web"]), [""]);
    }
}
