//! Reads JSON from start to end, and tells where each value is. It builds no tree and does not
//! recurse, so a large or deeply nested output costs little.

use std::ops::Range;

use language_kit::ParseError;
use language_kit::text::BYTE_ORDER_MARK;

pub struct JsonReader<'a> {
    text: &'a [u8],
    offset: usize,
    /// Whether the last token opened an array or an object, so that no comma comes next.
    is_before_first_item: bool,
}

fn invalid_json() -> ParseError {
    ParseError::Failed("not valid JSON".into())
}

impl<'a> JsonReader<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let has_mark = text.starts_with(BYTE_ORDER_MARK);
        Self {
            text,
            offset: if has_mark { BYTE_ORDER_MARK.len() } else { 0 },
            is_before_first_item: false,
        }
    }

    /// Skips whitespace, and returns the first byte of the next token.
    pub fn peek(&mut self) -> Option<u8> {
        self.offset = self.text.len() - self.text[self.offset..].trim_ascii_start().len();
        self.text.get(self.offset).copied()
    }

    /// Reads the punctuation mark if it comes next, and returns whether it did.
    pub fn accept(&mut self, mark: u8) -> bool {
        if self.peek() != Some(mark) {
            return false;
        }
        self.offset += 1;
        self.is_before_first_item = matches!(mark, b'[' | b'{');
        true
    }

    pub fn expect(&mut self, mark: u8) -> Result<(), ParseError> {
        if !self.accept(mark) {
            return Err(invalid_json());
        }
        Ok(())
    }

    pub fn expect_end(&mut self) -> Result<(), ParseError> {
        match self.peek() {
            Some(_) => Err(invalid_json()),
            None => Ok(()),
        }
    }

    /// Moves to the next item of an array or an object. Returns false after `closing_bracket`.
    pub fn next_item(&mut self, closing_bracket: u8) -> Result<bool, ParseError> {
        if self.accept(closing_bracket) {
            return Ok(false);
        }
        if !self.is_before_first_item {
            self.expect(b',')?;
        }
        self.is_before_first_item = false;
        Ok(true)
    }

    /// Moves to the next value of an object, and returns its key. Returns `None` after the `}`.
    pub fn next_key(&mut self) -> Result<Option<&'a [u8]>, ParseError> {
        if !self.next_item(b'}')? {
            return Ok(None);
        }
        let key = self.read_string()?;
        self.expect(b':')?;
        Ok(Some(&self.text[key]))
    }

    /// Reads a string, and returns the range between its quotes.
    pub fn read_string(&mut self) -> Result<Range<usize>, ParseError> {
        self.expect(b'"')?;
        let start = self.offset;
        loop {
            match self.text.get(self.offset) {
                None | Some(b'\n') => return Err(invalid_json()),
                Some(b'"') => break,
                Some(b'\\') => {
                    let (_, length) =
                        unescape(&self.text[self.offset..]).ok_or_else(invalid_json)?;
                    self.offset += length;
                }
                Some(_) => self.offset += 1,
            }
        }
        let end = self.offset;
        self.offset += 1;
        Ok(start..end)
    }

    pub fn skip_value(&mut self) -> Result<(), ParseError> {
        let mut closing_brackets = Vec::new();
        loop {
            if self.accept(b'[') {
                closing_brackets.push(b']');
            } else if self.accept(b'{') {
                closing_brackets.push(b'}');
            } else if self.peek() == Some(b'"') {
                self.read_string()?;
            } else {
                self.skip_number_or_keyword()?;
            }

            // Leave the arrays and objects that end here.
            loop {
                let has_next_value = match closing_brackets.last() {
                    None => return Ok(()),
                    Some(b'}') => self.next_key()?.is_some(),
                    Some(_) => self.next_item(b']')?,
                };
                if has_next_value {
                    break;
                }
                closing_brackets.pop();
            }
        }
    }

    fn skip_number_or_keyword(&mut self) -> Result<(), ParseError> {
        let rest = &self.text[self.offset..];
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
            .count();
        self.offset += length;
        match &rest[..length] {
            [b'-' | b'0'..=b'9', ..] | b"true" | b"false" | b"null" => Ok(()),
            // Python's `json` module writes and reads these too.
            b"NaN" | b"Infinity" => Ok(()),
            _ => Err(invalid_json()),
        }
    }
}

/// Returns the character that the escape at the start of `text` stands for, and its length.
pub fn unescape(text: &[u8]) -> Option<(char, usize)> {
    let character = match text.get(1)? {
        b'"' => '"',
        b'\\' => '\\',
        b'/' => '/',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => return unescape_unicode(text),
    };
    Some((character, 2))
}

/// Decodes a `\uXXXX`, or two of them that are a surrogate pair.
fn unescape_unicode(text: &[u8]) -> Option<(char, usize)> {
    const ESCAPE_BYTES: usize = r"\uXXXX".len();
    let first = utf16_unit(text)?;
    let second = utf16_unit(&text[ESCAPE_BYTES..]).unwrap_or_default();
    match char::decode_utf16([first, second]).next()? {
        Ok(character) => Some((character, character.len_utf16() * ESCAPE_BYTES)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, ESCAPE_BYTES)),
    }
}

fn utf16_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
