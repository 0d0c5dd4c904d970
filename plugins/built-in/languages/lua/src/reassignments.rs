//! Removes the symbols of assignments that define nothing. In Lua, `name = 1` defines a global
//! variable only if no `name` exists yet.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use language_kit::{Node, Symbol, SymbolKind, Tree, named_children};

/// Removes each variable or field that was defined before, or that is a local variable of a block.
/// A symbol that is the parent of another stays.
pub fn remove(symbols: &mut Vec<Symbol>, tree: &Tree, text: &[u8]) {
    let local_scopes = local_scopes(tree, text);
    let parents: HashSet<u32> = symbols.iter().filter_map(|symbol| symbol.parent).collect();
    let mut defined = HashSet::new();
    let mut new_positions = Vec::new();

    for (position, mut symbol) in std::mem::take(symbols).into_iter().enumerate() {
        new_positions.push(symbols.len() as u32);
        if symbol.kind.is_data() {
            let is_first = defined.insert((symbol.owners.clone(), symbol.name.clone()));
            let is_reassignment = !is_first || assigns_to_local(&symbol, &local_scopes);
            if is_reassignment && !parents.contains(&(position as u32)) {
                continue;
            }
        }
        symbol.parent = symbol.parent.map(|parent| new_positions[parent as usize]);
        symbols.push(symbol);
    }
}

/// For each name, the ranges in which it is a local variable: in order, and without overlaps.
type LocalScopes<'a> = HashMap<&'a [u8], Vec<Range<usize>>>;

/// Returns whether the symbol is a local variable's new value.
fn assigns_to_local(symbol: &Symbol, local_scopes: &LocalScopes) -> bool {
    if symbol.kind == SymbolKind::Field {
        return false;
    }
    let Some(scopes) = local_scopes.get(symbol.name.as_bytes()) else {
        return false;
    };
    let offset = symbol.name_range.start;
    let earlier_count = scopes.partition_point(|scope| scope.end <= offset);
    scopes
        .get(earlier_count)
        .is_some_and(|scope| scope.contains(&offset))
}

/// Finds the local variables outside any function. No other assignment gives a variable's symbol.
fn local_scopes<'a>(tree: &Tree, text: &'a [u8]) -> LocalScopes<'a> {
    let mut local_scopes = LocalScopes::new();
    // Each node comes with the end of its parent. The node that is first in the text is last.
    let mut pending = vec![(tree.root_node(), text.len())];
    while let Some((node, parent_end)) = pending.pop() {
        match node.kind() {
            "variable_declaration" | "for_generic_clause" | "for_numeric_clause" => {
                for name in declared_names(node) {
                    let scopes = local_scopes.entry(&text[name.byte_range()]).or_default();
                    if scopes
                        .last()
                        .is_none_or(|outer| outer.end <= name.start_byte())
                    {
                        scopes.push(name.end_byte()..parent_end);
                    }
                }
            }
            "assignment_statement" | "function_call" | "function_declaration" => {}
            _ => {
                for child in named_children(node).into_iter().rev() {
                    pending.push((child, node.end_byte()));
                }
            }
        }
    }
    local_scopes
}

/// Returns the names in `local a, b = …`, `for a, b in …` or `for a = …`.
fn declared_names(declaration: Node) -> Vec<Node> {
    let mut list = declaration;
    while let Some(inner) = list.named_child(0)
        && matches!(inner.kind(), "assignment_statement" | "variable_list")
    {
        list = inner;
    }
    list.children_by_field_name("name", &mut list.walk())
        .collect()
}
