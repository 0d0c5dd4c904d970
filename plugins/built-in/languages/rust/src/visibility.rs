//! Finds the fields and methods that no other file can use.

use language_kit::text::identifiers;
use language_kit::{Symbol, SymbolKind};

/// Returns the offsets of their names. What is not `pub` can be used in its module and in those
/// inside it, so a file that declares a module with a file of its own has none.
pub fn private_members(symbols: &[Symbol], text: &[u8]) -> Vec<usize> {
    let mut offsets = Vec::new();
    let has_child_file = symbols
        .iter()
        .any(|symbol| symbol.kind == SymbolKind::Module && symbol.is_declaration);
    if has_child_file || memchr::memmem::find(text, b"include!").is_some() {
        return offsets;
    }

    // The members of a trait, of its `impl` and of a variant are as visible as that is.
    let mut has_own_visibility = Vec::with_capacity(symbols.len());
    for symbol in symbols {
        has_own_visibility.push(match symbol.kind {
            SymbolKind::Struct | SymbolKind::Union => true,
            SymbolKind::Impl => !has_word(text, symbol, b"for"),
            _ => false,
        });
        if let Some(parent) = symbol.parent
            && has_own_visibility[parent as usize]
            && matches!(symbol.kind, SymbolKind::Field | SymbolKind::Method)
            && !text[symbol.signature.clone()].starts_with(b"pub")
        {
            offsets.push(symbol.name_range.start);
        }
    }
    offsets
}

fn has_word(text: &[u8], symbol: &Symbol, word: &[u8]) -> bool {
    let words = identifiers(text, symbol.signature.clone());
    words.into_iter().any(|range| &text[range] == word)
}
