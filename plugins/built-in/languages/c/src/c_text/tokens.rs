//! Splits C or C++ into tokens, leaving out whitespace and comments.

use std::ops::Range;

use memchr::memmem;

use language_kit::text::is_identifier_byte;

/// The longest delimiter that C++ allows in a raw string, `R"delimiter(…)delimiter"`.
const MAX_RAW_DELIMITER_BYTES: usize = 16;

/// How many tokens are searched for an end that may be missing, such as a template's `>`.
pub const MAX_SEARCHED_TOKENS: usize = 300;

/// The class of a token. These few are enough to find directives, macros and function bodies.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    /// A string, a character or a number.
    Literal,
    /// One byte of punctuation, or `::`, or `->`.
    Punctuation,
}

/// One token, and where it stands in the file.
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a [u8],
    /// The token's byte offset.
    pub start: usize,
    /// Whether the token is the first on its line. Lines that are joined by a backslash count as
    /// one.
    pub starts_line: bool,
    /// Whether the token directly follows a newline, without indentation.
    pub is_in_first_column: bool,
}

impl Token<'_> {
    /// Returns the offset just after the token.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub fn is_word(&self) -> bool {
        self.kind == TokenKind::Word
    }

    pub fn is_string(&self) -> bool {
        // Numbers and characters are literals too, but only a string ends with `"`.
        self.kind == TokenKind::Literal && self.text.ends_with(b"\"")
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

pub fn tokenize(text: &[u8]) -> Vec<Token<'_>> {
    let byte_order_mark = "\u{feff}".as_bytes();
    let mut remaining = text.strip_prefix(byte_order_mark).unwrap_or(text);
    let mut tokens = Vec::new();
    let mut starts_line = true;

    while let Some(&first_byte) = remaining.first() {
        // A newline after a backslash or inside `/* … */` is skipped below, and starts no line.
        if first_byte == b'\n' {
            starts_line = true;
        }
        if let Some(length) = whitespace_or_comment_length(remaining) {
            remaining = &remaining[length..];
            continue;
        }

        let (kind, length) = first_token(remaining);
        let start = text.len() - remaining.len();
        tokens.push(Token {
            kind,
            text: &remaining[..length],
            start,
            starts_line,
            is_in_first_column: text[..start].ends_with(b"\n"),
        });
        starts_line = false;
        remaining = &remaining[length..];
    }
    tokens
}

/// Returns the ranges of the comments, which lie between the `tokens` of `text`.
pub fn comments(text: &[u8], tokens: &[Token]) -> Vec<Range<usize>> {
    let mut comments = Vec::new();
    let token_ends = tokens.iter().map(Token::end);
    for mut offset in std::iter::once(0).chain(token_ends) {
        while let Some(length) = whitespace_or_comment_length(&text[offset..]) {
            if text[offset] == b'/' {
                comments.push(offset..offset + length);
            }
            offset += length;
        }
    }
    comments
}

/// Returns the length of the whitespace byte, line continuation or comment that `text` starts with,
/// or `None` if `text` starts with a token.
fn whitespace_or_comment_length(text: &[u8]) -> Option<usize> {
    match text {
        // A space, or a control character such as a tab or a newline.
        [0..=b' ', ..] => Some(1),
        [b'\\', b'\n', ..] => Some(2),
        [b'\\', b'\r', b'\n', ..] => Some(3),
        [b'/', b'*', ..] => Some(block_comment_length(text)),
        [b'/', b'/', ..] => Some(memchr::memchr(b'\n', text).unwrap_or(text.len())),
        _ => None,
    }
}

/// Returns the length of the `/* … */` that `text` starts with. An unclosed comment takes all of
/// `text`.
fn block_comment_length(text: &[u8]) -> usize {
    let inside = &text["/*".len()..];
    match memmem::find(inside, b"*/") {
        Some(inside_length) => "/*".len() + inside_length + "*/".len(),
        None => text.len(),
    }
}

/// Returns the kind and the length of the token that `text` starts with.
fn first_token(text: &[u8]) -> (TokenKind, usize) {
    match text {
        [b'"' | b'\'', ..] => (TokenKind::Literal, quoted_length(text)),
        [b'0'..=b'9', ..] => (TokenKind::Literal, prefix_length(text, is_number_byte)),
        [b':', b':', ..] | [b'-', b'>', ..] => (TokenKind::Punctuation, 2),
        [first, ..] if !is_identifier_byte(*first) => (TokenKind::Punctuation, 1),
        _ => word_or_prefixed_string(text),
    }
}

