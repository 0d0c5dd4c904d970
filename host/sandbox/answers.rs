//! The results of calls into a plugin, in types that do not depend on a version of the plugin
//! interface (the WIT).

use std::fmt;

use serde_json::{Map, Value};

use super::bindings::exports::codeindex::sync::search as wit;
use crate::gap::Gap;
use crate::mcp::Busy;
use crate::model::{Hit, PluginFailure};

/// How a plugin's `index` function ended.
pub enum IndexOutcome {
    /// The plugin succeeded. The text is its summary of the work.
    Done(String),
    /// The MCP server that the plugin drives is overloaded, or another client is writing to it.
    Busy(Busy),
    Failed(PluginFailure),
}

/// What a plugin's `search` function found.
pub enum SearchAnswer {
    /// The indexed files that may match. The host reads them to find the actual matches.
    Candidates(Vec<String>),
    /// Finished results, best first.
    Hits(Vec<Hit>),
}

impl SearchAnswer {
    /// Converts the plugin's answer. `end_lines` has the last line of each hit, in the order of the
    /// hits. The plugin sends that list in a separate call, `query.set-end-lines`, so the list may
    /// be too short. A hit whose entry is missing or `None` gets no `end_line`.
    pub(super) fn from_wit(answer: wit::Answer, end_lines: &[Option<u32>]) -> Self {
        match answer {
            wit::Answer::Candidates(paths) => SearchAnswer::Candidates(paths),
            wit::Answer::Hits(wit_hits) => {
                let mut hits = Vec::with_capacity(wit_hits.len());
                for (index, hit) in wit_hits.into_iter().enumerate() {
                    hits.push(Hit {
                        path: hit.path,
                        line: hit.line,
                        end_line: end_lines.get(index).copied().flatten(),
                        score: hit.score,
                        text: hit.text,
                    });
                }
                SearchAnswer::Hits(hits)
            }
        }
    }
}

/// The result of a tool call: any mix of text, JSON and hits.
#[derive(Default, PartialEq)]
pub struct ToolAnswer {
    pub texts: Vec<String>,
    /// JSON to show in addition to the `texts`.
    pub json: Option<Value>,
    /// The `structuredContent` of an MCP server's reply, which is meant for programs. It often
    /// repeats the `texts`, and is copied to `json` only if it says more than they do.
    pub structured: Option<Value>,
    pub hits: Vec<ToolHit>,
    /// The total number of hits, including those that are not in this answer.
    pub total: Option<u64>,
    /// The value to pass as the tool's `cursor` argument to get the next page.
    pub cursor: Option<String>,
    /// Lines for the reader that are not results, such as suggestions.
    pub notes: Vec<String>,
    /// The parts of the project that this answer does not cover.
    pub gaps: Vec<Gap>,
}

impl ToolAnswer {
    /// Returns whether the tool found nothing. Notes and gaps do not count as results.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.json.is_none() && self.hits.is_empty()
    }

    /// Returns a message which says that there are more results, or `None` if the answer is
    /// complete. `describe_next_page` takes the cursor, and says how to pass it to the tool.
    pub fn describe_truncation(
        &self,
        describe_next_page: impl Fn(&str) -> String,
    ) -> Option<String> {
        let mut parts = Vec::new();
        let hit_count = self.hits.len();
        if let Some(total) = self.total
            && total > hit_count as u64
        {
            parts.push(format!("these are {hit_count} of {total}"));
        }
        if let Some(cursor) = self.cursor.as_deref() {
            parts.push(format!("for more, {}", describe_next_page(cursor)));
        }

        if parts.is_empty() {
            return None;
        }
        Some(parts.join("; "))
    }
}

/// A range of lines in the project that a tool found. Lines count from 1.
#[derive(PartialEq)]
pub struct ToolHit {
    /// The file's path, relative to the project.
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub text: String,
    /// Further facts that the tool defines, such as a symbol's `kind`.
    pub fields: Map<String, Value>,
}

impl ToolHit {
    /// Returns the value of an entry in `fields`, or `""` if the entry is missing or not a string.
    pub fn text_field(&self, name: &str) -> &str {
        self.fields
            .get(name)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

/// Why a call to one of a plugin's optional exports gave no answer.
#[derive(Debug)]
pub enum PluginError {
    /// The plugin lacks the export, or does not support it with the current settings.
    Unsupported,
    /// The index cannot be trusted, and must be rebuilt.
    Damaged(String),
    Failed(String),
}

impl fmt::Display for PluginError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PluginError::Unsupported => f.write_str("the plugin does not support this operation"),
            PluginError::Damaged(reason) => write!(f, "the index is damaged: {reason}"),
            PluginError::Failed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for PluginError {}
