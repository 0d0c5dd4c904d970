//! Which folder is the project, and which providers get it.
//!
//! A *marker* is a file that a provider's `detectFiles` names. A provider *claims* a project if
//! the project matches the provider's `projects`, and has a marker where the provider requires one.
//! A [`Target`] is a project together with one provider.
//!
//! An *exact search* is a provider with the `exact-search` grant, which serves `search` and `rg`.

use camino::{Utf8Path, Utf8PathBuf};
use globset::{GlobBuilder, GlobMatcher};

use super::{Config, ProviderEntry};
use crate::git::Repository;
use crate::model::Target;
use crate::paths;

impl Config {
    /// Returns the targets of a sync in `dir`. There is a target for the *main provider*, which is
    /// the first provider without `alongside` that claims the project, and a target for each
    /// `alongside` provider that claims the project.
    pub fn route(&self, repository: &Repository, dir: &Utf8Path) -> Vec<Target> {
        let mut targets = Vec::new();
        let mut has_main_provider = false;
        for entry in &self.providers {
            if has_main_provider && !entry.alongside {
                continue;
            }
            let project = self.project_for(entry, repository, dir);
            if !entry.claims(&project) {
                continue;
            }
            targets.push(Target::new(&project, &entry.name));
            if !entry.alongside {
                has_main_provider = true;
            }
        }
        targets
    }

    /// Returns the providers that can answer `search` and `rg`: the user's own, and then the
    /// default one.
    pub(super) fn exact_search_providers(&self) -> impl Iterator<Item = &ProviderEntry> {
        let mut entries: Vec<&ProviderEntry> = self
            .every_provider()
            .filter(|entry| entry.is_exact_search)
            .collect();
        // `false` sorts before `true`, so the default provider goes last.
        entries.sort_by_key(|entry| entry.is_default);
        entries.into_iter()
    }

    /// Returns the provider that answers `search` and `rg` in `dir`.
    pub fn search_provider(&self, repository: &Repository, dir: &Utf8Path) -> &ProviderEntry {
        // Prefer a provider that `sync` and hooks keep up to date, since its index is the freshest.
        let routed = self.route(repository, dir);
        for entry in self.exact_search_providers() {
            if routed.iter().any(|target| target.provider == entry.name) {
                return entry;
            }
        }
        for entry in self.exact_search_providers() {
            if entry.claims(&self.project_for(entry, repository, dir)) {
                return entry;
            }
        }
        self.first_search_provider()
    }

    /// Returns the provider for files that none claims. A search reads all of them, so the provider only
    /// supplies the `ignore` globs, which hide files from the search.
    pub fn first_search_provider(&self) -> &ProviderEntry {
        self.exact_search_providers()
            .next()
            .expect("`resolve_plugins` adds an exact search if no entry has one")
    }

    /// Returns the project that `dir` belongs to for this provider: the nearest folder from `dir`
    /// up that has a marker file (see `detectFiles`), or else the top of the checkout. Unless the
    /// provider indexes worktrees, a `dir` in a linked worktree stands for the same folder in the
    /// main worktree.
    pub fn project_for(
        &self,
        entry: &ProviderEntry,
        repository: &Repository,
        dir: &Utf8Path,
    ) -> Utf8PathBuf {
        let indexed_top = if entry.indexes_worktrees() {
            repository.top.clone()
        } else {
            repository.main_worktree().top
        };
        // A `dir` outside the checkout is treated as the top of the checkout.
        let empty_path = Utf8Path::new("");
        let dir_in_checkout = dir.strip_prefix(&repository.top).unwrap_or(empty_path);
        for relative in dir_in_checkout.ancestors() {
            let folder = paths::normalize(&indexed_top.join(relative));
            if self.is_marked_for(entry, &folder) {
                return folder;
            }
        }
        indexed_top
    }

    /// Returns whether `folder` has a marker that makes it a project for `entry`. Main providers
    /// compete for a project and must agree on its folder, so the marker of any of them counts. For
    /// an `alongside` provider, only its own marker counts.
    fn is_marked_for(&self, entry: &ProviderEntry, folder: &Utf8Path) -> bool {
        if entry.alongside {
            return entry.marker.exists_in(folder);
        }
        self.providers
            .iter()
            .any(|other| !other.alongside && other.marker.exists_in(folder))
    }

    /// Returns whether `dir` is in or under the config's `root`, and is not excluded by
    /// `excludePaths`. Git hooks keep such a folder indexed even if the user never synced it.
    pub fn is_followed_by_hooks(&self, dir: &Utf8Path) -> bool {
        let Some(root) = self.root() else {
            return false;
        };
        dir.starts_with(root) && !self.is_excluded(dir)
    }

    /// Returns whether `dir` matches a pattern in `excludePaths`.
    pub fn is_excluded(&self, dir: &Utf8Path) -> bool {
        let components: Vec<&str> = dir.iter().collect();
        for pattern in &self.exclude_paths {
            let pattern = paths::expand_tilde(pattern);
            let segments = literal_segments(pattern.as_str());
            // `windows` panics on a size of 0.
            if segments.is_empty() {
                continue;
            }
            let mut windows = components.windows(segments.len());
            if windows.any(|window| window == segments) {
                return true;
            }
        }
        false
    }
}

/// The globs in an entry's `projects`.
#[derive(Clone)]
pub struct ProjectGlobs {
    pub globs: Vec<String>,
}

