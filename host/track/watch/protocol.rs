//! What is said on a watcher's socket: one question and one reply for each connection.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::BeyondGit;
use super::surroundings::{Namespace, Surroundings};
use crate::error;
use crate::paths::{folder_prefix, parent_folders};

/// Goes before each question. A watcher that gets a higher number ends, and makes way for the asker's own.
/// A lower one gets no reply, since that asker is a `serve` from before an upgrade.
pub const VERSION: u32 = 3;

/// A moment in the life of one watcher.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    /// Differs for each watcher, and whenever one has lost track.
    pub instance: u64,
    pub sequence: u64,
    /// Grows whenever git's index or config is found rewritten, even with the same content.
    pub git_writes: u64,
}

/// A file's device and inode.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref()
            .metadata()
            .ok()
            .map(|meta| Self(meta.dev(), meta.ino()))
    }
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    Changes {
        since: Option<Token>,
        /// The asker's top folder. Inotify follows inodes, so the watcher may be watching another
        /// folder that once had this path.
        top: Option<FileId>,
        /// See `git::rules::environment`.
        environment: String,
        namespace: Namespace,
        /// Keeps the watcher from ending as unused.
        is_use: bool,
        /// Asks for `Answer::beyond_git`, which may be long.
        is_for_ripgrep: bool,
    },
    Stop,
}

pub type Reply = Result<Answer, Obstacle>;

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub token: Token,
    /// None if the watcher does not know what has changed since the asker's token.
    pub changes: Option<Changes>,
    pub beyond_git: Option<BeyondGit>,
    pub watched_folders: usize,
    /// Set if the asker is in another namespace. The answer then holds only if it sees the same.
    pub surroundings: Option<Surroundings>,
}

/// Why a checkout is scanned.
#[derive(Clone, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    pub remedy: Option<String>,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>, remedy: &str) -> Self {
        Self {
            reason: reason.into(),
            remedy: Some(remedy.into()),
        }
    }
}

impl From<&anyhow::Error> for Obstacle {
    fn from(failure: &anyhow::Error) -> Self {
        Self {
            reason: crate::log::clean(&format!("{failure:#}")),
            remedy: error::remedy(failure).map(Into::into),
        }
    }
}

/// Paths are relative to the checkout's top level, and both lists are sorted.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// The files and folders that may have changed. A folder stands for everything in it.
    pub touched: Vec<String>,
    /// What git lists at and under the touched paths.
    pub shown: Vec<(String, Shown)>,
}

/// How git lists a path. See `git::files::Listed`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shown {
    Tracked,
    Untracked,
    Repository,
}

impl Changes {
    /// Whether the path is touched, or lies in a touched folder.
    pub fn covers(&self, path: &str) -> bool {
        parent_folders(path).chain([path]).any(|at| {
            self.touched
                .binary_search_by(|it| it.as_str().cmp(at))
                .is_ok()
        })
    }

    /// The changes inside `folder`, relative to it. None if the folder as a whole is touched.
    pub fn within(&self, folder: &str) -> Option<Self> {
        let prefix = folder_prefix(folder);
        let inside = |path: &String| path.strip_prefix(&prefix).map(String::from);
        (!self.covers(folder)).then(|| Self {
            touched: self.touched.iter().filter_map(inside).collect(),
            shown: self
                .shown
                .iter()
                .filter_map(|(path, shown)| Some((inside(path)?, *shown)))
                .collect(),
        })
    }
}
