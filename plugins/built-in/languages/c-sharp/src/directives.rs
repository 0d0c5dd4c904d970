//! Finds the `#if`s of a file, and their branches.

use std::ops::Range;

use language_kit::text::{self, BYTE_ORDER_MARK};
use memchr::memmem;

/// The fewest quotes that open a raw string.
const MIN_RAW_STRING_QUOTES: usize = 3;

/// All the `#if`s of a file.
#[derive(Default)]
pub struct Conditionals {
    /// In the order of the file, so a branch comes before the branches that are nested in it.
    pub branches: Vec<Branch>,
    /// Each `#if`, `#elif`, `#else` and `#endif`.
    pub directives: Vec<Directive>,
}

pub struct Directive {
    /// The whole line, with its line break.
    pub line: Range<usize>,
    /// The text between the keyword and any comment.
    pub condition: Range<usize>,
    pub comment: Option<Range<usize>>,
    /// The branch that the lines after the directive are directly in.
    pub following_branch: Option<usize>,
}

/// The code from an `#if`, `#elif` or `#else` to the next directive of the same `#if`. A branch is
/// referred to by its position in `Conditionals::branches`.
pub struct Branch {
    pub code: Range<usize>,
    /// `None` for an `#else`.
    pub condition: Option<Condition>,
    /// The first branch of the same `#if`.
    pub first_branch: usize,
    /// The branch that the whole `#if` is in.
    pub parent: Option<usize>,
}

/// A condition in a form that shows that `!(A || B)` is the opposite of `A || B`.
pub struct Condition {
    /// Without whitespace, and without a `!` or parentheses that apply to all of it.
    pub expression: Vec<u8>,
    /// The value of `expression` for which the branch is compiled.
    pub required_value: bool,
}

/// Returns the file's `#if`s. Returns `None` if it has none, or if its directives do not pair up.
pub fn find_conditionals(text: &[u8]) -> Option<Conditionals> {
    memmem::find(text, b"endif")?;

    let mut found = Conditionals::default();
    let mut current_branch: Option<usize> = None;
    for line in directive_lines(text) {
        let (keyword, mut directive) = split_directive(text, line.clone());
        let mut first_branch = found.branches.len();
        match keyword {
            b"if" => {}
            b"elif" | b"else" | b"endif" => {
                let ended_branch = &mut found.branches[current_branch?];
                ended_branch.code.end = line.start;
                first_branch = ended_branch.first_branch;
                current_branch = ended_branch.parent;
            }
            _ => continue,
        }

        if keyword != b"endif" {
            let mut condition = None;
            if keyword != b"else" {
                condition = Some(parse_condition(&text[directive.condition.clone()]));
            }
            found.branches.push(Branch {
                code: line.end..line.end,
                condition,
                first_branch,
                parent: current_branch,
            });
            current_branch = Some(found.branches.len() - 1);
        }
        directive.following_branch = current_branch;
        found.directives.push(directive);
    }

    if current_branch.is_some() || found.branches.is_empty() {
        return None;
    }
    Some(found)
}

/// Returns the keyword of a line that starts with `#`, and the line's other parts.
fn split_directive(text: &[u8], line: Range<usize>) -> (&[u8], Directive) {
    let after_hash = text[line.start + 1..line.end].trim_ascii_start();
    let keyword = text::leading_identifier(after_hash).unwrap_or_default();
    let keyword_end = line.end - after_hash.len() + keyword.len();

    let mut condition = keyword_end..line.end;
    let mut comment = None;
    if let Some(condition_length) = memmem::find(&text[condition.clone()], b"//") {
        condition.end = keyword_end + condition_length;
        comment = Some(condition.end..line.end);
    }
    let directive = Directive {
        line,
        condition,
        comment,
        following_branch: None,
    };
    (keyword, directive)
}

fn parse_condition(text: &[u8]) -> Condition {
    let mut without_whitespace = text.to_vec();
    without_whitespace.retain(|byte| !byte.is_ascii_whitespace());

    let mut expression = without_whitespace.as_slice();
    let mut required_value = true;
    if let [b'!', operand @ ..] = expression
        && (text::leading_identifier(operand) == Some(operand) || is_in_parentheses(operand))
    {
        expression = operand;
        required_value = false;
    }
    if is_in_parentheses(expression) {
        expression = &expression[1..expression.len() - 1];
    }
    Condition {
        expression: expression.to_vec(),
        required_value,
    }
}

/// Returns whether the expression is in parentheses, and has no others.
fn is_in_parentheses(expression: &[u8]) -> bool {
    matches!(expression, [b'(', inside @ .., b')'] if !inside.contains(&b'('))
}

/// Returns the lines that start with `#` outside strings and comments. Each range goes from the `#`
/// to the start of the next line.
fn directive_lines(text: &[u8]) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut remaining = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    while !remaining.is_empty() {
        let offset = text.len() - remaining.len();
        let length = match remaining {
            [b'#', ..] if text::starts_line(text, offset) => {
                let length = length_through(remaining, 0, b"\n");
                lines.push(offset..offset + length);
                length
            }
            [b'/', b'/', ..] => length_through(remaining, 0, b"\n"),
            [b'/', b'*', ..] => length_through(remaining, "/*".len(), b"*/"),
            [b'@', b'"', ..] => verbatim_string_length(remaining, "@\"".len()),
            [b'@', b'$', b'"', ..] => verbatim_string_length(remaining, "@$\"".len()),
            [b'"' | b'\'', ..] => quoted_length(remaining),
            _ => 1,
        };
        remaining = &remaining[length..];
    }
    lines
}

/// Returns the offset after the first `terminator` from `start` on, or else the end of `text`.
fn length_through(text: &[u8], start: usize, terminator: &[u8]) -> usize {
    match memmem::find(&text[start..], terminator) {
        Some(distance) => start + distance + terminator.len(),
        None => text.len(),
    }
}

/// Returns the length of the `@"…"` that `text` starts with. In such a string, `""` is a quote.
fn verbatim_string_length(text: &[u8], opening_length: usize) -> usize {
    let mut length = length_through(text, opening_length, b"\"");
    while text.get(length) == Some(&b'"') {
        length = length_through(text, length + 1, b"\"");
    }
    length
}

/// Returns the length of the string, raw string or character that `text` starts with. Only a raw
/// string can go on after its first line.
fn quoted_length(text: &[u8]) -> usize {
    let quote_count = text.iter().take_while(|byte| **byte == b'"').count();
    if quote_count >= MIN_RAW_STRING_QUOTES {
        return length_through(text, quote_count, &text[..quote_count]);
    }

    let mut offset = 1;
    while let Some(&byte) = text.get(offset) {
        if byte == text[0] || byte == b'\n' {
            return offset + 1;
        }
        offset += if byte == b'\\' { 2 } else { 1 };
    }
    text.len()
}
