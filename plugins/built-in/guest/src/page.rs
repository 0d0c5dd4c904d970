//! Splits a tool's results into pages, with cursors that notice when the results have changed.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use crate::host::tool_calls::ToolHit;
use crate::segments::Document;
use crate::{Manifest, PluginError, ToolAnswer};

/// The most results that a caller may ask for in one page.
const MAX_LIMIT: usize = 20_000;
/// A page ends early once it is this large, to stay well within the host's limit on an answer.
const MAX_PAGE_BYTES: usize = 6 << 20;
/// A cursor is `POSITION-HASH`, or `POSITION-HASH~STATE` if the tool has called `Page::set_tool_state`.
const STATE_SEPARATOR: char = '~';

/// Declares a read-only tool that answers in pages. `properties` has the JSON Schemas of its
/// arguments, to which this adds `limit` and `cursor`. `required` names the argument that must be
/// given.
pub fn add_tool(
    manifest: &Manifest,
    name: &str,
    description: &str,
    required: &str,
    mut properties: Value,
    default_limit: usize,
) {
    properties["limit"] =
        json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": default_limit});
    properties["cursor"] = json!({"type": "string"});
    let schema = json!({
        "type": "object",
        "properties": properties,
        "required": [required],
        "additionalProperties": false,
    });
    let is_read_only = true;
    manifest.add_tool(name, description, &schema.to_string(), is_read_only);
}

/// The arguments that choose a page.
#[derive(Deserialize)]
pub struct Paging {
    /// JSON Schema counts `5.0` as an integer, but serde does not, so the limit is parsed as a
    /// float.
    limit: Option<f64>,
    cursor: Option<String>,
}

impl Paging {
    /// Returns whether the call has neither a limit nor a cursor.
    pub fn is_unset(&self) -> bool {
        self.limit.is_none() && self.cursor.is_none()
    }

    pub fn limit_or(&self, default_limit: usize) -> usize {
        self.limit.map_or(default_limit, |limit| limit as usize)
    }

    /// Returns the position of the requested page's first result, and the text that the tool passed to
    /// `Page::set_tool_state` for the previous page. Returns `None` if the cursor has no such text.
    pub fn tool_state(&self) -> Option<(usize, &str)> {
        let text = self.cursor.as_deref()?;
        let (_, state) = text.split_once(STATE_SEPARATOR)?;
        Some((Cursor::parse(text)?.position, state))
    }
}

/// One result, as a page shows it.
pub struct Hit {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
    pub text: String,
    /// A JSON object of further facts.
    pub fields: Value,
}

impl From<Hit> for ToolHit {
    fn from(hit: Hit) -> Self {
        Self {
            path: hit.path,
            line: hit.first_line,
            end_line: hit.last_line,
            text: hit.text,
            fields: hit.fields.to_string(),
        }
    }
}

/// Consecutive results that lie in one file. A cursor's hash is computed from these runs.
pub struct ResultRun<'a> {
    pub document: &'a Document,
    /// Where in its file the run starts, in the tool's own unit, such as the index of a passage. It
    /// is only hashed, to tell apart runs in the same file.
    pub first: usize,
    pub count: usize,
}

/// Returns the hash that a cursor would have after all of these results.
pub fn hash_results(runs: &[ResultRun]) -> u32 {
    Cursor::new(usize::MAX, runs).hash
}

/// A position in the results, with a hash of the results before it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cursor {
    position: usize,
    hash: u32,
}

impl Cursor {
    /// Returns the cursor at `position` in the results that `runs` describe.
    ///
    /// The hash covers the content of each earlier result's file. Otherwise an edit that removes
    /// one result, and moves the next into its place, would leave the cursor valid.
    fn new(position: usize, runs: &[ResultRun]) -> Self {
        let mut hash = 0;
        let mut results_to_hash = position;
        for run in runs {
            if results_to_hash == 0 {
                break;
            }
            let count = run.count.min(results_to_hash);
            // A file without results must not affect the cursor.
            if count == 0 {
                continue;
            }
            // Fold the run into `hash`: first its numbers, and then its path.
            let numbers = [hash, run.document.checksum, run.first as u64, count as u64];
            let seed = XxHash3_64::oneshot(numbers.map(u64::to_le_bytes).as_flattened());
            hash = XxHash3_64::oneshot_with_seed(seed, run.document.path.as_bytes());
            results_to_hash -= count;
        }
        Self {
            position,
            hash: hash as u32,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let without_state = text.split(STATE_SEPARATOR).next()?;
        let (position, hash) = without_state.split_once('-')?;
        Some(Self {
            position: position.parse().ok()?,
            hash: u32::from_str_radix(hash, 16).ok()?,
        })
    }

    fn to_text(self) -> String {
        format!("{}-{:x}", self.position, self.hash)
    }
}

/// The part of a list of results that one answer holds.
pub struct Page {
    /// The cursor in the tool's arguments.
    given_cursor: Option<Cursor>,
    /// The positions of the results that are still to be pushed.
    remaining: Range<usize>,
    /// The number of results on all pages together.
    total: usize,
    /// The size of the hits that have been pushed.
    pushed_bytes: usize,
    tool_state: Option<String>,
}

impl Page {
    /// Returns the page that `paging` chooses among `total` results. An empty cursor counts as
    /// none. Only the cursor's syntax is checked here, and `finish` checks its hash.
    pub fn new(paging: &Paging, default_limit: usize, total: usize) -> Result<Self, PluginError> {
        let limit = paging.limit_or(default_limit);
        let mut given_cursor = None;
        let mut start = 0;
        if let Some(text) = &paging.cursor
            && !text.is_empty()
        {
            let Some(cursor) = Cursor::parse(text) else {
                let reason = "the cursor is not one that this tool gave";
                return Err(PluginError::Refused(reason.into()));
            };
            given_cursor = Some(cursor);
            start = cursor.position.min(total);
        }
        Ok(Self {
            given_cursor,
            remaining: start..total.min(start + limit),
            total,
            pushed_bytes: 0,
            tool_state: None,
        })
    }

