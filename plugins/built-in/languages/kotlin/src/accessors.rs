//! Joins getters and setters to their properties. The grammar makes an accessor on a line of its
//! own a sibling of the property, and not a part of it.

use language_kit::{Node, Symbol};

/// How many parents `extend_property` looks at to find the property.
const MAX_SEARCHED_PARENTS: usize = 50;

/// Makes the property before `accessor` end where `accessor` does.
pub fn extend_property(symbols: &mut [Symbol], accessor: Node) {
    let Some(position) = previous_sibling(symbols, accessor.start_byte()) else {
        return;
    };
    let property = &mut symbols[position];
    if property.kind.is_data() {
        property.whole.end = property.whole.end.max(accessor.end_byte());
        // An accessor such as `private set` has no code.
        if crate::rules::child_of_kind(accessor, "function_body").is_some() {
            property.is_declaration = false;
        }
    }
}

/// Returns the outermost symbol that holds the latest symbol and ends before `offset`.
fn previous_sibling(symbols: &[Symbol], offset: usize) -> Option<usize> {
    let mut position = symbols.len().checked_sub(1)?;
    for _ in 0..MAX_SEARCHED_PARENTS {
        match symbols[position].parent {
            Some(parent) if symbols[parent as usize].whole.end <= offset => {
                position = parent as usize;
            }
            _ => return Some(position),
        }
    }
    None
}

/// Makes each property the parent of the symbols in its accessors, such as the methods of an
/// anonymous object.
pub fn move_symbols_into_properties(symbols: &mut [Symbol]) {
    // The properties that enclose the current symbol, outermost first.
    let mut open_properties: Vec<usize> = Vec::new();
    for position in 0..symbols.len() {
        let start = symbols[position].whole.start;
        while let Some(&property) = open_properties.last()
            && symbols[property].whole.end <= start
        {
            open_properties.pop();
        }
        // The names in `val (a, b) = pair` have the same start, and are siblings.
        if let Some(&property) = open_properties.last()
            && symbols[property].whole.start < start
            && symbols[position].parent < Some(property as u32)
        {
            symbols[position].parent = Some(property as u32);
        }
        if symbols[position].kind.is_data() {
            open_properties.push(position);
        }
    }
}
