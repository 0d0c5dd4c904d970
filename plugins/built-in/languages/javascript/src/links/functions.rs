//! Works out what a function's parameters and result stand for.

use language_kit::{Node, TreeWalker, Value, VisitedNode, first_child, named_children};

use super::scopes::{Scope, record_pattern};
use super::values::{is_one_of, parent_of, value_of, value_of_field};

/// The methods of arrays and promises that pass an element to their callback.
const ELEMENT_CALLBACK_METHODS: &str =
    "forEach map flatMap filter find findLast findIndex some every then";
/// The statements that cannot hold a `return` of the function that they are in.
const SIMPLE_STATEMENTS: [&str; 4] = [
    "lexical_declaration",
    "variable_declaration",
    "expression_statement",
    "function_declaration",
];

/// Returns what calling a function gives.
pub fn result_of(walker: &TreeWalker, place: VisitedNode, function: Node) -> Value {
    if let Some(return_type) = function.child_by_field_name("return_type") {
        return value_of(walker, place, return_type);
    }
    let Some(returned) = only_returned_expression(function) else {
        return Value::Expression;
    };
    let value = value_of(walker, place, returned);
    let is_async = function
        .children(&mut function.walk())
        .any(|child| child.kind() == "async");
    if is_async { value.collection() } else { value }
}

fn only_returned_expression(function: Node) -> Option<Node> {
    let body = function.child_by_field_name("body")?;
    if body.kind() != "statement_block" {
        return Some(body);
    }
    let statement = body
        .named_children(&mut body.walk())
        .find(|child| !child.is_extra() && !SIMPLE_STATEMENTS.contains(&child.kind()))?;
    if statement.kind() != "return_statement" {
        return None;
    }
    first_child(statement)
}

/// Returns the value of the first parameter of a callback, as in `items.map(item => …)`.
pub fn first_callback_argument(walker: &TreeWalker, function: VisitedNode) -> Option<Value> {
    let arguments = function.parent_of_kind(&["arguments"])?;
    let callee = arguments.parent()?.child_by_field_name("function")?;
    let method = walker.node_bytes(callee.child_by_field_name("property")?);
    if !is_one_of(method, ELEMENT_CALLBACK_METHODS) || first_child(arguments.node)? != function.node
    {
        return None;
    }
    let collection = callee.child_by_field_name("object")?;
    Some(value_of(walker, arguments, collection).element())
}

/// Declares a parameter that is in the list `parameters`, with `declared` as its type if it has one.
fn declare_parameter(
    walker: &mut TreeWalker,
    parameters: VisitedNode,
    pattern: Node,
    declared: Option<Value>,
) -> Option<()> {
    let function = parent_of(parameters)?;
    let scope = Scope::local(parameters.node.start_byte()..function.node.end_byte());
    let mut value = declared;
    if value.is_none() && first_child(parameters.node)?.start_byte() == pattern.start_byte() {
        value = first_callback_argument(walker, function);
    }
    record_pattern(
        walker,
        pattern,
        Some(&scope),
        value.unwrap_or(Value::Expression),
    );
    Some(())
}

/// JavaScript's grammar has the patterns directly in the list.
pub fn record_untyped_parameters(walker: &mut TreeWalker, parameters: VisitedNode) -> Option<()> {
    for pattern in named_children(parameters.node) {
        if !pattern.kind().ends_with("_parameter") && !pattern.is_extra() {
            declare_parameter(walker, parameters, pattern, None)?;
        }
    }
    Some(())
}

pub fn record_typed_parameter(walker: &mut TreeWalker, parameter: VisitedNode) -> Option<()> {
    let parameters = parameter.parent_of_kind(&["formal_parameters"])?;
    let declared = value_of_field(walker, parameter, "type");
    declare_parameter(walker, parameters, parameter.field("pattern")?, declared)
}
