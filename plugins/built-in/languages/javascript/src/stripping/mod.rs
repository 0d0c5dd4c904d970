//! Takes the types out of Flow and TypeScript, and keeps every offset.
//!
//! There is no grammar for Flow, and TypeScript's grammar rejects some valid types, such as `<out
//! T>`. So `scanner` finds where types begin, `type_parser` collects their facts, and `rewriter`
//! blanks them. A type that is not well formed stays in the text, for the grammar to report.

mod declarations;
mod jsx;
mod members;
mod rewriter;
mod scanner;
mod type_parser;

use std::ops::Range;

use language_kit::{Facts, Symbol};

pub use scanner::strip_types;

/// How many symbols are tried as the parent of a stripped declaration.
const MAX_PARENT_CANDIDATES: usize = 64;

pub struct Stripped {
    pub text: Vec<u8>,
    /// The facts of what has been taken out.
    pub facts: Facts,
    /// The names of Flow's hooks, in order. The grammar sees only the end of each.
    pub hook_names: Vec<Range<usize>>,
}

/// Gives each hook its whole name, in place of the part that the grammar has seen.
pub fn restore_hook_names(text: &[u8], facts: &mut Facts, hook_names: &[Range<usize>]) {
    let hook_ending_at = |end| hook_names.binary_search_by_key(&end, |name| name.end);
    facts.uses.retain(|name| hook_ending_at(name.end).is_err());
    for symbol in &mut facts.symbols {
        if let Ok(position) = hook_ending_at(symbol.name_range.end) {
            symbol.name_range = hook_names[position].clone();
            symbol.name = String::from_utf8_lossy(&text[symbol.name_range.clone()]).into();
        }
    }
}

/// Adds the facts of the stripped types to those that the grammar has found in the other code.
pub fn merge_facts(facts: &mut Facts, stripped_facts: Facts) {
    // After a syntax error, the kit guesses symbols from lines such as `interface A`. Those come
    // last and are no parents, so no parent's position changes when they are removed.
    if facts.has_errors() {
        let types = &stripped_facts.symbols;
        facts.symbols.retain(|symbol| {
            let offset = symbol.name_range.start;
            let found = types.binary_search_by_key(&offset, |other| other.name_range.start);
            found.is_err()
        });
    }

    let code_symbol_count = facts.symbols.len();
    let mut positions_by_start: Vec<usize> = (0..code_symbol_count).collect();
    positions_by_start.sort_by_key(|&position| facts.symbols[position].whole.start);

    facts.append(stripped_facts);
    let (code_symbols, stripped_symbols) = facts.symbols.split_at_mut(code_symbol_count);
    for symbol in stripped_symbols {
        if symbol.parent.is_none() {
            symbol.parent = innermost_symbol(code_symbols, &positions_by_start, symbol.whole.start);
        }
    }
    facts.uses.sort_by_key(|name| name.start);
    facts.regions.strings.sort_by_key(|string| string.start);
}

/// Returns the position of the innermost symbol that contains `offset`.
fn innermost_symbol(
    symbols: &[Symbol],
    positions_by_start: &[usize],
    offset: usize,
) -> Option<u32> {
    let earlier_count =
        positions_by_start.partition_point(|&position| symbols[position].whole.start <= offset);
    let mut candidate = *positions_by_start[..earlier_count].last()? as u32;
    for _ in 0..MAX_PARENT_CANDIDATES {
        let symbol = &symbols[candidate as usize];
        if symbol.whole.contains(&offset) {
            return Some(candidate);
        }
        candidate = symbol.parent?;
    }
    None
}
