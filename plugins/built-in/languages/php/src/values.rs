//! Works out the `Value` that an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, VisitedNode, named_children};

/// How deep `value_of` looks into an expression or a type.
const MAX_DEPTH: usize = 16;
const CLASS_KINDS: [&str; 5] = [
    "class_declaration",
    "interface_declaration",
    "trait_declaration",
    "enum_declaration",
    "anonymous_class",
];

/// Returns the `C` of `C` and of `A\B\C`.
pub fn last_name(name: Node) -> Option<Node> {
    match name.kind() {
        "name" => Some(name),
        "qualified_name" | "relative_name" => named_children(name).pop(),
        _ => None,
    }
}

/// Returns the name that an expression calls or accesses, unless a variable holds that name.
pub fn accessed_name(access: Node) -> Option<Node> {
    match access.kind() {
        "member_access_expression"
        | "nullsafe_member_access_expression"
        | "member_call_expression"
        | "nullsafe_member_call_expression"
        | "scoped_call_expression" => last_name(access.child_by_field_name("name")?),
        "scoped_property_access_expression" => {
            last_name(access.child_by_field_name("name")?.named_child(0)?)
        }
        "class_constant_access_expression" => last_name(named_children(access).pop()?),
        "function_call_expression" => last_name(access.child_by_field_name("function")?),
        "object_creation_expression" => last_name(access.named_child(0)?),
        "variable_name" => access.named_child(0),
        _ => last_name(access),
    }
}

/// Returns what an expression or a type stands for. `place` is a node in the same class. A scalar
/// is `Expression` and never `External`, since a string may name a class, as in `$class::create()`.
pub fn value_of(walker: &TreeWalker, place: VisitedNode, node: Option<Node>) -> Value {
    value_at_depth(walker, place, node, 0)
}

fn value_at_depth(
    walker: &TreeWalker,
    place: VisitedNode,
    node: Option<Node>,
    depth: usize,
) -> Value {
    let Some(node) = node else {
        return Value::Expression;
    };
    if depth == MAX_DEPTH {
        return Value::Expression;
    }
    let inner = |child| value_at_depth(walker, place, child, depth + 1);
    match node.kind() {
        "parenthesized_expression"
        | "clone_expression"
        | "error_suppression_expression"
        | "named_type"
        | "optional_type" => inner(node.named_child(0)),
        "assignment_expression" => inner(node.child_by_field_name("right")),
        "subscript_expression" => inner(node.named_child(0)).element(),
        "union_type" | "type_list" => {
            let mut types = named_children(node);
            types.retain(|part| !matches!(walker.node_bytes(*part), b"null" | b"false"));
            match types[..] {
                [only] => inner(Some(only)),
                _ => Value::Expression,
            }
        }
        "object_creation_expression" => inner(accessed_name(node)),
        _ => value_of_name(walker, place, node),
    }
}

fn value_of_name(walker: &TreeWalker, place: VisitedNode, node: Node) -> Value {
    match walker.node_bytes(node) {
        b"$this" | b"self" | b"static" => match place.ancestor_of_kind(&CLASS_KINDS) {
            // An anonymous class is no symbol, so `OwnType` would mean the class around it.
            Some(class) if class.kind() != "anonymous_class" => Value::OwnType,
            _ => Value::Expression,
        },
        // `BaseType` would also search the class's traits and interfaces.
        b"parent" => use_of(parent_class_name(place)),
        _ => use_of(accessed_name(node)),
    }
}

fn use_of(name: Option<Node>) -> Value {
    match name {
        Some(name) => Value::Of(name.start_byte()),
        None => Value::Expression,
    }
}

fn parent_class_name<'tree>(place: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let parts = named_children(place.ancestor_of_kind(&CLASS_KINDS)?);
    let clause = parts.iter().find(|part| part.kind() == "base_clause")?;
    last_name(clause.named_child(0)?)
}
