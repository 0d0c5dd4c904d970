//! The Rust bindings for the world `language`, and the conversion of [`Facts`] to its flat lists.

use std::ops::Range;

use crate::{Alias, Facts, Symbol, TextRegions};
pub use generated::codeindex::sync::description::{FilePattern, Manifest};
use generated::codeindex::sync::facts as wit;
pub use generated::codeindex::sync::facts::DefinitionKind as SymbolKind;
pub use generated::codeindex::sync::source_files::SourceFile;
pub use generated::exports::codeindex::sync::parser::ParseError;

/// Public only because `export!` expands to paths in it.
pub mod generated {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "language",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

/// Exports a static [`Plugin`](crate::Plugin), as in `language_kit::export!(PLUGIN)`.
#[macro_export]
macro_rules! export {
    ($plugin:ident) => {
        // A native linker refuses the names of the exports, and tests and examples are built natively.
        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::generated::exports::codeindex::sync::parser;

            struct Exports;

            impl parser::Guest for Exports {
                fn describe(manifest: parser::Manifest) {
                    $plugin.describe(&manifest);
                }

                fn parse(file: parser::SourceFile) -> Result<(), parser::ParseError> {
                    $plugin.parse(&file)
                }
            }

    $crate::generated::export_world!(Exports with_types_in $crate::generated);
        };
    };
}

/// Hands the facts to the host. `text` is the file's text.
pub fn send_facts(file: &SourceFile, text: &[u8], facts: Facts) {
    let mut converter = Converter {
        file_text: text,
        texts: Vec::new(),
    };

    let mut definitions = Vec::with_capacity(facts.symbols.len());
    for symbol in facts.symbols {
        definitions.push(converter.definition(symbol));
    }
    file.add_definitions(&definitions);

    let mut uses = Vec::with_capacity(facts.uses.len());
    for name in facts.uses {
        uses.push(use_by_name(as_written(name)));
    }
    for renamed in facts.renamed_uses {
        uses.push(use_by_name(converter.snippet(renamed.range, renamed.name)));
    }
    file.add_uses(&uses);

    let mut imports = Vec::new();
    for alias in facts.aliases {
        imports.push(converter.import(alias));
    }
    file.add_imports(&imports);

    file.add_regions(&to_regions(facts.regions));
    file.add_texts(&converter.texts);
}

/// Converts facts, and collects the texts that are not in the file as they stand.
struct Converter<'a> {
    file_text: &'a [u8],
    texts: Vec<String>,
}

impl Converter<'_> {
    /// Returns the position that `text` gets in the list of texts.
    fn add_text(&mut self, text: String) -> u32 {
        self.texts.push(text);
        self.texts.len() as u32 - 1
    }

    fn snippet(&mut self, range: Range<usize>, text: String) -> wit::Snippet {
        if self.file_text.get(range.clone()) == Some(text.as_bytes()) {
            return as_written(range);
        }
        wit::Snippet {
            span: to_span(range),
            text: Some(self.add_text(text)),
        }
    }

    fn definition(&mut self, symbol: Symbol) -> wit::Definition {
        let qualifier = if symbol.owners.is_empty() {
            None
        } else {
            Some(self.add_text(symbol.owners.join(".")))
        };
        let signature = match symbol.signature_text {
            Some(text) => self.snippet(symbol.signature, text),
            None => as_written(symbol.signature),
        };
        wit::Definition {
            name: self.snippet(symbol.name_range, symbol.name),
            kind: symbol.kind,
            is_declaration: symbol.is_declaration,
            is_exported: None,
            is_test: false,
            parent: symbol.parent,
            qualifier,
            extent: to_span(symbol.whole),
            signature,
            doc: symbol.doc.map(to_span),
            type_: None,
        }
    }

    fn import(&mut self, alias: Alias) -> wit::ImportClause {
        wit::ImportClause {
            module: alias.module.map(as_written),
            imported: wit::Imported::Name(as_written(alias.original)),
            local: Some(as_written(alias.name)),
            scope: to_span(0..self.file_text.len()),
            is_exported: alias.is_exported,
        }
    }
}

fn to_span(range: Range<usize>) -> wit::Span {
    wit::Span {
        start: range.start as u32,
        end: range.end as u32,
    }
}

fn as_written(range: Range<usize>) -> wit::Snippet {
    wit::Snippet {
        span: to_span(range),
        text: None,
    }
}

fn use_by_name(name: wit::Snippet) -> wit::NameUse {
    wit::NameUse {
        name,
        role: wit::Role::Unknown,
        receiver: wit::Receiver::Unknown,
    }
}

fn to_regions(regions: TextRegions) -> Vec<wit::Region> {
    let mut converted = Vec::new();
    for (kind, ranges) in [
        (wit::RegionKind::Comment, regions.comments),
        (wit::RegionKind::String, regions.strings),
        (wit::RegionKind::OtherLanguage, regions.embedded_code),
        (wit::RegionKind::SkippedBranch, regions.skipped_branches),
        (wit::RegionKind::Lost, regions.lost),
        (wit::RegionKind::NearError, regions.near_errors),
    ] {
        for range in ranges {
            let span = to_span(range);
            converted.push(wit::Region { kind, span });
        }
    }
    converted
}
