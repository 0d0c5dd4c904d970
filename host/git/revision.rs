//! Turns what a user types, such as `v1.0` or `main...topic`, into the ids of commits.

use anyhow::Result;

use super::objects::{Commit, ObjectStore};
use super::{Git, Repository, changes};
use crate::error::{into_problem, problem};

/// How many digits of a commit's id are shown to people.
const SHORT_ID_LENGTH: usize = 9;

/// The versions of a project that a question is about. The default is the working tree alone.
#[derive(Clone, Default)]
pub struct Versions {
    /// The commit to answer about. `None` means the working tree.
    pub commit: Option<String>,
    /// The commit to compare with. Before the first commit, this is the id of the empty tree.
    pub base: Option<String>,
    /// Says how the base was chosen, if that is not obvious.
    pub note: Option<String>,
}

impl Versions {
    /// Returns the commit that `revision` names or, without one, the working tree.
    pub fn at(repository: &Repository, revision: Option<&str>) -> Result<Self> {
        let mut versions = Self::default();
        if let Some(revision) = revision {
            versions.commit = Some(find_commit(repository, revision)?.id);
        }
        Ok(versions)
    }

    /// Returns the two sides of a change: `REV`, `A..B`, `A...B` or, for `None`, all that is not
    /// committed. A range means what it does to `git diff`.
    pub fn of_change(repository: &Repository, range: Option<&str>) -> Result<Self> {
        let Some(range) = range else {
            let base = match repository.head()? {
                Some(head) => head,
                None => changes::empty_tree_id(repository.top.as_std_path())?,
            };
            return Ok(Self {
                base: Some(base),
                ..Self::default()
            });
        };
        let Some((start, rest)) = range.split_once("..") else {
            return Self::of_commit(repository, find_commit(repository, range)?);
        };

        let end = rest.strip_prefix('.').unwrap_or(rest);
        let mut base = find_commit(repository, or_head(start))?.id;
        let commit = find_commit(repository, or_head(end))?.id;
        if rest.starts_with('.') {
            base = merge_base(repository, &base, &commit, range)?;
        }
        Ok(Self {
            commit: Some(commit),
            base: Some(base),
            note: None,
        })
    }

    fn of_commit(repository: &Repository, commit: Commit) -> Result<Self> {
        let short_id = short_id(&commit.id);
        let base = match commit.parents.first() {
            None => changes::empty_tree_id(repository.top.as_std_path())?,
            Some(parent) if ObjectStore::new(&repository.top).commit(parent)?.is_some() => {
                parent.clone()
            }
            Some(_) => {
                return Err(problem(
                    format!(
                        "the history of this shallow clone ends at {short_id}, so what that commit changed is unknown"
                    ),
                    "run `git fetch --deepen=1`",
                ));
            }
        };

        let mut note = None;
        if commit.parents.len() > 1 {
            note = Some(format!(
                "{short_id} is a merge, so this is what it changed in its first parent"
            ));
        }
        Ok(Self {
            commit: Some(commit.id),
            base: Some(base),
            note,
        })
    }
}

/// In a range, a side that is left out means HEAD.
fn or_head(revision: &str) -> &str {
    if revision.is_empty() {
        "HEAD"
    } else {
        revision
    }
}

pub fn find_commit(repository: &Repository, revision: &str) -> Result<Commit> {
    let remedy = "name a branch, a tag or a commit, such as main, v1.0 or HEAD~2";
    let found = ObjectStore::new(&repository.top)
        .commit(revision)
        .map_err(|failure| into_problem(failure, remedy))?;
    if let Some(commit) = found {
        return Ok(commit);
    }

    let top = &repository.top;
    if repository.is_shallow() {
        return Err(problem(
            format!("{revision:?} names no commit in {top}, which is a shallow clone"),
            "check the name, or get the rest of the history with `git fetch --unshallow`",
        ));
    }
    if repository.head()?.is_none() {
        return Err(problem(
            format!("{revision:?} names no commit in {top}, whose branch has none yet"),
            "leave out the revision",
        ));
    }
    Err(problem(
        format!("{revision:?} names no commit in {top}"),
        remedy,
    ))
}

fn merge_base(repository: &Repository, first: &str, second: &str, range: &str) -> Result<String> {
    let found = Git::offline(&repository.top).run_lookup(&["merge-base", first, second])?;
    if let Some(stdout) = found {
        return Ok(String::from_utf8_lossy(stdout.trim_ascii()).into());
    }
    if repository.is_shallow() {
        return Err(problem(
            format!("the history of this shallow clone ends before the two sides of {range} meet"),
            "run `git fetch --unshallow`",
        ));
    }
    Err(problem(
        format!("the two sides of {range} have no commit in common"),
        "compare them directly, with two dots",
    ))
}

pub fn short_id(id: &str) -> &str {
    id.get(..SHORT_ID_LENGTH).unwrap_or(id)
}
