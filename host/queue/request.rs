//! One request to bring an index up to date.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::GitProcess;
use crate::model::{Extent, Trigger};

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten, with = "stored_trigger")]
    pub trigger: Trigger,
    #[serde(rename = "full")]
    pub extent: Extent,
    pub at: Timestamp,
    /// The git command that ran the hook while it was still at work, as `git reset` does before it
    /// moves HEAD. The job waits for that command to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_git: Option<GitProcess>,
    /// A request of the timer has been merged into this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) includes_timer: bool,
}

impl Request {
    pub fn new(trigger: Trigger, extent: Extent, at: Timestamp) -> Self {
        Self {
            trigger,
            extent,
            at,
            unfinished_git: None,
            includes_timer: false,
        }
    }

    /// Whether the job must scan, whatever a watcher says. The timer is the net under both hooks and watchers.
    pub fn needs_scan(&self) -> bool {
        self.trigger == Trigger::Timer || self.includes_timer
    }

    /// This request, widened to do the work of `other` too.
    pub(super) fn covering(self, other: &Request) -> Self {
        let includes_timer = self.includes_timer || other.needs_scan();
        Self {
            extent: self.extent.max(other.extent),
            includes_timer,
            ..self
        }
    }
}

/// In job files, `trigger` has been a hook's name or `manual` since 1.0.0. A second key tells the
/// timer, a search and a save from the user.
mod stored_trigger {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::model::Trigger;

    #[derive(Serialize, Deserialize)]
    struct Keys {
        trigger: String,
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
        Keys {
            trigger: trigger.name().into(),
            asked_by,
        }
        .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Trigger, D::Error> {
        let Keys { trigger, asked_by } = Keys::deserialize(deserializer)?;
        Ok(match asked_by {
            Some(AskedBy::Timer) => Trigger::Timer,
            Some(AskedBy::Search) => Trigger::Search,
            Some(AskedBy::Save) => Trigger::Save,
            None => Trigger::from_name(&trigger),
        })
    }
}
