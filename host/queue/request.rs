//! [`JobRequest`]: one request to bring an index up to date, and its form in job files.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::GitProcess;
use crate::model::{Extent, Trigger};

/// Who requested a job, when, and for how much of the project.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobRequest {
    #[serde(flatten, with = "stored_trigger")]
    pub trigger: Trigger,
    /// Stored as a `bool`, which is true for `Extent::Everything`.
    #[serde(rename = "full")]
    pub extent: Extent,
    #[serde(rename = "at")]
    pub requested_at: Timestamp,
    /// The git process that ran the hook before finishing its own work, as `git reset` does before
    /// it moves HEAD. The job waits for that process to exit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_git: Option<GitProcess>,
    /// Whether a request from the timer, which runs `sync --all`, has been merged into this
    /// request. Stored only if true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) includes_timer: bool,
}

impl JobRequest {
    pub fn new(trigger: Trigger, extent: Extent, requested_at: Timestamp) -> Self {
        Self {
            trigger,
            extent,
            requested_at,
            unfinished_git: None,
            includes_timer: false,
        }
    }

    /// Returns whether the job must scan the whole project, whatever a watcher reports. The timer's
    /// jobs must, since they exist to catch the changes that hooks and watchers miss.
    pub fn needs_scan(&self) -> bool {
        self.trigger == Trigger::Timer || self.includes_timer
    }

    /// Returns this request, widened to do the work of `other` too. The trigger, the time and
    /// `unfinished_git` stay those of `self`.
    pub(super) fn widened_to_cover(self, other: &JobRequest) -> Self {
        Self {
            extent: self.extent.max(other.extent),
            includes_timer: self.includes_timer || other.needs_scan(),
            ..self
        }
    }
}

/// Stores a `Trigger` as two JSON keys.
///
/// `trigger` is a hook's name or `manual`, as in version 1.0.0. `User`, `Timer`, `Search` and
/// `Save` are all stored as `manual`, so `asked_by` tells them apart.
mod stored_trigger {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::model::Trigger;

    #[derive(Serialize, Deserialize)]
    struct StoredTrigger {
        trigger: String,
        /// `None` for the user and for a hook.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asked_by: Option<AskedBy>,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum AskedBy {
        Timer,
        Search,
        Save,
    }

    pub fn serialize<S: Serializer>(trigger: &Trigger, serializer: S) -> Result<S::Ok, S::Error> {
        let asked_by = match trigger {
            Trigger::Timer => Some(AskedBy::Timer),
            Trigger::Search => Some(AskedBy::Search),
            Trigger::Save => Some(AskedBy::Save),
            Trigger::User | Trigger::Hook(_) => None,
        };
        let stored = StoredTrigger {
            trigger: trigger.name().into(),
            asked_by,
        };
        stored.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Trigger, D::Error> {
        let stored = StoredTrigger::deserialize(deserializer)?;
        let trigger = match stored.asked_by {
            Some(AskedBy::Timer) => Trigger::Timer,
            Some(AskedBy::Search) => Trigger::Search,
            Some(AskedBy::Save) => Trigger::Save,
            None => Trigger::from_name(&stored.trigger),
        };
        Ok(trigger)
    }
}
