//! Records parameters, type parameters, and the variables of conditions, loops and patterns.

use std::ops::Range;

use language_kit::{Binding, Node, TreeWalker, Value, VisitedNode, last_child, named_children};

use crate::declarations::{declared_value, initializer_in};
use crate::links::{link_implicit_member, link_name_after_dot, set_receiver};
use crate::patterns::{bind_matching_pattern, bind_pattern, pattern_variables};
use crate::rules::without_backticks;
use crate::values::{closure_argument, has_operator, value_of};

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    let node = visited.node;
    match visited.kind {
        "function_declaration"
        | "init_declaration"
        | "macro_declaration"
        | "protocol_function_declaration"
        | "subscript_declaration" => bind_parameters(walker, node),
        "type_parameters" => bind_type_parameters(walker, visited),
        "lambda_literal" => bind_closure_variables(walker, visited),
        "if_statement" | "guard_statement" | "while_statement" => bind_conditions(walker, visited),
        "for_statement" => bind_loop_variables(walker, visited),
        "switch_statement" => bind_cases(walker, visited),
        "catch_block" => {
            if let Some(pattern) = visited.field("error") {
                bind_matching_pattern(walker, pattern, &node.byte_range());
            }
        }
        "computed_setter" | "didset_clause" | "willset_clause" => {
            if let Some(name) = visited.child_of_kind("simple_identifier") {
                bind(walker, name, &node.byte_range(), Value::Expression);
            }
        }
        _ => {}
    }
}

pub fn bind(walker: &mut TreeWalker, name: Node, scope: &Range<usize>, value: Value) {
    let name = without_backticks(walker, name);
    // An empty scope still keeps the name itself from meaning anything else.
    let scope = scope.start..scope.end.max(scope.start);
    let binding = Binding { name, scope, value };
    walker.facts.links.bindings.push(binding);
}

pub fn all_children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn bind_type_parameters(walker: &mut TreeWalker, list: VisitedNode) {
    let scope = list.parent().unwrap_or(list.node).byte_range();
    for parameter in named_children(list.node) {
        let name = named_children(parameter)
            .into_iter()
            .find(|child| child.kind() == "type_identifier");
        if let Some(name) = name {
            bind(walker, name, &scope, Value::Expression);
        }
    }
}

fn bind_parameters(walker: &mut TreeWalker, function: Node) {
    let children = all_children(function);
    // A default value cannot use the parameters.
    let list_end = children.iter().rfind(|child| child.kind() == ")");
    let scope = list_end.unwrap_or(&function).end_byte()..function.end_byte();

    for parts in children.split(|child| matches!(child.kind(), "," | ")")) {
        let Some(&parameter) = parts.iter().find(|part| part.kind() == "parameter") else {
            continue;
        };
        let value = parameter_type(walker, parameter).unwrap_or(Value::Expression);
        if let Some(default_value) = initializer_in(parts) {
            link_implicit_member(walker, default_value, &value);
        }
        bind_parameter(walker, parameter, &scope, value);
    }
}

fn parameter_type(walker: &TreeWalker, parameter: Node) -> Option<Value> {
    let declared_type = last_child(parameter)?;
    if declared_type.kind() == "simple_identifier" {
        return None;
    }
    let value = value_of(walker, declared_type);
    if walker.node_bytes(parameter).ends_with(b"...") {
        return Some(value.collection());
    }
    Some(value)
}

fn bind_parameter(walker: &mut TreeWalker, parameter: Node, scope: &Range<usize>, value: Value) {
    if let Some(label) = parameter.child_by_field_name("external_name") {
        set_receiver(walker, label, Value::External);
    }
    if let Some(name) = parameter.child_by_field_name("name") {
        bind(walker, name, scope, value);
    }
}

