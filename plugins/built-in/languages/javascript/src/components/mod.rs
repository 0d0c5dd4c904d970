//! The components of Vue and Svelte: markup with expressions, scripts and styles in one file.

mod expressions;
mod markup;
mod names;
mod svelte;
mod tags;
mod vue;

use std::ops::Range;

use language_kit::{Facts, Import, ParseError, Source, Symbol, SymbolKind, Value};

use crate::links;
pub use svelte::reactive_variable;

#[derive(Clone, Copy, PartialEq)]
pub enum Framework {
    Vue,
    Svelte,
}

pub fn parse(framework: Framework, source: &Source) -> Result<Facts, ParseError> {
    let mut facts = Facts::default();
    if let Some(name) = names::component_name(source.path) {
        let mut symbol = Symbol::new(SymbolKind::Component, b"", 0, 0..0, 0);
        symbol.signature_text = Some(format!("<{name}>"));
        symbol.name = name;
        facts.symbols.push(symbol);
    }
    facts.append(markup::scan(framework, source.text, source.wants_links)?);
    facts.links.rules = Some(links::name_rules());
    export_component(&mut facts);
    if framework == Framework::Svelte {
        svelte::add_store_uses(source.text, &mut facts);
    }
    Ok(facts)
}

/// Makes the component the file's default export, in place of the options that a script exports.
fn export_component(facts: &mut Facts) {
    let imports = &mut facts.links.imports;
    imports.retain(|import| !matches!(&import.local, Some((_, name)) if name == "default"));
    let target = match facts.symbols.first() {
        Some(symbol) if symbol.kind == SymbolKind::Component => Value::Of(symbol.name_range.start),
        _ => Value::Expression,
    };
    imports.push(Import {
        local: Some((0..0, "default".into())),
        target,
        scope: 0..0,
        is_exported: true,
    });
}

/// Records a part of the file that could not be understood, such as a tag that is never closed.
fn add_error(facts: &mut Facts, range: Range<usize>) {
    facts.regions.lost.push(range.clone());
    facts.regions.near_errors.push(range);
}

/// Records text that is not code, unless it is only whitespace.
fn add_string(text: &[u8], facts: &mut Facts, range: Range<usize>) {
    if !text[range.clone()].trim_ascii().is_empty() {
        facts.regions.strings.push(range);
    }
}

/// Returns the offset of the first `pattern` at or after `start`.
fn find(text: &[u8], start: usize, pattern: &[u8]) -> Option<usize> {
    let distance = memchr::memmem::find(&text[start..], pattern)?;
    Some(start + distance)
}
