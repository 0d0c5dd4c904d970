//! The part of a list of results that one answer holds.

use std::ops::Range;

use segments::{Document, Fault};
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
    properties["limit"] =
        json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": limit});
    properties["cursor"] = json!({"type": "string"});
    let schema = json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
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
        Some(Self {
            position: position.parse().ok()?,
            hash: u32::from_str_radix(hash, 16).ok()?,
        })
    }

    /// The hash covers the content of each result's file. An edit that removes one result and moves the
    /// next into its place must not leave the cursor valid.
    fn at(position: usize, runs: &[Run]) -> Self {
        let mut hash = 0;
        let mut left = position;
        for run in runs {
            if left == 0 {
                break;
            }
            let count = run.count.min(left);
            let numbers =
                [hash, run.document.checksum, run.first as u64, count as u64].map(u64::to_le_bytes);
            let seed = XxHash3_64::oneshot(numbers.as_flattened());
            if count > 0 {
                hash = XxHash3_64::oneshot_with_seed(seed, run.document.path.as_bytes());
            }
            left -= count;
        }
        Self {
            position,
            hash: hash as u32,
        }
    }
}

/// Results that follow each other, and lie in one file.
pub struct Run<'a> {
    pub document: &'a Document,
    /// The number of the first result within its file.
    pub first: usize,
    pub count: usize,
}

pub struct Page {
    start: Option<Cursor>,
    /// The positions of the results that are yet to be given.
    left: Range<usize>,
    total: usize,
    bytes: usize,
}

impl Page {
    pub fn new(
        Paging { limit, cursor }: &Paging,
        default_limit: usize,
        total: usize,
    ) -> Result<Self, Fault> {
        let limit = limit.map_or(default_limit, |limit| limit as usize);
        let unknown = || Fault::Refused("the cursor is not one that this tool gave".into());
        let given = cursor.as_deref().filter(|text| !text.is_empty());
        let start = given
            .map(|text| Cursor::parse(text).ok_or_else(unknown))
            .transpose()?;
        let first = start.map_or(0, |start| start.position.min(total));
        Ok(Self {
            start,
            left: first..total.min(first + limit),
            total,
            bytes: 0,
        })
    }

    /// Which of a file's `count` results are yet to be given, if the first of them has the position `first`.
    pub fn among(&self, first: usize, count: usize) -> Range<usize> {
        self.left.start.saturating_sub(first).min(count)
            ..self.left.end.saturating_sub(first).min(count)
    }

    /// Gives the next result, unless the page is full. None stands for one that cannot be shown.
    pub fn push(&mut self, answer: &ToolAnswer, hit: Option<Hit>) {
        let Some(Hit {
            path,
            lines,
            text,
            fields,
        }) = self.left.next().and(hit)
        else {
            return;
        };
        let fields = fields.to_string();
        self.bytes += path.len() + text.len() + fields.len();
        answer.add_hit(&ToolHit {
            path,
            line: lines.start,
            end_line: lines.end,
            text,
            fields,
        });
        if self.bytes > MAX_BYTES {
            self.left.end = self.left.start;
        }
    }

    /// `runs` are all the results up to this page's end at least.
    pub fn finish(self, answer: &ToolAnswer, runs: &[Run]) -> Result<(), Fault> {
        if self
            .start
            .is_some_and(|start| start != Cursor::at(start.position, runs))
        {
            return Err(Fault::Refused(
                "the results have changed since that cursor; ask again without it".into(),
            ));
        }
        answer.set_total(self.total as u64);
        if self.left.end < self.total {
            let Cursor { position, hash } = Cursor::at(self.left.end, runs);
            answer.set_cursor(&format!("{position}-{hash:x}"));
        }
        Ok(())
    }
}

pub struct Hit {
    pub path: String,
    /// The first line and the last.
    pub lines: Range<u32>,
    pub text: String,
    pub fields: Value,
}
