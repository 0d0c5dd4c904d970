//! Decides which clones inside a checkout a question covers.

use crate::app::App;
use crate::checkout::names;
use crate::gap::Gap;
use crate::git::Repository;
use crate::track::ignored;

/// Removes the `checkouts` from a gap for nested repositories. Returns `None` if nothing is left of it.
pub(super) fn without_checkouts(mut gap: Gap, checkouts: &[Repository]) -> Option<Gap> {
    gap.paths.retain(|path| {
        let folder = gap.project.as_std_path().join(names::to_path(path));
        checkouts.iter().all(|checkout| checkout.top != folder)
    });
    if gap.paths.is_empty() {
        None
    } else {
        Some(gap)
    }
}

/// Returns whether a `clone` that was found inside one of the `covered` checkouts is to be covered too. It
/// is not if it is one of them, or a worktree of one, or if a checkout further out ignores it.
pub(super) fn admits_clone(app: &App, covered: &[Repository], clone: &Repository) -> bool {
    if covered
        .iter()
        .any(|checkout| checkout.common_dir == clone.common_dir)
    {
        return false;
    }
    let mut enclosing: Vec<&Repository> = covered.iter().collect();
    enclosing.retain(|checkout| clone.top.starts_with(&checkout.top));
    enclosing.sort_by_key(|checkout| &checkout.top);
    // The innermost has listed the clone, and so does not ignore it.
    enclosing.pop();
    enclosing
        .iter()
        .all(|outer| is_unignored_clone_in(app, outer, clone))
}

/// Returns whether `inner` lies in a worktree of `outer`, in a folder that neither git nor the
/// config ignores. A clone in an ignored folder may hold secrets.
pub fn is_unignored_clone_in(app: &App, outer: &Repository, inner: &Repository) -> bool {
    let enclosing_worktree = inner
        .top
        .ancestors()
        .filter_map(Repository::open)
        .find(|checkout| checkout.common_dir == outer.common_dir);
    let Some(worktree) = enclosing_worktree else {
        return false;
    };
    // `worktree` was found among the ancestors of `inner`, so this is not expected to fail.
    let Ok(relative_path) = inner.top.strip_prefix(&worktree.top) else {
        return false;
    };

    let is_ignored_by_config = config_ignores_folder(app, &worktree, relative_path.as_str());
    let is_ignored_by_git = git_ignores_folder(&worktree, relative_path.as_str());
    !is_ignored_by_config && !is_ignored_by_git
}

/// Returns whether the config hides the folder from `search`. An error counts as ignored, so that
/// it gives no access.
fn config_ignores_folder(app: &App, checkout: &Repository, folder: &str) -> bool {
    let search_provider = app.config.search_provider(checkout, &checkout.top);
    match search_provider.ignored_files(&checkout.top, app.state.dir()) {
        Ok(ignore_rules) => ignore_rules.ignores_folder(folder),
        Err(_) => true,
    }
}

/// Returns whether git ignores the folder. An error counts as ignored, so that it gives no access.
fn git_ignores_folder(checkout: &Repository, folder: &str) -> bool {
    // In `a/b`, `a` may be a clone too. Git would stop at `a`, but the rules of `checkout` must
    // still be able to hide `a/b`.
    let outer_rules = ignored::OuterRules::ApplyInNestedRepositories;
    match ignored::find_ignored_paths(&checkout.top, &[folder], outer_rules) {
        Ok(ignored_paths) => !ignored_paths.is_empty(),
        Err(_) => true,
    }
}
