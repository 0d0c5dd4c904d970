//! The plain data types that every layer shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// The text of each file that an editor has open, by its absolute path with symlinks resolved.
pub type Buffers = BTreeMap<Utf8PathBuf, Arc<str>>;

/// The `Buffers` that one project needs, by their paths in that project.
pub type UnsavedFiles = BTreeMap<String, Arc<str>>;

/// One provider's index of one project: the unit that is queued, locked and indexed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// The folder that is indexed: a checkout, or a subfolder with a file that marks it as a
    /// separate project for the provider.
    pub project: Utf8PathBuf,
    /// The provider's name in the config.
    pub provider: String,
}

impl Target {
    pub fn new(project: &Utf8Path, provider: &str) -> Self {
        Self {
            project: project.into(),
            provider: provider.into(),
        }
    }
}

/// What caused a job to be queued.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Trigger {
    /// A person or an agent ran `sync` for one project, or `sync --all --full`.
    #[default]
    User,
    /// `sync --all` ran without `--full`. That is the command of the timer that `schedule`
    /// installs, but a person may have typed it too.
    Timer,
    /// A search found no index that it could use.
    Search,
    /// A watcher saw files being edited, and the edits have paused.
    Save,
    /// Git ran the hook with this name.
    Hook(String),
}

impl Trigger {
    /// The name that all triggers other than `Hook` share.
    const MANUAL_NAME: &str = "manual";

    /// Returns the name that plugins, `status` and job files use: the hook's name, or `manual`.
    pub fn name(&self) -> &str {
        match self {
            Trigger::User | Trigger::Timer | Trigger::Search | Trigger::Save => Self::MANUAL_NAME,
            Trigger::Hook(name) => name,
        }
    }

    /// Parses a name that `Trigger::name` returned. `manual` becomes `Trigger::User`.
    pub fn from_name(name: &str) -> Self {
        if name == Self::MANUAL_NAME {
            Trigger::User
        } else {
            Trigger::Hook(name.into())
        }
    }

    pub fn is_hook(&self) -> bool {
        matches!(self, Trigger::Hook(_))
    }
}

/// How much of a project a job indexes. It is stored as a `bool`, where true means `Everything`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Extent {
    /// The files that differ from what the index is known to hold.
    Changes,
    /// Every file, into a new index. Flags, JSON and the WIT call this `full`.
    Everything,
}

impl Extent {
    pub fn is_full(self) -> bool {
        self == Extent::Everything
    }
}

impl From<bool> for Extent {
    fn from(is_full: bool) -> Self {
        if is_full {
            Extent::Everything
        } else {
            Extent::Changes
        }
    }
}

impl From<Extent> for bool {
    fn from(extent: Extent) -> Self {
        extent.is_full()
    }
}

/// A file that differs from what an index holds.
#[derive(Clone, Debug)]
pub struct Change {
    /// The file's path, relative to the project.
    pub path: String,
    pub kind: ChangeKind,
}

/// The way in which a file has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// One result from a provider that ranks its results, as a semantic index does.
#[derive(Clone)]
pub struct Hit {
    /// The file that matched. It is `None` if the backend answered in prose that names no file.
    pub path: Option<String>,
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub score: Option<f64>,
    pub text: String,
}

/// Why a call into a plugin failed.
#[derive(Clone)]
pub struct PluginFailure {
    pub reason: String,
    /// Whether another attempt may succeed without the user doing anything.
    pub is_retryable: bool,
}
