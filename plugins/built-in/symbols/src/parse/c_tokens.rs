//! Splits C or C++ into tokens, without its comments.

use std::ops::Range;

use memchr::memmem;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Word,
    /// A string, a character or a number.
    Literal,
    /// One byte of punctuation, or `::`, or `->`.
    Mark,
}

pub struct Token<'a> {
    pub class: Class,
    pub text: &'a [u8],
    pub start: usize,
    /// It is the first on its line, and that line does not continue the one before by a backslash.
    pub starts_line: bool,
    /// It is in the first column.
    pub is_at_margin: bool,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Every run of the bytes that make up names, in text of any language.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_in_word(byte))
        .filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}

pub fn tokens(text: &[u8]) -> Vec<Token<'_>> {
    let (mut tokens, mut starts_line) = (Vec::new(), true);
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    while !rest.is_empty() {
        let through =
            |end: &[u8]| memmem::find(&rest[2..], end).map_or(rest.len(), |at| 2 + at + end.len());
        let (class, length) = match rest {
            [b'\n', ..] => {
                starts_line = true;
                (None, 1)
            }
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [..=b' ', ..] => (None, 1),
            [b'/', b'*', ..] => (None, through(b"*/")),
            [b'/', b'/', ..] => (None, memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
            [b'"' | b'\'', ..] => (Some(Class::Literal), quoted_length(rest)),
            [b'0'..=b'9', ..] => (
                Some(Class::Literal),
                run_length(rest, |byte| is_in_word(byte) || b".'".contains(&byte)),
            ),
            [b':', b':', ..] | [b'-', b'>', ..] => (Some(Class::Mark), 2),
            [first, ..] if !is_in_word(*first) => (Some(Class::Mark), 1),
            _ => word_or_prefixed_string(rest),
        };
        if let Some(class) = class {
            let starts_line = std::mem::take(&mut starts_line);
            let start = text.len() - rest.len();
            let is_at_margin = text[..start].ends_with(b"\n");
            tokens.push(Token {
                class,
                text: &rest[..length],
                start,
                starts_line,
                is_at_margin,
            });
        }
        rest = &rest[length..];
    }
    tokens
}

fn run_length(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter()
        .position(|&byte| !belongs(byte))
        .unwrap_or(text.len())
}

/// A quote that is never closed ends with its line, as an apostrophe in an `#error` must.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        at += match text.get(at..).unwrap_or_default() {
            [] | [b'\n', ..] => return at.min(text.len()),
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            [quote, ..] if *quote == text[0] => return at + 1,
            _ => 1,
        };
    }
}

fn word_or_prefixed_string(text: &[u8]) -> (Option<Class>, usize) {
    let (word, rest) = text.split_at(run_length(text, is_in_word));
    match (word, rest) {
        (b"L" | b"u" | b"U" | b"u8", [b'"' | b'\'', ..]) => {
            (Some(Class::Literal), word.len() + quoted_length(rest))
        }
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', inside @ ..]) => {
            let delimiter = &inside[..run_length(inside, |byte| byte != b'(').min(16)];
            let end = [b")", delimiter, b"\""].concat();
            (
                Some(Class::Literal),
                memmem::find(rest, &end).map_or(text.len(), |at| word.len() + at + end.len()),
            )
        }
        _ => (Some(Class::Word), word.len()),
    }
}
