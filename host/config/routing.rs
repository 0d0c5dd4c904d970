//! Which folder is the project, and which providers get it.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use globset::{GlobBuilder, GlobMatcher};

use super::{Config, ProviderEntry};
use crate::error::{problem, shell_word};
use crate::git::Repository;
use crate::model::Target;
use crate::paths;

impl Config {
    /// The targets of a sync in `dir`: the first provider that claims the project, and each
    /// `alongside` provider that does.
    pub fn route(&self, repository: &Repository, dir: &Utf8Path) -> Vec<Target> {
        let mut taken = false;
        let mut targets = Vec::new();
        for provider in &self.providers {
            let project = self.project_for(provider, repository, dir);
            if (provider.alongside || !taken) && provider.claims(&project) {
                taken |= !provider.alongside;
                targets.push(Target::new(&project, &provider.name));
            }
        }
        targets
    }

    /// The provider that answers `search` in `dir`. If none claims the project, this is still one with the
    /// exact search, and its `ignore` counts.
    pub fn search_provider(&self, repository: &Repository, dir: &Utf8Path) -> &ProviderEntry {
        let exact: Vec<_> = self
            .every_provider()
            .filter(|entry| entry.is_exact_search())
            .collect();
        let routed = self.route(repository, dir);
        let is_routed =
            |entry: &&&ProviderEntry| routed.iter().any(|target| target.provider == entry.name);
        let claims =
            |entry: &&&ProviderEntry| entry.claims(&self.project_for(entry, repository, dir));
        let chosen = exact
            .iter()
            .find(is_routed)
            .or_else(|| exact.iter().find(claims))
            .or(exact.first());
        chosen.expect("`add_on_demand_providers` adds the exact search if no entry has it")
    }

    /// The nearest folder from `dir` up that holds a marker, or else the top level.
    pub fn project_for(
        &self,
        provider: &ProviderEntry,
        repository: &Repository,
        dir: &Utf8Path,
    ) -> Utf8PathBuf {
        let top = if provider.indexes_worktrees() {
            repository.top.clone()
        } else {
            repository.main().top
        };
        let below_top = dir.strip_prefix(&repository.top).unwrap_or("".as_ref());
        // Providers that compete for a project must agree on its folder, so they heed each other's
        // markers. An `alongside` provider heeds only its own.
        let is_marked = |folder: &Utf8PathBuf| match provider.alongside {
            true => provider.is_marked(folder),
            false => self
                .providers
                .iter()
                .any(|rival| !rival.alongside && rival.is_marked(folder)),
        };
        let mut folders = below_top
            .ancestors()
            .map(|below| paths::lexical(&top.join(below)));
        folders.find(is_marked).unwrap_or_else(|| top.clone())
    }

    /// Whether hooks follow this folder without being asked.
    pub fn is_under_root(&self, dir: &Utf8Path) -> bool {
        self.root().is_some_and(|root| dir.starts_with(root)) && !self.is_excluded(dir)
    }

    pub fn is_excluded(&self, dir: &Utf8Path) -> bool {
        let parts: Vec<_> = dir.iter().collect();
        self.exclude_paths.iter().any(|pattern| {
            let pattern = paths::expand(pattern);
            let wanted = literal_segments(pattern.as_str());
            parts
                .windows(wanted.len().max(1))
                .any(|window| window == wanted)
        })
    }
}

impl ProviderEntry {
    pub fn claims(&self, project: &Utf8Path) -> bool {
        (self.detect_files.is_empty() || self.is_marked(project)) && self.is_in_projects(project)
    }

    /// The provider's index of a project that the user has asked it about. It fails unless it claims the project.
    pub fn target_in(&self, project: &Utf8Path) -> Result<Target> {
        let name = &self.name;
        if !self.claims(project) {
            let remedy = format!(
                "widen its `projects`, or run: codeindex-sync claim --provider {}",
                shell_word(name)
            );
            return Err(problem(format!("{name} does not claim {project}"), remedy));
        }
        Ok(Target::new(project, name))
    }

    pub fn is_marked(&self, folder: &Utf8Path) -> bool {
        self.detect_files
            .iter()
            .any(|marker| folder.join(marker.trim_start_matches('/')).exists())
    }

    /// Whether the project matches the entry's `projects`. A linked worktree also matches if its main
    /// checkout does.
    fn is_in_projects(&self, project: &Utf8Path) -> bool {
        let matches = |glob: GlobMatcher| {
            let main = Repository::find(project).map(|repository| repository.main().top);
            project
                .ancestors()
                .chain(main.iter().flat_map(|top| top.ancestors()))
                .any(|path| glob.is_match(path))
        };
        self.projects.is_empty()
            || self
                .projects
                .iter()
                .flat_map(|glob| project_glob(glob))
                .any(matches)
    }
}

/// Compiles a glob of `projects`. A relative glob may match at any depth, and `dir/**` includes `dir`.
pub(super) fn project_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = paths::expand(glob.strip_suffix("/**").unwrap_or(glob));
    let glob = if glob.is_absolute() {
        paths::real(&glob)
    } else {
        Utf8Path::new("**").join(paths::lexical(&glob))
    };
    Ok(GlobBuilder::new(glob.as_str())
        .literal_separator(true)
        .build()?
        .compile_matcher())
}

/// The folder names that an `excludePaths` pattern wants to find in a row.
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
    fn the_nearest_marker_makes_the_project_for_rivals_but_not_for_one_alongside() {
        let scratch = Scratch::new();
        let providers = json!([{"name": "any"}, {"name": "marked", "detectFiles": [".m"]}, {"name": "also", "alongside": true}]);
        let checkout = scratch.checkout("r");
        ["r/.m", "r/api/.m"]
            .iter()
            .for_each(|marker| scratch.write(marker, ""));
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
    fn root_covers_its_folders_but_for_the_excluded_ones() {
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
                config.is_under_root(&scratch.dir.join(dir)),
                is_covered,
                "{dir}"
            );
        }
    }
}
