//! Reads search hits from a server's JSON reply.
//!
//! The *recipe* is `tools.search` in the provider's config. Its `hits` key may give a JSON pointer
//! for each field of a hit. A field without a pointer is looked for under its usual names.

use serde_json::Value;

use crate::recipe::HitPointers;
use crate::reply::{Reply, first_field, non_empty_string};
use crate::search::Hit;

/// The JSON pointers at which servers usually put the list of hits. `""` is the whole reply.
const USUAL_LIST_POINTERS: &[&str] = &["/results", "/hits", "/matches", ""];
const USUAL_PATH_KEYS: &[&str] = &["file", "file_path", "filePath", "path"];
const USUAL_LINE_KEYS: &[&str] = &["line", "line_start", "start_line", "startLine"];
const USUAL_END_LINE_KEYS: &[&str] = &["line_end", "end_line", "endLine"];
const USUAL_SCORE_KEYS: &[&str] = &["score"];
const USUAL_TEXT_KEYS: &[&str] = &["text", "content", "signature", "name"];

/// A hit and its last line, which the WIT's `Hit` has no field for.
pub struct ParsedHit {
    pub hit: Hit,
    pub end_line: Option<u32>,
}

/// Returns the hits in `reply`. Fails with a message if the reply does not fit the recipe's
/// `pointers`.
///
/// If the recipe does not name the list and the reply has none of the usual lists, the reply's
/// whole text becomes one hit, unless the text is blank.
pub fn parse_hits(reply: &Reply, pointers: &HitPointers) -> Result<Vec<ParsedHit>, String> {
    // Declared here because a record in the last branch borrows it.
    let whole_text = Value::from(reply.text.trim());
    let records: Vec<HitRecord> = if let Some(list_pointer) = &pointers.list {
        require_records_at(reply, list_pointer)?
    } else if let Some(list) = reply.first_list(USUAL_LIST_POINTERS) {
        list.iter().map(HitRecord::new).collect()
    } else if reply.text.trim().is_empty() {
        Vec::new()
    } else {
        vec![HitRecord::new(&whole_text)]
    };
    let hits: Vec<ParsedHit> = records
        .iter()
        .map(|record| record.parse(pointers))
        .collect();

    // Fail if `hits.path` finds no path in any hit. The host lets a hit without a path through
    // every folder and glob filter, so a wrong pointer would otherwise go unnoticed.
    if let Some(path_pointer) = &pointers.path
        && let Some(first_record) = records.first()
        && hits.iter().all(|parsed| parsed.hit.path.is_none())
    {
        return Err(format!(
            "no hit has a path at \"{path_pointer}\", which is the recipe's hits.path; the first hit was: {}",
            first_record.outermost()
        ));
    }
    Ok(hits)
}

/// Returns the records of the list at `list_pointer`. A missing list is an error, so that it is not
/// mistaken for a search without hits.
fn require_records_at<'a>(
    reply: &'a Reply,
    list_pointer: &str,
) -> Result<Vec<HitRecord<'a>>, String> {
    for json in &reply.json_documents {
        if let Some(records) = records_at(json, list_pointer) {
            return Ok(records);
        }
    }
    Err(format!(
        "the reply has no list at \"{list_pointer}\", which is the recipe's hits.list; the reply was: {}",
        reply.text
    ))
}

/// Returns the records of the list at `pointer`, or `None` if there is no list. A `*` in the
/// pointer stands for each item of an outer list, as in `/files/*/matches`.
fn records_at<'a>(json: &'a Value, pointer: &str) -> Option<Vec<HitRecord<'a>>> {
    // `/files/*/matches` gives `/files` and `/matches`. Without a `*`, `inner_pointer` is empty.
    let (outer_pointer, inner_pointer) = pointer.split_once("/*").unwrap_or((pointer, ""));
    let items = match json.pointer(outer_pointer)? {
        Value::Array(items) => items,
        // Some languages write an empty list as null.
        Value::Null => return Some(Vec::new()),
        _ => return None,
    };
    if inner_pointer.is_empty() {
        return Some(items.iter().map(HitRecord::new).collect());
    }

    let mut records = Vec::new();
    let mut has_inner_list = false;
    for item in items {
        // Some servers leave out a list that is empty, so not every item needs an inner list.
        let Some(inner_records) = records_at(item, inner_pointer) else {
            continue;
        };
        has_inner_list = true;
        for mut record in inner_records {
            record.ancestors.push(item);
            records.push(record);
        }
    }

    // If there are items and none has the inner list, the pointer does not fit this reply.
    if !items.is_empty() && !has_inner_list {
        return None;
    }
    Some(records)
}

