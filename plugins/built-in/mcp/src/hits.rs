//! Reads hits from a reply in JSON, by the recipe's pointers or by the names that servers usually give them.

use serde_json::Value;

use crate::Reply;
use crate::recipe::HitPointers;
use crate::records::{first, list, text};
use crate::search::Hit;

const USUAL_LISTS: [&str; 4] = ["/results", "/hits", "/matches", ""];
const USUAL_PATHS: [&str; 4] = ["file", "file_path", "filePath", "path"];
const USUAL_LINES: [&str; 4] = ["line", "line_start", "start_line", "startLine"];
const USUAL_END_LINES: [&str; 3] = ["line_end", "end_line", "endLine"];
const USUAL_TEXTS: [&str; 4] = ["text", "content", "signature", "name"];

/// One item of the list, after the items that `*` led through to reach it.
type Nesting<'a> = Vec<&'a Value>;

/// Each hit with its last line. Unless the recipe names the list, a reply without one becomes one hit, shown as it is.
pub fn read(reply: &Reply, pointers: &HitPointers) -> Result<Vec<(Hit, Option<u32>)>, String> {
    let whole_text = Value::from(reply.text.trim());
    let records = match &pointers.list {
        // A list that is not there must not pass for an empty one.
        Some(list) => reply.documents.iter().find_map(|json| items(json, list)).ok_or_else(|| {
            format!("the reply has no list at \"{list}\", where the recipe's hits.list says; it was: {}", reply.text)
        })?,
        None => match list(reply, &USUAL_LISTS) {
            Some(records) => records.iter().map(|record| vec![record]).collect(),
            None => Vec::from_iter((whole_text != "").then(|| vec![&whole_text])),
        },
    };
    let hits = Vec::from_iter(records.iter().map(|nesting| hit(nesting, pointers)));
    // A hit without a path is in every folder and passes every glob, so a wrong pointer must not go unnoticed.
    match pointers
        .path
        .as_ref()
        .zip(records.first())
        .filter(|_| hits.iter().all(|(hit, _)| hit.path.is_none()))
    {
        Some((path, first)) => Err(format!(
            "no hit has a path at \"{path}\", where the recipe's hits.path says; one was: {}",
            first[0]
        )),
        None => Ok(hits),
    }
}

/// None unless the pointer leads to a list, or to the null that some languages write for an empty one.
fn items<'a>(json: &'a Value, pointer: &str) -> Option<Vec<Nesting<'a>>> {
    let (outer, inner) = pointer.split_once("/*").unwrap_or((pointer, ""));
    let list = match json.pointer(outer)? {
        Value::Null => return Some(Vec::new()),
        other => other.as_array()?,
    };
    let within = |item: &'a Value| match inner {
        "" => Some(vec![vec![item]]),
        _ => Some(
            items(item, inner)?
                .into_iter()
                .map(|nesting| [vec![item], nesting].concat())
                .collect(),
        ),
    };
    // Some servers leave out a list that is empty.
    let found = Vec::from_iter(list.iter().filter_map(within));
    (!found.is_empty() || list.is_empty()).then(|| found.concat())
}

fn hit(nesting: &Nesting, pointers: &HitPointers) -> (Hit, Option<u32>) {
    let record = nesting[nesting.len() - 1];
    let lines = |pointer, usual| {
        let (first, last) = field(nesting, pointer, usual, line_range)?;
        Some([Some(first), last].map(|line| line?.checked_add(pointers.zero_based.into())))
    };
    let [line, end_of_range] = lines(&pointers.line, &USUAL_LINES).unwrap_or_default();
    let [end_line, _] = lines(&pointers.end_line, &USUAL_END_LINES).unwrap_or_default();
    let hit = Hit {
        path: field(nesting, &pointers.path, &USUAL_PATHS, text),
        line,
        score: field(nesting, &pointers.score, &["score"], Value::as_f64),
        text: field(nesting, &pointers.text, &USUAL_TEXTS, text)
            .or(text(record))
            .unwrap_or(record.to_string()),
    };
    (hit, end_line.or(end_of_range))
}

fn field<T>(
    nesting: &Nesting,
    pointer: &Option<String>,
    usual: &[&str],
    read: fn(&Value) -> Option<T>,
) -> Option<T> {
    nesting.iter().rev().find_map(|record| match pointer {
        Some(pointer) => read(record.pointer(pointer)?),
        None => first(record, usual, read),
    })
}

/// The first line, and the last if the value is a range. Other text is no line number, whatever digits it has.
fn line_range(value: &Value) -> Option<(u32, Option<u32>)> {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let number = |part: &str| part.trim_matches(['[', ']', 'L', ' ']).parse().ok();
    match text.split_once(['-', ',']) {
        Some((first, last)) => Some((number(first)?, Some(number(last)?))),
        None => Some((number(&text)?, None)),
    }
}
