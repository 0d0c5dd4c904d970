//! Reads the *facts* of files, such as their definitions and uses, which the host gets from the
//! language plugins. The plugin's `describe` must call `Manifest::use_languages`.

pub use crate::host::facts::{
    Definition, DefinitionKind, ImportClause, Imported, NameUse, Region, RegionKind, Snippet, Span,
};
pub use crate::host::files::ParseStatus;
use crate::host::files::{FactReader, File};
use crate::{Checkout, Content};

/// The facts that the built-in plugins use. `FactReader` has further kinds.
#[derive(Default)]
pub struct Facts {
    pub texts: Vec<String>,
    pub definitions: Vec<Definition>,
    pub imports: Vec<ImportClause>,
    pub uses: Vec<NameUse>,
    pub regions: Vec<Region>,
}

/// A file of the project, and what its language has made of it.
pub struct SourceFile {
    pub path: String,
    /// The offsets in `facts` count in this text after `files::decode_if_utf16`.
    pub content: Content,
    pub status: ParseStatus,
    /// Empty unless `status` is `Parsed`.
    pub facts: Facts,
}

impl From<File> for SourceFile {
    fn from(file: File) -> Self {
        Self {
            path: file.path,
            content: file.content,
            status: ParseStatus::NoLanguage,
            facts: Facts::default(),
        }
    }
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Facts {
    /// Returns the text of a snippet: what the language has supplied, or else what the file has.
    pub fn text_of<'a>(&'a self, snippet: Snippet, file_text: &'a [u8]) -> &'a [u8] {
        match snippet.text {
            Some(position) => self.texts[position as usize].as_bytes(),
            None => &file_text[snippet.span.range()],
        }
    }
}

/// Like `files::read_all`, but the host also parses each file of up to `max_parsed_bytes`.
pub fn read_all(
    checkout: &Checkout,
    paths: &[String],
    max_bytes: u64,
    max_parsed_bytes: u64,
) -> impl Iterator<Item = SourceFile> + use<> {
    let reader = checkout.read_facts(paths, max_bytes, max_parsed_bytes);
    std::iter::from_fn(move || next_file(&reader))
}

fn next_file(reader: &FactReader) -> Option<SourceFile> {
    let (file, status) = reader.next()?;
    let mut source_file = SourceFile::from(file);
    if let ParseStatus::Parsed(_) = status {
        source_file.facts = Facts {
            texts: reader.texts(),
            definitions: reader.definitions(),
            imports: reader.imports(),
            uses: reader.uses(),
            regions: reader.regions(),
        };
    }
    source_file.status = status;
    Some(source_file)
}
