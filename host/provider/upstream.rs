//! What a server gets when its recipe names a branch or a remote, and how that differs from the checkout.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::Provider;
use crate::checkout::names;
use crate::git::{Remote, Repository};
use crate::track::Source;
use crate::words;

#[derive(Default)]
pub struct Upstream {
    /// What a job that ran now would have the server index.
    pub source: Source,
    /// Why the server could fetch nothing now.
    pub obstacle: Option<String>,
    /// Why what it fetches is not what is checked out.
    pub shortfall: Option<String>,
    /// The project's files that it would get in another version, or not at all.
    pub differing: BTreeSet<String>,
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
            upstream.obstacle = Some("its server indexes a branch, and HEAD is detached".into());
        } else if self.behaviour.indexes_from_remote {
            match checkout.remote(branch.as_deref())? {
                Some(remote) => self.compare_with_remote(&mut upstream, project, &checkout, remote, branch)?,
                None => upstream.obstacle = Some("its server indexes from a remote, and there is none".into()),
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
        branch: Option<String>,
    ) -> Result<()> {
        let (head, from) = (checkout.head()?.unwrap_or_default(), format!("its server indexes from {}", remote.name));
        let own_tip = || branch.as_ref().map_or(Ok(None), |branch| checkout.tip_on(&remote, branch));
        let (commit, which) = if self.entry.indexes_with("head") {
            ((!head.is_empty() && checkout.is_on(&remote, &head)?).then(|| head.clone()), "HEAD".into())
        } else if upstream.source.branch.is_none()
            && let Some(default_tip) = checkout.tip_on(&remote, "HEAD")?
        {
            (Some(default_tip), "the default branch".into())
        } else {
            (own_tip()?, branch.clone().unwrap_or("HEAD".into()))
        };
        (upstream.source.remote_url, upstream.source.commit) = (Some(remote.url), commit.clone());
        let Some(commit) = commit else {
            upstream.obstacle = Some(format!("{from}, and {which} has not been pushed"));
            return Ok(());
        };
        let (ignore, prefix) =
            (self.ignore(project)?, crate::paths::prefix_of(project.strip_prefix(&checkout.top)?.as_str()));
        let in_project = |path: Vec<u8>| {
            Some(names::to_text(path.strip_prefix(prefix.as_bytes())?)).filter(|path| !ignore.covers_file(path))
        };
        let uncommitted = Vec::from_iter(checkout.uncommitted()?.into_iter().filter_map(in_project));
        if commit != head {
            let (theirs, ours) = (&commit[..commit.len().min(12)], &head[..head.len().min(12)]);
            upstream.shortfall = Some(format!("{from}, where {which} is at {theirs} and not at {ours}; push or pull"));
            if !head.is_empty() {
                upstream.differing.extend(checkout.changed_between(&commit, &head)?.into_iter().filter_map(in_project));
            }
        } else if !uncommitted.is_empty() {
            let named = words::first_few(&uncommitted);
            upstream.shortfall =
                Some(format!("{from}, so it lacks your changes until you commit and push them: {named}"));
        }
        upstream.differing.extend(uncommitted);
        Ok(())
    }
}