fn bind_closure_variables(walker: &mut TreeWalker, closure: VisitedNode) {
    let mut scope = closure.node.byte_range();
    if let Some(captures) = closure.field("captures") {
        scope.start = captures.end_byte();
        for capture in named_children(captures) {
            // Without a value, a captured name keeps its meaning.
            if let Some(name) = capture.child_by_field_name("name")
                && let Some(value) = capture.child_by_field_name("value")
            {
                bind(walker, name, &scope, value_of(walker, value));
            }
        }
    }

    let signature = closure.field("type");
    let Some(list) = signature.and_then(|signature| signature.named_child(0)) else {
        return;
    };
    let mut parameters = named_children(list);
    parameters.retain(|parameter| parameter.kind() == "lambda_parameter");
    for &parameter in &parameters {
        let mut value = parameter_type(walker, parameter);
        if value.is_none() && parameters.len() == 1 {
            value = closure_argument(walker, closure);
        }
        let value = value.unwrap_or(Value::Expression);
        bind_parameter(walker, parameter, &scope, value);
    }
}

/// Binds the variables of `if let`, `if case` and their like. The grammar has no node for one
/// condition, so all their parts are children of the statement.
fn bind_conditions(walker: &mut TreeWalker, statement: VisitedNode) {
    let children = all_children(statement.node);
    let is_guard = statement.kind == "guard_statement";
    let else_position = children.iter().position(|child| child.kind() == "else");
    // No variable is visible in the `else` block.
    let visible = &children[..else_position.unwrap_or(children.len())];
    let end = visible.last().unwrap_or(&statement.node).end_byte();
    let block_end = statement.parent().unwrap_or(statement.node).end_byte();

    for condition in split_conditions(visible) {
        // `if let name` has no `=`. That name is a use, and keeps its type.
        let Some(equals) = condition.iter().position(|part| part.kind() == "=") else {
            continue;
        };
        let Some(initializer) = initializer_in(condition) else {
            continue;
        };
        let pattern = &condition[..equals];
        let mut value = declared_value(walker, condition);
        if let Some(first) = pattern
            .iter()
            .find(|part| matches!(part.kind(), "." | "user_type"))
        {
            link_name_after_dot(walker, first.start_byte(), statement.node, &value);
        }
        let is_destructured = pattern.iter().any(|part| matches!(part.kind(), "(" | "as"));
        if is_destructured {
            value = Value::Expression;
        }

        for name in pattern_variables(walker, pattern, false, 0) {
            bind(walker, name, &(initializer.end_byte()..end), value.clone());
            if is_guard {
                let after_statement = statement.node.end_byte()..block_end;
                bind(walker, name, &after_statement, value.clone());
            }
        }
    }
}

/// Splits a statement's children at the commas that are not in parentheses.
fn split_conditions<'a, 'tree>(children: &'a [Node<'tree>]) -> Vec<&'a [Node<'tree>]> {
    let mut conditions = Vec::new();
    let mut start = 0;
    let mut open_parentheses = 0;
    for (position, child) in children.iter().enumerate() {
        match child.kind() {
            "(" => open_parentheses += 1,
            ")" => open_parentheses -= 1,
            "," if open_parentheses == 0 => {
                conditions.push(&children[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    conditions.push(&children[start..]);
    conditions
}

fn bind_loop_variables(walker: &mut TreeWalker, statement: VisitedNode) {
    let Some(pattern) = statement.field("item") else {
        return;
    };
    let Some(collection) = statement.field("collection") else {
        return;
    };
    let scope = collection.end_byte()..statement.node.end_byte();
    if pattern.child(0).is_some_and(|first| first.kind() == "case") {
        return bind_matching_pattern(walker, pattern, &scope);
    }
    let value = match statement.child_of_kind("type_annotation") {
        Some(annotation) => value_of(walker, annotation),
        None => value_of(walker, collection).element(),
    };
    bind_pattern(walker, pattern, &scope, value);
}

fn bind_cases(walker: &mut TreeWalker, switch: VisitedNode) {
    let Some(subject) = switch.field("expr") else {
        return;
    };
    let subject_value = value_of(walker, subject);
    for entry in named_children(switch.node) {
        for child in named_children(entry) {
            if child.kind() != "switch_pattern" {
                continue;
            }
            let Some(pattern) = child.named_child(0) else {
                continue;
            };
            let mut parts = all_children(pattern).into_iter();
            if let Some(first) = parts.find(|part| part.kind() != "value_binding_pattern")
                && !has_operator(walker, first)
            {
                link_name_after_dot(walker, first.start_byte(), pattern, &subject_value);
            }
            bind_matching_pattern(walker, pattern, &entry.byte_range());
        }
    }
}
