//! Heuristics that interpret replies which are written for people. Every match ignores case.

/// Phrases that mean that a project has no index.
const NOT_INDEXED_PHRASES: &[&str] = &[
    "not indexed",
    "not yet indexed",
    "not been indexed",
    "never indexed",
    "n't indexed", // As in "isn't indexed" and "wasn't indexed".
    "no index",
    "unindexed",
];
/// Words that mean that a list is empty.
const EMPTY_LIST_WORDS: &[&str] = &["no", "none", "not", "nothing", "empty", "0"];
/// Words that mean that the work has ended, even in a reply that also says "started".
const FINISHED_WORDS: &[&str] = &["complete", "done", "finished", "indexed", "updated"];
/// Words that make a line a good summary of a reply.
const SUMMARY_WORDS: &[&str] = &["complete", "updated", "indexed"];
/// A reply with more words is not just a notice that the work has started.
const MAX_START_NOTICE_WORDS: usize = 8;

/// Returns whether `text` contains `phrase`. An empty phrase is never found.
pub fn contains(text: &str, phrase: &str) -> bool {
    !phrase.is_empty() && text.to_lowercase().contains(&phrase.to_lowercase())
}

/// Returns whether `text` contains at least one of the `phrases`.
pub fn contains_any(text: &str, phrases: &[impl AsRef<str>]) -> bool {
    phrases.iter().any(|phrase| contains(text, phrase.as_ref()))
}

/// Returns whether `text` contains `phrase` as whole words, so that "locked by" is not found in
/// "blocked by". An empty phrase is never found.
pub fn contains_whole_words(text: &str, phrase: &str) -> bool {
    if phrase.is_empty() {
        return false;
    }

    let text = text.to_lowercase();
    let phrase = phrase.to_lowercase();
    for (start, _) in text.match_indices(&phrase) {
        let before = &text[..start];
        let after = &text[start + phrase.len()..];
        if !joins_into_one_word(before, &phrase) && !joins_into_one_word(&phrase, after) {
            return true;
        }
    }
    false
}

/// Returns whether the end of `left` and the start of `right` are parts of the same word, as "b"
/// and "locked by" are.
fn joins_into_one_word(left: &str, right: &str) -> bool {
    left.ends_with(is_word_char) && right.starts_with(is_word_char)
}

fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Replaces the project's path in `text` with a space, so that the path's words are not mistaken
/// for a phrase such as "in progress".
pub fn remove_project_path(text: &str, project_path: Option<&str>) -> String {
    match project_path {
        Some(path) => text.replace(path, " "),
        None => text.to_owned(),
    }
}

/// Returns whether an error's text says that the server does not have `tool`.
pub fn says_no_such_tool(text: &str, tool: &str) -> bool {
    let named_tool_not_found = format!("tool {tool} not found");
    let phrases = [
        "unknown tool",
        named_tool_not_found.as_str(),
        "tool not found",
        "no such tool",
        "-32601", // JSON-RPC's code for "method not found".
    ];
    contains_any(text, &phrases)
}

/// Returns whether a reply without list items means an empty list: the reply is blank, is only a
/// heading, or has a word such as "none".
pub fn says_list_is_empty(text: &str) -> bool {
    let text = text.trim();
    text.is_empty()
        || text.ends_with(':')
        || EMPTY_LIST_WORDS
            .iter()
            .any(|word| contains_whole_words(text, word))
}

/// Returns whether a status reply says that the project has an index: it mentions "indexed" or
/// "chunks", and does not deny that the project is indexed.
pub fn says_indexed(text: &str) -> bool {
    if has_negative_value(text, "indexed") || contains_any(text, NOT_INDEXED_PHRASES) {
        return false;
    }
    contains(text, "indexed") || contains(text, "chunks")
}

/// Returns whether a status reply says that the index is incomplete.
pub fn says_incomplete(text: &str) -> bool {
    contains_whole_words(text, "incomplete") && !has_negative_value(text, "incomplete")
}

/// Returns whether `label` appears with a negative value, as in `"indexed": false`.
fn has_negative_value(text: &str, label: &str) -> bool {
    // Remove JSON's quotes, Markdown's emphasis and the space after a colon.
    let compact_text = text.replace(['"', '*'], "").replace(": ", ":");
    ["false", "no", "null"]
        .iter()
        .any(|value| contains_whole_words(&compact_text, &format!("{label}:{value}")))
}

/// Returns whether the text is a short notice that says "started", and has no word such as "done".
pub fn is_start_notice(text: &str) -> bool {
    // JSON is left to `Reply::announces_background_work`, which reads its `status` field.
    let is_json = text.starts_with('{');
    contains_whole_words(text, "started")
        && text.split_whitespace().count() <= MAX_START_NOTICE_WORDS
        && !is_json
        && !contains_any(text, FINISHED_WORDS)
}

/// Returns the line of `text` that best says what happened: the first line that reports a result,
/// or else the first line that is not blank, or else "done".
///
/// Each line is judged by its copy in `text_without_path`, so that words in the project's path do
/// not count.
pub fn summary_line<'a>(text: &'a str, text_without_path: &str) -> &'a str {
    let mut first_line = None;
    for (line, line_without_path) in text.lines().zip(text_without_path.lines()) {
        let line = line.trim();
        if line.is_empty() {
            continue;
        }
        if contains_any(line_without_path, SUMMARY_WORDS) || has_labelled_number(line_without_path)
        {
            return line;
        }
        if first_line.is_none() {
            first_line = Some(line);
        }
    }
    first_line.unwrap_or("done")
}

/// Returns whether the line has a number after a colon or an equals sign.
fn has_labelled_number(line: &str) -> bool {
    line.match_indices([':', '='])
        .any(|(offset, _)| parse_number_after_label(&line[offset..]).is_some())
}

/// Returns the number after the first of the `labels` that has a number, as in `Files: 1,240`.
pub fn find_labelled_number(text: &str, labels: &[&str]) -> Option<u64> {
    let text = text.to_lowercase();
    for label in labels {
        let label = label.to_lowercase();
        for (start, _) in text.match_indices(&label) {
            let after_label = &text[start + label.len()..];
            if let Some(number) = parse_number_after_label(after_label) {
                return Some(number);
            }
        }
    }
    None
}

/// Returns the number at the start of the text that follows a label, such as `: 1,240`, `": 12` or
/// `=12`.
fn parse_number_after_label(after_label: &str) -> Option<u64> {
    let value = after_label
        .trim_start_matches([' ', '"'])
        .strip_prefix([':', '='])?
        .trim_start_matches([' ', '*']);
    let number_end = value
        .find(|character: char| !character.is_ascii_digit() && character != ',')
        .unwrap_or(value.len());

    // A comma is a thousands separator only if exactly three digits follow it: `1,240` is 1240,
    // but `12,5` is 12.
    let mut groups = value[..number_end].split(',');
    let mut digits = groups.next()?.to_owned();
    for group in groups {
        if group.len() != 3 {
            break;
        }
        digits.push_str(group);
    }
    digits.parse().ok()
}
