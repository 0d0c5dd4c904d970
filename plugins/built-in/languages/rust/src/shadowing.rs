//! Takes back the links that another thing of the same name would make wrong.

use std::collections::HashSet;

use language_kit::text::leading_identifier;
use language_kit::{Facts, Links, SymbolKind, Value};

/// Forgets the type of each field or function that is declared with a type parameter. Outside the
/// generic item, the parameter stands for some other type, and not for its bound.
pub fn forget_generic_types(links: &mut Links, text: &[u8]) {
    let mut bound_names = HashSet::new();
    for binding in &links.bindings {
        bound_names.insert(&text[binding.name.clone()]);
    }
    for (_symbol, value) in &mut links.types {
        if let Value::Of(offset) | Value::CollectionOf(offset) = *value
            && let Some(name) = leading_identifier(&text[offset..])
            && bound_names.contains(name)
        {
            *value = Value::Expression;
        }
    }
}

/// Makes `total!()` match by name in a file that has a variable or an item named `total`. Rust keeps
/// macros apart from those, but a lookup by scope does not.
pub fn unlink_hidden_macros(facts: &mut Facts, text: &[u8]) {
    let mut other_names = HashSet::new();
    for binding in &facts.links.bindings {
        other_names.insert(&text[binding.name.clone()]);
    }
    for symbol in &facts.symbols {
        if !matches!(
            symbol.kind,
            SymbolKind::Macro | SymbolKind::Method | SymbolKind::Field
        ) {
            other_names.insert(symbol.name.as_bytes());
        }
    }
    for (offset, receiver) in &mut facts.links.receivers {
        if *receiver == Value::Nothing
            && let Some(name) = leading_identifier(&text[*offset..])
            && let [b'!', b'(' | b'[' | b'{' | b' ', ..] = text[*offset + name.len()..]
            && other_names.contains(name)
        {
            *receiver = Value::Unknown;
        }
    }
}
