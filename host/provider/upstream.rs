//! Servers that index a branch or a git remote rather than the working tree: what such a server
//! would index now, and how that differs from the checkout.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::Provider;
use crate::checkout::{Ignore, names};
use crate::error::shell_quote;
use crate::git::{Remote, Repository};
use crate::model::{Change, ChangeKind};
use crate::track::{IndexDir, IndexSource};
use crate::{formatting, paths};

/// The names under which a remote's default branch is looked up, in order. `main` and `master` are
/// guesses for a repository that was not cloned, and so has no `HEAD` for its remote.
const DEFAULT_BRANCH_NAMES: [&str; 3] = ["HEAD", "main", "master"];
const SHORT_COMMIT_CHARS: usize = 12;

/// What a server would index now. The default value means the working tree.
#[derive(Default)]
pub struct Upstream {
    pub source: IndexSource,
    /// Why the server cannot fetch anything now, with the remedy.
    pub blocker: Option<String>,
    /// How the commit that the server fetches differs from the checkout.
    pub difference: Option<String>,
}

/// The revision that the server fetches from the remote. It depends on whether the provider's
/// config passes the server `${head}`, `${branch}` or neither.
enum Revision<'a> {
    Head,
    Branch(&'a str),
    DefaultBranch,
}

impl Revision<'_> {
    fn name(&self) -> &str {
        match self {
            Revision::Head => "HEAD",
            Revision::Branch(name) => name,
            Revision::DefaultBranch => "the default branch",
        }
    }

    /// Returns the revision's commit on `remote`, or None if it has not been pushed.
    fn commit_on(
        &self,
        remote: &Remote,
        checkout: &Repository,
        head: Option<&str>,
    ) -> Result<Option<String>> {
        match self {
            Revision::Head => {
                let Some(head) = head else {
                    return Ok(None);
                };
                if !checkout.is_commit_on_remote(remote, head)? {
                    return Ok(None);
                }
                Ok(Some(head.into()))
            }
            Revision::Branch(name) => checkout.remote_branch_tip(remote, name),
            Revision::DefaultBranch => {
                for name in DEFAULT_BRANCH_NAMES {
                    if let Some(tip) = checkout.remote_branch_tip(remote, name)? {
                        return Ok(Some(tip));
                    }
                }
                Ok(None)
            }
        }
    }
}

impl Upstream {
    /// Finds what the provider's server would index now. Runs git only if the provider's config
    /// passes `${branch}` or `${remoteUrl}` to the server's indexing tools.
    pub fn find(provider: &Provider, project: &Utf8Path) -> Result<Self> {
        let mut upstream = Self::default();
        let uses_branch = provider.indexes_with("branch");
        if !uses_branch && !provider.indexes_from_remote() {
            return Ok(upstream);
        }

        let checkout = Repository::find(project).context("the repository is gone")?;
        let branch = checkout.branch()?;
        if uses_branch {
            if branch.is_none() {
                let blocker =
                    "its server indexes a branch, and HEAD is detached; switch to a branch";
                upstream.blocker = Some(blocker.into());
                return Ok(upstream);
            }
            upstream.source.branch = branch.clone();
        }
        if !provider.indexes_from_remote() {
            return Ok(upstream);
        }

        let Some(remote) = checkout.remote(branch.as_deref())? else {
            let blocker = "its server indexes from a remote, and there is none; add one, and push";
            upstream.blocker = Some(blocker.into());
            return Ok(upstream);
        };
        upstream.compare_with_remote(provider, project, &checkout, &remote)?;
        Ok(upstream)
    }

