//! Works out what an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, VisitedNode, last_child, named_children};

use crate::rules::without_backticks;

/// How many levels of an expression, a type or a pattern are followed.
pub const MAX_DEPTH: usize = 32;

/// The methods that pass each element of a collection to a closure, as its only argument.
const ELEMENT_METHODS: [&str; 8] = [
    "allSatisfy",
    "compactMap",
    "contains",
    "filter",
    "first",
    "flatMap",
    "forEach",
    "map",
];

/// Returns the offset at which the use or symbol in an identifier starts.
pub fn offset_of(walker: &TreeWalker, name: Node) -> usize {
    if walker.node_bytes(name).starts_with(b"$") {
        return name.start_byte() + 1;
    }
    without_backticks(walker, name).start
}

/// Returns whether a name stands directly after a dot that is no part of the operator `...`.
pub fn follows_dot(walker: &TreeWalker, name: Node) -> bool {
    let before = walker.text_before(name);
    before.ends_with(b".") && !before.ends_with(b"..")
}

pub fn is_capitalized(walker: &TreeWalker, name: Node) -> bool {
    let first_letter = walker.node_bytes(name).iter().find(|&&byte| byte != b'_');
    first_letter.is_some_and(u8::is_ascii_uppercase)
}

/// Returns whether a call is in fact a subscript, such as `a[0]`.
pub fn is_subscript(walker: &TreeWalker, call: Node) -> bool {
    last_child(call).is_some_and(|suffix| walker.node_bytes(suffix).starts_with(b"["))
}

fn is_operation(walker: &TreeWalker, node: Node) -> bool {
    match node.kind() {
        "prefix_expression" => !walker.node_bytes(node).starts_with(b"."),
        "additive_expression"
        | "bitwise_operation"
        | "comparison_expression"
        | "conjunction_expression"
        | "disjunction_expression"
        | "equality_expression"
        | "infix_expression"
        | "multiplicative_expression"
        | "nil_coalescing_expression"
        | "open_start_range_expression"
        | "range_expression"
        | "ternary_expression" => true,
        _ => false,
    }
}

/// Returns what a call or a member access applies to. The grammar reads `a + b.c()` as a call of
/// `a + b.c`, and `try a().b` as a member of `try a()`.
pub fn last_operand<'tree>(walker: &TreeWalker, mut node: Node<'tree>) -> Node<'tree> {
    for _ in 0..MAX_DEPTH {
        let has_prefix = matches!(
            node.kind(),
            "try_expression" | "await_expression" | "prefix_expression"
        );
        if !has_prefix && !is_operation(walker, node) {
            break;
        }
        match last_child(node) {
            Some(operand) => node = operand,
            None => break,
        }
    }
    node
}

/// Returns whether an expression may be the result of an operator, wherever the grammar has put it.
pub fn has_operator(walker: &TreeWalker, mut node: Node) -> bool {
    for _ in 0..MAX_DEPTH {
        if is_operation(walker, node) {
            return true;
        }
        let inner = match node.kind() {
            "call_expression" | "navigation_expression" | "postfix_expression" => {
                node.named_child(0)
            }
            "try_expression" | "await_expression" | "prefix_expression" => last_child(node),
            "key_path_expression" => return true,
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return false,
        }
    }
    true
}

/// Returns the identifier that an expression is or, for `a.b`, ends with.
pub fn last_name(node: Node) -> Option<Node> {
    let name = match node.kind() {
        "navigation_expression" => last_child(node.child_by_field_name("suffix")?)?,
        _ => node,
    };
    if name.kind() == "simple_identifier" {
        Some(name)
    } else {
        None
    }
}

/// Returns the value of a whole expression or of a type.
pub fn value_of(walker: &TreeWalker, node: Node) -> Value {
    whole_value(walker, node, 0).unwrap_or(Value::Expression)
}

/// Returns the value of what stands before the dot of a `navigation_expression`.
pub fn receiver_of(walker: &TreeWalker, navigation: Node) -> Value {
    operand_value(walker, navigation.named_child(0), 0).unwrap_or(Value::Expression)
}

