//! Finds the variables that a pattern declares.

use std::ops::Range;

use language_kit::{Node, TreeWalker, Value, last_child};

use crate::bindings::{all_children, bind};
use crate::values::{MAX_DEPTH, follows_dot, value_of};

/// Binds each name of a pattern that declares variables. Only a lone name gets the `value`.
pub fn bind_pattern(walker: &mut TreeWalker, pattern: Node, scope: &Range<usize>, value: Value) {
    let value = if pattern.child_count() == 1 {
        value
    } else {
        Value::Expression
    };
    for name in pattern_variables(walker, &[pattern], true, 0) {
        bind(walker, name, scope, value.clone());
    }
}

/// Binds the names under a `let` or `var` in a pattern whose other names are uses.
pub fn bind_matching_pattern(walker: &mut TreeWalker, pattern: Node, scope: &Range<usize>) {
    let parts = all_children(pattern);
    let is_cast = parts.iter().any(|part| part.kind() == "as");
    let is_destructured = parts
        .iter()
        .any(|part| part.kind() == "pattern" && walker.node_bytes(*part).contains(&b'('));
    let mut value = Value::Expression;
    if is_cast
        && !is_destructured
        && let Some(cast_type) = last_child(pattern)
    {
        value = value_of(walker, cast_type);
    }
    for name in pattern_variables(walker, &parts, false, 0) {
        bind(walker, name, scope, value.clone());
    }
}

/// Returns the names that the parts of a pattern bind. `is_binding` is whether a `let` or `var`
/// stands before the parts.
pub fn pattern_variables<'tree>(
    walker: &TreeWalker,
    parts: &[Node<'tree>],
    mut is_binding: bool,
    depth: usize,
) -> Vec<Node<'tree>> {
    let mut names = Vec::new();
    if depth > MAX_DEPTH {
        return names;
    }
    for (position, &part) in parts.iter().enumerate() {
        match part.kind() {
            "value_binding_pattern" => is_binding = true,
            "simple_identifier" => {
                let next_kind = parts.get(position + 1).map(Node::kind);
                let is_label_or_case = matches!(next_kind, Some(":" | "(" | "call_suffix"));
                if is_binding && !is_label_or_case && !follows_dot(walker, part) {
                    names.push(part);
                }
            }
            // The grammar reads some patterns as expressions.
            "call_expression" | "call_suffix" | "pattern" | "tuple_expression"
            | "value_argument" | "value_arguments" => {
                let inner = all_children(part);
                names.extend(pattern_variables(walker, &inner, is_binding, depth + 1));
            }
            _ => {}
        }
    }
    names
}
