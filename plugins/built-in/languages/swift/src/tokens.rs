//! Splits Swift into tokens, so that `rewrite` and `respell` leave strings and comments alone.

use std::ops::Range;

use language_kit::text::{BYTE_ORDER_MARK, is_identifier_byte, leading_identifier};

/// A word with any `#` before it, a name in backticks, a piece of a string, or one byte of
/// punctuation.
pub struct Token<'a> {
    pub text: &'a [u8],
    pub range: Range<usize>,
    /// Whether no other token comes before this one on its line.
    pub starts_line: bool,
}

/// How a string is delimited.
#[derive(Clone, Copy)]
struct Delimiter {
    /// `"` or `"""`.
    quotes: &'static [u8],
    /// The number of `#` around a raw string.
    hash_count: usize,
}

/// A `\(…)` that has not ended yet.
struct Interpolation {
    string: Delimiter,
    open_parentheses: usize,
}

struct Tokenizer<'a> {
    text: &'a [u8],
    offset: usize,
    /// Outermost first.
    interpolations: Vec<Interpolation>,
}

/// Returns the tokens of `text` without its comments. The code in an interpolation has its own
/// tokens.
pub fn tokenize(text: &[u8]) -> Vec<Token<'_>> {
    let mut tokenizer = Tokenizer {
        text,
        offset: 0,
        interpolations: Vec::new(),
    };
    tokenizer.skip_prefix(BYTE_ORDER_MARK);

    let mut tokens = Vec::new();
    let mut starts_line = true;
    while let Some(&byte) = text.get(tokenizer.offset) {
        let start = tokenizer.offset;
        if byte.is_ascii_whitespace() {
            starts_line |= byte == b'\n';
            tokenizer.offset += 1;
        } else if tokenizer.skip_prefix(b"//") {
            tokenizer.skip_while(|byte| byte != b'\n');
        } else if tokenizer.skip_prefix(b"/*") {
            tokenizer.skip_rest_of_block_comment();
        } else {
            tokenizer.skip_token();
            tokens.push(Token {
                text: &text[start..tokenizer.offset],
                range: start..tokenizer.offset,
                starts_line,
            });
            starts_line = false;
        }
    }
    tokens
}

impl Tokenizer<'_> {
    /// Skips `prefix` if it comes next, and returns whether it did.
    fn skip_prefix(&mut self, prefix: &[u8]) -> bool {
        let is_next = self.text[self.offset..].starts_with(prefix);
        if is_next {
            self.offset += prefix.len();
        }
        is_next
    }

    /// Returns how many bytes were skipped.
    fn skip_while(&mut self, should_skip: fn(u8) -> bool) -> usize {
        let rest = &self.text[self.offset..];
        let count = rest.iter().take_while(|byte| should_skip(**byte)).count();
        self.offset += count;
        count
    }

    fn skip_byte(&mut self) {
        self.offset = self.text.len().min(self.offset + 1);
    }

    fn skip_rest_of_block_comment(&mut self) {
        let mut depth = 1;
        while depth > 0 && self.offset < self.text.len() {
            if self.skip_prefix(b"/*") {
                depth += 1;
            } else if self.skip_prefix(b"*/") {
                depth -= 1;
            } else {
                self.skip_byte();
            }
        }
    }

    fn skip_token(&mut self) {
        let hash_count = self.skip_while(|byte| byte == b'#');
        for quotes in [b"\"\"\"".as_slice(), b"\""] {
            if self.skip_prefix(quotes) {
                self.skip_string_piece(Delimiter { quotes, hash_count });
                return;
            }
        }

        let word_length = self.skip_while(is_identifier_byte);
        if hash_count + word_length > 0 {
            return;
        }
        if self.skip_prefix(b"`") {
            self.skip_while(|byte| byte != b'`' && byte != b'\n');
            self.skip_prefix(b"`");
        } else {
            self.skip_punctuation();
        }
    }

    /// Skips one byte. If that ends an interpolation, also skips the next piece of its string.
    fn skip_punctuation(&mut self) {
        let byte = self.text[self.offset];
        self.skip_byte();
        let Some(interpolation) = self.interpolations.last_mut() else {
            return;
        };
        match byte {
            b'(' => interpolation.open_parentheses += 1,
            b')' => interpolation.open_parentheses -= 1,
            _ => {}
        }
        if interpolation.open_parentheses == 0 {
            let string = interpolation.string;
            self.interpolations.pop();
            self.skip_string_piece(string);
        }
    }

    /// Skips to the end of the string, or to the code in its next interpolation.
    fn skip_string_piece(&mut self, string: Delimiter) {
        let is_single_line = string.quotes.len() == 1;
        while let Some(&byte) = self.text.get(self.offset) {
            if byte == b'\n' && is_single_line {
                return;
            }
            let is_at_quotes = self.text[self.offset..].starts_with(string.quotes);
            if is_at_quotes && self.has_hashes_at(self.offset + string.quotes.len(), string) {
                self.offset += string.quotes.len() + string.hash_count;
                return;
            }

            self.skip_byte();
            if byte == b'\\' && self.has_hashes_at(self.offset, string) {
                self.offset += string.hash_count;
                if self.skip_prefix(b"(") {
                    self.interpolations.push(Interpolation {
                        string,
                        open_parentheses: 1,
                    });
                    return;
                }
                self.skip_byte();
            }
        }
    }

    /// Returns whether the `#`s that a raw string needs after a quote or backslash are at `offset`.
    fn has_hashes_at(&self, offset: usize, string: Delimiter) -> bool {
        self.text
            .get(offset..offset + string.hash_count)
            .is_some_and(|bytes| bytes.iter().all(|byte| *byte == b'#'))
    }
}

pub fn is_word(text: &[u8]) -> bool {
    leading_identifier(text).is_some()
}

/// Returns the tokens of the directive that `tokens` start with, including its condition. Returns
/// `None` if an unfinished condition runs on into other code.
pub fn directive_at_start<'a>(tokens: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    for length in 1..tokens.len() {
        let last = &tokens[length - 1];
        let next = &tokens[length];
        let is_at_operator = matches!(last.text, b"&" | b"|") || matches!(next.text, b"&" | b"|");
        if next.starts_line && !is_at_operator {
            return Some(&tokens[..length]);
        }

        let has_adjacent_words = is_word(last.text) && is_word(next.text);
        if has_adjacent_words || matches!(next.text, [b'{' | b'}' | b'#', ..]) {
            return None;
        }
    }
    Some(tokens)
}
