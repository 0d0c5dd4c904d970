//! Blanks (overwrites with spaces) the bodies of functions, so that a parse error cannot spread
//! from a body.

use super::SimplifiedSource;
use super::statements::simplify_statements;
use super::tokens::{MAX_SEARCHED_TOKENS, Token};
use super::words::TYPE_KEYWORDS;

/// A local type inside more bodies than this is left as it is, which limits the recursion.
const MAX_BODY_DEPTH: usize = 3;

/// Returns whether braces with this `content` after `head` hold a value, as in `int size{2}`.
pub fn is_braced_initializer(head: &[&Token], content: &[&Token]) -> bool {
    let has_type_and_name = matches!(head, [.., _, name] if name.is_word());
    has_type_and_name
        && !head
            .iter()
            .any(|token| token.is_any(&TYPE_KEYWORDS) || token.is("namespace"))
        && content.len() <= MAX_SEARCHED_TOKENS
        && !content.iter().any(|token| token.is(";"))
}

/// Returns whether a `{` after `head`, the start of a statement, opens a function's body or a
/// value.
pub fn is_function_or_value_head(head: &[&Token]) -> bool {
    if head.last().is_some_and(|last| last.is("=")) {
        return true;
    }
    let Some(last_parenthesis) = head.iter().rposition(|token| token.is(")")) else {
        return false;
    };
    let after_parenthesis = &head[last_parenthesis + 1..];
    // As in `int f() {`.
    if after_parenthesis.is_empty() {
        return true;
    }

    // A head such as `int f() const {` is a function's too, with two exceptions. The first is as in
    // `MACRO(a) struct point {`.
    let starts_other_block = after_parenthesis
        .iter()
        .any(|token| token.is_any(&TYPE_KEYWORDS) || token.is_any(&["namespace", "extern"]));
    // The second is as in `class Handler : Base<void(int)> {`, where `window[1]` is the name.
    let is_class_head = head
        .windows(3)
        .any(|window| window[0].is_any(&TYPE_KEYWORDS) && window[2].is_any(&[":", "<", "final"]));
    !starts_other_block && !is_class_head
}

/// Blanks the tokens between a body's braces, except for the statements that define a type, since
/// a local type is a symbol too.
pub fn blank_body(body: &[&Token], source: &mut SimplifiedSource) {
    let mut remaining = body;
    while let Some(start) = remaining.windows(3).position(starts_type_definition) {
        let Some(length) = statement_length(&remaining[start..]) else {
            break;
        };
        source.blank(&remaining[..start]);
        if source.body_depth < MAX_BODY_DEPTH {
            source.body_depth += 1;
            simplify_statements(&remaining[start..start + length], source);
            source.body_depth -= 1;
        }
        remaining = &remaining[start + length..];
    }
    source.blank(remaining);
}

/// Returns whether three tokens start like `typedef …`, `using Name =` or `struct Name {`.
fn starts_type_definition(window: &[&Token]) -> bool {
    match window[0].text {
        b"typedef" => true,
        b"enum" if window[1].is_any(&["class", "struct"]) => true,
        b"using" => window[2].is("="),
        _ => {
            window[0].is_any(&TYPE_KEYWORDS)
                && window[1].is_word()
                && window[2].is_any(&["{", ":", "final"])
        }
    }
}

/// Returns how many tokens the first statement has, with its `;`. Returns `None` if the tokens, or
/// the block around the statement, end before that `;`.
fn statement_length(tokens: &[&Token]) -> Option<usize> {
    let mut brace_depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        match token.text {
            b"{" => brace_depth += 1,
            b"}" if brace_depth == 0 => return None,
            b"}" => brace_depth -= 1,
            b";" if brace_depth == 0 => return Some(position + 1),
            _ => {}
        }
    }
    None
}
