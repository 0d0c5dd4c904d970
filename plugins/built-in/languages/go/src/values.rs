//! Works out what an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, first_child};

/// An expression or a type that is nested more deeply has an unknown value.
const MAX_DEPTH: usize = 16;

const BUILT_IN_TYPES: &str = "bool byte complex64 complex128 error float32 float64 int int8 int16 \
    int32 int64 rune string uint uint8 uint16 uint32 uint64 uintptr";

/// The standard packages whose generic functions can return a value of one of the project's types.
const GENERIC_PACKAGES: &[&[u8]] = &[b"cmp", b"iter", b"maps", b"slices", b"sync", b"unique"];

/// Returns the value of an expression or a type.
pub fn value_of(walker: &TreeWalker, node: Option<Node>) -> Value {
    value_at_depth(walker, node, 0)
}

fn value_at_depth(walker: &TreeWalker, node: Option<Node>, depth: usize) -> Value {
    let Some(node) = node else {
        return Value::Expression;
    };
    if depth > MAX_DEPTH {
        return Value::Expression;
    }
    let value = |inner| value_at_depth(walker, inner, depth + 1);
    let field = |name: &str| node.child_by_field_name(name);

    match node.kind() {
        "identifier" | "field_identifier" => Value::Of(node.start_byte()),
        "type_identifier" => value_of_type_name(walker, node),
        "selector_expression" => value(field("field")),
        "qualified_type" => value(field("name")),
        "parenthesized_expression" | "parenthesized_type" | "pointer_type" => {
            value(first_child(node))
        }
        "unary_expression" if walker.node_bytes(node).starts_with(b"<-") => {
            value(field("operand")).element()
        }
        "unary_expression" | "slice_expression" => value(field("operand")),
        "index_expression" => value(field("operand")).element(),
        "type_conversion_expression" if has_kind(field("type"), "generic_type") => {
            // The grammar also takes `handlers[i](x)` for such a conversion.
            Value::Expression
        }
        "composite_literal"
        | "type_assertion_expression"
        | "type_conversion_expression"
        | "parameter_declaration" => value(field("type")),
        // A type from outside, such as `atomic.Pointer[Cart]`, can give back its argument.
        "generic_type" if has_kind(field("type"), "qualified_type") => Value::Expression,
        "generic_type" => value(field("type")),
        "slice_type" | "array_type" | "implicit_length_array_type" => {
            value(field("element")).collection()
        }
        "map_type" | "channel_type" => value(field("value")).collection(),
        // Of several results, the first counts.
        "parameter_list" => value(first_child(node)),
        "call_expression" => value(node_that_types_call(walker, node)),
        "interpreted_string_literal"
        | "raw_string_literal"
        | "int_literal"
        | "float_literal"
        | "rune_literal"
        | "true"
        | "false" => Value::External,
        _ => Value::Expression,
    }
}

fn value_of_type_name(walker: &TreeWalker, name: Node) -> Value {
    let text = walker.node_bytes(name);
    if text == b"any" {
        return Value::Expression;
    }
    let mut built_in_types = BUILT_IN_TYPES.split(' ');
    if built_in_types.any(|built_in| built_in.as_bytes() == text) {
        return Value::External;
    }
    Value::Of(name.start_byte())
}

/// Returns the node that has the same value as a call. That is usually the called function.
fn node_that_types_call<'tree>(walker: &TreeWalker, call: Node<'tree>) -> Option<Node<'tree>> {
    if call.child_by_field_name("type_arguments").is_some() {
        return None;
    }
    let function = call.child_by_field_name("function")?;
    if let Some(package) = function.child_by_field_name("operand")
        && GENERIC_PACKAGES.contains(&walker.node_bytes(package))
    {
        return None;
    }
    match walker.node_bytes(function) {
        b"new" | b"make" | b"append" => first_child(call.child_by_field_name("arguments")?),
        b"min" | b"max" => None,
        _ => Some(function),
    }
}

pub fn has_kind(node: Option<Node>, kind: &str) -> bool {
    node.is_some_and(|node| node.kind() == kind)
}

/// Returns the named children of a list, without the comments between them.
pub fn items(list: Option<Node>) -> Vec<Node> {
    let Some(list) = list else {
        return Vec::new();
    };
    list.named_children(&mut list.walk())
        .filter(|child| !child.is_extra())
        .collect()
}
