//! Converts between the editor's positions and those of our operations.
//!
//! The editor counts from 0, in the units of an [`Encoding`], and also ends a line at a lone `\r`. Operations
//! count from 1, in bytes, end a line only at `\n`, and do not count a byte-order mark.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sandbox;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What the editor counts within a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16,
    Utf32,
}

impl Encoding {
    /// Returns the first of the `offered` names that we know, or else UTF-16, which every editor supports.
    pub fn choose(offered: &Value) -> Self {
        for name in offered.as_array().into_iter().flatten() {
            for encoding in [Self::Utf8, Self::Utf16, Self::Utf32] {
                if name == encoding.name() {
                    return encoding;
                }
            }
        }
        Self::Utf16
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16 => "utf-16",
            Self::Utf32 => "utf-32",
        }
    }

    fn length_of(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

/// A file's text, with the starts of its lines.
pub struct Text {
    bytes: Vec<u8>,
    encoding: Encoding,
    editor_line_starts: Vec<usize>,
    our_line_starts: Vec<usize>,
}

impl Text {
    /// Takes the text of a buffer.
    pub fn new(bytes: Vec<u8>, encoding: Encoding) -> Self {
        let mut editor_line_starts = vec![0];
        let mut our_line_starts = vec![0];
        if bytes.starts_with(BYTE_ORDER_MARK) {
            our_line_starts[0] = BYTE_ORDER_MARK.len();
        }
        for offset in memchr::memchr2_iter(b'\n', b'\r', &bytes) {
            if bytes[offset] == b'\n' {
                our_line_starts.push(offset + 1);
            }
            if !bytes[offset..].starts_with(b"\r\n") {
                editor_line_starts.push(offset + 1);
            }
        }
        Self {
            bytes,
            encoding,
            editor_line_starts,
            our_line_starts,
        }
    }

    /// Takes the bytes of a file, which an editor would show without its byte-order mark.
    pub fn of_file(bytes: &[u8], encoding: Encoding) -> Self {
        let decoded = sandbox::decode_if_utf16(bytes);
        let without_mark = decoded.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&decoded);
        Self::new(without_mark.to_vec(), encoding)
    }

    /// Returns our line and column for one of the editor's positions in a buffer.
    pub fn to_line_and_column(&self, position: Position) -> (usize, usize) {
        let offset = self.offset_of(position).max(self.our_line_starts[0]);
        let line = self
            .our_line_starts
            .partition_point(|start| *start <= offset);
        (line, offset - self.our_line_starts[line - 1] + 1)
    }

    /// Returns the range of `name` at our `line` and `column`. It is empty if something else stands there, as
    /// it does for a module, whose place is the start of its file.
    pub fn range_of_name(&self, line: usize, column: usize, name: &str) -> Range {
        let start = self.our_offset(line, column);
        let mut end = start;
        if self.bytes[start..].starts_with(name.as_bytes()) {
            end += name.len();
        }
        Range {
            start: self.position_of(start),
            end: self.position_of(end),
        }
    }

    /// Returns the editor's position for our `line` and `column`.
    pub fn position_at(&self, line: usize, column: usize) -> Position {
        self.position_of(self.our_offset(line, column))
    }

    /// A place beyond the text gives the text's end, since a file on disk may have changed since the answer.
    fn our_offset(&self, line: usize, column: usize) -> usize {
        let Some(line_start) = self.our_line_starts.get(line.saturating_sub(1)) else {
            return self.bytes.len();
        };
        (line_start + column.saturating_sub(1)).min(self.bytes.len())
    }

    /// A position beyond the end of its line means that end, as the protocol says.
    fn offset_of(&self, position: Position) -> usize {
        let Some(&line_start) = self.editor_line_starts.get(position.line) else {
            return self.bytes.len();
        };
        let mut offset = line_start;
        let mut units = 0;
        for (_, end, character) in bstr::ByteSlice::char_indices(&self.bytes[line_start..]) {
            units += self.encoding.length_of(character);
            if units > position.character || matches!(character, '\n' | '\r') {
                break;
            }
            offset = line_start + end;
        }
        offset
    }

    fn position_of(&self, offset: usize) -> Position {
        let line = self
            .editor_line_starts
            .partition_point(|start| *start <= offset)
            - 1;
        let before = &self.bytes[self.editor_line_starts[line]..offset];
        let mut character = 0;
        for chunk in before.utf8_chunks() {
            for valid in chunk.valid().chars() {
                character += self.encoding.length_of(valid);
            }
            // An editor reads a file that is not UTF-8 as Latin-1, or the like.
            for &byte in chunk.invalid() {
                character += self.encoding.length_of(char::from(byte));
            }
        }
        Position { line, character }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_has_the_same_place_in_both_directions() {
        for (text, encoding, in_editor, ours) in [
            ("é😀 name", Encoding::Utf8, (0, 7), (1, 8)),
            ("é😀 name", Encoding::Utf16, (0, 4), (1, 8)),
            ("é😀 name", Encoding::Utf32, (0, 3), (1, 8)),
            ("a\r\n name", Encoding::Utf16, (1, 1), (2, 2)),
            ("a\r name", Encoding::Utf16, (1, 1), (1, 4)),
            ("\u{feff}name", Encoding::Utf16, (0, 1), (1, 1)),
        ] {
            let buffer = Text::new(text.into(), encoding);
            let (line, character) = in_editor;
            let start = Position { line, character };
            assert_eq!(buffer.to_line_and_column(start), ours, "{text:?}");

            let end = Position {
                line,
                character: character + 4,
            };
            let range = buffer.range_of_name(ours.0, ours.1, "name");
            assert_eq!(range, Range { start, end }, "{text:?}");
        }
    }

    #[test]
    fn a_file_on_disk_is_counted_as_an_editor_shows_it() {
        for (bytes, our_column) in [
            (&b"\xef\xbb\xbf\xc3\xa9 a"[..], 4),
            (b"\xff\xfe\xe9\0 \0a\0", 4),
            (b"\xe9 a", 3),
        ] {
            let range = Text::of_file(bytes, Encoding::Utf16).range_of_name(1, our_column, "a");
            assert_eq!((range.start.character, range.end.character), (2, 3));
        }
    }

    #[test]
    fn a_position_beyond_a_line_or_the_text_means_its_end() {
        let text = Text::new("ab\r\nc".into(), Encoding::Utf16);
        let place = |line, character| text.to_line_and_column(Position { line, character });
        assert_eq!(place(0, usize::MAX), (1, 3));
        assert_eq!(place(usize::MAX, 0), (2, 2));
        assert_eq!(text.range_of_name(9, 9, "a").start.line, 1);
    }

    #[test]
    fn the_encoding_is_the_editors_first_choice_that_we_know() {
        let offered = json!(["latin-1", "utf-32", "utf-8"]);
        assert_eq!(Encoding::choose(&offered), Encoding::Utf32);
        assert_eq!(Encoding::choose(&Value::Null), Encoding::Utf16);
    }
}
