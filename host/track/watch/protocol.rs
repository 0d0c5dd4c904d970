//! The messages on a watcher's socket.
//!
//! A connection carries one request and at most one response:
//!
//! 1. The client writes [`PROTOCOL_VERSION`] and a [`WatcherRequest`], and shuts down its sending
//!    side.
//! 2. The watcher writes a [`WatcherResponse`], and closes the connection. It responds only to
//!    a well-formed [`ChangesRequest`] of its own version.
//!
//! Messages are encoded with postcard, so the order of fields and variants is part of the format.
//!
//! A watcher's changes are valid only for a client that sees the same files:
//!
//! - The watcher refuses a client that has another top folder, or other values for the environment
//!   variables that select git's config.
//! - A client in another mount namespace must check the response's [`FileSystemSummary`] itself.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::WalkDifferences;
use super::namespace::{FileSystemSummary, NamespaceId};
use crate::paths::{folder_prefix, parent_folders};
use crate::{error, git, log};

/// The number that precedes each request.
///
/// A watcher that receives a higher number exits, so that the client can start a newer watcher. A
/// lower number gets no response, and the watcher keeps running: that client is an old process,
/// such as a `serve` from before an upgrade, and can scan instead.
pub const PROTOCOL_VERSION: u32 = 3;

/// The remedy for a [`ScanReason`] that a new watcher would resolve.
pub const RESTART_REMEDY: &str =
    "run `codeindex-sync watch stop` in the checkout; the next search starts a new watcher";

/// The message that a client sends.
#[derive(Serialize, Deserialize)]
pub enum WatcherRequest {
    /// Asks what has changed.
    Changes(ChangesRequest),
    /// Makes the watcher stop watching the checkout.
    Stop,
    /// Makes the process watch the checkouts with these top folders too.
    WatchAlso(Vec<Utf8PathBuf>),
}

/// A request for the paths that have changed since a token, which marks the time of an earlier
/// response.
#[derive(Serialize, Deserialize)]
pub struct ChangesRequest {
    /// The token from an earlier response, or `None` if the client only needs a new token.
    pub since: Option<WatcherToken>,
    /// The checkout's top folder as the client sees it. An inotify watch follows a folder that is
    /// moved away, so the watcher may be watching another folder that once had the same path.
    pub top_id: Option<FileId>,
    /// The client's value of `git::rules::describe_environment`.
    pub git_environment: String,
    pub namespace_id: NamespaceId,
    /// Restarts the watcher's idle timeout.
    pub counts_as_use: bool,
    /// Asks for `ChangesResponse::walk_differences`, which may be large.
    pub wants_walk_differences: bool,
}

impl ChangesRequest {
    /// Builds a request from this process for the checkout whose top level is `top`.
    pub fn new(top: &Utf8Path, since: Option<WatcherToken>, counts_as_use: bool) -> Self {
        Self {
            since,
            top_id: FileId::for_path(top),
            git_environment: git::rules::describe_environment(),
            namespace_id: NamespaceId::for_this_process(),
            counts_as_use,
            wants_walk_differences: false,
        }
    }
}

/// The message that a watcher sends: the changes, or the reason why the client has to scan.
pub type WatcherResponse = Result<ChangesResponse, ScanReason>;

/// The successful response to a [`ChangesRequest`].
#[derive(Serialize, Deserialize)]
pub struct ChangesResponse {
    /// The token for the time of this response, which the client can send in a later request.
    pub token: WatcherToken,
    /// `None` if the client sent no token, or if the watcher does not know what has changed since
    /// that token.
    pub changes: Option<ChangedPaths>,
    /// `None` unless the request set `wants_walk_differences`.
    pub walk_differences: Option<WalkDifferences>,
    pub watched_folders: usize,
    /// Set if the client is in another mount namespace. The response is then valid only if the
    /// summary matches what the client sees.
    pub file_system_summary: Option<FileSystemSummary>,
}

/// A position in one watcher's history of changes. Tokens are also stored on disk, in `SavedScan`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatcherToken {
    /// A random id of the history. A watcher starts a new history whenever it loses track of the
    /// changes.
    pub history_id: u64,
    /// The number of batches of changes in the history when this token was made.
    pub sequence: u64,
    /// Increases whenever the watcher finds that git's index, its config or an ignore file outside
    /// the working tree was written, even with the same content. A client uses it to detect such a
    /// write during a scan.
    pub git_writes: u64,
}

/// The identity of a file or folder, which a rename does not change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// Returns the id of the file at `path`, following symlinks, or `None` if `stat` fails.
    pub fn for_path(path: impl AsRef<Path>) -> Option<Self> {
        let metadata = path.as_ref().metadata().ok()?;
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }
}

/// The reason why a checkout is scanned instead of watched, as text for the user. It is shown after
/// "`<checkout>` is scanned: ", so "its" in a reason refers to the checkout.
///
/// It is also stored as JSON, in `WatcherRecord`, so the names of the fields must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanReason {
    pub reason: String,
    /// What the user can do about it, if anything.
    pub remedy: Option<String>,
}

impl ScanReason {
    pub fn new(reason: impl Into<String>, remedy: &str) -> Self {
        Self {
            reason: reason.into(),
            remedy: Some(remedy.into()),
        }
    }
}

impl From<&anyhow::Error> for ScanReason {
    fn from(failure: &anyhow::Error) -> Self {
        Self {
            reason: log::clean(&format!("{failure:#}")),
            remedy: error::remedy(failure).map(String::from),
        }
    }
}

/// How git lists a path. The variants correspond to those of `git::files::ListedPath`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GitPathKind {
    /// A file, symlink or submodule in git's index. It may be missing from the disk.
    Tracked,
    /// A file that is neither tracked nor ignored.
    Untracked,
    /// The top folder of a nested, untracked repository.
    Repository,
}

/// The paths that have changed between two tokens.
///
/// Paths are relative to the checkout's top level. In a response, both lists are sorted.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangedPaths {
    /// The files and folders that may have changed. A folder stands for everything in it.
    pub touched: Vec<String>,
    /// The paths that git lists at and under the `touched` paths.
    pub listed_by_git: Vec<(String, GitPathKind)>,
}

impl ChangedPaths {
    /// Returns whether `path`, or a folder above it, is in `touched`.
    pub fn covers(&self, path: &str) -> bool {
        self.is_touched(path) || parent_folders(path).any(|folder| self.is_touched(folder))
    }

    fn is_touched(&self, path: &str) -> bool {
        self.touched
            .binary_search_by(|touched_path| touched_path.as_str().cmp(path))
            .is_ok()
    }

    /// Returns the changes inside `folder`, with paths relative to `folder`. Returns `None` if the
    /// folder as a whole is touched, so that anything in it may have changed.
    pub fn within(&self, folder: &str) -> Option<Self> {
        if self.covers(folder) {
            return None;
        }

        let prefix = folder_prefix(folder);
        let mut inside = Self::default();
        for path in &self.touched {
            if let Some(relative_path) = path.strip_prefix(&prefix) {
                inside.touched.push(relative_path.to_owned());
            }
        }
        for (path, kind) in &self.listed_by_git {
            if let Some(relative_path) = path.strip_prefix(&prefix) {
                inside.listed_by_git.push((relative_path.to_owned(), *kind));
            }
        }
        Some(inside)
    }
}
