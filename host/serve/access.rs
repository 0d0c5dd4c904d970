//! Decides which checkouts an agent may read.
//!
//! An agent may read the repository in which `serve` was started, that repository's worktrees, and
//! the clones inside them that are not ignored. If it was started in a workspace, the same holds for each
//! repository there, and it may search the other files that are not hidden. `--allow` adds more.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::error::problem;
use crate::git::Repository;
use crate::ops::is_unignored_clone_in;
use crate::{paths, search, workspace};

/// The folders that give an agent access. All paths are absolute, with symlinks resolved.
#[derive(Clone)]
pub struct AccessPolicy {
    /// The folder in which `serve` was started. It need not be in a checkout.
    pub start_dir: Utf8PathBuf,
    /// The paths that the user gave with `--allow`.
    pub allowed_paths: Vec<Utf8PathBuf>,
}

impl AccessPolicy {
    /// Fails unless the agent may read the checkout that contains `folder`.
    pub fn check(&self, app: &App, folder: &Utf8Path) -> Result<()> {
        if self.allows(app, folder) {
            Ok(())
        } else {
            Err(access_denied(folder))
        }
    }

    /// Returns whether the agent may read the checkout that contains `folder`. Returns `false` if
    /// `folder` is in no checkout.
    pub fn allows(&self, app: &App, folder: &Utf8Path) -> bool {
        let Some(checkout) = Repository::find(folder) else {
            return false;
        };
        if self.is_allowed_by_start_dir(app, &checkout) {
            return true;
        }
        self.allowed_paths
            .iter()
            .any(|path| is_allowed_by_path(app, path, &checkout))
    }

    fn is_allowed_by_start_dir(&self, app: &App, checkout: &Repository) -> bool {
        if let Some(start_checkout) = Repository::find(&self.start_dir) {
            if is_same_repository(&start_checkout, checkout) {
                return true;
            }
            // The clones inside the checkout are allowed too, unless the checkout contains the
            // whole home folder, as a repository of dotfiles does. Then the rules below decide.
            if !start_checkout.contains_home() {
                return is_unignored_clone_in(app, &start_checkout, checkout);
            }
        }

        // Some clients start every server in the home folder, or in `/`. The user has not chosen
        // such a folder, so it gives no access.
        if paths::is_home_or_above(&self.start_dir) {
            return false;
        }
        is_under_folder(checkout, &self.start_dir) && !self.is_in_ignored_folder(app, checkout)
    }

    /// Returns whether a checkout in the start folder has `checkout` inside it, and ignores it.
    fn is_in_ignored_folder(&self, app: &App, checkout: &Repository) -> bool {
        for folder in checkout.top.ancestors().skip(1) {
            if folder.starts_with(&self.start_dir)
                && let Some(outer) = Repository::open(folder)
                && !is_same_repository(&outer, checkout)
                && !is_unignored_clone_in(app, &outer, checkout)
            {
                return true;
            }
        }
        false
    }

    /// Returns whether the agent may name `path`, which is in no checkout.
    fn allows_loose_path(&self, app: &App, path: &Utf8Path) -> bool {
        if paths::is_home_or_above(&self.start_dir) || workspace::is_in_bare_repository(path) {
            return false;
        }
        search::paths_open_to_agent(app, &self.start_dir, &[path.into()])
            .contains(path.as_std_path())
    }

    /// Returns whether the agent may name `path`, which need not exist.
    pub fn allows_path(&self, app: &App, path: &Utf8Path) -> bool {
        let folder = paths::resolve_symlinks(paths::nearest_folder(path));
        match workspace::find_checkout(&folder) {
            Some(_) => self.allows(app, &folder),
            // A path that does not exist is refused like an ignored one, so that the two look alike.
            None => self.allows_loose_path(app, path),
        }
    }
}

/// Returns whether `--allow allowed_path` gives access to `checkout`.
fn is_allowed_by_path(app: &App, allowed_path: &Utf8Path, checkout: &Repository) -> bool {
    if is_under_folder(checkout, allowed_path) {
        return true;
    }

    // Allowing a folder in a repository allows that whole repository, unless it is a repository of
    // dotfiles that contains the home folder.
    let Some(allowed_checkout) = Repository::find(allowed_path) else {
        return false;
    };
    if allowed_checkout.contains_home() {
        return false;
    }
    is_same_repository(&allowed_checkout, checkout)
        || is_unignored_clone_in(app, &allowed_checkout, checkout)
}

