//! Links the keys of composite literals. A key is a field in a struct, but an expression in a map.

use language_kit::{Node, Role, TreeWalker, Value, VisitedNode, first_child};

use crate::links::link_use;
use crate::values::{has_kind, items, value_of};

/// The type of a literal. An inner literal may leave it out, as in `[]Cart{{size: 1}}`.
#[derive(Clone)]
enum LiteralType<'tree> {
    Written(Node<'tree>),
    /// The element of a named type, whose definition may be in another file.
    Inferred(Value),
}

/// Links the keys of a literal, and those of the literals in it that leave out their types.
pub fn link_keys(walker: &mut TreeWalker, literal: VisitedNode) {
    let mut pending = Vec::new();
    if let Some(body) = literal.field("body") {
        pending.push((body, written_type(literal.field("type"))));
    }

    while let Some((body, literal_type)) = pending.pop() {
        let key_type = key_type(&literal_type);
        let element_type = element_type(walker, &literal_type);
        for element in items(Some(body)) {
            if let Some(key) = element.child_by_field_name("key").and_then(first_child) {
                match key.kind() {
                    "identifier" => link_key(walker, key, &literal_type),
                    "literal_value" => pending.push((key, key_type.clone())),
                    _ => {}
                }
            }
            let value = element.child_by_field_name("value").unwrap_or(element);
            if let Some(inner) = first_child(value)
                && inner.kind() == "literal_value"
            {
                pending.push((inner, element_type.clone()));
            }
        }
    }
}

fn written_type(mut node: Option<Node>) -> LiteralType {
    if has_kind(node, "pointer_type") {
        node = node.and_then(first_child);
    }
    match node {
        Some(node) => LiteralType::Written(node),
        None => LiteralType::Inferred(Value::Expression),
    }
}

fn key_type<'tree>(literal_type: &LiteralType<'tree>) -> LiteralType<'tree> {
    match literal_type {
        LiteralType::Written(node) => written_type(node.child_by_field_name("key")),
        LiteralType::Inferred(_) => LiteralType::Inferred(Value::Expression),
    }
}

fn element_type<'tree>(
    walker: &TreeWalker,
    literal_type: &LiteralType<'tree>,
) -> LiteralType<'tree> {
    let node = match literal_type {
        LiteralType::Written(node) => *node,
        LiteralType::Inferred(value) => return LiteralType::Inferred(value.clone().element()),
    };
    match node.kind() {
        "map_type" => written_type(node.child_by_field_name("value")),
        "slice_type" | "array_type" | "implicit_length_array_type" => {
            written_type(node.child_by_field_name("element"))
        }
        _ => LiteralType::Inferred(value_of(walker, Some(node)).element()),
    }
}

/// Links a key as a field, unless it can only be an expression.
fn link_key(walker: &mut TreeWalker, key: Node, literal_type: &LiteralType) {
    let is_unexported = walker
        .node_bytes(key)
        .first()
        .is_some_and(u8::is_ascii_lowercase);
    let owner = match literal_type {
        LiteralType::Inferred(value) => value.clone(),
        LiteralType::Written(node) => match node.kind() {
            "map_type" | "slice_type" | "array_type" | "implicit_length_array_type" => return,
            // Another package's unexported fields are out of reach, so the type is a map.
            "qualified_type" if is_unexported => return,
            // The fields of an anonymous struct in a function are no symbols.
            "struct_type" if walker.is_in_local_scope() => Value::External,
            _ => value_of(walker, Some(*node)),
        },
    };
    if owner == Value::Expression {
        link_use(walker, key, Role::Unknown, Value::Unknown);
    } else {
        link_use(walker, key, Role::Write, owner);
    }
}
