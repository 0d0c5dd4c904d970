//! What a server gets when its recipe names a branch or a remote, and how that differs from the checkout.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::Provider;
use crate::checkout::names;
use crate::error::shell_word;
use crate::git::{Remote, Repository};
use crate::model::{Change, ChangeKind};
use crate::track::{IndexDir, Source};
use crate::{paths, words};

/// Where a remote's default branch is looked for. A repository that was not cloned has no `HEAD` for it.
const DEFAULT_BRANCHES: [&str; 3] = ["HEAD", "main", "master"];
const DEFAULT_BRANCH: &str = "the default branch";

#[derive(Default)]
pub struct Upstream {
    /// What a job that ran now would have the server index.
    pub source: Source,
    /// Why the server could fetch nothing now, and what to do about it.
    pub obstacle: Option<String>,
    /// Why what it fetches is not what is checked out.
    pub shortfall: Option<String>,
}

impl Provider {
    /// Runs git only if the entry's recipes make the index depend on more than the files.
    pub fn upstream(&self, project: &Utf8Path) -> Result<Upstream> {
        let uses_branch = self.behaviour.runs_server && self.entry.indexes_with("branch");
        if !uses_branch && !self.behaviour.indexes_from_remote {
            return Ok(Upstream::default());
        }
        let checkout = Repository::find(project).context("the repository is gone")?;
        let branch = checkout.branch()?;
        let mut upstream = Upstream::default();
        upstream.source.branch = branch.clone().filter(|_| uses_branch);
        if uses_branch && branch.is_none() {
            upstream.obstacle =
                Some("its server indexes a branch, and HEAD is detached; switch to one".into());
        } else if self.behaviour.indexes_from_remote {
            match checkout.remote(branch.as_deref())? {
                Some(remote) => {
                    self.compare_with_remote(&mut upstream, project, &checkout, remote)?
                }
                None => {
                    upstream.obstacle = Some(
                        "its server indexes from a remote, and there is none; add one, and push"
                            .into(),
                    )
                }
            }
        }
        Ok(upstream)
    }

    fn compare_with_remote(
        &self,
        upstream: &mut Upstream,
        project: &Utf8Path,
        checkout: &Repository,
        remote: Remote,
    ) -> Result<()> {
        let (head, from) = (
            checkout.head()?.unwrap_or_default(),
            format!("its server indexes from {}", remote.name),
        );
        let (commit, which) = match &upstream.source.branch {
            _ if self.entry.indexes_with("head") => (
                (!head.is_empty() && checkout.is_on(&remote, &head)?).then(|| head.clone()),
                "HEAD",
            ),
            Some(branch) => (checkout.tip_on(&remote, branch)?, branch.as_str()),
            None => {
                let tip = DEFAULT_BRANCHES
                    .iter()
                    .find_map(|name| checkout.tip_on(&remote, name).transpose());
                (tip.transpose()?, DEFAULT_BRANCH)
            }
        };
        match &commit {
            None if which == DEFAULT_BRANCH => {
                let command = format!("git remote set-head {} --auto", shell_word(&remote.name));
                upstream.obstacle = Some(format!(
                    "{from}, whose default branch is unknown; push it, and run `{command}`"
                ));
            }
            None => upstream.obstacle = Some(format!("{from}, and {which} has not been pushed")),
            Some(commit) if *commit != head => {
                let [theirs, ours] = [commit, &head].map(|id| &id[..id.len().min(12)]);
                upstream.shortfall = Some(format!(
                    "{from}, where {which} is at {theirs}, while HEAD is at {ours}"
                ));
            }
            Some(_) => {
                let in_project = self.path_filter(project, checkout)?;
                let uncommitted =
                    Vec::from_iter(checkout.uncommitted()?.into_iter().filter_map(in_project));
                upstream.shortfall = (!uncommitted.is_empty()).then(|| {
                    format!(
                        "{from}, so it lacks your changes until you commit and push them: {}",
                        words::first_few(&uncommitted)
                    )
                });
            }
        }
        (upstream.source.remote_url, upstream.source.commit) = (Some(remote.url), commit);
        Ok(())
    }

    /// The change list for a server that fetches `commit`. The working tree has no part in it, or one user's edits
    /// would reach the team's index. With `is_in_doubt`, the files that have not changed are listed too.
    pub fn changes_on_remote(
        &self,
        slot: &IndexDir,
        commit: &str,
        is_in_doubt: bool,
    ) -> Result<Vec<Change>> {
        let project = &slot.target().project;
        let checkout = Repository::find(project).context("the repository is gone")?;
        let indexed = slot.record()?.and_then(|record| record.source.commit);
        // A commit that was rewritten may since have been deleted.
        let indexed = checkout.commits_among(indexed.into_iter())?.pop_first();
        let mut changes = BTreeMap::new();
        if is_in_doubt && indexed.is_some() {
            changes.extend(
                checkout
                    .changes_between(None, commit)?
                    .into_iter()
                    .map(|(path, _)| (path, ChangeKind::Modified)),
            );
        }
        changes.extend(checkout.changes_between(indexed.as_deref(), commit)?);
        let in_project = self.path_filter(project, &checkout)?;
        let mut changes = Vec::from_iter(changes.into_iter().filter_map(|(path, kind)| {
            Some(Change {
                path: in_project(path)?,
                kind,
            })
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// Turns a path from the top level into one in the project, unless this provider does not get that file.
    fn path_filter(
        &self,
        project: &Utf8Path,
        checkout: &Repository,
    ) -> Result<impl Fn(Vec<u8>) -> Option<String> + use<>> {
        let (ignore, prefix) = (
            self.ignore(project)?,
            paths::prefix_of(project.strip_prefix(&checkout.top)?.as_str()),
        );
        Ok(move |path: Vec<u8>| {
            Some(names::to_text(path.strip_prefix(prefix.as_bytes())?))
                .filter(|path| !ignore.covers_file(path))
        })
    }
}