impl ProjectGlobs {
    /// Returns whether the entry has no `projects`, and so accepts every project.
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// Returns whether `project` or a folder above it matches. A linked worktree also matches if
    /// its main worktree does.
    pub(super) fn matches(&self, project: &Utf8Path) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut folders: Vec<&Utf8Path> = project.ancestors().collect();
        let main_worktree =
            Repository::find(project).map(|repository| repository.main_worktree().top);
        if let Some(main_worktree) = &main_worktree {
            folders.extend(main_worktree.ancestors());
        }
        // `validate` has already refused any glob that does not compile.
        for glob in &self.globs {
            if let Ok(matcher) = compile_project_glob(glob)
                && folders.iter().any(|folder| matcher.is_match(folder))
            {
                return true;
            }
        }
        false
    }
}

/// Compiles a glob of `projects`. A relative glob may match at any depth. A trailing `/**` is
/// dropped, so that `dir/**` matches `dir` itself; `ProjectGlobs::matches` covers what is below.
pub(super) fn compile_project_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let expanded = paths::expand_tilde(glob.strip_suffix("/**").unwrap_or(glob));
    let whole_path_glob = if expanded.is_absolute() {
        paths::resolve_symlinks(&expanded)
    } else {
        Utf8Path::new("**").join(paths::normalize(&expanded))
    };
    let glob = GlobBuilder::new(whole_path_glob.as_str())
        .literal_separator(true)
        .build()?;
    Ok(glob.compile_matcher())
}

/// Returns the folder names in an `excludePaths` pattern. A path matches the pattern if these names
/// are consecutive components of the path.
pub(super) fn literal_segments(pattern: &str) -> Vec<&str> {
    pattern
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "." | "**"))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::Scratch;

    /// The targets of a sync in `dir`, each written like `a:main/api`.
    fn routed(
        scratch: &Scratch,
        mut providers: Value,
        checkout: &Repository,
        dir: &str,
    ) -> Vec<String> {
        for entry in providers.as_array_mut().unwrap() {
            entry
                .as_object_mut()
                .unwrap()
                .entry("plugin")
                .or_insert("other".into());
        }
        let targets = scratch
            .app(json!({"providers": providers}))
            .config
            .route(checkout, &checkout.top.join(dir));
        targets
            .iter()
            .map(|target| {
                format!(
                    "{}:{}",
                    target.provider,
                    target.project.strip_prefix(&scratch.dir).unwrap()
                )
            })
            .collect()
    }

    #[test]
    fn the_first_provider_that_claims_a_project_gets_it_with_those_alongside() {
        let scratch = Scratch::new();
        let providers = json!([{"name": "marked", "detectFiles": [".m"]}, {"name": "any"}, {"name": "late"}, {"name": "also", "alongside": true}]);
        let checkout = scratch.checkout("r");
        assert_eq!(
            routed(&scratch, providers.clone(), &checkout, ""),
            ["any:r", "also:r"]
        );
        scratch.write("r/.m", "");
        assert_eq!(
            routed(&scratch, providers, &checkout, ""),
            ["marked:r", "also:r"]
        );
    }

    #[test]
    fn the_built_in_search_stays_until_a_provider_takes_its_place() {
        let scratch = Scratch::new();
        let checkout = scratch.checkout("r");
        assert_eq!(
            routed(
                &scratch,
                json!([{"name": "a", "alongside": true}]),
                &checkout,
                ""
            ),
            ["local:r", "a:r"]
        );
        assert_eq!(
            routed(&scratch, json!([{"name": "a"}]), &checkout, ""),
            ["a:r"]
        );
        assert_eq!(
            routed(
                &scratch,
                json!([{"name": "a", "plugin": "local", "alongside": true}]),
                &checkout,
                ""
            ),
            ["a:r"]
        );
    }

    #[test]
    fn the_nearest_marker_makes_the_project_for_main_providers_but_not_for_one_alongside() {
        let scratch = Scratch::new();
        let providers = json!([{"name": "any"}, {"name": "marked", "detectFiles": [".m"]}, {"name": "also", "alongside": true}]);
        let checkout = scratch.checkout("r");
        scratch.write("r/.m", "");
        scratch.write("r/api/.m", "");
        assert_eq!(
            routed(&scratch, providers, &checkout, "api/src"),
            ["any:r/api", "also:r"]
        );
    }

    #[test]
    fn a_linked_worktree_means_the_main_one_unless_the_provider_indexes_worktrees() {
        let scratch = Scratch::new();
        scratch.checkout("main");
        let providers = json!([{"name": "server"}, {"name": "exact", "plugin": "local", "alongside": true}, {"name": "keen", "worktrees": true, "alongside": true}]);
        let linked = scratch.linked_worktree("main", "linked");
        assert_eq!(
            routed(&scratch, providers, &linked, ""),
            ["server:main", "exact:linked", "keen:linked"]
        );
    }

    #[test]
    fn projects_match_whole_folder_names_and_cover_linked_worktrees() {
        let scratch = Scratch::new();
        let providers = json!([{"name": "a", "worktrees": true, "projects": ["clients/**"]}]);
        for (checkout, count) in [("clients", 1), ("clients/r", 1), ("old-clients/r", 0)] {
            assert_eq!(
                routed(&scratch, providers.clone(), &scratch.checkout(checkout), "").len(),
                count,
                "{checkout}"
            );
        }
        assert_eq!(
            routed(
                &scratch,
                providers,
                &scratch.linked_worktree("clients/r", "linked"),
                ""
            ),
            ["a:linked"]
        );
    }

    #[test]
    fn root_covers_its_folders_except_the_excluded_ones() {
        let scratch = Scratch::new();
        let config = scratch
            .app(json!({"excludePaths": ["**/vendor/old/**"]}))
            .config;
        let cases = [
            ("root", true),
            ("root/a/b", true),
            ("rooted", false),
            ("root/a/vendor/old/b", false),
            ("root/vendor/older", true),
        ];
        for (dir, is_covered) in cases {
            assert_eq!(
                config.is_followed_by_hooks(&scratch.dir.join(dir)),
                is_covered,
                "{dir}"
            );
        }
    }
}
