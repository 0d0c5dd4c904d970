//! The part of a list of results that one answer holds.

use std::ops::Range;

use segments::Fault;
use serde::Deserialize;
use serde_json::{Value, json};
use twox_hash::XxHash3_64;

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

/// A place in the results, with a hash of those before it, since results may move between two calls.
#[derive(Clone, Copy, PartialEq)]
struct Cursor {
    position: usize,
    hash: u32,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let (position, hash) = text.split_once('-')?;
        Some(Self { position: position.parse().ok()?, hash: u32::from_str_radix(hash, 16).ok()? })
    }

    fn at<'a>(position: usize, results: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let add =
            |hash, (path, number): (&str, usize)| XxHash3_64::oneshot_with_seed(hash ^ number as u64, path.as_bytes());
        Self { position, hash: results.take(position).fold(0, add) as u32 }
    }
}

pub struct Page {
    start: Option<Cursor>,
    /// The positions of the results that are yet to be given.
    left: Range<usize>,
    total: usize,
    bytes: usize,
}

impl Page {
    pub fn new(Paging { limit, cursor }: &Paging, default_limit: usize, total: usize) -> Result<Self, Fault> {
        let limit = limit.map_or(default_limit, |limit| limit as usize);
        let unknown = || Fault::Refused("the cursor is not one that this tool gave".into());
        let given = cursor.as_deref().filter(|text| !text.is_empty());
        let start = given.map(|text| Cursor::parse(text).ok_or_else(unknown)).transpose()?;
        let first = start.map_or(0, |start| start.position.min(total));
        Ok(Self { start, left: first..total.min(first + limit), total, bytes: 0 })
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

    /// `results` are all of them up to this page's end at least, each as its path and a number within that file.
    pub fn finish<'a>(
        self,
        answer: &ToolAnswer,
        results: impl Iterator<Item = (&'a str, usize)> + Clone,
    ) -> Result<(), Fault> {
        if self.start.is_some_and(|start| start != Cursor::at(start.position, results.clone())) {
            return Err(Fault::Refused("the results have changed since that cursor; ask again without it".into()));
        }
        answer.set_total(self.total as u64);
        if self.left.end < self.total {
            let Cursor { position, hash } = Cursor::at(self.left.end, results);
            answer.set_cursor(&format!("{position}-{hash:x}"));
        }
        Ok(())
    }
}

/// Stands for `count` results in one file, for `Page::finish`.
pub fn run_in(path: &str, count: usize) -> impl Iterator<Item = (&str, usize)> + Clone {
    (0..count).map(move |number| (path, number))
}

pub struct Hit {
    pub path: String,
    /// The first line and the last.
    pub lines: Range<u32>,
    pub text: String,
    pub fields: Value,
}
