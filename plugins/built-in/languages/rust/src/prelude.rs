//! Marks the names from the standard prelude as external, unless their module gives them another
//! meaning. Otherwise every `Result` would match a project's own `Result` by name.

use std::collections::HashSet;
use std::ops::Range;

use language_kit::text::leading_identifier;
use language_kit::{Facts, SymbolKind, Value};

use crate::values::is_one_of;

const PRELUDE_NAMES: [&str; 20] = [
    "AsMut",
    "AsRef",
    "Box",
    "Clone",
    "Default",
    "Drop",
    "Err",
    "Fn",
    "From",
    "Into",
    "IntoIterator",
    "Iterator",
    "None",
    "Ok",
    "Option",
    "Result",
    "Some",
    "String",
    "TryFrom",
    "Vec",
];
/// Nothing is marked in a file with more inline modules, since each name is compared with each.
const MAX_INLINE_MODULES: usize = 100;
/// Stands for the names that an import of everything may bring in.
const ANY_NAME: &[u8] = b"*";
/// Stands for the file's own names, which `use super::*` brings into an inline module.
const FILE_NAMES: &[u8] = b"super::*";

pub fn mark_as_external(facts: &mut Facts, text: &[u8]) {
    let mut modules = Vec::new();
    for symbol in &facts.symbols {
        if symbol.kind == SymbolKind::Module && !symbol.is_declaration {
            modules.push(symbol.whole.clone());
        }
    }
    if modules.len() > MAX_INLINE_MODULES {
        return;
    }

    // The names that each module defines, binds or imports.
    let mut own_names = HashSet::new();
    let mut add = |offset, name| own_names.insert((module_at(&modules, offset), name));
    for symbol in &facts.symbols {
        if symbol.kind != SymbolKind::Impl {
            add(symbol.name_range.start, symbol.name.as_bytes());
        }
    }
    for binding in &facts.links.bindings {
        add(binding.name.start, &text[binding.name.clone()]);
    }
    for import in &facts.links.imports {
        if import.local.is_none() && import.target == Value::Module("self".into()) {
            add(import.scope.start, FILE_NAMES);
        }
        match &import.local {
            Some((range, name)) => add(range.start, name.as_bytes()),
            None => add(import.scope.start, ANY_NAME),
        };
    }

    for (offset, receiver) in &mut facts.links.receivers {
        if *receiver == Value::Nothing
            && let Some(name) = leading_identifier(&text[*offset..])
            && is_one_of(name, &PRELUDE_NAMES)
        {
            let module = module_at(&modules, *offset);
            let has = |name| own_names.contains(&(module, name));
            if has(name) || has(FILE_NAMES) {
                continue;
            }
            if !has(ANY_NAME) {
                *receiver = Value::External;
            } else if own_names.contains(&(None, name)) {
                // A lookup by scope would find the file's name, which this module does not see.
                *receiver = Value::Unknown;
            }
        }
    }
}

/// Returns the start of the innermost inline module around `offset`. A module's first byte counts
/// as outside it, since the scope of the file's imports may start there too.
fn module_at(modules: &[Range<usize>], offset: usize) -> Option<usize> {
    let around = modules
        .iter()
        .filter(|module| module.start < offset && offset < module.end);
    around.map(|module| module.start).max()
}

#[cfg(test)]
mod tests {
    use language_kit::{Source, Value};

    /// Returns whether the last `Result` in `text` is external.
    fn is_external(text: &str) -> bool {
        let source = Source {
            path: "lib.rs",
            text: text.as_bytes(),
            is_guess: false,
            wants_links: true,
        };
        let links = crate::parse(&source).unwrap().links;
        let offset = text.rfind("Result").unwrap();
        links.receivers.contains(&(offset, Value::External))
    }

    #[test]
    fn a_prelude_name_is_external_unless_its_module_has_another() {
        assert!(is_external("fn f() -> Result {}"));
        assert!(is_external("use a::Result; mod m { fn f() -> Result {} }"));
        assert!(!is_external("use a::Result; fn f() -> Result {}"));
        assert!(!is_external("mod m {} use a::*; fn f() -> Result {}"));
        assert!(!is_external("mod m { use super::*; fn f() -> Result {} }"));
        assert!(!is_external("struct Result; fn f() -> Result {}"));
    }
}
