//! Finds the names, strings and comments in a template's expression.
//!
//! Tokens are enough for that. A grammar would need a parse for each expression, and would reject
//! forms such as `(row, index) of rows`.

use std::ops::Range;

use language_kit::Facts;

use super::add_error;
use crate::tokens::{self, Token, TokenKind};

const KEYWORDS: &str = "async await break case catch const continue delete do else false finally \
    for function if in instanceof let new null return switch this throw true try typeof undefined \
    var void while";
/// These are keywords only after an operand, and are names elsewhere.
const INFIX_KEYWORDS: &str = "as extends of satisfies then";

/// Records the facts of an expression whose end is known.
pub fn scan_range(text: &[u8], facts: &mut Facts, range: Range<usize>) {
    let text = &text[..range.end];
    if scan(text, facts, range.start) != Some(range.end) {
        add_error(facts, range);
    }
}

/// Records the facts of the expression at `start`, which ends with the text or before a closing
/// bracket. Returns that end, or `None` if a bracket or a string in the expression is not closed.
pub fn scan(text: &[u8], facts: &mut Facts, start: usize) -> Option<usize> {
    // A backtick stands for the `${` of a template string.
    let mut open_brackets = Vec::new();
    let mut previous = Token::default();
    let mut expects_operand = true;
    let mut offset = start;
    loop {
        let mut token = tokens::token_at(text, offset);
        if token.is("/") && expects_operand {
            token = tokens::regular_expression_at(text, token.start);
        }
        offset = token.end;

        let mut starts_template_text = false;
        match (token.kind, token.text) {
            (TokenKind::Comment, _) => {
                facts.regions.comments.push(token.range());
                continue;
            }
            (TokenKind::Boundary, _) | (_, b")" | b"]" | b"}") if open_brackets.is_empty() => {
                return Some(token.start);
            }
            (TokenKind::Boundary | TokenKind::UnclosedString, _) => return None,
            (TokenKind::String, _) => facts.regions.strings.push(token.range_without_quotes()),
            (TokenKind::Word, _) if is_name(text, previous, token) => {
                facts.uses.push(token.range());
            }
            (_, b"(" | b"[" | b"{") => open_brackets.push(token.text[0]),
            (_, b")" | b"]" | b"}") => starts_template_text = open_brackets.pop() == Some(b'`'),
            (_, b"`") => starts_template_text = true,
            _ => {}
        }

        // A `!` is before an operand or after one, and does not change what comes next.
        if !token.is("!") {
            expects_operand = token.precedes_operand() && !previous.is_one_of(". ?.");
        }
        previous = token;
        if starts_template_text {
            let part = tokens::template_text_at(text, offset);
            if part.range.end == text.len() {
                return None;
            }
            facts.regions.strings.push(part.range);
            offset = part.next_offset;
            expects_operand = part.opens_substitution;
            if part.opens_substitution {
                open_brackets.push(b'`');
                previous = Token::default();
            }
        }
    }
}

fn is_name(text: &[u8], previous: Token, word: Token) -> bool {
    if previous.is_one_of(". ?.") {
        return true;
    }
    if word.is_one_of(INFIX_KEYWORDS) {
        return previous.precedes_operand();
    }
    if word.is_one_of(KEYWORDS) {
        let is_key = previous.is_one_of("{ ,") && tokens::code_token_at(text, word.end).is(":");
        return is_key;
    }
    true
}
