//! Converts [`Facts`] to the flat lists of `provider.wit`, and hands them to the host.

use std::ops::Range;

use crate::bindings::SourceFile;
use crate::generated::codeindex::sync::facts as wit;
use crate::{Facts, Import, Links, Role, Symbol, TextRegions, Value};

/// `text` is the file's text.
pub fn send_facts(file: &SourceFile, text: &[u8], facts: Facts) {
    let mut links = facts.links;
    if let Some(rules) = &links.rules {
        file.set_rules(rules);
    }
    if let Some(package) = &links.package {
        file.set_package_name(package);
    }
    if !file.wants_links() {
        // An index needs only what says where a name is defined.
        links = Links {
            imports: links.imports,
            private_symbols: links.private_symbols,
            ..Links::default()
        };
    }

    let mut converter = Converter {
        file_text: text,
        texts: Vec::new(),
        uses_by_offset: ByOffset::default(),
        symbols_by_offset: ByOffset::default(),
    };
    let mut uses = Vec::with_capacity(facts.uses.len());
    for name in facts.uses {
        uses.push(use_by_name(as_written(name)));
    }
    for renamed in facts.renamed_uses {
        uses.push(use_by_name(converter.snippet(renamed.range, renamed.name)));
    }
    if !links.imports.is_empty() || file.wants_links() {
        converter.note_offsets(&uses, &facts.symbols);
    }

    converter.link_uses(&mut uses, &mut links);
    file.add_uses(&uses);
    file.add_definitions(&converter.definitions(facts.symbols, &mut links));
    converter.send_scopes(file, links);
    file.add_regions(&to_regions(facts.regions));
    file.add_texts(&converter.texts);
}

/// Finds the first item that was recorded for an offset.
struct ByOffset<T>(Vec<(usize, T)>);

impl<T> Default for ByOffset<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByOffset<T> {
    fn new(mut items: Vec<(usize, T)>) -> Self {
        items.sort_by_key(|(offset, _)| *offset);
        Self(items)
    }

    fn get(&self, wanted: usize) -> Option<&T> {
        let position = self.0.partition_point(|(offset, _)| *offset < wanted);
        let (offset, item) = self.0.get(position)?;
        if *offset == wanted { Some(item) } else { None }
    }
}

/// Converts facts, and collects the texts that are not in the file as they stand.
struct Converter<'a> {
    file_text: &'a [u8],
    texts: Vec<String>,
    /// The position of each use in its list.
    uses_by_offset: ByOffset<u32>,
    symbols_by_offset: ByOffset<u32>,
}

impl Converter<'_> {
    fn note_offsets(&mut self, uses: &[wit::NameUse], symbols: &[Symbol]) {
        let use_offsets = uses
            .iter()
            .map(|name_use| name_use.name.span.start as usize);
        self.uses_by_offset = ByOffset::new(use_offsets.zip(0..).collect());
        let symbol_offsets = symbols.iter().map(|symbol| symbol.name_range.start);
        self.symbols_by_offset = ByOffset::new(symbol_offsets.zip(0..).collect());
    }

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

    fn value(&mut self, value: &Value) -> wit::Value {
        match value {
            Value::Unknown => wit::Value::Unknown,
            Value::Nothing => wit::Value::Nothing,
            Value::Expression => wit::Value::Expression,
            Value::External => wit::Value::External,
            Value::OwnType => wit::Value::OwnType,
            Value::BaseType => wit::Value::BaseType,
            Value::Of(offset) => match self.symbols_by_offset.get(*offset) {
                Some(&position) if self.uses_by_offset.get(*offset).is_none() => {
                    wit::Value::OfDefinition(position)
                }
                _ => self.use_value(*offset, wit::Value::OfUse),
            },
            Value::ElementOf(offset) => self.use_value(*offset, wit::Value::ElementOfUse),
            Value::CollectionOf(offset) => self.use_value(*offset, wit::Value::CollectionOfUse),
            Value::Module(name) => wit::Value::Module(self.add_text(name.clone())),
            Value::DefaultOf(name) => wit::Value::DefaultOfModule(self.add_text(name.clone())),
            Value::Package(name) => wit::Value::Package(self.add_text(name.clone())),
        }
    }

    fn use_value(&self, offset: usize, make_value: fn(u32) -> wit::Value) -> wit::Value {
        match self.uses_by_offset.get(offset) {
            Some(&position) => make_value(position),
            None => wit::Value::Unknown,
        }
    }

    /// Takes the roles, receivers and extra uses out of `links`, and applies them to `uses`.
    fn link_uses(&mut self, uses: &mut Vec<wit::NameUse>, links: &mut Links) {
        let roles = ByOffset::new(std::mem::take(&mut links.roles));
        let receivers = ByOffset::new(std::mem::take(&mut links.receivers));
        for name_use in uses.iter_mut() {
            let offset = name_use.name.span.start as usize;
            if let Some(role) = roles.get(offset) {
                name_use.role = *role;
            }
            if let Some(receiver) = receivers.get(offset) {
                name_use.receiver = self.value(receiver);
            }
        }
        for extra in std::mem::take(&mut links.extra_uses) {
            uses.push(wit::NameUse {
                name: as_written(extra.name),
                role: extra.role,
                receiver: self.value(&extra.receiver),
            });
        }
    }

    /// Converts the symbols, with the types that it takes out of `links`.
    fn definitions(&mut self, symbols: Vec<Symbol>, links: &mut Links) -> Vec<wit::Definition> {
        let types = ByOffset::new(std::mem::take(&mut links.types));
        links.private_symbols.sort_unstable();

        let mut definitions = Vec::with_capacity(symbols.len());
        for symbol in symbols {
            let offset = symbol.name_range.start;
            let mut definition = self.definition(symbol);
            if let Some(value) = types.get(offset) {
                definition.type_ = self.value(value);
            }
            if links.private_symbols.binary_search(&offset).is_ok() {
                definition.is_exported = Some(false);
            }
            definitions.push(definition);
        }
        definitions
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
            type_: wit::Value::Unknown,
        }
    }

    /// Sends the bases, bindings and imports, which decide what names are visible where.
    fn send_scopes(&mut self, file: &SourceFile, links: Links) {
        let mut bases = Vec::new();
        for (offset, value) in &links.bases {
            if let Some(&definition) = self.symbols_by_offset.get(*offset) {
                let type_ = self.value(value);
                bases.push(wit::Base { definition, type_ });
            }
        }
        file.add_bases(&bases);

        let mut bindings = Vec::new();
        for binding in links.bindings {
            bindings.push(wit::Binding {
                name: as_written(binding.name),
                scope: to_span(binding.scope),
                value: self.value(&binding.value),
            });
        }
        file.add_bindings(&bindings);

        let mut imports = Vec::new();
        for import in links.imports {
            imports.push(self.import(import));
        }
        file.add_imports(&imports);
    }

    fn import(&mut self, import: Import) -> wit::ImportClause {
        wit::ImportClause {
            local: import.local.map(|(range, name)| self.snippet(range, name)),
            target: self.value(&import.target),
            scope: to_span(import.scope),
            is_exported: import.is_exported,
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
        role: Role::Unknown,
        receiver: wit::Value::Unknown,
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
