//! Turns the offsets in the index into what an answer shows: line numbers, excerpts, signatures and
//! bodies.

use std::ops::Range;

use guest::facts::Role;
use guest::page::Hit;
use serde_json::{Value, json};

use super::uses::role_name;
use crate::resolve::Verdict;
use crate::symbol::{self, Symbol};

/// The most bytes of a signature or a line that are shown. Minified code has very long lines.
const MAX_SHOWN_BYTES: usize = 300;
/// How much of a signature is read. Its indentation and line endings do not count towards
/// `MAX_SHOWN_BYTES`.
const MAX_SIGNATURE_SOURCE_BYTES: usize = 10 * MAX_SHOWN_BYTES;
/// How much of a long line an excerpt shows before the offset that it is about.
const EXCERPT_BYTES_BEFORE_OFFSET: usize = MAX_SHOWN_BYTES / 3;
/// The most bytes of a symbol's source that are shown, since the host limits the size of an answer.
const MAX_BODY_BYTES: usize = 1 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// How a hit's text shows where the symbol belongs.
#[derive(Clone, Copy)]
pub enum HitStyle {
    /// The text names the enclosing symbol: `def total(self)  [method in Cart, lines 2-4]`.
    WithContainer,
    /// The text is indented by the symbol's depth, as in an outline.
    Indented,
}

/// What a hit says of how its use matches.
pub struct Label {
    /// What goes into the brackets at the end of the hit's text.
    pub text: Option<String>,
    /// A JSON object.
    pub fields: Value,
}

impl Label {
    pub fn for_verdict(verdict: &Verdict, role: Role) -> Self {
        let mut fields = json!({"match": "name", "role": role_name(role)});
        let text = match verdict {
            Verdict::Resolved => {
                fields["match"] = "resolved".into();
                None
            }
            Verdict::ThroughBase(member) | Verdict::ThroughOverride(member) => {
                fields["via"] = member.full_name().into();
                Some(format!("through {}", member.full_name()))
            }
            Verdict::ByName | Verdict::Elsewhere => Some("by name".into()),
        };
        Self { text, fields }
    }
}

/// A file's text, with the positions of its lines.
pub struct SourceFile {
    pub path: String,
    text: Vec<u8>,
    /// The offset of each `\n`.
    line_ends: Vec<usize>,
}

