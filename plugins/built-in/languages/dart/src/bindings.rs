//! Records parameters, type parameters and local variables.

use std::ops::Range;

use language_kit::{Binding, Node, TreeWalker, Value, VisitedNode, last_child, named_children};

use crate::members::child_of_kind;
use crate::values::value_of;

/// How many of the latest bindings are searched for a variable that a check narrows.
const MAX_SEARCHED_BINDINGS: usize = 200;
/// How many patterns may be wrapped around a variable's name, as in `:var size!`.
const MAX_PATTERN_DEPTH: usize = 4;

/// The nodes that a parameter or a type parameter can belong to.
const PARAMETER_SCOPES: [&str; 20] = [
    "class_declaration",
    "declaration",
    "enum_declaration",
    "extension_declaration",
    "extension_type_declaration",
    "external_function_declaration",
    "external_setter_declaration",
    "field_formal_parameter",
    "formal_parameter",
    "function_declaration",
    "function_expression",
    "function_type",
    "local_function_declaration",
    "method_declaration",
    "mixin_declaration",
    "primary_constructor",
    "setter_declaration",
    "source_file",
    "super_formal_parameter",
    "type_alias",
];

/// The nodes that a local variable can belong to.
const VARIABLE_SCOPES: [&str; 8] = [
    "block",
    "for_element",
    "for_statement",
    "if_element",
    "if_statement",
    "switch_expression_case",
    "switch_statement_case",
    "switch_statement_default",
];

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "formal_parameter" => bind_parameter(walker, visited),
        "type_parameter" => {
            if let Some(name) = visited.field("name")
                && let Some(owner) = visited.ancestor_of_kind(&PARAMETER_SCOPES)
            {
                let bound = value_of(walker, visited.field("bound"));
                bind(walker, name, owner.byte_range(), bound);
            }
        }
        "initialized_variable_declaration" => bind_locals(walker, visited),
        "for_statement" | "for_element" => bind_loop_variable(walker, visited),
        "variable_pattern" => {
            if let Some(name) = visited.field("name") {
                let value = value_of(walker, visited.child_of_kind("type"));
                bind_local(walker, visited, name, value);
            }
        }
        "constant_pattern" => bind_bare_pattern(walker, visited),
        "try_statement" => bind_caught_errors(walker, visited.node),
        "type_test_expression" | "type_cast_expression" => narrow_checked_variable(walker, visited),
        "switch_statement" | "switch_expression" => {
            if let Some(subject) = visited.field("condition").and_then(last_child) {
                forget_type(walker, subject);
            }
        }
        "if_statement" | "if_element" if visited.child_of_kind("case").is_some() => {
            if let Some(subject) = visited.field("condition") {
                forget_type(walker, subject);
            }
        }
        _ => {}
    }
}

fn bind(walker: &mut TreeWalker, name: Node, scope: Range<usize>, value: Value) {
    let name = name.byte_range();
    let binding = Binding { name, scope, value };
    walker.facts.links.bindings.push(binding);
}

fn bind_parameter(walker: &mut TreeWalker, parameter: VisitedNode) {
    // `this.size` and `super.size` have no name of their own, and stay uses of the field.
    let Some(name) = parameter.child_of_kind("identifier") else {
        return;
    };
    let Some(owner) = parameter.ancestor_of_kind(&PARAMETER_SCOPES) else {
        return;
    };
    let Some(list) = parameter.ancestor_of_kind(&["formal_parameter_list"]) else {
        return;
    };
    // A default value cannot use the parameters.
    let scope = list.end_byte()..owner.end_byte();
    let value = value_of(walker, parameter.child_of_kind("type"));
    bind(walker, name, scope, value);
}

/// Binds a name from its end to the end of the block, loop, branch or case that it is in.
fn bind_local(walker: &mut TreeWalker, declaration: VisitedNode, name: Node, value: Value) {
    let Some(owner) = declaration.ancestor_of_kind(&VARIABLE_SCOPES) else {
        return;
    };
    let last_part = owner.child_by_field_name("consequence").unwrap_or(owner);
    let end = last_part.end_byte().max(name.end_byte());
    // The collection of `for (final (a, b) in a)` cannot use the variables.
    let start = match owner.child_by_field_name("value") {
        Some(collection) => collection.end_byte().clamp(name.end_byte(), end),
        None => name.end_byte(),
    };
    bind(walker, name, start..end, value);
}

