//! The `worktrees` operation, which lists a repository's git worktrees, and removes the worktrees
//! that are no longer needed.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{RemovalMode, StepRecorder};
use crate::app::App;
use crate::git::worktrees::{self, Worktree};
use crate::git::{Git, Repository};
use crate::worker::removal;

/// What `run` is to do.
pub enum WorktreesRequest {
    /// List all worktrees.
    List,
    /// Make git forget the worktrees whose folder is missing, and list the others.
    Prune,
    /// List or remove the worktrees whose upstream branch is gone, as it is after a merged pull
    /// request.
    Gone(RemovalMode),
}

/// A step that `run` reports.
pub enum WorktreesStep {
    /// Git has forgotten the worktrees whose folder is missing.
    Pruned,
    /// The list of all the repository's worktrees.
    Listed(Vec<Worktree>),
    /// The worktree's upstream branch is gone, but removing the worktree would lose something.
    Kept {
        path: Utf8PathBuf,
        branch: String,
        reason: String,
    },
    /// `RemovalMode::Apply` would remove this worktree.
    Removable { path: Utf8PathBuf, branch: String },
    /// The worktree and its branch were removed.
    Removed { path: Utf8PathBuf, branch: String },
    /// Git failed to remove a worktree or its branch.
    RemovalFailed(anyhow::Error),
    /// No worktree can be removed.
    NothingToRemove,
    /// The index of a deleted worktree could not be dropped. Holds the error message.
    IndexLeft(String),
}

impl WorktreesStep {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::RemovalFailed(_) | Self::IndexLeft(_))
    }
}

/// Lists, prunes or removes the worktrees of the checkout's repository.
///
/// Pass `open_app` to drop the indexes of deleted worktrees afterwards, or `None` to keep them.
/// `open_app` loads the config. It is called last, so that a broken config does not prevent the
/// work on the worktrees.
pub fn run(
    checkout: &Repository,
    request: WorktreesRequest,
    open_app: Option<impl FnOnce() -> Result<App>>,
    on_step: impl FnMut(&WorktreesStep),
) -> Result<Vec<WorktreesStep>> {
    let mut steps = StepRecorder::new(on_step);
    let main_top = checkout.main_worktree().top;

    match request {
        WorktreesRequest::List => {
            steps.record(WorktreesStep::Listed(worktrees::list(&main_top)?));
        }
        WorktreesRequest::Prune => {
            Git::in_dir(&main_top).run(&["worktree", "prune", "--expire=now"])?;
            steps.record(WorktreesStep::Pruned);
            steps.record(WorktreesStep::Listed(worktrees::list(&main_top)?));
        }
        WorktreesRequest::Gone(mode) => clean_up_gone_worktrees(&main_top, mode, &mut steps)?,
    }

    if let Some(open_app) = open_app {
        let app = open_app()?;
        let failure_messages = removal::remove_indexes_of_deleted_worktrees(&app, Some(checkout))?;
        for message in failure_messages {
            steps.record(WorktreesStep::IndexLeft(message));
        }
    }
    Ok(steps.into_vec())
}

/// Lists or removes the worktrees whose upstream branch is gone. `main_top` is the top folder of
/// the main worktree.
fn clean_up_gone_worktrees(
    main_top: &Utf8Path,
    mode: RemovalMode,
    steps: &mut StepRecorder<WorktreesStep>,
) -> Result<()> {
    let gone_branches = worktrees::branches_whose_upstream_is_gone(main_top)?;
    // Skip the first entry: it is the main worktree, which cannot be removed.
    let linked_worktrees = worktrees::list(main_top)?.into_iter().skip(1);

    let mut has_removable_worktree = false;
    for worktree in linked_worktrees {
        let Some(branch) = worktree.branch.clone() else {
            // A detached HEAD has no upstream branch.
            continue;
        };
        if !gone_branches.contains(&branch) {
            continue;
        }

        let reason_to_keep = worktree.reason_to_keep(main_top, &branch)?;
        let path = worktree.path;
        if let Some(reason) = reason_to_keep {
            steps.record(WorktreesStep::Kept {
                path,
                branch,
                reason,
            });
            continue;
        }

        has_removable_worktree = true;
        let step = match mode {
            RemovalMode::List => WorktreesStep::Removable { path, branch },
            RemovalMode::Apply => match remove_worktree_and_branch(main_top, &path, &branch) {
                Ok(()) => WorktreesStep::Removed { path, branch },
                Err(failure) => WorktreesStep::RemovalFailed(failure),
            },
        };
        steps.record(step);
    }

    if !has_removable_worktree {
        steps.record(WorktreesStep::NothingToRemove);
    }
    Ok(())
}

