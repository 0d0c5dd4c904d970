//! Decides whether a reply means success, failure or "busy".

use serde_json::{Map, Value};

use crate::recipe::{Condition, Step};
use crate::reply::Reply;
use crate::settings::Settings;
use crate::text;

/// The defaults of `busyMarkers`.
const CLEAR_BUSY_MARKERS: [&str; 3] = [
    "another indexer",
    "already in progress",
    "already indexing this project",
];
/// One more default of `busyMarkers`. It does not apply to a reply that reports success, which may
/// well say that a version is "locked by" some file.
const VAGUE_BUSY_MARKER: &str = "locked by";

/// Why a recipe did not succeed.
pub enum Setback {
    Busy(String),
    /// The tool reported a failure; the session is still usable.
    Failed(String),
    /// The call never reached the tool, so repeating it in this session is pointless.
    Broken(String),
    /// The server is gone, or has turned us away. Even an optional step then fails its recipe.
    Lost(String),
    /// No later attempt will do better, until the provider's entry or its server changes.
    Misconfigured(String),
}

/// How the server ended a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Returned,
    /// The tool ran, and set `isError`.
    ToolError,
    /// The server answered with a JSON-RPC error, so the tool did not run.
    Rejected,
}

pub struct Judge<'a> {
    pub settings: &'a Settings,
    /// Replies are read without this path, so that words in it do not pass for markers.
    pub project_path: Option<String>,
    /// False for a recipe that only reads, since a status may well say "already in progress".
    pub heeds_busy_markers: bool,
    /// Failure markers are ignored in a search, whose results quote the user's code.
    pub is_search: bool,
}

impl Judge<'_> {
    pub fn judge(&self, step: &Step, reply: Reply, ending: Ending) -> Result<Reply, Setback> {
        let meets_any =
            |conditions: &[Condition]| conditions.iter().any(|condition| reply.meets(condition));
        let has_failure_marker =
            !self.is_search && text::has_any(&reply.prose, &self.settings.failure_markers);
        let lacks_tool =
            ending != Ending::Returned && text::says_no_such_tool(&reply.text, &step.tool);
        if let Some(line) = self.busy_line(&reply).filter(|_| self.heeds_busy_markers) {
            Err(Setback::Busy(line))
        } else if meets_any(&step.busy_when) {
            Err(Setback::Busy(reply.summary()))
        } else if ending == Ending::Rejected {
            let setback = if lacks_tool {
                Setback::Misconfigured
            } else {
                Setback::Broken
            };
            Err(setback(format!(
                "the server rejected {}: {}",
                step.tool, reply.text
            )))
        } else if lacks_tool {
            Err(Setback::Misconfigured(reply.explanation()))
        } else if ending == Ending::ToolError
            || has_failure_marker
            || reply.admits_failure()
            || meets_any(&step.fail_when)
        {
            Err(Setback::Failed(reply.explanation()))
        } else {
            Ok(reply)
        }
    }

    /// The line of the reply that holds a busy marker.
    pub fn busy_line(&self, reply: &Reply) -> Option<String> {
        let claims_success = reply.verdict() == Some(true) && self.settings.busy_markers.is_none();
        let markers = match &self.settings.busy_markers {
            Some(own) => own.iter().map(String::as_str).collect(),
            None if claims_success => CLEAR_BUSY_MARKERS.to_vec(),
            None => [&CLEAR_BUSY_MARKERS[..], &[VAGUE_BUSY_MARKER]].concat(),
        };
        let is_busy = |line: &&str| {
            let prose = text::without_path(line, self.project_path.as_deref());
            markers.iter().any(|marker| text::has_word(&prose, marker))
        };
        // A report of success may quote anything, so only the strings at its top level count.
        let statements = reply
            .documents
            .iter()
            .filter_map(Value::as_object)
            .flat_map(Map::values)
            .filter_map(Value::as_str);
        let lines: Vec<_> = if claims_success {
            statements.collect()
        } else {
            reply.text.lines().collect()
        };
        lines.into_iter().find(is_busy).map(str::to_owned)
    }
}