impl SourceFile {
    pub fn new(path: &str, text: Vec<u8>) -> Self {
        Self {
            path: path.into(),
            line_ends: memchr::memchr_iter(b'\n', &text).collect(),
            text,
        }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Returns which line holds `offset`, counting from 0.
    fn line_index(&self, offset: u32) -> usize {
        self.line_ends
            .partition_point(|line_end| *line_end < offset as usize)
    }

    /// Returns which line holds `offset`, counting from 1.
    pub fn line_number(&self, offset: u32) -> u32 {
        self.line_index(offset) as u32 + 1
    }

    /// Returns the number of the symbol's last line, which is never before the line of its name.
    pub fn last_line_number(&self, symbol: &Symbol) -> u32 {
        let last_byte_offset = symbol.whole.end.saturating_sub(1);
        let last_line = self.line_number(last_byte_offset);
        let name_line = self.line_number(symbol.name_offset);
        last_line.max(name_line)
    }

    /// Returns the range of the line that holds `offset`, without its line ending or a byte-order
    /// mark.
    fn line_range(&self, offset: u32) -> Range<usize> {
        let index = self.line_index(offset);
        let start = if index > 0 {
            self.line_ends[index - 1] + 1
        } else if self.text.starts_with(BYTE_ORDER_MARK) {
            // Never start after `offset`, which may lie in the mark: `column` subtracts the start.
            BYTE_ORDER_MARK.len().min(offset as usize)
        } else {
            0
        };

        let mut end = self
            .line_ends
            .get(index)
            .copied()
            .unwrap_or(self.text.len());
        if self.text[..end].ends_with(b"\r") {
            end -= 1;
        }
        start..end
    }

    /// Returns the column in bytes, counting from 1, which is the form that editors get from
    /// ripgrep.
    pub fn column(&self, offset: u32) -> usize {
        offset as usize - self.line_range(offset).start + 1
    }

    /// Returns the line that holds `offset` or, for a long line, the part near `offset`.
    pub fn excerpt(&self, offset: u32) -> String {
        let line = self.line_range(offset);
        let start = if line.len() > MAX_SHOWN_BYTES {
            let wanted_start = (offset as usize).saturating_sub(EXCERPT_BYTES_BEFORE_OFFSET);
            wanted_start.max(line.start)
        } else {
            line.start
        };

        let text = self.truncated_text(start..line.end, MAX_SHOWN_BYTES);
        if start == line.start {
            return text.trim().to_owned();
        }
        // `start` may split a character, whose rest then decodes as replacement characters.
        let text = text.trim_start_matches(char::REPLACEMENT_CHARACTER);
        format!("…{}", text.trim())
    }

    /// Returns the symbol's signature on one line, without the punctuation that opens the body.
    pub fn signature(&self, symbol: &Symbol) -> String {
        let range = symbol.signature.start as usize..symbol.signature.end as usize;
        let text = match symbol.signature_text() {
            Some(supplied) => supplied.to_owned(),
            None => self.truncated_text(range, MAX_SIGNATURE_SOURCE_BYTES),
        };

        // Drop the backslashes that continue a line, as in a C macro.
        let words: Vec<&str> = text
            .split_whitespace()
            .filter(|word| *word != "\\")
            .collect();
        // The replacements tidy a parameter list that had one parameter on each line.
        let tidied = words
            .join(" ")
            .trim_start_matches('\u{feff}')
            .trim_end_matches([' ', '{', ';', ','])
            .replace("( ", "(")
            .replace(", )", ")")
            .replace(" )", ")");
        truncate(tidied.as_bytes(), MAX_SHOWN_BYTES)
    }

    pub fn body(&self, symbol: &Symbol) -> String {
        self.source_text(symbol.whole.clone())
    }

    pub fn doc_comment(&self, symbol: &Symbol) -> Option<String> {
        Some(self.source_text(symbol.doc()?))
    }

    /// Returns the symbol's doc comment, unless it is a part of the body, as a docstring is.
    pub fn doc_comment_above(&self, symbol: &Symbol) -> Option<String> {
        let doc = symbol.doc()?;
        if doc.start >= symbol.whole.start {
            return None;
        }
        Some(self.source_text(doc))
    }

    /// Returns the text in `range`, cut to `MAX_BODY_BYTES` and with `\n` as its line ending. The
    /// first line keeps its indentation, unless other code comes before `range` on that line.
    fn source_text(&self, range: Range<u32>) -> String {
        let line_start = self.line_range(range.start).start;
        let is_first_on_line = self.text[line_start..range.start as usize]
            .iter()
            .all(u8::is_ascii_whitespace);
        let start = if is_first_on_line {
            line_start
        } else {
            range.start as usize
        };

        let text = self.truncated_text(start..range.end as usize, MAX_BODY_BYTES);
        text.replace("\r\n", "\n")
    }

    /// Returns the text in `range`, cut to `max_bytes`. A range that is reversed or out of bounds
    /// gives an empty string.
    fn truncated_text(&self, range: Range<usize>, max_bytes: usize) -> String {
        truncate(self.text.get(range).unwrap_or_default(), max_bytes)
    }

    /// Returns the hit for the use at `offset`: its line of code, and the symbol around it.
    pub fn use_hit(&self, file_symbols: &[Symbol], name: &str, offset: u32, label: Label) -> Hit {
        let line = self.line_number(offset);
        let mut text = self.excerpt(offset);
        let mut fields = label.fields;
        fields["name"] = name.into();
        fields["column"] = self.column(offset).into();
        fields["code"] = text.as_str().into();

        let mut remarks = Vec::new();
        if let Some(container) = symbol::enclosing_symbol(file_symbols, offset) {
            let full_name = symbol::full_name(file_symbols, container);
            remarks.push(format!("in {full_name}"));
            fields["container"] = full_name.into();
            fields["containerKind"] = container.kind.name().into();
            fields["containerLine"] = self.line_number(container.name_offset).into();
            fields["containerEndLine"] = self.last_line_number(container).into();
        }
        remarks.extend(label.text);
        if !remarks.is_empty() {
            text += &format!("  [{}]", remarks.join("; "));
        }
        Hit {
            path: self.path.clone(),
            first_line: line,
            last_line: line,
            text,
            fields,
        }
    }

    /// Returns the numbers of the symbol's lines, with those of its doc comment.
    pub fn lines_with_doc(&self, symbol: &Symbol) -> std::ops::RangeInclusive<u32> {
        let mut start = symbol.whole.start;
        if let Some(doc) = symbol.doc() {
            start = start.min(doc.start);
        }
        self.line_number(start)..=self.last_line_number(symbol)
    }

    /// Returns the hit for a symbol. Its text is the signature, and then a label in brackets.
    pub fn symbol_hit(&self, file_symbols: &[Symbol], symbol: &Symbol, style: HitStyle) -> Hit {
        let start_line = self.line_number(symbol.whole.start);
        let name_line = self.line_number(symbol.name_offset);
        let end_line = self.last_line_number(symbol);
        let signature = self.signature(symbol);
        let container = symbol::container_names(file_symbols, symbol).join(".");
        let depth = symbol::ancestors(file_symbols, symbol).count();
        let kind = symbol.kind.name();

        let lines = if start_line == end_line {
            format!("line {name_line}")
        } else {
            format!("lines {start_line}-{end_line}")
        };
        let kind_suffix = if symbol.is_declaration {
            " declaration"
        } else {
            ""
        };
        let text = match style {
            HitStyle::WithContainer if container.is_empty() => {
                format!("{signature}  [{kind}{kind_suffix}, {lines}]")
            }
            HitStyle::WithContainer => {
                format!("{signature}  [{kind}{kind_suffix} in {container}, {lines}]")
            }
            HitStyle::Indented => {
                let indentation = "  ".repeat(depth);
                format!("{indentation}{signature}  [{kind}{kind_suffix}, {lines}]")
            }
        };

        let mut fields = json!({
            "name": symbol.name,
            "kind": kind,
            "signature": signature,
            "declaration": symbol.is_declaration,
            "startLine": start_line,
            "column": self.column(symbol.name_offset),
            "depth": depth,
        });
        if !container.is_empty() {
            fields["container"] = container.into();
        }
        Hit {
            path: self.path.clone(),
            // A hit points at the name. `start_line` may be earlier, such as a decorator's line.
            first_line: name_line,
            last_line: end_line,
            text,
            fields,
        }
    }
}

/// Returns `bytes` as text. Text longer than `max_bytes` is cut there, and ends with `…`.
fn truncate(bytes: &[u8], max_bytes: usize) -> String {
    if bytes.len() <= max_bytes {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    // The cut may split a character, which then decodes as the replacement character.
    let text = String::from_utf8_lossy(&bytes[..max_bytes]);
    format!("{}…", text.trim_end_matches(char::REPLACEMENT_CHARACTER))
}
