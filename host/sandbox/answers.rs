//! What a call into a plugin gives back, in types that do not depend on a version of the WIT.

use serde_json::{Map, Value};

use super::bindings::exports::codeindex::sync::{indexer, search};
use crate::gap::Gap;
use crate::mcp::Busy;
use crate::model::{Hit, PluginFailure};

/// How a plugin's `index` ended.
pub enum Indexed {
    /// The plugin succeeded. The text is its summary of the work.
    Done(String),
    /// Someone else is writing to the backend, or its server has too much to do.
    Busy(Busy),
    Failed(PluginFailure),
}

/// What a plugin's `search` found.
pub enum Answer {
    /// The indexed files that may match. The host reads them to see whether they do.
    Candidates(Vec<String>),
    /// Finished results, best first.
    Hits(Vec<Hit>),
}

/// What a plugin's tool gave.
#[derive(Default, PartialEq)]
pub struct ToolAnswer {
    pub texts: Vec<String>,
    pub json: Option<Value>,
    /// A backend's `structuredContent`, for programs. It is also in `json` if it says more than `texts`.
    pub structured: Option<Value>,
    pub hits: Vec<ToolHit>,
    /// How many hits there are in all.
    pub total: Option<u64>,
    /// The `cursor` argument that gets what follows.
    pub cursor: Option<String>,
    pub notes: Vec<String>,
    pub gaps: Vec<Gap>,
}

#[derive(PartialEq)]
pub struct ToolHit {
    /// Relative to the project.
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub text: String,
    pub fields: Map<String, Value>,
}

impl ToolAnswer {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.json.is_none() && self.hits.is_empty()
    }

    /// Says that this is not the whole answer, if it is not. `how_to_go_on` is given the cursor.
    pub fn describe_rest(&self, how_to_go_on: impl Fn(&str) -> String) -> Option<String> {
        let given = self.hits.len();
        let count = self
            .total
            .filter(|total| *total > given as u64)
            .map(|total| format!("these are {given} of {total}"));
        let next = self
            .cursor
            .as_deref()
            .map(|cursor| format!("for more, {}", how_to_go_on(cursor)));
        Some(Vec::from_iter(count.into_iter().chain(next)).join("; "))
            .filter(|text| !text.is_empty())
    }
}

impl ToolHit {
    /// Empty if the hit has no text in this field.
    pub fn field(&self, name: &str) -> &str {
        self.fields
            .get(name)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

/// Why an optional export gave no answer.
#[derive(Debug)]
pub enum NoAnswer {
    Unsupported,
    Damaged(String),
    Failed(String),
}

impl std::fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            NoAnswer::Unsupported => f.write_str("it does not support this"),
            NoAnswer::Damaged(reason) => write!(f, "the index is damaged: {reason}"),
            NoAnswer::Failed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for NoAnswer {}

impl From<&indexer::Failure> for PluginFailure {
    fn from(indexer::Failure { reason, retry }: &indexer::Failure) -> Self {
        Self {
            reason: reason.clone(),
            is_retryable: *retry,
        }
    }
}

impl Answer {
    pub(super) fn new(answer: search::Answer, end_lines: Vec<Option<u32>>) -> Self {
        let mut end_lines = end_lines.into_iter();
        let hit = |search::Hit {
                       path,
                       line,
                       score,
                       text,
                   }| Hit {
            path,
            line,
            end_line: end_lines.next().flatten(),
            score,
            text,
        };
        match answer {
            search::Answer::Candidates(paths) => Answer::Candidates(paths),
            search::Answer::Hits(hits) => Answer::Hits(hits.into_iter().map(hit).collect()),
        }
    }
}
