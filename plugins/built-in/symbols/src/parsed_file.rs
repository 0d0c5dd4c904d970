//! Turns the facts that a language has found in a file into what the index keeps: its symbols, the
//! names that its code uses, and its *mentions*, which are words that may or may not be uses.
//!
//! The host has checked that every span and position is in bounds. But a language is anyone's
//! plugin, so this module limits the sizes of names.

use std::ops::Range;

use guest::facts::{Definition, Facts, ImportClause, Value};

use crate::find_mentions::{self, KnownNames, TextRegions};
use crate::mention::Mention;
use crate::symbol::{FileSymbols, Symbol, SymbolDetails, SymbolKind};

/// A longer name is no use, and is cut to this length in a symbol.
const MAX_NAME_BYTES: usize = 500;
const MAX_OWNERS: usize = 16;
/// The most memory that the symbols of one file may take. Many can share one long name.
const MAX_SYMBOL_BYTES: usize = 128 << 20;
/// How much of its line an alias shows on each side of its name.
const MAX_ALIAS_CONTEXT_BYTES: usize = 140;

/// What was found in one file. Ranges count bytes in the file's text.
pub struct ParsedFile<'a> {
    pub symbols: FileSymbols,
    /// For each import of a module's default export: the module, and the offset of the name that it gets.
    pub default_imports: Vec<(&'a str, u32)>,
    pub has_global_import: bool,
    pub uses: Vec<NameUse<'a>>,
    /// The words that may be a use or a definition, though `uses` and `symbols` do not say so.
    pub mentions: Vec<(Range<usize>, Mention)>,
    /// Whether the language found syntax errors, so that symbols may be missing.
    pub has_errors: bool,
}

pub struct NameUse<'a> {
    /// Usually what the file has at `range`, but a language may supply another name.
    pub name: &'a [u8],
    pub range: Range<usize>,
}

impl<'a> ParsedFile<'a> {
    /// Returns `None` if the file's symbols would take more than `MAX_SYMBOL_BYTES`.
    pub fn new(facts: &'a Facts, text: &'a [u8]) -> Option<Self> {
        let mut bytes_left = MAX_SYMBOL_BYTES;
        let mut symbols = Vec::with_capacity(facts.definitions.len());
        let mut definition_ranges = Vec::with_capacity(facts.definitions.len());
        for definition in &facts.definitions {
            let symbol = to_symbol(facts, text, definition);
            bytes_left = bytes_left.checked_sub(symbol.memory_bytes())?;
            if symbol.kind.defines_name() {
                definition_ranges.push(definition.name.span.range());
            }
            symbols.push(symbol);
        }
        let mut symbols = sort_symbols(symbols);
        let mut default_imports = Vec::new();
        for import in &facts.imports {
            if let (Some(local), Value::DefaultOfModule(module)) = (import.local, import.target) {
                default_imports.push((facts.texts[module as usize].as_str(), local.span.start));
            }
            if let Some(alias) = to_alias(facts, text, import) {
                bytes_left = bytes_left.checked_sub(alias.memory_bytes())?;
                symbols.push(alias);
            }
        }

        let mut uses = Vec::with_capacity(facts.uses.len());
        for name_use in &facts.uses {
            let name = facts.text_of(name_use.name, text);
            let range = name_use.name.span.range();
            if (1..=MAX_NAME_BYTES).contains(&name.len()) && range.len() <= MAX_NAME_BYTES {
                uses.push(NameUse { name, range });
            }
        }

        let regions = TextRegions::new(&facts.regions);
        let use_ranges = uses.iter().map(|name_use| name_use.range.clone()).collect();
        let mut known_names = KnownNames::new(definition_ranges, use_ranges);
        for range in known_names.add_lost_words(text, &regions) {
            let name = &text[range.clone()];
            uses.push(NameUse { name, range });
        }

        let family = facts.rules.as_ref().map(|rules| rules.family.as_str());
        Some(Self {
            symbols: FileSymbols {
                family: family.unwrap_or_default().into(),
                package: facts.package_name.clone().unwrap_or_default(),
                symbols,
            },
            default_imports,
            has_global_import: facts
                .imports
                .iter()
                .any(|import| is_global_import(facts, import)),
            uses,
            mentions: find_mentions::find_mentions(text, &regions, &known_names),
            has_errors: regions.has_errors,
        })
    }

    pub fn has_mention(&self, kind: Mention) -> bool {
        self.mentions.iter().any(|(_, mention)| *mention == kind)
    }
}