/// Returns whether the byte can be part of a number such as `0xFFu`, `1.5` or `1'000`.
fn is_number_byte(byte: u8) -> bool {
    is_identifier_byte(byte) || matches!(byte, b'.' | b'\'')
}

/// Returns how many bytes at the start of `text` satisfy `predicate`.
fn prefix_length(text: &[u8], predicate: impl Fn(u8) -> bool) -> usize {
    text.iter()
        .position(|&byte| !predicate(byte))
        .unwrap_or(text.len())
}

/// Returns the length of the string or character that `text` starts with. A quote that is never
/// closed, such as an apostrophe in an `#error`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let quote = text[0];
    let mut offset = 1;
    while offset < text.len() {
        match &text[offset..] {
            [b'\n', ..] => return offset,
            // A backslash escapes the next byte, or both bytes of a CRLF.
            [b'\\', b'\r', b'\n', ..] => offset += 3,
            [b'\\', ..] => offset += 2,
            [byte, ..] if *byte == quote => return offset + 1,
            _ => offset += 1,
        }
    }
    text.len()
}

/// Returns the kind and the length of a token that starts like a word, but may be a string such as
/// `L"a"`.
fn word_or_prefixed_string(text: &[u8]) -> (TokenKind, usize) {
    let (word, after_word) = text.split_at(prefix_length(text, is_identifier_byte));
    match (word, after_word) {
        (b"L" | b"u" | b"U" | b"u8", [b'"' | b'\'', ..]) => {
            (TokenKind::Literal, word.len() + quoted_length(after_word))
        }
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', ..]) => (
            TokenKind::Literal,
            word.len() + raw_string_length(after_word),
        ),
        _ => (TokenKind::Word, word.len()),
    }
}

/// Returns the length of the `"delimiter(…)delimiter"` that `text` starts with. An unclosed string
/// takes all of `text`.
fn raw_string_length(text: &[u8]) -> usize {
    let after_quote = &text[1..];
    let bytes_before_parenthesis = prefix_length(after_quote, |byte| byte != b'(');
    // Only a malformed string, such as one without a `(`, exceeds the limit.
    let delimiter = &after_quote[..bytes_before_parenthesis.min(MAX_RAW_DELIMITER_BYTES)];

    let terminator = [b")", delimiter, b"\""].concat();
    match memmem::find(text, &terminator) {
        Some(terminator_start) => terminator_start + terminator.len(),
        None => text.len(),
    }
}

/// Returns a list with an entry for each token. The entry for a `(` or a `{` is the position of the
/// token that closes it. The entry for any other token, or for an unclosed bracket, is `None`.
pub fn match_brackets(tokens: &[&Token]) -> Vec<Option<usize>> {
    let mut closing_positions = vec![None; tokens.len()];
    let mut open_parentheses: Vec<usize> = Vec::new();
    let mut open_braces: Vec<usize> = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        match token.text {
            b"(" => open_parentheses.push(position),
            b"{" => open_braces.push(position),
            b")" => {
                if let Some(opening) = open_parentheses.pop() {
                    closing_positions[opening] = Some(position);
                }
            }
            b"}" => {
                if let Some(opening) = open_braces.pop() {
                    closing_positions[opening] = Some(position);
                }
            }
            _ => {}
        }
    }
    closing_positions
}

pub fn starts_with_any(tokens: &[&Token], texts: &[&str]) -> bool {
    tokens.first().is_some_and(|first| first.is_any(texts))
}

/// Returns the position of the `>` that closes the first `<` in `code`.
pub fn closing_angle_bracket(code: &[&Token]) -> Option<usize> {
    let mut angle_depth = 0;
    let mut bracket_depth = 0;
    for (position, token) in code.iter().enumerate().take(MAX_SEARCHED_TOKENS) {
        match token.text {
            b";" => return None,
            b"(" | b"{" => bracket_depth += 1,
            b")" | b"}" => bracket_depth -= 1,
            b"<" if bracket_depth == 0 => angle_depth += 1,
            b">" if bracket_depth == 0 => {
                angle_depth -= 1;
                if angle_depth == 0 {
                    return Some(position);
                }
            }
            _ => {}
        }
    }
    None
}