fn bind_locals(walker: &mut TreeWalker, declaration: VisitedNode) {
    let declared_type = declaration.child_of_kind("type");
    let mut variables = named_children(declaration.node);
    variables.retain(|child| child.kind() == "initialized_identifier");
    variables.push(declaration.node);
    for variable in variables {
        if let Some(name) = variable.child_by_field_name("name") {
            let initializer = variable.child_by_field_name("value");
            let value = value_of(walker, declared_type.or(initializer));
            bind_local(walker, declaration, name, value);
        }
    }
}

fn bind_loop_variable(walker: &mut TreeWalker, statement: VisitedNode) {
    let Some(name) = statement.field("name") else {
        return;
    };
    let Some(collection) = statement.field("value") else {
        return;
    };
    let value = match statement.child_of_kind("type") {
        Some(declared_type) => value_of(walker, Some(declared_type)),
        None => value_of(walker, Some(collection)).element(),
    };
    let scope = collection.end_byte()..statement.node.end_byte();
    bind(walker, name, scope, value);
}

/// A bare name in a pattern declares a variable after `var` or `final`, and is otherwise a constant.
fn bind_bare_pattern(walker: &mut TreeWalker, pattern: VisitedNode) {
    let owner = pattern.ancestor_of_kind(&[
        "pattern_variable_declaration",
        "for_statement",
        "for_element",
        "pattern_assignment",
        "if_element",
        "if_statement",
        "switch_expression_case",
        "switch_statement_case",
    ]);
    let declares_variables = matches!(
        owner.map(|owner| owner.kind()),
        Some("pattern_variable_declaration" | "for_statement" | "for_element")
    );
    if declares_variables && let Some(name) = pattern_name(pattern.node) {
        bind_local(walker, pattern, name, Value::Expression);
    }
}

/// Returns the name of a pattern that is a single variable.
pub fn pattern_name(mut pattern: Node) -> Option<Node> {
    for _ in 0..MAX_PATTERN_DEPTH {
        match pattern.kind() {
            "identifier" => return Some(pattern),
            "variable_pattern" => return pattern.child_by_field_name("name"),
            _ => pattern = pattern.named_child(0)?,
        }
    }
    None
}

/// Binds the variables of each `on Type catch (error, trace) {…}`, whose parts are all children of
/// the statement.
fn bind_caught_errors(walker: &mut TreeWalker, statement: Node) {
    let children = named_children(statement);
    for clause in children.split_inclusive(|child| child.kind() == "block") {
        let Some(catch) = clause.iter().find(|part| part.kind() == "catch_clause") else {
            continue;
        };
        let scope = catch.start_byte()..clause.last().unwrap_or(catch).end_byte();
        if let Some(error) = catch.child_by_field_name("exception") {
            let caught_type = clause.iter().copied().find(|part| part.kind() == "type");
            bind(walker, error, scope.clone(), value_of(walker, caught_type));
        }
        if let Some(trace) = catch.child_by_field_name("stack_trace") {
            bind(walker, trace, scope, Value::Expression);
        }
    }
}

/// Gives a local variable the type `T` in the first branch of `if (variable is T)`. After any other
/// check or cast, the variable's type is unknown.
fn narrow_checked_variable(walker: &mut TreeWalker, check: VisitedNode) {
    let Some(variable) = check.node.child(0) else {
        return;
    };
    if !forget_type(walker, variable) {
        return;
    }
    if let Some(statement) = check.parent_of_kind(&["if_statement"])
        && let Some(branch) = statement.field("consequence")
        && let Some(test) = check.child_of_kind("type_test")
        && !walker.node_bytes(test).starts_with(b"is!")
    {
        let value = value_of(walker, child_of_kind(test, "type"));
        bind(walker, variable, branch.byte_range(), value);
    }
}

/// Makes the type of a local variable unknown from this use on, since a check may have narrowed it.
/// Returns false if the node is no local variable.
fn forget_type(walker: &mut TreeWalker, variable: Node) -> bool {
    if variable.kind() != "identifier" {
        return false;
    }
    let earlier_text = walker.text_before(variable);
    let name = walker.node_bytes(variable);
    let latest_first = walker.facts.links.bindings.iter().rev();
    let declaration = latest_first.take(MAX_SEARCHED_BINDINGS).find(|binding| {
        binding.scope.contains(&variable.start_byte())
            && earlier_text.get(binding.name.clone()) == Some(name)
    });
    let Some(declaration) = declaration else {
        return false;
    };
    let scope = variable.start_byte()..declaration.scope.end;
    bind(walker, variable, scope, Value::Expression);
    true
}