fn remove_worktree_and_branch(
    main_top: &Utf8Path,
    worktree_path: &Utf8Path,
    branch: &str,
) -> Result<()> {
    Git::in_dir(main_top).run(&["worktree", "remove", worktree_path.as_str()])?;
    // `-D` deletes even an unmerged branch. `reason_to_keep` has checked that nothing is lost.
    Git::in_dir(main_top).run(&["branch", "-D", "--", branch])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;
    use crate::testing::Scratch;

    /// Creates a worktree for each case, whose upstream branch is gone, and runs the case's script
    /// in that worktree. Then removes the worktrees that may be removed, and returns a line for each
    /// worktree.
    fn remove_gone_worktrees(main_script: &str, cases: &[(&str, &str)]) -> String {
        let scratch = Scratch::new();
        let checkout = scratch.repository("r");
        scratch.shell(
            "r",
            "mkdir far module; echo beta > far/b.txt; echo vendor/ > .gitignore; git add -A
             git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module
             git commit -qm second; git remote add origin ~/origin",
        );
        scratch.shell("r", main_script);
        for (name, script) in cases {
            let add_worktree = format!(
                "git worktree add -q ~/{name}; git config branch.{name}.remote origin
                 git config branch.{name}.merge refs/heads/{name}"
            );
            scratch.shell("r", &add_worktree);
            scratch.shell(name, script);
            scratch.shell(name, r#"test -z "$(git status --porcelain)""#);
        }

        let mut steps = StepRecorder::new(|_: &WorktreesStep| {});
        clean_up_gone_worktrees(&checkout.top, RemovalMode::Apply, &mut steps).unwrap();
        let mut report = String::new();
        for step in steps.into_vec() {
            match step {
                WorktreesStep::Kept {
                    path,
                    branch,
                    reason,
                } => {
                    assert!(path.exists());
                    report += &format!("{branch}: {reason}\n");
                }
                WorktreesStep::Removed { path, branch } => {
                    assert!(!path.exists());
                    report += &format!("{branch}: removed\n");
                }
                _ => panic!("a worktree was neither kept nor removed"),
            }
        }
        report
    }

    #[test]
    fn work_that_git_status_hides_keeps_a_worktree() {
        let cases = [
            (
                "assumed",
                "git update-index --assume-unchanged a.txt; echo mine >> a.txt",
            ),
            ("bare", "git init -q --bare vendor/lib.git"),
            (
                "nesting",
                "git init -q vendor/lib; echo mine > vendor/lib/work",
            ),
            ("overlaid", "git init -q far"),
            ("pinned", "git update-ref refs/worktree/keep HEAD"),
            (
                "skipped",
                "git update-index --skip-worktree a.txt; echo mine >> a.txt",
            ),
            ("sparse", "git sparse-checkout set near; ! test -e far"),
            (
                "stopped",
                r"printf 'From: a <a@example.invalid>\nSubject: s\n\nno patch' | git am || :",
            ),
            ("stray", "echo mine > module/notes"),
        ];
        assert_snapshot!(remove_gone_worktrees("", &cases), @"
        assumed: it has uncommitted changes
        bare: it holds another repository
        nesting: it holds another repository
        overlaid: it holds another repository
        pinned: it has refs of its own
        skipped: it has uncommitted changes
        sparse: removed
        stopped: a git command there is unfinished
        stray: it has uncommitted changes
        ");
    }

    #[test]
    fn an_ignored_file_keeps_a_worktree_unless_a_build_makes_it_or_the_main_checkout_has_it() {
        let main_script = "echo '*' > .git/info/exclude; echo shared > .env; touch package.json";
        let cases = [
            (
                "among",
                "mkdir dist; touch package.json; echo mine > dist/signing.key",
            ),
            (
                "built",
                "mkdir -p node_modules/a out far/__pycache__
                 touch node_modules/a/.env far/b.o out/CACHEDIR.TAG out/x",
            ),
            ("copied", "cp ~/r/.env ."),
            (
                "deployed",
                "mkdir -p out/deploy; touch out/CACHEDIR.TAG; echo mine > out/deploy/app-keypair.json",
            ),
            (
                "installed",
                "mkdir -p .venv/lib/python/certifi
                 touch .venv/pyvenv.cfg .venv/lib/python/certifi/cacert.pem",
            ),
            ("lent", "echo mine > lent.txt; ln -s ~/lent/lent.txt ~/r"),
            ("misnamed", "mkdir target; echo mine > target/list.txt"),
            ("notes", "mkdir -p notes/old; echo mine > notes/old/plan.md"),
            (
                "packed",
                "mkdir dist; touch package.json; echo built > dist/app.js; ln -s ~/r/.env .",
            ),
            ("secret", "echo mine > .env"),
            (
                "venv",
                "mkdir .venv; touch .venv/pyvenv.cfg; echo mine > .venv/prod.env",
            ),
        ];
        assert_snapshot!(remove_gone_worktrees(main_script, &cases), @r#"
        among: it has an ignored file that may exist nowhere else: "dist/signing.key"
        built: removed
        copied: removed
        deployed: it has an ignored file that may exist nowhere else: "out/deploy/app-keypair.json"
        installed: removed
        lent: it has an ignored file that may exist nowhere else: "lent.txt"
        misnamed: it has an ignored file that may exist nowhere else: "target/list.txt"
        notes: it has an ignored file that may exist nowhere else: "notes/old/plan.md"
        packed: removed
        secret: it has an ignored file that may exist nowhere else: ".env"
        venv: it has an ignored file that may exist nowhere else: ".venv/prod.env"
        "#);
    }
}
