//! The hover request: the signature and doc comment of the name under the pointer.

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::navigation;
use super::request::{self, Cursor, RequestContext};
use crate::gap::FileGap;
use crate::sandbox::ToolHit;

const MAX_DEFINITIONS: usize = 3;

/// What may start a line of a doc comment. A marker comes before any that is a prefix of it.
const OPENING_MARKERS: [&str; 13] = [
    "/**", "/*!", "/*", "///", "//!", "//", "*", "##", "#", "---", "--", "\"\"\"", "'''",
];
const CLOSING_MARKERS: [&str; 3] = ["*/", "\"\"\"", "'''"];

/// A part of a hover.
struct Block {
    /// The name by which an editor chooses how to highlight the text.
    language: String,
    text: String,
}

impl Block {
    fn plain(text: String) -> Self {
        Self {
            language: "text".into(),
            text,
        }
    }

    /// Even a doc comment goes into a code block. As Markdown, it could make the editor fetch an image.
    fn to_markdown(&self) -> String {
        let backtick_runs = self.text.split(|character| character != '`');
        let longest_run = backtick_runs.map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest_run.max(2) + 1);
        format!("{fence}{}\n{}\n{fence}", self.language, self.text)
    }
}

pub fn hover(context: &mut RequestContext, params: Value) -> Result<Value> {
    let cursor: Cursor = request::parse_params(&params)?;
    let answer = match context.ask_at_cursor(navigation::DEFINITION, &cursor) {
        Ok(answer) => answer,
        Err(failure) => {
            context.show_failure_once(&failure);
            return Ok(Value::Null);
        }
    };

    let mut blocks = Vec::new();
    for hit in answer.hits.iter().take(MAX_DEFINITIONS) {
        blocks.extend(describe_definition(hit));
    }
    if answer.hits.len() > MAX_DEFINITIONS {
        let more_count = answer.hits.len() - MAX_DEFINITIONS;
        blocks.push(Block::plain(format!("and {more_count} more")));
    }
    // Some editors ask whenever the pointer rests, so the gaps go here and not into a message.
    for gap in &answer.gaps {
        // Prose defines nothing, and a hover on each of its words would only say so.
        if FileGap::from_name(gap.kind) != FileGap::Prose {
            blocks.push(Block::plain(gap.to_string()));
        }
    }
    if blocks.is_empty() {
        return Ok(Value::Null);
    }

    let contents = if context.client.takes_markdown {
        let parts: Vec<String> = blocks.iter().map(Block::to_markdown).collect();
        json!({"kind": "markdown", "value": parts.join("\n")})
    } else {
        let parts: Vec<String> = blocks.into_iter().map(|block| block.text).collect();
        json!({"kind": "plaintext", "value": parts.join("\n\n")})
    };
    Ok(json!({"contents": contents}))
}

fn describe_definition(hit: &ToolHit) -> [Block; 2] {
    let mut signature = hit.text_field("signature");
    // A local variable has no signature, but only its line of code.
    if signature.is_empty() {
        signature = hit.text_field("code");
    }
    let extension = Utf8Path::new(&hit.path).extension().unwrap_or_default();
    let code = Block {
        language: extension.replace(|character: char| !character.is_ascii_alphanumeric(), ""),
        text: signature.into(),
    };

    let mut details = without_comment_markers(hit.text_field("doc"));
    if !details.is_empty() {
        details += "\n\n";
    }
    details += &format!("{}:{}", hit.path, hit.line);
    let container = hit.text_field("container");
    if !container.is_empty() {
        details += &format!(", in {container}");
    }
    if request::is_match_by_name(hit) {
        details += ", matched only by name";
    }
    [code, Block::plain(details)]
}

/// Keeps the indentation that a line has beyond that of the comment's first line.
fn without_comment_markers(comment: &str) -> String {
    let indentation = &comment[..comment.len() - comment.trim_start().len()];
    let is_docstring = comment.trim_start().starts_with(['"', '\'']);

    let mut lines = Vec::new();
    for line in comment.lines() {
        let mut line = line.strip_prefix(indentation).unwrap_or(line).trim_end();
        for marker in CLOSING_MARKERS {
            line = line.strip_suffix(marker).unwrap_or(line);
        }
        // In a docstring, a `*` or `#` after the first line is a part of the text.
        if lines.is_empty() || !is_docstring {
            line = without_opening_marker(line);
        }
        lines.push(line.trim_end());
    }
    lines.join("\n").trim().to_owned()
}

fn without_opening_marker(line: &str) -> &str {
    for marker in OPENING_MARKERS {
        if let Some(rest) = line.trim_start().strip_prefix(marker) {
            return rest.strip_prefix(' ').unwrap_or(rest);
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doc_comment_loses_its_markers() {
        for comment in [
            "    /// Adds.\n    ///\n    ///   * one",
            "  /**\n   * Adds.\n   *\n   *   * one\n   */",
            "# Adds.\n#\n#   * one",
            "    \"\"\"Adds.\n\n      * one\n    \"\"\"",
        ] {
            assert_eq!(without_comment_markers(comment), "Adds.\n\n  * one");
        }
    }

    #[test]
    fn no_text_ends_its_code_block() {
        let block = Block::plain("```\n![](picture)".into());
        assert_eq!(block.to_markdown(), "````text\n```\n![](picture)\n````");
    }
}
