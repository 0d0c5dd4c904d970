//! Reads meaning from replies written for people. Every match ignores case.

const DENIALS: [&str; 7] = [
    "not indexed",
    "not yet indexed",
    "not been indexed",
    "never indexed",
    "n't indexed",
    "no index",
    "unindexed",
];

/// How servers say that they have no such tool.
const NO_SUCH_TOOL: [&str; 5] = [
    "unknown tool",
    "tool {} not found",
    "tool not found",
    "no such tool",
    "-32601",
];

pub fn says_no_such_tool(text: &str, tool: &str) -> bool {
    NO_SUCH_TOOL
        .iter()
        .any(|words| has(text, &words.replace("{}", tool)))
}

/// Whether a reply that lists nothing also says that there is nothing, or is a bare heading.
pub fn says_none(text: &str) -> bool {
    let text = text.trim();
    text.is_empty()
        || text.ends_with(':')
        || ["no", "none", "not", "nothing", "empty", "0"]
            .iter()
            .any(|word| has_word(text, word))
}

pub fn without_path(text: &str, project_path: Option<&str>) -> String {
    project_path.map_or_else(|| text.to_owned(), |path| text.replace(path, " "))
}

pub fn has(text: &str, marker: &str) -> bool {
    !marker.is_empty() && text.to_lowercase().contains(&marker.to_lowercase())
}

pub fn has_any(text: &str, markers: &[String]) -> bool {
    markers.iter().any(|marker| has(text, marker))
}

/// Like `has`, but "locked by" is not found in "blocked by".
pub fn has_word(text: &str, marker: &str) -> bool {
    let (text, marker) = (text.to_lowercase(), marker.to_lowercase());
    let joined = |left: &str, right: &str| left.ends_with(is_word) && right.starts_with(is_word);
    !marker.is_empty()
        && text.match_indices(&marker).any(|(at, _)| {
            !joined(&text[..at], &marker) && !joined(&marker, &text[at + marker.len()..])
        })
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether `word` appears as a label with a negative value, as in `"indexed": false`.
fn denies(text: &str, word: &str) -> bool {
    let text = text.replace(['"', '*'], "").replace(": ", ":");
    ["false", "no", "null"]
        .iter()
        .any(|no| has_word(&text, &format!("{word}:{no}")))
}

pub fn affirms(text: &str, word: &str) -> bool {
    has_word(text, word) && !denies(text, word)
}

pub fn looks_indexed(text: &str) -> bool {
    let is_denied = denies(text, "indexed") || DENIALS.iter().any(|denial| has(text, denial));
    (has(text, "indexed") || has(text, "chunks")) && !is_denied
}

/// Whether the text is a short notice that says "started", and has no word such as "done".
pub fn only_says_started(text: &str) -> bool {
    let is_over = ["complete", "done", "finished", "indexed", "updated"]
        .iter()
        .any(|word| has(text, word));
    has_word(text, "started")
        && text.split_whitespace().count() <= 8
        && !text.starts_with('{')
        && !is_over
}

/// The line of `text` that best says what happened. `prose` is the same text without the project's
/// path, and is what the lines are judged by.
pub fn summary_line<'a>(text: &'a str, prose: &str) -> &'a str {
    let mut lines = text
        .lines()
        .map(str::trim)
        .zip(prose.lines())
        .filter(|(line, _)| !line.is_empty());
    let telling = lines.clone().find(|(_, line)| {
        ["complete", "updated", "indexed"]
            .iter()
            .any(|word| has(line, word))
            || line
                .match_indices([':', '='])
                .any(|(at, _)| number_after_label(&line[at..]).is_some())
    });
    telling.or(lines.next()).map_or("done", |(line, _)| line)
}

/// The number after the first of these labels that has one, as in `Files: 1,240`.
pub fn counter(text: &str, labels: &[&str]) -> Option<u64> {
    let text = text.to_lowercase();
    labels.iter().find_map(|label| {
        let label = label.to_lowercase();
        text.match_indices(&label)
            .find_map(|(at, _)| number_after_label(&text[at + label.len()..]))
    })
}

fn number_after_label(rest: &str) -> Option<u64> {
    let value = rest
        .trim_start_matches([' ', '"'])
        .strip_prefix([':', '='])?
        .trim_start_matches([' ', '*']);
    let end = value
        .find(|c: char| !c.is_ascii_digit() && c != ',')
        .unwrap_or(value.len());
    let mut groups = value[..end].split(',');
    let first = groups.next()?.to_owned();
    let digits = groups
        .take_while(|group| group.len() == 3)
        .fold(first, |digits, group| digits + group);
    digits.parse().ok()
}