    /// Stores `state` in the cursor for the next page. The call for that page reads it with
    /// `Paging::tool_state`, and so need not compute it again.
    pub fn set_tool_state(&mut self, state: String) {
        self.tool_state = Some(state);
    }

    /// Returns which results of a group are still to be pushed, as indexes into the group. The
    /// group is the `count` results from the position `group_start`. For example, if 4..7 remain,
    /// then `remaining_in(5, 10)` is 0..2.
    pub fn remaining_in(&self, group_start: usize, count: usize) -> Range<usize> {
        let start = self.remaining.start.saturating_sub(group_start).min(count);
        let end = self.remaining.end.saturating_sub(group_start).min(count);
        start..end
    }

    /// Adds the next result to `answer`, unless the page is full. For a result that cannot be
    /// shown, pass None: it takes up its position in the page, but adds nothing to `answer`.
    pub fn push(&mut self, answer: &ToolAnswer, hit: Option<Hit>) {
        if self.remaining.is_empty() {
            return;
        }
        self.remaining.start += 1;
        let Some(hit) = hit else {
            return;
        };

        let hit = ToolHit::from(hit);
        self.pushed_bytes += hit.path.len() + hit.text.len() + hit.fields.len();
        answer.add_hit(&hit);
        if self.pushed_bytes > MAX_PAGE_BYTES {
            // End the page here. The next cursor is made from `remaining.end`.
            self.remaining.end = self.remaining.start;
        }
    }

    /// Sets the answer's total and next cursor. Fails if the results before the given cursor have
    /// changed. `runs` must cover the results from the start of the first page to the end of this
    /// page.
    pub fn finish(self, answer: &ToolAnswer, runs: &[ResultRun]) -> Result<(), PluginError> {
        if let Some(given_cursor) = self.given_cursor
            && given_cursor != Cursor::new(given_cursor.position, runs)
        {
            let reason = "the results have changed since that cursor; ask again without it";
            return Err(PluginError::Refused(reason.into()));
        }
        answer.set_total(self.total as u64);
        if self.remaining.end < self.total {
            let mut cursor = Cursor::new(self.remaining.end, runs).to_text();
            if let Some(state) = &self.tool_state {
                cursor = format!("{cursor}{STATE_SEPARATOR}{state}");
            }
            answer.set_cursor(&cursor);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the cursor after three results, in two files that have two results each.
    fn cursor_with_checksums(checksums: [u64; 2]) -> Cursor {
        let documents = checksums.map(|checksum| Document {
            path: "a".into(),
            checksum,
            weight: 1,
        });
        let runs = documents.each_ref().map(|document| ResultRun {
            document,
            first: 0,
            count: 2,
        });
        Cursor::new(3, &runs)
    }

    #[test]
    fn a_cursor_changes_with_any_file_before_it_and_survives_as_text() {
        let cursor = cursor_with_checksums([1, 2]);
        assert_ne!(cursor, cursor_with_checksums([9, 2]));
        assert_ne!(cursor, cursor_with_checksums([1, 9]));
        assert_eq!(Cursor::parse(&cursor.to_text()), Some(cursor));
    }

    #[test]
    fn a_page_starts_at_its_cursor_and_ends_at_its_limit() {
        let paging = Paging {
            limit: Some(3.0),
            cursor: Some("4-0".into()),
        };
        let page = Page::new(&paging, 100, 20).unwrap();
        assert_eq!(page.remaining_in(0, 5), 4..5);
        assert_eq!(page.remaining_in(5, 10), 0..2);
        assert!(page.remaining_in(15, 5).is_empty());
    }
}
