//! Splits Kotlin into rough tokens, which is enough to tell code from strings and comments.

use std::ops::Range;

use language_kit::text::{BYTE_ORDER_MARK, is_identifier_byte};

/// The grammar's scanner (its tokenizer) aborts the program at about 500 strings inside each other.
const MAX_NESTED_STRINGS: usize = 100;
/// The length of the longest character literal, such as `'\u0041'`.
const MAX_CHARACTER_BYTES: usize = 8;
const RAW_QUOTE: &[u8] = b"\"\"\"";

#[derive(Default)]
pub struct Tokens {
    /// The words, character literals, quotes and punctuation bytes. The text of strings, their
    /// `${` and `}`, and comments are left out.
    pub code: Vec<Range<usize>>,
    /// Each `\$` in a plain string, and each backslash in a raw string.
    pub awkward_escapes: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    /// Where a comment never ends, or a plain string goes past the end of its line.
    pub first_unclosed: Option<usize>,
}

/// A string that has begun and not yet ended.
struct OpenString {
    is_raw: bool,
    /// How many braces are open in the string, counting that of `${`. At 0, text follows.
    open_braces: usize,
}

struct Tokenizer<'a> {
    text: &'a [u8],
    offset: usize,
    /// The outermost string comes first.
    open_strings: Vec<OpenString>,
    tokens: Tokens,
}

/// Returns `None` if strings are nested too deeply for the grammar.
pub fn tokenize(text: &[u8]) -> Option<Tokens> {
    let mut tokenizer = Tokenizer {
        text,
        offset: 0,
        open_strings: Vec::new(),
        tokens: Tokens::default(),
    };
    if text.starts_with(BYTE_ORDER_MARK) {
        tokenizer.offset = BYTE_ORDER_MARK.len();
    }
    while tokenizer.offset < text.len() {
        match tokenizer.open_strings.last() {
            Some(string) if string.open_braces == 0 => tokenizer.read_string_text(string.is_raw),
            _ => tokenizer.read_code(),
        }
        if tokenizer.open_strings.len() > MAX_NESTED_STRINGS {
            return None;
        }
    }
    Some(tokenizer.tokens)
}

impl Tokenizer<'_> {
    fn read_code(&mut self) {
        let rest = &self.text[self.offset..];
        match rest {
            [b'/', b'/', ..] | [b'#', b'!', ..] => {
                self.take_comment(rest.iter().take_while(|byte| **byte != b'\n').count());
            }
            [b'/', b'*', ..] => match block_comment_length(rest) {
                Some(length) => self.take_comment(length),
                None => {
                    self.tokens.first_unclosed.get_or_insert(self.offset);
                    self.take_comment(rest.len());
                }
            },
            [b'"', ..] => {
                let is_raw = rest.starts_with(RAW_QUOTE);
                self.open_strings.push(OpenString {
                    is_raw,
                    open_braces: 0,
                });
                self.take_token(if is_raw { RAW_QUOTE.len() } else { 1 });
            }
            [b'\'', ..] => self.take_token(character_length(rest)),
            [b'`', ..] => self.take_token(backticked_name_length(rest)),
            [b'{', ..] => {
                if let Some(string) = self.open_strings.last_mut() {
                    string.open_braces += 1;
                }
                self.take_token(1);
            }
            [b'}', ..] => self.read_closing_brace(),
            [byte, ..] if byte.is_ascii_whitespace() => self.offset += 1,
            _ => {
                let word = rest.iter().take_while(|byte| is_identifier_byte(**byte));
                self.take_token(word.count().max(1));
            }
        }
    }

    fn read_closing_brace(&mut self) {
        if let Some(string) = self.open_strings.last_mut() {
            string.open_braces -= 1;
            if string.open_braces == 0 {
                self.offset += 1;
                return;
            }
        }
        self.take_token(1);
    }

    fn read_string_text(&mut self, is_raw: bool) {
        let rest = &self.text[self.offset..];
        match rest {
            [b'$', b'{', ..] => {
                if let Some(string) = self.open_strings.last_mut() {
                    string.open_braces = 1;
                }
                self.offset += 2;
            }
            [b'\\', ..] if is_raw => self.take_awkward_escape(1),
            [b'\\', b'$', ..] => self.take_awkward_escape(2),
            [b'\\', ..] => self.offset += 2,
            [b'\n', ..] if !is_raw => {
                self.tokens.first_unclosed.get_or_insert(self.offset);
                self.offset += 1;
            }
            [b'"', ..] if !is_raw => {
                self.open_strings.pop();
                self.take_token(1);
            }
            [b'"', b'"', b'"', ..] => {
                self.open_strings.pop();
                // The text of a raw string may end with quotes of its own.
                self.take_token(rest.iter().take_while(|byte| **byte == b'"').count());
            }
            _ => self.offset += 1,
        }
    }

    fn take_token(&mut self, length: usize) {
        self.tokens.code.push(self.offset..self.offset + length);
        self.offset += length;
    }

    fn take_comment(&mut self, length: usize) {
        self.tokens.comments.push(self.offset..self.offset + length);
        self.offset += length;
    }

    fn take_awkward_escape(&mut self, length: usize) {
        let escape = self.offset..self.offset + length;
        self.tokens.awkward_escapes.push(escape);
        self.offset += length;
    }
}

/// Returns the length of the comment that `text` starts with, or `None` if it never ends.
/// Comments can be nested.
fn block_comment_length(text: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let mut length = 0;
    while length < text.len() {
        if text[length..].starts_with(b"/*") {
            depth += 1;
            length += 2;
        } else if text[length..].starts_with(b"*/") {
            depth -= 1;
            length += 2;
            if depth == 0 {
                return Some(length);
            }
        } else {
            length += 1;
        }
    }
    None
}

/// Returns the length of the character literal that `text` starts with, or 1 for a stray quote.
fn character_length(text: &[u8]) -> usize {
    let shortest_length = if text.starts_with(b"'\\") { 4 } else { 3 };
    for length in shortest_length..=MAX_CHARACTER_BYTES {
        if text.get(length - 1) == Some(&b'\'') {
            return length;
        }
    }
    1
}

/// Returns the length of the name in backticks that `text` starts with, or 1 for a stray backtick.
fn backticked_name_length(text: &[u8]) -> usize {
    for (position, byte) in text.iter().enumerate().skip(1) {
        match byte {
            b'`' => return position + 1,
            b'\n' => break,
            _ => {}
        }
    }
    1
}