    /// Records the remote's URL and the commit that the server would fetch in `source`, and sets
    /// `difference`. If that revision has not been pushed, sets `blocker` in place of the commit.
    fn compare_with_remote(
        &mut self,
        provider: &Provider,
        project: &Utf8Path,
        checkout: &Repository,
        remote: &Remote,
    ) -> Result<()> {
        // `head` is `None` before the first commit.
        let head: Option<String> = checkout.head()?;
        let head = head.as_deref();
        let revision = if provider.indexes_with("head") {
            Revision::Head
        } else if let Some(branch) = &self.source.branch {
            Revision::Branch(branch)
        } else {
            Revision::DefaultBranch
        };
        let intro = format!("its server indexes from {}", remote.name);
        self.source.remote_url = Some(remote.url.clone());

        let Some(commit) = revision.commit_on(remote, checkout, head)? else {
            self.blocker = Some(match revision {
                Revision::DefaultBranch => format!(
                    "{intro}, whose default branch is unknown; \
                     push it, and run `git remote set-head {} --auto`",
                    shell_quote(&remote.name)
                ),
                _ => format!("{intro}, and {} has not been pushed", revision.name()),
            });
            return Ok(());
        };

        if head == Some(commit.as_str()) {
            let uncommitted = uncommitted_files(provider, project, checkout)?;
            if !uncommitted.is_empty() {
                self.difference = Some(format!(
                    "{intro}, so it lacks your changes until you commit and push them: {}",
                    formatting::abbreviate_list(&uncommitted)
                ));
            }
        } else {
            self.difference = Some(format!(
                "{intro}, where {} is at {}, while HEAD is at {}",
                revision.name(),
                short_commit(&commit),
                short_commit(head.unwrap_or_default())
            ));
        }
        self.source.commit = Some(commit);
        Ok(())
    }
}

fn short_commit(id: &str) -> &str {
    id.get(..SHORT_COMMIT_CHARS).unwrap_or(id)
}

fn uncommitted_files(
    provider: &Provider,
    project: &Utf8Path,
    checkout: &Repository,
) -> Result<Vec<String>> {
    let project_paths = ProjectPaths::new(provider, project, checkout)?;
    let uncommitted = checkout.uncommitted_paths()?;
    Ok(uncommitted
        .iter()
        .filter_map(|path| project_paths.relative(path))
        .collect())
}

/// Returns the change list for a server that fetches `commit`. The list ignores the working tree,
/// so that one user's edits do not reach an index that others share. With `includes_unchanged`,
/// the files that have not changed are listed too, as modified.
pub fn changes_on_remote(
    provider: &Provider,
    index_dir: &IndexDir,
    commit: &str,
    includes_unchanged: bool,
) -> Result<Vec<Change>> {
    let project = &index_dir.target().project;
    let checkout = Repository::find(project).context("the repository is gone")?;
    let recorded_commit = index_dir
        .load_record()?
        .and_then(|record| record.source.commit);
    // The recorded commit may since have been rewritten and deleted. If so, every file counts as
    // added.
    let mut commit_if_existing = checkout.existing_commits(recorded_commit.into_iter())?;
    let indexed_commit = commit_if_existing.pop_first();

    let mut kind_by_path = BTreeMap::new();
    // Unchanged files are listed as `Modified`. Without an indexed commit there are none, since
    // `changes_between` then reports every file as added.
    if includes_unchanged && indexed_commit.is_some() {
        let empty_tree = None;
        let all_files = checkout.changes_between(empty_tree, commit)?;
        for (path, _) in all_files {
            kind_by_path.insert(path, ChangeKind::Modified);
        }
    }
    // For a file that has really changed, this replaces the `Modified` from above.
    kind_by_path.extend(checkout.changes_between(indexed_commit.as_deref(), commit)?);

    let project_paths = ProjectPaths::new(provider, project, &checkout)?;
    let mut changes = Vec::new();
    for (path, kind) in kind_by_path {
        if let Some(path) = project_paths.relative(&path) {
            changes.push(Change { path, kind });
        }
    }
    // Sort again, since `kind_by_path` is in byte order, and a name that is not UTF-8 sorts
    // differently as text.
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

/// Converts git's paths, which start at the top of the checkout, into paths in one project.
struct ProjectPaths {
    prefix: String,
    ignore: Ignore,
}

impl ProjectPaths {
    fn new(provider: &Provider, project: &Utf8Path, checkout: &Repository) -> Result<Self> {
        Ok(Self {
            prefix: paths::folder_prefix(project.strip_prefix(&checkout.top)?.as_str()),
            ignore: provider.ignored_files(project)?,
        })
    }

    /// Returns None if the file is outside the project, or the provider ignores it.
    fn relative(&self, git_path: &[u8]) -> Option<String> {
        let path = names::to_text(git_path.strip_prefix(self.prefix.as_bytes())?);
        if self.ignore.ignores_file(&path) {
            return None;
        }
        Some(path)
    }
}
