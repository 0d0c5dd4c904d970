//! Formats the answer of a provider's tool as an MCP reply of limited size.

use std::collections::HashMap;
use std::io::Write;

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::NOTES_KEY;
use crate::checkout::names;
use crate::log;
use crate::sandbox::{Tool, ToolAnswer, ToolHit};
use crate::serve::excerpt::{Excerpt, append_notes};

/// How a reply gives the paths of its hits.
#[derive(Clone, Copy)]
pub enum PathLayout {
    /// Each hit starts with its path.
    OnEachHit,
    /// A heading such as `#1 src/cart.py` stands above the hits of a file. Further down, `#1` stands for
    /// the same file.
    Headings,
}

/// As much of an answer as fits in a reply.
struct FittedAnswer {
    excerpt: Excerpt,
    /// How many parts of the answer are missing from `excerpt` or incomplete there. The parts are
    /// the texts, then the JSON value, and then the hits (the results that have a path and a line).
    omitted_parts: usize,
}

impl FittedAnswer {
    fn new(answer: &ToolAnswer, layout: PathLayout) -> Self {
        let mut parts = answer.texts.clone();
        if let Some(value) = &answer.json {
            parts.push(value.to_string());
        }
        match layout {
            PathLayout::OnEachHit => parts.extend(answer.hits.iter().map(format_with_path)),
            PathLayout::Headings => parts.extend(format_with_headings(&answer.hits)),
        }

        // The excerpt is limited only in bytes, and not in lines.
        let max_lines = usize::MAX;
        let mut excerpt = Excerpt::new(max_lines);
        let mut omitted_parts = parts.len();
        for part in parts {
            let line = part + "\n";
            let is_full = excerpt.write_all(line.as_bytes()).is_err();
            if is_full {
                break;
            }
            omitted_parts -= 1;
        }
        Self {
            excerpt,
            omitted_parts,
        }
    }
}

fn format_with_path(hit: &ToolHit) -> String {
    if hit.path.ends_with('/') {
        return format!("{}  {}", names::quote(&hit.path), hit.text);
    }
    format!("{}:{}:{}", names::quote(&hit.path), hit.line, hit.text)
}

/// Returns one text for each hit, which includes the heading above that hit, if it has one.
fn format_with_headings(hits: &[ToolHit]) -> Vec<String> {
    let mut texts = Vec::new();
    let mut numbers_by_path: HashMap<&str, usize> = HashMap::new();
    let mut previous_path = None;
    for hit in hits {
        let mut heading = String::new();
        if previous_path != Some(&hit.path) {
            if let Some(number) = numbers_by_path.get(hit.path.as_str()) {
                heading = format!("#{number}\n");
            } else {
                let number = numbers_by_path.len() + 1;
                numbers_by_path.insert(&hit.path, number);
                heading = format!("#{number} {}\n", names::quote(&hit.path));
            }
        }
        previous_path = Some(&hit.path);
        texts.push(format!("{heading}{}:{}", hit.line, hit.text));
    }
    texts
}

/// Returns how many of the answer's hits fit in a reply in full.
pub fn count_fitting_hits(answer: &ToolAnswer, layout: PathLayout) -> usize {
    // The hits are the last parts, so they are the first to be omitted.
    let omitted_parts = FittedAnswer::new(answer, layout).omitted_parts;
    answer.hits.len().saturating_sub(omitted_parts)
}

/// Returns the reply to a call that timed out while the index was being built. `failure` is the
/// `StillIndexing` error, whose text describes the progress so far.
pub fn still_indexing_reply(failure: &anyhow::Error) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(still_indexing_text(failure))])
}

pub fn still_indexing_text(failure: &anyhow::Error) -> String {
    let progress = log::clean(&failure.to_string());
    format!(
        "No answer yet: {progress}. Ask again later. \
         Meanwhile `search` and `find` work, and are up to date."
    )
}

/// Returns the reply that carries a tool's answer. The reply is marked as an error if the tool has
/// an output schema, but the answer's structured content is missing or the answer does not fit.
pub fn answer_reply(answer: ToolAnswer, tool: &Tool, layout: PathLayout) -> CallToolResult {
    let fitted = FittedAnswer::new(&answer, layout);
    let content = vec![ContentBlock::text(format_text(&answer, &fitted, tool))];

    let has_output_schema = tool
        .backend_details
        .as_ref()
        .is_some_and(|backend_details| backend_details.output_schema.is_some());
    if !has_output_schema {
        return CallToolResult::success(content);
    }

    // If the structured content is missing or too large, only the text is sent. It is marked as an
    // error, since a client that was given an output schema rejects a success with only text.
    match answer.structured {
        Some(structured) if fitted.omitted_parts == 0 => {
            let mut result = CallToolResult::success(content);
            result.structured_content = Some(add_notes_to_json(structured, &answer.notes));
            result
        }
        _ => CallToolResult::error(content),
    }
}

