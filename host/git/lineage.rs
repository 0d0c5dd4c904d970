//! Tells which checkouts share a history, even when one of them is no longer on the disk.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Git, Repository};

/// How far back the ancestor lies. Finding the root of a long history would take seconds.
const GENERATIONS: &str = "--max-count=1000";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The project's folder in its checkout.
    pub folder: Utf8PathBuf,
    /// An old commit, which any clone with the history has.
    pub ancestor: String,
    /// Two shallow clones may have nothing else in common.
    pub remote_url: Option<String>,
}

impl Repository {
    /// None before the first commit.
    pub fn lineage(&self, project: &Utf8Path) -> Result<Option<Lineage>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };
        let commits =
            self.offline_git()
                .text(&["rev-list", "--first-parent", GENERATIONS, &head])?;
        Ok(Some(Lineage {
            folder: project.strip_prefix(&self.top)?.into(),
            ancestor: commits.lines().next_back().unwrap_or(&head).into(),
            remote_url: self.remote(None)?.map(|remote| remote.url),
        }))
    }

    /// Those of the `commits` that this repository has.
    pub fn commits_among(&self, commits: impl Iterator<Item = String>) -> Result<BTreeSet<String>> {
        let ids = BTreeSet::from_iter(
            commits.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())),
        );
        if ids.is_empty() {
            return Ok(BTreeSet::new());
        }
        let input = String::from_iter(ids.into_iter().map(|id| id + "\n"));
        let found = self
            .offline_git()
            .with_input(input.into())
            .text(&["cat-file", "--batch-check=%(objectname)"])?;
        Ok(found
            .lines()
            .filter(|line| !line.contains(' '))
            .map(Into::into)
            .collect())
    }

    /// In a partial clone, git before 2.45 would fetch any object that is asked about.
    fn offline_git(&self) -> Git {
        Git::at(&self.top).with_variable("GIT_ALLOW_PROTOCOL", "")
    }
}
