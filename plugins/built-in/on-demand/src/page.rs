//! The part of a list of results that one answer holds.

use std::ops::Range;

use segments::Fault;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bindings::codeindex::sync::tool_calls::ToolHit;
use crate::{Manifest, ToolAnswer};

const MAX_LIMIT: usize = 20_000;
/// A page ends early once it is this large, to stay well within what the host takes.
const MAX_BYTES: usize = 6 << 20;

/// Declares a read-only tool that answers in pages. `properties` are its other arguments.
pub fn add_tool(
    manifest: &Manifest,
    name: &str,
    description: &str,
    required: &str,
    mut properties: Value,
    limit: usize,
) {
    properties["limit"] = json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": limit});
    properties["cursor"] = json!({"type": "string"});
    let schema =
        json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    manifest.add_tool(name, description, &schema.to_string(), true);
}

/// The arguments that choose a page.
#[derive(Deserialize)]
pub struct Paging {
    /// A schema's `integer` may be written as `5.0`.
    limit: Option<f64>,
    cursor: Option<String>,
}

pub struct Page {
    /// The positions of the results that are yet to be given.
    left: Range<usize>,
    total: usize,
    bytes: usize,
}

impl Page {
    /// A cursor has the total too. If that has changed, the positions in the list have moved.
    pub fn new(Paging { limit, cursor }: &Paging, default_limit: usize, total: usize) -> Result<Self, Fault> {
        let limit = limit.map_or(default_limit, |limit| limit as usize);
        let numbers =
            |cursor: &str| Some((cursor.split_once('/')?.0.parse().ok()?, cursor.split_once('/')?.1.parse().ok()?));
        let (start, total_then): (usize, usize) = match cursor.as_deref().filter(|cursor| !cursor.is_empty()) {
            None => (0, total),
            Some(cursor) => {
                numbers(cursor).ok_or(Fault::Refused("the cursor is not one that this tool gave".into()))?
            }
        };
        if total_then != total || start > total {
            return Err(Fault::Refused("the results have changed since that cursor; ask again without it".into()));
        }
        Ok(Self { left: start..total.min(start + limit), total, bytes: 0 })
    }

    /// Which of a file's `count` results are yet to be given, if the first of them has the position `first`.
    pub fn among(&self, first: usize, count: usize) -> Range<usize> {
        self.left.start.saturating_sub(first).min(count)..self.left.end.saturating_sub(first).min(count)
    }

    /// Gives the next result, unless the page is full. None stands for one that cannot be shown.
    pub fn push(&mut self, answer: &ToolAnswer, hit: Option<Hit>) {
        let Some(Hit { path, lines, text, fields }) = self.left.next().and(hit) else { return };
        let fields = fields.to_string();
        self.bytes += path.len() + text.len() + fields.len();
        answer.add_hit(&ToolHit { path, line: lines.start, end_line: lines.end, text, fields });
        if self.bytes > MAX_BYTES {
            self.left.end = self.left.start;
        }
    }

    pub fn finish(self, answer: &ToolAnswer) {
        answer.set_total(self.total as u64);
        if self.left.end < self.total {
            answer.set_cursor(&format!("{}/{}", self.left.end, self.total));
        }
    }
}

pub struct Hit {
    pub path: String,
    /// The first line and the last.
    pub lines: Range<u32>,
    pub text: String,
    pub fields: Value,
}