fn whole_value(walker: &TreeWalker, node: Node, depth: usize) -> Option<Value> {
    if has_operator(walker, node) {
        return None;
    }
    operand_value(walker, Some(node), depth)
}

/// A literal has no known value, since the project may have extended its type.
fn operand_value(walker: &TreeWalker, node: Option<Node>, depth: usize) -> Option<Value> {
    if depth > MAX_DEPTH {
        return None;
    }
    let depth = depth + 1;
    let node = last_operand(walker, node?);
    match node.kind() {
        "simple_identifier" | "type_identifier" => name_value(walker, node),
        "self_expression" => Some(Value::OwnType),
        "super_expression" => Some(Value::BaseType),
        "navigation_expression" => {
            let name = last_name(node)?;
            match walker.node_bytes(name) {
                b"self" | b"init" => operand_value(walker, node.named_child(0), depth),
                _ => name_value(walker, name),
            }
        }
        "call_expression" => {
            let callee = operand_value(walker, node.named_child(0), depth)?;
            if is_subscript(walker, node) {
                return Some(callee.element());
            }
            Some(callee)
        }
        "postfix_expression" if walker.node_bytes(node).ends_with(b"!") => {
            operand_value(walker, node.named_child(0), depth)
        }
        "constructor_expression" | "optional_type" => {
            operand_value(walker, node.named_child(0), depth)
        }
        "tuple_expression" | "tuple_type" if node.named_child_count() == 1 => {
            whole_value(walker, node.named_child(0)?, depth)
        }
        "as_expression" | "existential_type" | "opaque_type" | "tuple_type_item"
        | "type_annotation" => operand_value(walker, last_child(node), depth),
        "array_type" | "dictionary_type" => {
            Some(operand_value(walker, last_child(node), depth)?.collection())
        }
        "user_type" => user_type_value(walker, node, depth),
        _ => None,
    }
}

fn name_value(walker: &TreeWalker, name: Node) -> Option<Value> {
    match walker.node_bytes(name) {
        b"Self" | b"self" | b"`self`" => Some(Value::OwnType),
        // `$count` does not have the type of `count`.
        b"Any" | b"AnyClass" | b"AnyObject" | [b'$', ..] => None,
        _ => Some(Value::Of(offset_of(walker, name))),
    }
}

fn user_type_value(walker: &TreeWalker, user_type: Node, depth: usize) -> Option<Value> {
    let parts = named_children(user_type);
    let name = *parts
        .iter()
        .rfind(|part| part.kind() == "type_identifier" && walker.node_bytes(**part) != b"Type")?;
    let arguments = parts.last().filter(|last| last.kind() == "type_arguments");
    let Some(&arguments) = arguments else {
        return name_value(walker, name);
    };
    match walker.node_bytes(name) {
        b"Optional" => operand_value(walker, last_child(arguments), depth),
        b"Array" | b"ArraySlice" | b"Dictionary" | b"Set" => {
            Some(operand_value(walker, last_child(arguments), depth)?.collection())
        }
        _ => name_value(walker, name),
    }
}

/// Returns the value of the only parameter of the closure that is at or around a node. It is known
/// in a call such as `items.map { … }`.
pub fn closure_argument(walker: &TreeWalker, visited: VisitedNode) -> Option<Value> {
    let mut closure = visited;
    for _ in 0..MAX_DEPTH {
        if closure.kind == "lambda_literal" {
            break;
        }
        closure = closure.parent_of_kind(&[closure.parent()?.kind()])?;
    }
    let suffix = closure.parent_of_kind(&["call_suffix"])?;
    let callee = last_operand(walker, suffix.parent()?.named_child(0)?);
    let method = walker.node_as_name(last_name(callee)?);
    if closure.kind != "lambda_literal" || !ELEMENT_METHODS.contains(&method.as_str()) {
        return None;
    }
    Some(receiver_of(walker, callee).element())
}
