//! Says which names a file can see, and which of its names other files cannot see.

use std::collections::BTreeSet;

use language_kit::{NameRules, Source, Symbol, SymbolKind, text};

/// The endings of the files that are compiled, rather than included in other files.
const COMPILED_FILE_ENDINGS: [&str; 7] = [".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".ino"];
/// How much of a definition's start is searched for `static`.
const MAX_SPECIFIER_BYTES: usize = 200;

pub fn name_rules(is_cpp: bool) -> NameRules {
    NameRules {
        family: "c".into(),
        sees_package: true,
        has_implicit_this: is_cpp,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: is_cpp,
    }
}

/// Returns the offsets of the names that the linker does not pass to other files. A header has
/// none, since its text becomes a part of those files.
pub fn private_symbols(source: &Source, symbols: &[Symbol]) -> Vec<usize> {
    let mut offsets = Vec::new();
    let is_compiled = COMPILED_FILE_ENDINGS
        .iter()
        .any(|ending| source.path.ends_with(ending));
    if !is_compiled {
        return offsets;
    }

    // After a `static` prototype, the definition need not repeat the keyword.
    let mut static_names = BTreeSet::new();
    for symbol in symbols {
        if !symbol.owners.is_empty() {
            continue;
        }
        let is_private = match symbol.kind {
            SymbolKind::Function | SymbolKind::Variable => {
                if is_static(source.text, symbol) {
                    static_names.insert((symbol.parent, &symbol.name));
                }
                static_names.contains(&(symbol.parent, &symbol.name))
            }
            SymbolKind::Class
            | SymbolKind::Enum
            | SymbolKind::Macro
            | SymbolKind::Struct
            | SymbolKind::Type
            | SymbolKind::Union
            | SymbolKind::Variant => true,
            _ => false,
        };
        if is_private {
            offsets.push(symbol.name_range.start);
        }
    }
    offsets
}

fn is_static(file_text: &[u8], symbol: &Symbol) -> bool {
    let start = symbol.whole.start.min(symbol.name_range.start);
    let end = symbol.name_range.start.min(start + MAX_SPECIFIER_BYTES);
    if file_text[start..end].starts_with(b"static ") {
        return true;
    }
    text::identifiers(file_text, start..end)
        .into_iter()
        .any(|word| &file_text[word] == b"static")
}