/// Adds the notes under `NOTES_KEY`, after wrapping `value` in an object if it is not one. Without
/// notes, returns `value` unchanged.
fn add_notes_to_json(value: Value, notes: &[String]) -> Value {
    if notes.is_empty() {
        return value;
    }

    let mut object = if value.is_object() {
        value
    } else {
        json!({"result": value})
    };
    let cleaned_notes: Vec<String> = notes.iter().map(|note| log::clean(note)).collect();
    object[NOTES_KEY] = Value::from(cleaned_notes);
    object
}

/// Returns the text of a reply: the results that fit, or a sentence if the answer is empty,
/// followed by the notes.
fn format_text(answer: &ToolAnswer, fitted: &FittedAnswer, tool: &Tool) -> String {
    let covers_whole_project = answer.gaps.is_empty();
    let results = if !answer.is_empty() {
        fitted.excerpt.text()
    } else if !covers_whole_project {
        "Nothing found in what was examined, but there may be more:".into()
    } else if tool.is_read_only {
        "Nothing found".into()
    } else {
        "Done".into()
    };

    let mut notes = answer.notes.clone();
    if let Some(note) = more_results_note(answer, fitted.omitted_parts) {
        notes.push(note);
    }
    append_notes(results, &notes)
}

/// Returns a note on how to get the results that the reply lacks, or `None` if it lacks none.
fn more_results_note(answer: &ToolAnswer, omitted_parts: usize) -> Option<String> {
    if omitted_parts == 0 {
        // The whole answer fits, but the tool itself may have held back some results.
        return answer.describe_truncation(|cursor| {
            let quoted_cursor = Value::from(cursor);
            format!("pass cursor {quoted_cursor}")
        });
    }

    // A truncated reply does not offer the tool's cursor, which would skip the omitted hits.
    let hit_count = answer.hits.len();
    // The hits are the last parts, so they are the first to be omitted.
    let shown = hit_count.saturating_sub(omitted_parts);
    if shown == 0 {
        return Some(
            "The reply was cut here, for its size; ask for less, or read the file itself".into(),
        );
    }

    let total = answer.total.unwrap_or(hit_count as u64);
    Some(format!(
        "The reply was cut here, for its size, after {shown} whole results of {total}; \
         ask for fewer at a time"
    ))
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;
    use crate::sandbox::ExposedTool;

    fn hit(line: u32, text: &str) -> ToolHit {
        ToolHit {
            path: "a.py".into(),
            line,
            end_line: line,
            text: text.into(),
            fields: Default::default(),
        }
    }

    fn reply_as_json(answer: ToolAnswer, tool: &Tool) -> Value {
        serde_json::to_value(answer_reply(answer, tool, PathLayout::OnEachHit)).unwrap()
    }

    fn last_line(reply: &Value) -> &str {
        let text = reply["content"][0]["text"].as_str().unwrap();
        text.lines().last().unwrap()
    }

    #[test]
    fn a_reply_that_is_cut_says_so_and_offers_no_cursor() {
        let wide_text = "x".repeat(12_000);
        let answer = ToolAnswer {
            hits: vec![hit(1, &wide_text), hit(2, &wide_text), hit(3, &wide_text)],
            total: Some(7),
            cursor: Some("next".into()),
            ..ToolAnswer::default()
        };
        assert_eq!(count_fitting_hits(&answer, PathLayout::OnEachHit), 2);
        assert_snapshot!(last_line(&reply_as_json(answer, &Tool::default())), @"[The reply was cut here, for its size, after 2 whole results of 7; ask for fewer at a time]");

        let answer = ToolAnswer {
            hits: vec![hit(1, &wide_text.repeat(3))],
            ..ToolAnswer::default()
        };
        assert_eq!(count_fitting_hits(&answer, PathLayout::OnEachHit), 0);
        assert_snapshot!(last_line(&reply_as_json(answer, &Tool::default())), @"[The reply was cut here, for its size; ask for less, or read the file itself]");
    }

    #[test]
    fn a_tool_with_an_output_schema_succeeds_only_with_its_whole_structured_content() {
        let tool = Tool {
            backend_details: Some(ExposedTool {
                output_schema: Some(Default::default()),
                ..ExposedTool::default()
            }),
            ..Tool::default()
        };
        let answer = |text: &str, structured: Option<Value>| ToolAnswer {
            texts: vec![text.into()],
            notes: vec!["it is behind".into()],
            structured,
            ..ToolAnswer::default()
        };

        assert_snapshot!(reply_as_json(answer("[1]", Some(json!([1]))), &tool), @r#"{"resultType":"complete","content":[{"type":"text","text":"[1]\n[it is behind]"}],"structuredContent":{"result":[1],"indexWarnings":["it is behind"]},"isError":false}"#);
        assert_snapshot!(reply_as_json(answer("plain", None), &tool), @r#"{"resultType":"complete","content":[{"type":"text","text":"plain\n[it is behind]"}],"isError":true}"#);
        let too_large = answer(&"x".repeat(40_000), Some(json!({})));
        assert_eq!(reply_as_json(too_large, &tool)["isError"], true);
    }
}