/// The JSON of one hit.
struct HitRecord<'a> {
    json: &'a Value,
    /// The items of the outer lists that a `*` led through to reach `json`, innermost first.
    ancestors: Vec<&'a Value>,
}

impl<'a> HitRecord<'a> {
    fn new(json: &'a Value) -> Self {
        Self {
            json,
            ancestors: Vec::new(),
        }
    }

    /// Returns the outermost ancestor, or the hit's own JSON if it has no ancestors.
    fn outermost(&self) -> &'a Value {
        self.ancestors.last().copied().unwrap_or(self.json)
    }

    fn parse(&self, pointers: &HitPointers) -> ParsedHit {
        let path = self.field(pointers.path.as_deref(), USUAL_PATH_KEYS, non_empty_string);
        let score = self.field(pointers.score.as_deref(), USUAL_SCORE_KEYS, Value::as_f64);
        let text = match self.field(pointers.text.as_deref(), USUAL_TEXT_KEYS, non_empty_string) {
            Some(text) => text,
            // A hit without a text field is shown whole: a string as it is, and the rest as JSON.
            None => non_empty_string(self.json).unwrap_or_else(|| self.json.to_string()),
        };

        let line_field = self.field(pointers.line.as_deref(), USUAL_LINE_KEYS, LineRange::parse);
        let end_line_field = self.field(
            pointers.end_line.as_deref(),
            USUAL_END_LINE_KEYS,
            LineRange::parse,
        );
        // The host counts lines from 1.
        let line_offset: u32 = if pointers.zero_based { 1 } else { 0 };

        let mut line = None;
        let mut end_line = None;
        if let Some(range) = line_field {
            line = range.first.checked_add(line_offset);
            end_line = range.last.and_then(|last| last.checked_add(line_offset));
        }
        // A separate field for the end line overrides the end of a range. Such a field holds a
        // single number, which `LineRange` keeps in `first`.
        if let Some(range) = end_line_field
            && let Some(number) = range.first.checked_add(line_offset)
        {
            end_line = Some(number);
        }

        let hit = Hit {
            path,
            line,
            score,
            text,
        };
        ParsedHit { hit, end_line }
    }

    /// Looks for a field in the hit's JSON and then in its ancestors, and returns the first value
    /// that `parse` accepts. The `usual_keys` are tried only if the recipe gives no `pointer`.
    fn field<T>(
        &self,
        pointer: Option<&str>,
        usual_keys: &[&str],
        parse: fn(&Value) -> Option<T>,
    ) -> Option<T> {
        let innermost_first = std::iter::once(self.json).chain(self.ancestors.iter().copied());
        for json in innermost_first {
            let value = match pointer {
                Some(pointer) => json.pointer(pointer).and_then(parse),
                None => first_field(json, usual_keys, parse),
            };
            if value.is_some() {
                return value;
            }
        }
        None
    }
}

/// A line number or a range of lines, as the server counts them.
struct LineRange {
    first: u32,
    /// `None` if the server gave a single number.
    last: Option<u32>,
}

impl LineRange {
    /// Parses a value such as `12`, `"L12"`, `"12-30"` or `[12, 30]`. Returns `None` for any other
    /// text, even if it has digits.
    fn parse(value: &Value) -> Option<Self> {
        let text = match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        match text.split_once(['-', ',']) {
            Some((first, last)) => Some(Self {
                first: parse_line_number(first)?,
                last: Some(parse_line_number(last)?),
            }),
            None => Some(Self {
                first: parse_line_number(&text)?,
                last: None,
            }),
        }
    }
}

fn parse_line_number(text: &str) -> Option<u32> {
    text.trim_matches(['[', ']', 'L', ' ']).parse().ok()
}
