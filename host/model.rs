//! The plain data that every layer shares. `docs/architecture.md` has a glossary of these words.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// One provider's index of one project: the unit that is queued, locked and indexed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub project: Utf8PathBuf,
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

/// Who asked for a job.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Trigger {
    /// A person or an agent ran `sync`.
    #[default]
    User,
    /// `sync --all`, which is what the timer runs.
    Timer,
    /// A search found no index that it could use.
    Search,
    /// A watcher saw edits, and they have paused.
    Save,
    /// The git hook of this name.
    Hook(String),
}

impl Trigger {
    const NOT_A_HOOK: &str = "manual";

    /// The trigger as plugins, `status` and job files name it: the hook's name, or `manual`.
    pub fn name(&self) -> &str {
        match self {
            Trigger::User | Trigger::Timer | Trigger::Search | Trigger::Save => Self::NOT_A_HOOK,
            Trigger::Hook(name) => name,
        }
    }

    /// The reverse of `name`. `manual` becomes `User`.
    pub fn from_name(name: &str) -> Self {
        if name == Self::NOT_A_HOOK {
            Trigger::User
        } else {
            Trigger::Hook(name.into())
        }
    }

    pub fn is_hook(&self) -> bool {
        matches!(self, Trigger::Hook(_))
    }
}

/// How much of a project a job indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Extent {
    /// The files that differ from the baseline.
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
    fn from(full: bool) -> Self {
        if full {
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
    /// Relative to the project.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// One result from a provider that ranks its results, as a semantic index does.
#[derive(Clone)]
pub struct Hit {
    /// None if the backend answered in prose that names no file.
    pub path: Option<String>,
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub score: Option<f64>,
    pub text: String,
}

/// Why a call into a plugin failed.
#[derive(Clone)]
pub struct Failure {
    pub reason: String,
    /// Another attempt may succeed without the user doing anything.
    pub retry: bool,
}
