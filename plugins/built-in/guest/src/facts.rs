//! Reads the *facts* of files, such as their definitions and uses, which the host gets from the
//! language plugins. The plugin's `describe` must call `Manifest::use_languages`.

pub use crate::host::facts::{
    Base, Binding, Definition, DefinitionKind, ImportClause, ModuleFiles, NameRules, NameUse,
    Region, RegionKind, Role, Snippet, Span, Value,
};
pub use crate::host::files::ParseStatus;
use crate::host::files::{FactReader, File};
use crate::{Checkout, Content};

/// Whether facts must have what serves only to resolve names, such as receivers and bindings.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    NamesOnly,
    WithLinks,
}

/// What a language has found in one file. `provider.wit` describes each kind of fact.
#[derive(Default)]
pub struct Facts {
    pub rules: Option<NameRules>,
    pub package_name: Option<String>,
    pub texts: Vec<String>,
    pub bases: Vec<Base>,
    pub bindings: Vec<Binding>,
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
    pub fn contains(self, offset: u32) -> bool {
        (self.start..self.end).contains(&offset)
    }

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
    detail: Detail,
) -> impl Iterator<Item = SourceFile> + use<> {
    let wants_links = detail == Detail::WithLinks;
    let reader = checkout.read_facts(paths, max_bytes, max_parsed_bytes, wants_links);
    std::iter::from_fn(move || next_file(&reader))
}

fn next_file(reader: &FactReader) -> Option<SourceFile> {
    let (file, status) = reader.next()?;
    let mut source_file = SourceFile::from(file);
    if let ParseStatus::Parsed(_) = status {
        source_file.facts = Facts {
            rules: reader.rules(),
            package_name: reader.package_name(),
            texts: reader.texts(),
            bases: reader.bases(),
            bindings: reader.bindings(),
            definitions: reader.definitions(),
            imports: reader.imports(),
            uses: reader.uses(),
            regions: reader.regions(),
        };
    }
    source_file.status = status;
    Some(source_file)
}
