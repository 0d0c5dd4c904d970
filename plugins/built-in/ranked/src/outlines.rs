//! Parses the few files that an answer shows, so that their passages are named by real symbols.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use guest::facts::{self, DefinitionKind, Detail, Facts, ParseStatus};
use guest::{Checkout, Content};

/// A larger file would make the answer wait, and is treated like one in an unknown language.
const MAX_PARSED_BYTES: u64 = 512 << 10;
const MAX_OWNERS: usize = 8;

pub struct Symbol {
    pub name: String,
    /// Such as `Cart.total`.
    pub full_name: String,
    pub is_callable: bool,
    pub is_declaration: bool,
    pub name_line: u32,
    /// Its lines with its doc comment, counting from 1.
    pub lines: RangeInclusive<u32>,
}

/// The symbols of the files that have been parsed during a call.
pub struct Outlines {
    checkout: Checkout,
    /// `None` for a file that no language has parsed.
    symbols_by_path: BTreeMap<String, Option<Vec<Symbol>>>,
}

impl Outlines {
    pub fn new(checkout: Checkout) -> Self {
        Self {
            checkout,
            symbols_by_path: BTreeMap::new(),
        }
    }

    /// Parses those of the files that are not parsed yet, on every core.
    pub fn load(&mut self, mut paths: Vec<String>) {
        paths.sort();
        paths.dedup();
        paths.retain(|path| !self.symbols_by_path.contains_key(path));
        if paths.is_empty() {
            return;
        }
        for file in facts::read_all(
            &self.checkout,
            &paths,
            MAX_PARSED_BYTES,
            MAX_PARSED_BYTES,
            Detail::NamesOnly,
        ) {
            let mut symbols = None;
            if let (Content::Text(bytes), ParseStatus::Parsed(_)) = (file.content, file.status) {
                symbols = Some(to_symbols(
                    &file.facts,
                    &guest::files::decode_if_utf16(bytes),
                ));
            }
            self.symbols_by_path.insert(file.path, symbols);
        }
    }

    /// Returns `None` if the file has not been loaded, or has no language.
    pub fn symbols(&self, path: &str) -> Option<&[Symbol]> {
        self.symbols_by_path.get(path)?.as_deref()
    }
}

/// Returns the innermost function around a line or, without one, the innermost symbol.
pub fn symbol_around(symbols: &[Symbol], line: u32) -> Option<&Symbol> {
    let around = symbols.iter().filter(|symbol| symbol.lines.contains(&line));
    around.min_by_key(|symbol| {
        (
            !symbol.is_callable,
            symbol.lines.end() - symbol.lines.start(),
        )
    })
}

fn to_symbols(facts: &Facts, text: &[u8]) -> Vec<Symbol> {
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
    let line_of = |offset: u32| line_ends.partition_point(|end| *end < offset as usize) as u32 + 1;
    // In an answer, a name's second line would look like another hit.
    let name_of = |definition: &facts::Definition| {
        let name = facts.text_of(definition.name, text);
        String::from_utf8_lossy(&name[..name.len().min(200)]).replace('\n', " ")
    };

    let mut symbols = Vec::new();
    for definition in &facts.definitions {
        let mut names = Vec::new();
        let mut next = Some(definition);
        while let Some(current) = next
            && names.len() < MAX_OWNERS
        {
            if current.kind != DefinitionKind::Namespace || names.is_empty() {
                names.push(name_of(current));
                names.extend(
                    current
                        .qualifier
                        .map(|position| facts.texts[position as usize].clone()),
                );
            }
            next = current
                .parent
                .map(|parent| &facts.definitions[parent as usize]);
        }
        names.dedup();
        names.reverse();

        use DefinitionKind::{Constructor, Function, MacroFunction, Method};
        let extent = definition.extent;
        let start = definition
            .doc
            .map_or(extent.start, |doc| doc.start.min(extent.start));
        symbols.push(Symbol {
            name: name_of(definition),
            full_name: names.join("."),
            is_callable: matches!(
                definition.kind,
                Function | Method | Constructor | MacroFunction
            ),
            is_declaration: definition.is_declaration,
            name_line: line_of(definition.name.span.start),
            lines: line_of(start)..=line_of(extent.end.saturating_sub(1).max(start)),
        });
    }
    symbols
}
