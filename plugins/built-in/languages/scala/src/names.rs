//! Finds the names in identifiers, types and patterns.

use std::ops::Range;

use language_kit::{Node, TreeWalker, named_children};

pub fn without_backticks(walker: &TreeWalker, name: Node) -> Range<usize> {
    match walker.node_bytes(name) {
        [b'`', .., b'`'] => name.start_byte() + 1..name.end_byte() - 1,
        _ => name.byte_range(),
    }
}

/// Returns the `List` of a type such as `scala.List[A]`. Returns `None` for a type without a name,
/// such as a tuple or a function.
pub fn type_name(mut node: Node) -> Option<Node> {
    loop {
        node = match node.kind() {
            "type_identifier" => return Some(node),
            "stable_type_identifier" | "projected_type" => named_children(node).pop()?,
            "generic_type" | "annotated_type" | "compound_type" | "applied_constructor_type" => {
                node.named_child(0)?
            }
            "infix_type" => node.child_by_field_name("operator")?,
            "identifier" | "operator_identifier" => return Some(node),
            _ => return None,
        };
    }
}

/// Returns the names that the pattern of a `val` defines, in the order of the text.
pub fn bound_names<'tree>(walker: &TreeWalker, pattern: Node<'tree>) -> Vec<Node<'tree>> {
    match pattern.kind() {
        "identifier" | "operator_identifier" => return vec![pattern],
        // As in `val a, b = 0`.
        "identifiers" => {
            let mut names = named_children(pattern);
            names.retain(|name| name.kind() == "identifier");
            return names;
        }
        _ => {}
    }

    let mut names = Vec::new();
    let mut pending = vec![pattern];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" if is_variable(walker.node_bytes(node)) => names.push(node),
            "infix_pattern" => {
                pending.extend(node.child_by_field_name("left"));
                pending.extend(node.child_by_field_name("right"));
            }
            "typed_pattern" => pending.extend(node.child_by_field_name("pattern")),
            // In `size = n`, only `n` is new.
            "named_pattern" => pending.extend(named_children(node).pop()),
            "tuple_pattern"
            | "named_tuple_pattern"
            | "case_class_pattern"
            | "capture_pattern"
            | "repeat_pattern" => pending.extend(named_children(node)),
            _ => {}
        }
    }
    names.sort_by_key(Node::start_byte);
    names
}

/// Inside a pattern, a name with a capital or in backticks is a value to compare with.
fn is_variable(name: &[u8]) -> bool {
    !matches!(name, [b'A'..=b'Z' | b'`', ..])
}
