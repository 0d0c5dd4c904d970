//! Splits JavaScript into tokens, for the code that no grammar is shown.
//!
//! Whether `/` begins a regular expression, and whether `}` leads back into a template string,
//! depends on what came before. So the caller decides, and has functions here to skip those texts.

use std::ops::Range;

use language_kit::text::{BYTE_ORDER_MARK, is_identifier_byte};

/// The only punctuation marks that are a token of several bytes.
const LONG_MARKS: [&[u8]; 6] = [b"=>", b"...", b"?.", b"??", b"++", b"--"];
const KEYWORDS_BEFORE_OPERAND: &str =
    "await case default delete do else in instanceof of return throw typeof void yield";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TokenKind {
    /// A name or a keyword.
    Word,
    Number,
    /// With its quotes.
    String,
    /// A string that its line does not close.
    UnclosedString,
    Comment,
    Punctuation,
    /// Stands for the end of the text, and for its start.
    #[default]
    Boundary,
}

#[derive(Clone, Copy, Default)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a [u8],
    pub start: usize,
    pub end: usize,
}

impl Token<'_> {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// Returns the range between the quotes of a string, and the whole range of any other token.
    pub fn range_without_quotes(self) -> Range<usize> {
        if self.kind == TokenKind::String {
            return self.start + 1..self.end - 1;
        }
        self.range()
    }

    pub fn is(self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    /// Returns whether the token is in a list that is separated by spaces.
    pub fn is_one_of(self, list: &str) -> bool {
        list.split(' ').any(|text| self.is(text))
    }

    /// Returns whether a value comes next, rather than an operator.
    pub fn precedes_operand(self) -> bool {
        match self.kind {
            TokenKind::Word => self.is_one_of(KEYWORDS_BEFORE_OPERAND),
            TokenKind::Punctuation => !self.is_one_of(") ] } ` ++ --"),
            TokenKind::Boundary => true,
            _ => false,
        }
    }
}

/// Returns the first token at or after `offset`.
pub fn token_at(text: &[u8], offset: usize) -> Token<'_> {
    let mut rest = text[offset..].trim_ascii_start();
    if let Some(after_mark) = rest.strip_prefix(BYTE_ORDER_MARK) {
        rest = after_mark.trim_ascii_start();
    }
    let (kind, length) = match rest {
        [] => (TokenKind::Boundary, 0),
        [b'/', b'/', ..] => (TokenKind::Comment, line_length(rest)),
        [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
            Some(inside_length) => (TokenKind::Comment, inside_length + "/**/".len()),
            None => (TokenKind::Comment, rest.len()),
        },
        [b'"' | b'\'', ..] => measure_string(rest),
        [b'0'..=b'9', ..] => (TokenKind::Number, word_length(rest)),
        [first, ..] if is_identifier_byte(*first) => (TokenKind::Word, word_length(rest)),
        _ => match LONG_MARKS.iter().find(|mark| rest.starts_with(mark)) {
            Some(mark) => (TokenKind::Punctuation, mark.len()),
            None => (TokenKind::Punctuation, 1),
        },
    };
    let start = text.len() - rest.len();
    Token {
        kind,
        text: &rest[..length],
        start,
        end: start + length,
    }
}

/// Returns the first token at or after `offset` that is not a comment.
pub fn code_token_at(text: &[u8], offset: usize) -> Token<'_> {
    let mut token = token_at(text, offset);
    while token.kind == TokenKind::Comment {
        token = token_at(text, token.end);
    }
    token
}

pub fn line_length(text: &[u8]) -> usize {
    memchr::memchr(b'\n', text).unwrap_or(text.len())
}

fn word_length(text: &[u8]) -> usize {
    text.iter()
        .take_while(|byte| is_identifier_byte(**byte))
        .count()
}

/// Returns the kind and the length of the string that `text` starts with.
fn measure_string(text: &[u8]) -> (TokenKind, usize) {
    let quote = text[0];
    let mut length = 1;
    loop {
        match &text[length..] {
            [] | [b'\n', ..] => return (TokenKind::UnclosedString, length),
            [b'\\', b'\r', b'\n', ..] => length += 3,
            [b'\\', _, ..] => length += 2,
            [byte, ..] if *byte == quote => return (TokenKind::String, length + 1),
            _ => length += 1,
        }
    }
}

/// The literal text of a template string, up to the closing backtick or the next `${`.
pub struct TemplateText {
    pub range: Range<usize>,
    /// The offset after the backtick or the `${`.
    pub next_offset: usize,
    pub opens_substitution: bool,
}

pub fn template_text_at(text: &[u8], start: usize) -> TemplateText {
    let mut end = start;
    let delimiter = loop {
        match &text[end..] {
            [] => break "",
            [b'`', ..] => break "`",
            [b'$', b'{', ..] => break "${",
            [b'\\', _, ..] => end += 2,
            _ => end += 1,
        }
    };
    TemplateText {
        range: start..end,
        next_offset: end + delimiter.len(),
        opens_substitution: delimiter == "${",
    }
}

/// Returns the regular expression whose `/` is at `start`, with its flags, as a token that ends an
/// operand. If it is not closed, it takes the rest of its line.
pub fn regular_expression_at(text: &[u8], start: usize) -> Token<'_> {
    let mut end = start + 1;
    let mut is_in_character_class = false;
    let kind = loop {
        match &text[end..] {
            [] | [b'\n', ..] => break TokenKind::UnclosedString,
            [b'/', flags @ ..] if !is_in_character_class => {
                end += 1 + word_length(flags);
                break TokenKind::String;
            }
            [b'\\', _, ..] => end += 1,
            [b'[', ..] => is_in_character_class = true,
            [b']', ..] => is_in_character_class = false,
            _ => {}
        }
        end += 1;
    };
    Token {
        kind,
        text: &text[start..end],
        start,
        end,
    }
}