/// Returns whether an import counts in the other files of its package too, as C#'s `global using` does.
pub fn is_global_import(facts: &Facts, import: &ImportClause) -> bool {
    let sees_package = facts.rules.as_ref().is_some_and(|rules| rules.sees_package);
    sees_package
        && import.is_exported
        && import.local.is_none()
        && !matches!(import.target, Value::Module(_))
}

fn to_symbol(facts: &Facts, text: &[u8], definition: &Definition) -> Symbol {
    let mut owners = Vec::new();
    if let Some(position) = definition.qualifier {
        let qualifier = to_name(facts.texts[position as usize].as_bytes());
        owners = qualifier
            .splitn(MAX_OWNERS, '.')
            .map(String::from)
            .collect();
    }

    let mut details = SymbolDetails::default();
    if let Some(doc) = definition.doc {
        details.doc = Some(doc.start..doc.end);
    }
    if definition.signature.text.is_some() {
        details.signature_text = Some(to_name(facts.text_of(definition.signature, text)));
    }
    let has_details = details.doc.is_some() || details.signature_text.is_some();

    let signature = definition.signature.span;
    Symbol {
        name: to_name(facts.text_of(definition.name, text)),
        kind: definition.kind.into(),
        parent: definition.parent,
        owners,
        is_declaration: definition.is_declaration,
        is_private: definition.is_exported == Some(false),
        name_offset: definition.name.span.start,
        whole: definition.extent.start..definition.extent.end,
        signature: signature.start..signature.end,
        details: if has_details {
            Some(Box::new(details))
        } else {
            None
        },
    }
}

/// Returns a symbol for an import that gives something a new name, as `import { a as b }` does. Its
/// signature is the line that the name is on.
fn to_alias(facts: &Facts, text: &[u8], import: &ImportClause) -> Option<Symbol> {
    let local = import.local?;
    let name = facts.text_of(local, text);
    let original = match import.target {
        Value::OfUse(position) => facts.text_of(facts.uses[position as usize].name, text),
        Value::OfDefinition(position) => {
            facts.text_of(facts.definitions[position as usize].name, text)
        }
        // As in `export { default as Button } from './button'`.
        Value::DefaultOfModule(_) if import.is_exported => b"default",
        _ => return None,
    };
    if name == original || name == b"default" {
        return None;
    }

    let name_offset = local.span.start as usize;
    let earliest = name_offset.saturating_sub(MAX_ALIAS_CONTEXT_BYTES);
    let start = match memchr::memrchr(b'\n', &text[earliest..name_offset]) {
        Some(newline) => earliest + newline + 1,
        None => earliest,
    };
    let latest = text.len().min(name_offset + MAX_ALIAS_CONTEXT_BYTES);
    let end = match memchr::memchr(b'\n', &text[name_offset..latest]) {
        Some(newline) => name_offset + newline,
        None => latest,
    };

    let line = start as u32..end as u32;
    Some(Symbol {
        name: to_name(name),
        kind: SymbolKind::Alias,
        parent: None,
        owners: Vec::new(),
        is_declaration: false,
        is_private: false,
        name_offset: local.span.start,
        whole: line.clone(),
        signature: line,
        details: None,
    })
}

/// Cuts a name to `MAX_NAME_BYTES`, and replaces its newlines with spaces. In an answer, a name's
/// second line would look like another hit.
fn to_name(bytes: &[u8]) -> String {
    let name = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_BYTES)]);
    if name.contains('\n') {
        name.replace('\n', " ")
    } else {
        name.into_owned()
    }
}

/// Sorts the symbols by their start, and updates each `parent` to the parent's new position. The
/// sort is stable, so a parent stays before a child with the same start.
fn sort_symbols(symbols: Vec<Symbol>) -> Vec<Symbol> {
    let mut with_old_positions: Vec<(usize, Symbol)> = symbols.into_iter().enumerate().collect();
    with_old_positions.sort_by_key(|(_, symbol)| symbol.whole.start);

    let mut new_positions = vec![0_u32; with_old_positions.len()];
    for (new_position, (old_position, _)) in with_old_positions.iter().enumerate() {
        new_positions[*old_position] = new_position as u32;
    }

    let mut sorted: Vec<Symbol> = with_old_positions
        .into_iter()
        .map(|(_, symbol)| symbol)
        .collect();
    for symbol in &mut sorted {
        if let Some(old_position) = symbol.parent {
            symbol.parent = Some(new_positions[old_position as usize]);
        }
    }
    sorted
}
