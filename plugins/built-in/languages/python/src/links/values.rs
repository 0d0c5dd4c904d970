//! Works out what an expression stands for.

use language_kit::{Node, TreeWalker, Value};

use super::types::type_of_text;

/// How far into an expression its value is followed.
const MAX_DEPTH: usize = 16;

pub fn value_of(walker: &TreeWalker, expression: Node) -> Value {
    value_at_depth(walker, expression, 0)
}

pub fn type_of_annotation(walker: &TreeWalker, annotation: Node) -> Value {
    type_of_text(walker.node_bytes(annotation), annotation.start_byte())
}

/// Returns the value that an assignment gives its target: the annotation, or else the right side.
pub fn assigned_value(walker: &TreeWalker, assignment: Node) -> Value {
    let right = assignment.child_by_field_name("right");
    let Some(annotation) = assignment.child_by_field_name("type") else {
        return right.map_or(Value::Expression, |right| value_of(walker, right));
    };
    let name = annotation.named_child(0).and_then(last_name);
    match (name.map(|name| walker.node_bytes(name)), right) {
        (Some(b"TypeAlias"), Some(right)) => type_of_annotation(walker, right),
        (Some(b"ClassVar" | b"Final"), Some(right)) => value_of(walker, right),
        _ => type_of_annotation(walker, annotation),
    }
}

/// Returns the `name` of `name` or `a.name`.
pub fn last_name(expression: Node) -> Option<Node> {
    match expression.kind() {
        "identifier" => Some(expression),
        "attribute" => expression.child_by_field_name("attribute"),
        _ => None,
    }
}

/// Returns whether a name is spelled as a class is.
pub fn is_capitalized(name: &[u8]) -> bool {
    let first_letter = name.iter().find(|&&byte| byte != b'_');
    first_letter.is_some_and(u8::is_ascii_uppercase)
}

/// Returns the name that an expression calls, or nothing if it is no call.
pub fn callee_name<'a>(walker: &TreeWalker<'a>, call: Node) -> &'a [u8] {
    match call.child_by_field_name("function").and_then(last_name) {
        Some(name) => walker.node_bytes(name),
        None => b"",
    }
}

pub fn argument(call: Node, position: u32) -> Option<Node> {
    let arguments = call.child_by_field_name("arguments")?;
    if arguments.kind() != "argument_list" {
        return None;
    }
    arguments.named_child(position)
}

fn value_at_depth(walker: &TreeWalker, expression: Node, depth: usize) -> Value {
    if depth > MAX_DEPTH {
        return Value::Expression;
    }
    follow(walker, expression, depth + 1).unwrap_or(Value::Expression)
}

/// Returns `None` for an expression that cannot be followed.
fn follow(walker: &TreeWalker, expression: Node, depth: usize) -> Option<Value> {
    let inner = match expression.kind() {
        "identifier" | "attribute" => {
            let name = last_name(expression)?;
            if walker.node_bytes(name) != b"__class__" {
                return Some(Value::Of(name.start_byte()));
            }
            expression.child_by_field_name("object")?
        }
        "call" => return follow_call(walker, expression, depth),
        "subscript" => {
            let object = value_at_depth(walker, expression.child_by_field_name("value")?, depth);
            if expression.child_by_field_name("subscript")?.kind() == "slice" {
                return Some(object);
            }
            return Some(object.element());
        }
        "concatenated_string"
        | "dictionary"
        | "dictionary_comprehension"
        | "float"
        | "integer"
        | "list"
        | "list_comprehension"
        | "set"
        | "set_comprehension"
        | "string" => {
            return Some(Value::External);
        }
        "await" | "parenthesized_expression" => expression.named_child(0)?,
        "assignment" => expression.child_by_field_name("right")?,
        "named_expression" => expression.child_by_field_name("value")?,
        _ => return None,
    };
    Some(value_at_depth(walker, inner, depth))
}

fn follow_call(walker: &TreeWalker, call: Node, depth: usize) -> Option<Value> {
    let function = call.child_by_field_name("function")?;
    let is_bare = function.kind() == "identifier";
    let value = match callee_name(walker, call) {
        b"super" if is_bare => Value::BaseType,
        b"type" if is_bare && argument(call, 1).is_none() => {
            value_at_depth(walker, argument(call, 0)?, depth)
        }
        b"cast" if argument(call, 1).is_some() => type_of_annotation(walker, argument(call, 0)?),
        b"NewType" => type_of_annotation(walker, argument(call, 1)?),
        b"TypeVar" => {
            let bound = argument(call, 1)?;
            if walker.node_bytes(bound.child_by_field_name("name")?) != b"bound" {
                return None;
            }
            type_of_annotation(walker, bound.child_by_field_name("value")?)
        }
        // A proxy or a mock has the members of the object that it stands in for.
        name if name.ends_with(b"Proxy") || name.ends_with(b"Mock") => return None,
        b"" => return None,
        _ => value_at_depth(walker, function, depth),
    };
    Some(value)
}

/// Returns what a loop over an expression gives.
pub fn element_of(walker: &TreeWalker, iterable: Node) -> Value {
    let keeps_elements = matches!(
        callee_name(walker, iterable),
        b"list" | b"reversed" | b"sorted" | b"tuple"
    );
    if keeps_elements
        && let Some(function) = iterable.child_by_field_name("function")
        && function.kind() == "identifier"
        && let Some(inner) = argument(iterable, 0)
    {
        return value_of(walker, inner).element();
    }
    value_of(walker, iterable).element()
}

/// Returns the value of `b` in `for a, b in enumerate(…)` or `for a, b in ….items()`.
pub fn second_element_of(walker: &TreeWalker, iterable: Node) -> Option<Value> {
    let collection = match callee_name(walker, iterable) {
        b"enumerate" => argument(iterable, 0)?,
        b"items" => {
            let function = iterable.child_by_field_name("function")?;
            function.child_by_field_name("object")?
        }
        _ => return None,
    };
    Some(element_of(walker, collection))
}
