//! The two JSON files in an index directory: `record.json`, which holds an [`IndexRecord`], and
//! `removal.json`, which holds a [`FailedRemoval`].

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::git::Lineage;
use crate::model::Target;
use crate::state::files::Keyed;
use crate::state::target_key;

/// A summary of the last job that succeeded. Unlike the baseline, which lists every indexed file,
/// it is small enough to read on every search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexRecord {
    #[serde(flatten)]
    pub target: Target,
    /// The commit that was checked out. `None` if the repository had no commit yet.
    pub head: Option<String>,
    pub indexed_at: Timestamp,
    /// The job's result, as text for the user.
    pub summary: String,
    #[serde(rename = "files")]
    pub file_count: usize,
    /// Where the project was, which tells a deleted project from one on an unmounted volume. `None`
    /// if the project's parent folder could not be examined.
    #[serde(rename = "whereabouts")]
    pub location: Option<Location>,
    /// The files that were too large or unreadable. A copy of `Baseline::unread`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// The nested repositories, whose files are not indexed. A copy of `WorkingTree::nested`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<String>,
    #[serde(flatten)]
    pub source: IndexSource,
    /// The id of the state folder that this record was written in. Set if a server on this machine
    /// holds the index. If the id differs, the record was copied here without the server's index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_id: Option<String>,
    /// Identifies the project's git history. Set if another clone's index could start as a copy of
    /// this index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
}

impl Keyed for IndexRecord {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}

/// The branch and the remote that a server was told to index. The fields are `None` if the server
/// is told only about files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexSource {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_url: Option<String>,
    /// The commit that the server was expected to fetch, going by the remote-tracking branches.
    #[serde(rename = "remote_commit", skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl IndexSource {
    /// Returns a message that says how the current source, `self`, differs from the `indexed`
    /// source. Returns `None` if they are the same.
    pub fn difference_from(&self, indexed: &Self) -> Option<String> {
        if self.remote_url != indexed.remote_url {
            Some("it was synced from another remote".into())
        } else if self.branch != indexed.branch {
            Some("it was synced on another branch".into())
        } else if self.commit != indexed.commit {
            Some("the remote has moved since the last sync".into())
        } else {
            None
        }
    }
}

/// Records that an attempt to remove the index failed, so the index still exists.
#[derive(Serialize, Deserialize)]
pub struct FailedRemoval {
    pub(super) target: Target,
    pub error: String,
}

impl Keyed for FailedRemoval {
    fn key(&self) -> String {
        target_key(&self.target)
    }
}
