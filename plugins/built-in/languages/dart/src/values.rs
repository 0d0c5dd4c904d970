//! Works out what an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, last_child, named_children};

/// How many levels of an expression or a type are followed.
const MAX_DEPTH: usize = 32;

/// The standard types that hold or yield values of their last type argument.
const COLLECTIONS: [&str; 9] = [
    "Future",
    "FutureOr",
    "Iterable",
    "List",
    "ListQueue",
    "Map",
    "Queue",
    "Set",
    "Stream",
];

/// Returns the value of an expression or a type. A literal has no known value, since the project
/// may have extended its type.
pub fn value_of(walker: &TreeWalker, node: Option<Node>) -> Value {
    known_value(walker, node, 0).unwrap_or(Value::Expression)
}

pub fn is_name(node: Node) -> bool {
    matches!(node.kind(), "identifier" | "type_identifier")
}

/// Returns the name that an expression such as `a`, `a.b` or `a.b<T>` ends with.
pub fn last_name(mut node: Node) -> Option<Node> {
    if node.kind() == "instantiation_expression" {
        node = node.child_by_field_name("function")?;
    }
    if node.kind() == "static_member_shorthand" {
        return node.named_child(0);
    }
    if is_name(node) {
        return Some(node);
    }
    node.child_by_field_name("property")
}

fn known_value(walker: &TreeWalker, node: Option<Node>, depth: usize) -> Option<Value> {
    let node = node?;
    if depth > MAX_DEPTH {
        return None;
    }
    let value_of_part = |part| known_value(walker, part, depth + 1);
    let field = |name| node.child_by_field_name(name);
    match node.kind() {
        "this" => Some(Value::OwnType),
        "super" => Some(Value::BaseType),
        "identifier" | "type_identifier" => match walker.node_bytes(node) {
            b"dynamic" | b"Object" => None,
            b"this" => Some(Value::OwnType),
            _ => Some(Value::Of(node.start_byte())),
        },
        "member_expression"
        | "null_aware_member_expression"
        | "cascade_member_expression"
        | "cascade_null_aware_member_expression" => match walker.node_bytes(field("property")?) {
            b"new" => value_of_part(field("object")),
            _ => value_of_part(field("property")),
        },
        "call_expression" | "cascade_call_expression" | "instantiation_expression" => {
            value_of_part(field("function").or(field("property")))
        }
        "new_expression" | "const_object_expression" | "constructor_invocation" => {
            value_of_part(field("constructor").or(field("type")))
        }
        "index_expression" | "null_aware_index_expression" | "cascade_index_expression" => {
            Some(value_of_part(field("object"))?.element())
        }
        "await_expression" => Some(value_of_part(last_child(node))?.element()),
        "unary_expression" if node.child_count() == 1 => value_of_part(node.child(0)),
        "cascade_selector" if node.child_count() == 1 => value_of_part(node.child(0)),
        "cascade" | "cascade_null_assertion_expression" | "null_assertion_expression" => {
            value_of_part(node.child(0))
        }
        "parenthesized_expression" => value_of_part(node.child(1)),
        "type_cast_expression" | "type_cast" => value_of_part(last_child(node)),
        "list_literal" | "set_or_map_literal" => {
            let arguments = node.named_child(0)?;
            if arguments.kind() != "type_arguments" {
                return None;
            }
            Some(value_of_part(last_child(arguments))?.collection())
        }
        "type" => {
            let parts = named_children(node);
            let name = *parts.iter().rfind(|part| is_name(**part))?;
            let is_collection = COLLECTIONS.contains(&walker.node_as_name(name).as_str());
            if is_collection && let Some(arguments) = parts.get(1) {
                return Some(value_of_part(last_child(*arguments))?.collection());
            }
            value_of_part(Some(name))
        }
        _ => None,
    }
}
