//! Versions of a file, and of one definition in it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use bstr::ByteSlice;

use crate::checkout::text::{self, FileContent};
use crate::sandbox::decode_if_utf16;
use crate::sandbox::facts::{
    DefinitionKind, Facts, FileParser, ParseOptions, ParseOutcome, RegionKind,
};

/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 32 << 20;
const PARSE_OPTIONS: ParseOptions = ParseOptions {
    max_bytes: MAX_FILE_BYTES,
    max_time: Duration::from_secs(20),
    wants_links: false,
};
/// The outer containers of a deeply nested definition are left out of its name.
const MAX_OWNERS: usize = 32;

/// The text of a file at some commit, or on disk. Its lines end in `\n`, whatever the file has.
pub struct FileVersion {
    /// Relative to the top of the repository.
    pub path: String,
    pub text: Vec<u8>,
    /// The offset of each line, and then the length of the text.
    line_starts: Vec<usize>,
    outline: OnceCell<Outline>,
}

/// What a language has found in a file.
#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// Whether the file was parsed without errors, so that a definition which is not listed is not there.
    pub is_complete: bool,
}

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    /// The names of the definitions around it, outermost first, with dots between them.
    pub owners: String,
    pub is_declaration: bool,
    pub is_callable: bool,
    pub signature: Vec<u8>,
    /// Offsets in the file's text. The doc comment is a part of it.
    pub extent: Range<usize>,
    /// It lies within `extent`.
    pub name_offset: usize,
}

impl FileVersion {
    /// Returns `None` for a file that is binary or too large.
    pub fn read(path: &str, file: &mut dyn Read, size: u64) -> io::Result<Option<Rc<Self>>> {
        let FileContent::Text(bytes) = text::read_text(file, size, MAX_FILE_BYTES)? else {
            return Ok(None);
        };
        let text = decode_if_utf16(&bytes).replace("\r\n", "\n");
        let mut line_starts = vec![0];
        line_starts.extend(memchr::memchr_iter(b'\n', &text).map(|newline| newline + 1));
        if !text.is_empty() && !text.ends_with(b"\n") {
            line_starts.push(text.len());
        }
        Ok(Some(Rc::new(Self {
            path: path.into(),
            text,
            line_starts,
            outline: OnceCell::new(),
        })))
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len() - 1
    }

    /// Lines count from 0, here and in the other methods.
    pub fn line_start(&self, line: usize) -> usize {
        self.line_starts[line.min(self.line_count())]
    }

    pub fn line(&self, line: usize) -> &[u8] {
        &self.text[self.line_start(line)..self.line_start(line + 1)]
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// Parses the file, the first time that this is called.
    pub fn outline(&self, parser: &dyn FileParser) -> &Outline {
        self.outline.get_or_init(
            || match parser.parse(&self.path, &self.text, PARSE_OPTIONS) {
                ParseOutcome::Parsed { facts, .. } => Outline::new(&facts, &self.text),
                _ => Outline::default(),
            },
        )
    }
}

impl Outline {
    fn new(facts: &Facts, text: &[u8]) -> Self {
        let name_of = |position: u32| {
            facts
                .text_of(facts.definitions[position as usize].name, text)
                .to_str_lossy()
        };
        let mut definitions = Vec::new();
        for (fact, position) in facts.definitions.iter().zip(0..) {
            let parent_of = |&position: &u32| facts.definitions[position as usize].parent;
            let ancestors = std::iter::successors(fact.parent, parent_of).take(MAX_OWNERS);
            let mut owners: Vec<_> = ancestors.map(name_of).collect();
            owners.reverse();
            if let Some(qualifier) = fact.qualifier {
                owners.push(facts.texts[qualifier as usize].as_str().into());
            }

            let doc_start = fact.doc.map_or(fact.extent.start, |doc| doc.start);
            let start = doc_start.min(fact.extent.start);

            use DefinitionKind::{Constructor, Function, MacroFunction, Method};
            let end = fact.extent.end;
            definitions.push(Definition {
                name: name_of(position).into(),
                owners: owners.join("."),
                is_declaration: fact.is_declaration,
                is_callable: matches!(fact.kind, Function | Method | Constructor | MacroFunction),
                signature: facts.text_of(fact.signature, text).into(),
                extent: start as usize..end as usize,
                name_offset: fact.name.span.start.clamp(start, end) as usize,
            });
        }

        let has_errors = facts.regions.iter().any(|region| {
            matches!(
                region.kind,
                RegionKind::Lost | RegionKind::NearError | RegionKind::SkippedBranch
            )
        });
        Self {
            definitions,
            is_complete: !has_errors,
        }
    }
}

/// A definition in one version of its file.
#[derive(Clone)]
pub struct DefinitionVersion {
    pub file: Rc<FileVersion>,
    pub definition: Definition,
}

impl DefinitionVersion {
    pub fn new(file: &Rc<FileVersion>, definition: &Definition) -> Self {
        Self {
            file: file.clone(),
            definition: definition.clone(),
        }
    }

    /// Returns the lines that it covers, counting from 0.
    pub fn lines(&self) -> Range<usize> {
        let extent = &self.definition.extent;
        let last_offset = extent.end.saturating_sub(1).max(extent.start);
        self.file.line_at(extent.start)..self.file.line_at(last_offset) + 1
    }

    /// Returns its source, with the indentation of its first line.
    pub fn text(&self) -> &[u8] {
        let extent = &self.definition.extent;
        let line_start = self.file.line_start(self.lines().start);
        let is_first_on_line = self.file.text[line_start..extent.start]
            .trim_ascii()
            .is_empty();
        let start = if is_first_on_line {
            line_start
        } else {
            extent.start
        };
        self.file.text[start..extent.end].trim_ascii_end()
    }

    pub fn has_name_of(&self, other: &Definition) -> bool {
        self.definition.name == other.name && self.definition.owners == other.owners
    }

    pub fn word_count(&self) -> usize {
        self.words().count()
    }

    /// Returns the share of their words that two definitions have in common, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f64 {
        let mut unmatched: HashMap<&[u8], usize> = HashMap::new();
        for word in self.words() {
            *unmatched.entry(word).or_default() += 1;
        }
        let mut shared = 0;
        for word in other.words() {
            if let Some(count @ 1..) = unmatched.get_mut(word) {
                *count -= 1;
                shared += 1;
            }
        }
        let larger_count = self.word_count().max(other.word_count());
        f64::from(shared) / larger_count.max(1) as f64
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        let is_separator =
            |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_';
        self.text()
            .split(is_separator)
            .filter(|word| !word.is_empty())
    }
}
