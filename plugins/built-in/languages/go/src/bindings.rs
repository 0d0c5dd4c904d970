//! Records parameters, variables and type parameters, with their scopes and values.

use std::ops::Range;

use language_kit::{Binding, Node, Role, TreeWalker, Value, VisitedNode, first_child};

use crate::links::link_use;
use crate::values::{has_kind, items, value_of};

/// The kinds of node at whose end the variables that are declared in them go out of scope.
const SCOPE_KINDS: &[&str] = &[
    "block",
    "if_statement",
    "for_statement",
    "expression_switch_statement",
    "type_switch_statement",
    "expression_case",
    "type_case",
    "default_case",
    "communication_case",
];

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "parameter_list" => bind_parameters(walker, visited),
        "type_parameter_list" => bind_type_parameters(walker, visited),
        "method_declaration" => bind_receiver_type_parameters(walker, visited),
        "var_spec" | "const_spec" => {
            declare_variables(walker, visited, &visited.fields("name"), "value");
        }
        "short_var_declaration" | "receive_statement" if declares_variables(visited) => {
            declare_variables(walker, visited, &items(visited.field("left")), "right");
        }
        "range_clause" if declares_variables(visited) => bind_range_variables(walker, visited),
        "type_switch_statement" => bind_type_switch_variable(walker, visited),
        _ => {}
    }
}

fn declares_variables(statement: VisitedNode) -> bool {
    statement.child_of_kind(":=").is_some()
}

fn bind(walker: &mut TreeWalker, name: Node, scope: Range<usize>, value: Value) {
    let name = name.byte_range();
    let binding = Binding { name, scope, value };
    walker.facts.links.bindings.push(binding);
}

/// Binds a variable from the end of its declaration to the end of the block around that.
fn bind_local(walker: &mut TreeWalker, declaration: VisitedNode, name: Node, value: Value) {
    if let Some(block) = declaration.ancestor_of_kind(SCOPE_KINDS) {
        let scope = declaration.node.end_byte()..block.end_byte();
        bind(walker, name, scope, value);
    }
}

/// Binds a function's parameters, its receiver or its named results.
fn bind_parameters(walker: &mut TreeWalker, list: VisitedNode) {
    let body = list
        .parent()
        .and_then(|function| function.child_by_field_name("body"));
    for parameter in items(Some(list.node)) {
        let mut value = value_of(walker, parameter.child_by_field_name("type"));
        if parameter.kind() == "variadic_parameter_declaration" {
            value = value.collection();
        }
        for name in names_of(parameter) {
            match body {
                Some(body) => bind(walker, name, body.byte_range(), value.clone()),
                None => link_use(walker, name, Role::Read, Value::External),
            }
        }
    }
}

fn names_of(parameter: Node) -> Vec<Node> {
    parameter
        .children_by_field_name("name", &mut parameter.walk())
        .filter(Node::is_named)
        .collect()
}

fn bind_type_parameters(walker: &mut TreeWalker, list: VisitedNode) {
    let Some(declaration) = list.parent() else {
        return;
    };
    for parameter in items(Some(list.node)) {
        for name in names_of(parameter) {
            bind(walker, name, declaration.byte_range(), Value::Expression);
        }
    }
}

/// Binds the `K` and `V` of `func (m *Map[K, V]) Len()`.
fn bind_receiver_type_parameters(walker: &mut TreeWalker, method: VisitedNode) {
    let receiver = method.field("receiver").and_then(first_child);
    let mut receiver_type = receiver.and_then(|node| node.child_by_field_name("type"));
    if has_kind(receiver_type, "pointer_type") {
        receiver_type = receiver_type.and_then(first_child);
    }
    let arguments = receiver_type.and_then(|node| node.child_by_field_name("type_arguments"));
    for name in items(arguments) {
        bind(walker, name, method.node.byte_range(), Value::Expression);
    }
}

/// Gives each name its declared type or its initializer. In `a, b := f()` only `a` has one.
fn declare_variables(
    walker: &mut TreeWalker,
    declaration: VisitedNode,
    names: &[Node],
    initializer_field: &str,
) {
    let initializers = match declaration.field(initializer_field) {
        Some(single) if single.kind() != "expression_list" => vec![single],
        list => items(list),
    };
    let declared_type = declaration.field("type");
    for (position, &name) in names.iter().enumerate() {
        let initializer = initializers.get(position).copied();
        let value = value_of(walker, declared_type.or(initializer));
        if walker.is_in_local_scope() {
            bind_local(walker, declaration, name, value);
        } else {
            walker.facts.links.types.push((name.start_byte(), value));
        }
    }
}

fn bind_range_variables(walker: &mut TreeWalker, clause: VisitedNode) {
    let names = items(clause.field("left"));
    if let Some(&key) = names.first() {
        bind_local(walker, clause, key, Value::Expression);
    }
    if let Some(&element) = names.get(1) {
        let value = value_of(walker, clause.field("right")).element();
        bind_local(walker, clause, element, value);
    }
}

/// Binds the `v` of `switch v := x.(type)` in each case. A case with one type gives `v` that type.
fn bind_type_switch_variable(walker: &mut TreeWalker, switch: VisitedNode) {
    let Some(name) = switch.field("alias").and_then(first_child) else {
        return;
    };
    for case in items(Some(switch.node)) {
        if !matches!(case.kind(), "type_case" | "default_case") {
            continue;
        }
        let children = items(Some(case));
        if let Some(statements) = children.last()
            && statements.kind() == "statement_list"
        {
            let value = match children[..] {
                [only_type, _] if walker.node_bytes(only_type) != b"nil" => {
                    value_of(walker, Some(only_type))
                }
                _ => Value::Expression,
            };
            bind(walker, name, statements.byte_range(), value);
        }
    }
}