/// Returns whether the two checkouts are worktrees of one repository.
fn is_same_repository(first: &Repository, second: &Repository) -> bool {
    first.common_dir == second.common_dir
}

/// Returns whether the checkout, or its main worktree, lies under `folder`.
fn is_under_folder(checkout: &Repository, folder: &Utf8Path) -> bool {
    checkout.top.starts_with(folder) || checkout.main_worktree().top.starts_with(folder)
}

/// Returns the error for a path that the agent may not read. The error is the same whether or not
/// the path exists, so that it tells the agent nothing about the disk.
pub fn access_denied(path: &Utf8Path) -> anyhow::Error {
    problem(
        format!(
            "{path} is not served: it is not in this project, its worktrees or a clone in it that is not ignored"
        ),
        "if it is in a repository, the user can add `--allow PATH` to the arguments of `codeindex-sync serve`",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    /// The checkouts that `create_checkouts` makes.
    const CHECKOUTS: [&str; 8] = [
        "work/app",
        "work/app/clone",
        "work/app/private/clone",
        "work/app/hidden/clone",
        "work/other",
        "tree",
        "tree/clone",
        "elsewhere",
    ];

    /// Creates `CHECKOUTS`. `tree` is a worktree of `work/app`, in which git ignores `private`, and
    /// the config ignores `hidden`.
    fn create_checkouts(scratch: &Scratch) -> App {
        scratch.repository("work/app");
        scratch.shell(
            "work/app",
            "mkdir sub; echo private > .gitignore; git worktree add -q ~/tree",
        );
        for checkout in CHECKOUTS {
            scratch.shell(checkout, "test -e .git || git init -q");
        }
        let search = json!({"name": "local", "plugin": "local", "ignore": ["hidden/"]});
        scratch.app(json!({"providers": [search]}))
    }

    #[test]
    fn an_agent_reaches_its_repository_and_only_what_is_allowed_besides() {
        let scratch = Scratch::new();
        let app = create_checkouts(&scratch);
        let cases: [(&str, &[&str]); 8] = [
            ("work/app", &[]),
            ("work/app/sub", &[]),
            ("tree", &[]),
            ("work/app/clone", &[]),
            ("work", &[]),
            ("elsewhere", &["work/other"]),
            ("elsewhere", &["work/app/sub"]),
            ("elsewhere", &["work/app/private"]),
        ];

        let mut report = String::new();
        for (start_dir, allowed_paths) in cases {
            let policy = AccessPolicy {
                start_dir: scratch.dir.join(start_dir),
                allowed_paths: allowed_paths
                    .iter()
                    .map(|path| scratch.dir.join(path))
                    .collect(),
            };
            let mut reached = CHECKOUTS.to_vec();
            reached.retain(|checkout| policy.allows(&app, &scratch.dir.join(checkout)));
            report += &format!("{start_dir} {allowed_paths:?}: {}\n", reached.join(" "));
        }
        insta::assert_snapshot!(report, @r#"
        work/app []: work/app work/app/clone tree tree/clone
        work/app/sub []: work/app work/app/clone tree tree/clone
        tree []: work/app work/app/clone tree tree/clone
        work/app/clone []: work/app/clone
        work []: work/app work/app/clone work/other tree
        elsewhere ["work/other"]: work/other elsewhere
        elsewhere ["work/app/sub"]: work/app work/app/clone tree tree/clone elsewhere
        elsewhere ["work/app/private"]: work/app work/app/clone work/app/private/clone tree tree/clone elsewhere
        "#);
    }

    #[test]
    fn a_server_that_was_started_in_the_root_folder_reaches_nothing() {
        let scratch = Scratch::new();
        let checkout = scratch.checkout("r");
        let policy = AccessPolicy {
            start_dir: "/".into(),
            allowed_paths: Vec::new(),
        };
        assert!(!policy.allows(&scratch.app(json!({})), &checkout.top));
    }
}
