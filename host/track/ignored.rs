//! Asks git which paths in a project are ignored. The paths need not exist.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::names;
use crate::git::{self, Git, has_repository};
use crate::paths::parent_folders;

/// Whether a repository's ignore rules apply to the paths inside a repository that is nested in it.
#[derive(Clone, Copy)]
pub enum OuterRules {
    /// The rules stop at a nested repository, as they do in git.
    StopAtNestedRepository,
    /// The rules apply inside nested repositories too, which is safer where files may hold secrets.
    ApplyInNestedRepositories,
}

/// A path that one repository is asked about.
struct IgnoreQuery<'a> {
    /// The part of `path_in_project` that the repository's rules are matched against.
    path_in_repository: &'a str,
    /// The path that the caller gave. It counts as ignored if `path_in_repository` is ignored.
    path_in_project: &'a str,
}

/// Returns the `paths` that git ignores. All paths are relative to `project`.
///
/// A path may pass through nested repositories, each with ignore rules of its own. The path is
/// ignored if any of these repositories ignores it.
pub fn find_ignored_paths<'a>(
    project: &Utf8Path,
    paths: &[&'a str],
    outer_rules: OuterRules,
) -> Result<HashSet<&'a str>> {
    let mut ignored_paths = HashSet::new();
    for (repository_prefix, queries) in group_by_repository(project, paths, outer_rules) {
        let repository_dir = project
            .as_std_path()
            .join(names::to_path(repository_prefix));
        let queried_paths: Vec<&str> = queries
            .iter()
            .map(|query| query.path_in_repository)
            .collect();
        let ignored_in_repository =
            git::files::find_ignored(Git::in_dir(repository_dir), &queried_paths)?;

        for query in queries {
            if ignored_in_repository.contains(query.path_in_repository) {
                ignored_paths.insert(query.path_in_project);
            }
        }
    }
    Ok(ignored_paths)
}

/// Returns the queries for each repository that any of the `paths` passes through. The key is the
/// repository's folder with a trailing slash, or the empty string for the project's own repository.
fn group_by_repository<'a>(
    project: &Utf8Path,
    paths: &[&'a str],
    outer_rules: OuterRules,
) -> BTreeMap<&'a str, Vec<IgnoreQuery<'a>>> {
    let mut queries_by_repository: BTreeMap<&str, Vec<IgnoreQuery>> = BTreeMap::new();
    for &path in paths {
        // Cut the path into one part per repository. If `a/b` is a nested repository, the parts of
        // `a/b/c/d` are `a/b`, for the project's repository, and `c/d`, for the nested one.
        let mut part_ends = Vec::new();
        for folder in parent_folders(path) {
            if has_repository(&project.as_std_path().join(names::to_path(folder))) {
                part_ends.push(folder.len());
            }
        }
        part_ends.push(path.len());

        let mut part_start = 0;
        for part_end in part_ends {
            let repository_prefix = &path[..part_start];
            let path_in_repository = match outer_rules {
                OuterRules::StopAtNestedRepository => &path[part_start..part_end],
                OuterRules::ApplyInNestedRepositories => &path[part_start..],
            };
            let queries = queries_by_repository.entry(repository_prefix).or_default();
            queries.push(IgnoreQuery {
                path_in_repository,
                path_in_project: path,
            });
            // The next part starts after the slash.
            part_start = part_end + 1;
        }
    }
    queries_by_repository
}
