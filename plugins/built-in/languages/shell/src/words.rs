//! Reads one word, with the quotes, expansions and command substitutions in it.

use std::ops::Range;

use crate::lexer::{Lexer, TokenKind};

/// The most quotes and brackets that may be open at once. This limits the recursion.
const MAX_DEPTH: usize = 40;

pub fn ends_word(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b";&|()<>".contains(&byte)
}

/// Returns the length of the variable's name that `text` starts with, which may be 0.
pub fn variable_name_length(text: &[u8]) -> usize {
    if text.first().is_some_and(u8::is_ascii_digit) {
        return 0;
    }
    text.iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
        .count()
}

fn could_name_function(word: &[u8]) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | 0x80..);
    word.iter()
        .all(|byte| is_letter(byte) || byte.is_ascii_digit() || b"-:.".contains(byte))
        && word.iter().any(is_letter)
        && !word.starts_with(b"-")
}

impl Lexer<'_> {
    pub fn add_string(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.facts.regions.strings.push(range);
        }
    }

    /// Reads a word, which may be empty.
    pub fn read_word(&mut self) -> Option<TokenKind> {
        let name_length = variable_name_length(self.rest());
        let after_name = &self.rest()[name_length..];
        if name_length == 0 || !starts_like_assignment(after_name) {
            self.read_value()?;
            return Some(TokenKind::Word);
        }

        self.read_variable_name();
        if self.accept(b"[") {
            self.read_arithmetic(b'[', b']')?;
        }
        self.accept(b"+");
        let equals_sign = self.offset;
        if !self.accept(b"=") {
            self.read_value()?;
            return Some(TokenKind::Word);
        }
        if self.accept(b"(") {
            self.read_nested_commands()?;
        }
        self.read_value()?;
        Some(TokenKind::Assignment(equals_sign))
    }

    /// Moves past `prefix` if it comes next, and returns whether it did.
    fn accept(&mut self, prefix: &[u8]) -> bool {
        let is_next = self.rest().starts_with(prefix);
        if is_next {
            self.offset += prefix.len();
        }
        is_next
    }

    /// Reads the rest of a word. A word that could name a function is a use, since any command may
    /// run its arguments, as `trap cleanup EXIT` does. Any other text is a string.
    fn read_value(&mut self) -> Option<()> {
        let start = self.offset;
        let mut text_start = start;
        // The parentheses of a pattern such as `@(a|b)`.
        let mut open_parentheses = 0;
        loop {
            match self.rest() {
                [b'$' | b'`' | b'"' | b'\'', ..] | [b'<' | b'>', b'(', ..] => {
                    self.add_string(text_start..self.offset);
                    self.read_quote_or_expansion()?;
                    text_start = self.offset;
                }
                // A line continuation before a blank is no part of the word.
                [b'\\', b'\n', b' ' | b'\t', ..] | [b'\\', b'\r', ..] if self.offset > start => {
                    break;
                }
                [b'\\', _, ..] => self.offset += 2,
                [b'(', after @ ..]
                    if self.offset > start && !after.trim_ascii_start().starts_with(b")") =>
                {
                    open_parentheses += 1;
                    self.offset += 1;
                }
                [b')', ..] if open_parentheses > 0 => {
                    open_parentheses -= 1;
                    self.offset += 1;
                }
                [] if open_parentheses > 0 => return None,
                [byte, ..] if open_parentheses > 0 || !ends_word(*byte) => self.offset += 1,
                _ => break,
            }
        }

        // `\name` runs `name` without looking for an alias.
        let name_start = start + usize::from(self.text[start..self.offset].starts_with(b"\\"));
        if could_name_function(&self.text[name_start..self.offset]) {
            self.facts.uses.push(name_start..self.offset);
        } else {
            self.add_string(text_start..self.offset);
        }
        Some(())
    }

    /// Runs `read` one level deeper.
    fn read_nested(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Runs `read` as if the text ended at `end`, and moves there. If `read` fails, all words of
    /// the part are uses.
    pub fn read_part(&mut self, end: usize, read: impl FnOnce(&mut Self) -> Option<()>) {
        let text = self.text;
        let start = self.offset;
        let use_count = self.facts.uses.len();
        let string_count = self.facts.regions.strings.len();
        self.text = &text[..end];
        if self.read_nested(read).is_none() {
            self.facts.uses.truncate(use_count);
            self.facts.regions.strings.truncate(string_count);
            self.offset = start;
            while !self.rest().is_empty() {
                if !self.read_variable_name() {
                    self.offset += 1;
                }
            }
        }
        self.text = text;
        self.offset = end;
    }

    /// Reads commands, or the items of an array, up to and including their `)`.
    fn read_nested_commands(&mut self) -> Option<()> {
        self.read_nested(|lexer| lexer.read_commands(&mut Vec::new(), Some(b')')))
    }

    /// Reads the quoted text or the expansion that starts here, or else one byte.
    fn read_quote_or_expansion(&mut self) -> Option<()> {
        if self.accept(b"\"") {
            return self.read_nested(|lexer| lexer.read_quoted_text(Some(b'"')));
        }
        if self.accept(b"<(") || self.accept(b">(") {
            return self.read_nested_commands();
        }
        let end = if self.accept(b"'") {
            self.offset + self.rest().iter().position(|&byte| byte == b'\'')?
        } else if self.accept(b"$'") {
            self.find_unescaped(b'\'')?
        } else {
            return self.read_expansion();
        };
        self.add_string(self.offset..end);
        self.offset = end + 1;
        Some(())
    }

    /// Reads the expansion that starts here, or else one byte.
    fn read_expansion(&mut self) -> Option<()> {
        if self.accept(b"`") {
            let end = self.find_unescaped(b'`')?;
            self.read_part(end, |lexer| lexer.read_commands(&mut Vec::new(), None));
            self.offset += 1;
        } else if self.rest().starts_with(b"$((") {
            self.offset += "$(".len();
            self.read_arithmetic(b'(', b')')?;
        } else if self.accept(b"$(") {
            self.read_nested_commands()?;
        } else if self.accept(b"${") {
            self.read_nested(Self::read_braced_expansion)?;
        } else if self.accept(b"$$") {
            // This is the id of the process, so a name after it is only text.
        } else if self.accept(b"$") {
            self.read_variable_name();
        } else {
            self.offset += 1;
        }
        Some(())
    }

    fn find_unescaped(&self, wanted: u8) -> Option<usize> {
        let mut offset = self.offset;
        loop {
            match *self.text.get(offset)? {
                b'\\' => offset += 2,
                byte if byte == wanted => return Some(offset),
                _ => offset += 1,
            }
        }
    }

    /// Adds a use if a variable's name starts here, and returns whether one does.
    fn read_variable_name(&mut self) -> bool {
        let length = variable_name_length(self.rest());
        if length > 0 {
            self.facts.uses.push(self.offset..self.offset + length);
        }
        self.offset += length;
        length > 0
    }

    /// Reads text with expansions up to and including `closing_byte`, or else to its end.
    pub fn read_quoted_text(&mut self, closing_byte: Option<u8>) -> Option<()> {
        let is_in_braces = closing_byte == Some(b'}');
        let mut text_start = self.offset;
        while self.rest().first().copied() != closing_byte {
            let read = match self.rest() {
                [] => return None,
                [b'\\', _, ..] => {
                    self.offset += 2;
                    continue;
                }
                [b'"' | b'\'' | b'$', ..] if is_in_braces => Self::read_quote_or_expansion,
                [b'$' | b'`', ..] => Self::read_expansion,
                _ => {
                    self.offset += 1;
                    continue;
                }
            };
            self.add_string(text_start..self.offset);
            read(self)?;
            text_start = self.offset;
        }
        self.add_string(text_start..self.offset);
        self.offset += usize::from(closing_byte.is_some());
        Some(())
    }

    /// Reads the rest of an expansion such as `${#name[index]}` or `${name:-default}`.
    fn read_braced_expansion(&mut self) -> Option<()> {
        // zsh has flags in parentheses, as in `${(k)name}`.
        if self.accept(b"(") {
            self.offset = self.find_unescaped(b')')? + 1;
        }
        while let [
            b'#' | b'!' | b'+' | b'=' | b'~' | b'^' | b'@' | b'*' | b'0'..=b'9',
            ..,
        ] = self.rest()
        {
            self.offset += 1;
        }
        self.read_variable_name();
        if self.accept(b"[") {
            self.read_arithmetic(b'[', b']')?;
        }
        match self.rest() {
            [b':', b'-' | b'=' | b'+' | b'?' | b'#', ..] => self.read_quoted_text(Some(b'}')),
            // The offset and the length of `${name:offset:length}`.
            [b':', ..] => self.read_arithmetic(b'{', b'}'),
            _ => self.read_quoted_text(Some(b'}')),
        }
    }

    /// Reads up to and including the bracket that closes an open one. In arithmetic, a variable's
    /// name needs no `$`.
    pub fn read_arithmetic(&mut self, opening_bracket: u8, closing_bracket: u8) -> Option<()> {
        let mut open_brackets = 1;
        while open_brackets > 0 {
            let byte = *self.rest().first()?;
            if byte == opening_bracket {
                open_brackets += 1;
            } else if byte == closing_bracket {
                open_brackets -= 1;
            }

            if byte == b'\\' {
                self.offset = self.text.len().min(self.offset + 2);
            } else if byte.is_ascii_digit() {
                // The letters of `0xff` are no name.
                self.offset += self
                    .rest()
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric())
                    .count();
            } else if !self.read_variable_name() {
                self.read_nested(Self::read_quote_or_expansion)?;
            }
        }
        Some(())
    }
}

/// Returns whether the text after a name starts with `=`, `+=` or `[index]=`.
fn starts_like_assignment(after_name: &[u8]) -> bool {
    /// How far the end of an index is searched for.
    const MAX_INDEX_BYTES: usize = 200;
    if !after_name.starts_with(b"[") {
        return matches!(after_name, [b'=', ..] | [b'+', b'=', ..]);
    }
    let mut open_brackets = 0;
    for (offset, byte) in after_name.iter().enumerate().take(MAX_INDEX_BYTES) {
        match byte {
            b'[' => open_brackets += 1,
            b']' if open_brackets > 1 => open_brackets -= 1,
            b']' => return matches!(after_name[offset + 1..], [b'=', ..] | [b'+', b'=', ..]),
            b'\n' => break,
            _ => {}
        }
    }
    false
}
