//! Records the types of fields and methods, and binds parameters, variables and type parameters.

use std::ops::Range;

use language_kit::{Binding, Node, TreeWalker, Value, VisitedNode};

use crate::is_record_parameter;
use crate::values::{child_of_kind, items, value_of, with_dimensions};

/// The kinds of node at whose end the variables that are declared in them go out of scope.
const BLOCK_KINDS: &[&str] = &[
    "block",
    "constructor_body",
    "switch_block",
    "for_statement",
    "program",
];

/// The kinds of node that have parameters.
const CALLABLE_KINDS: &[&str] = &[
    "method_declaration",
    "constructor_declaration",
    "record_declaration",
    "lambda_expression",
];

/// The kinds of node at whose end a pattern's variable goes out of scope, unless it is negated.
const PATTERN_SCOPE_KINDS: &[&str] = &[
    "if_statement",
    "while_statement",
    "for_statement",
    "switch_rule",
    "switch_block_statement_group",
    "expression_statement",
    "return_statement",
    "local_variable_declaration",
    "field_declaration",
    "lambda_expression",
    "block",
];

/// Keeps the time for a very long method from being quadratic.
const MAX_SEARCHED_BINDINGS: usize = 100;

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "method_declaration" | "annotation_type_element_declaration" => set_type(walker, visited),
        "formal_parameter" if is_record_parameter(visited) => set_type(walker, visited),
        "enum_constant" => {
            if let Some(name) = visited.field("name")
                && let Some(container) = walker.container()
            {
                let value = Value::Of(container.name_range.start);
                walker.facts.links.types.push((name.start_byte(), value));
            }
        }
        "field_declaration" | "constant_declaration" | "local_variable_declaration" => {
            declare_variables(walker, visited);
        }
        "formal_parameter" => bind_in_body(walker, visited, CALLABLE_KINDS),
        "resource" => bind_resource(walker, visited),
        "spread_parameter" => bind_variadic_parameter(walker, visited),
        "catch_formal_parameter" => bind_in_body(walker, visited, &["catch_clause"]),
        "enhanced_for_statement" => bind_loop_variable(walker, visited),
        "lambda_expression" => bind_untyped_parameters(walker, visited),
        "type_parameter" => {
            let list = visited.widen_to_parent(&["type_parameters"]);
            if let Some(declaration) = list.parent() {
                let name = visited.child_of_kind("type_identifier");
                bind(walker, name, declaration.byte_range(), Value::Expression);
            }
        }
        "instanceof_expression" => {
            let name = visited.field("name");
            bind_pattern_variable(walker, visited, visited.field("right"), name);
        }
        "type_pattern" | "record_pattern_component" => {
            if let [.., type_node, name] = items(visited.node)[..] {
                bind_pattern_variable(walker, visited, Some(type_node), Some(name));
            }
        }
        _ => {}
    }
}

/// Returns the binding that a name means, if that is among the latest ones.
pub fn find<'a>(walker: &'a TreeWalker, name: Node) -> Option<&'a Binding> {
    let text = walker.text_before(name);
    let bindings = &walker.facts.links.bindings;
    let mut latest = bindings.iter().rev().take(MAX_SEARCHED_BINDINGS);
    latest.find(|binding| {
        binding.scope.contains(&name.start_byte())
            && text.get(binding.name.clone()) == Some(walker.node_bytes(name))
    })
}

fn bind(walker: &mut TreeWalker, name: Option<Node>, scope: Range<usize>, value: Value) {
    if let Some(name) = name
        && !name.is_missing()
    {
        let name = name.byte_range();
        let binding = Binding { name, scope, value };
        walker.facts.links.bindings.push(binding);
    }
}

/// Returns the value of the type that a declaration gives to its name.
fn declared_value(walker: &TreeWalker, declaration: VisitedNode) -> Value {
    let mut type_node = declaration.field("type");
    // A `catch` with several types gives none of them.
    if let Some(caught) = declaration.child_of_kind("catch_type")
        && let [only_type] = items(caught)[..]
    {
        type_node = Some(only_type);
    }
    with_dimensions(value_of(walker, declaration, type_node), declaration.node)
}

fn is_declared_with_var(walker: &TreeWalker, declaration: VisitedNode) -> bool {
    let type_node = declaration.field("type");
    type_node.is_some_and(|node| walker.node_bytes(node) == b"var")
}

fn set_type(walker: &mut TreeWalker, declaration: VisitedNode) {
    if let Some(name) = declaration.field("name") {
        let value = declared_value(walker, declaration);
        walker.facts.links.types.push((name.start_byte(), value));
    }
}

fn declare_variables(walker: &mut TreeWalker, declaration: VisitedNode) {
    let declared = value_of(walker, declaration, declaration.field("type"));
    let is_inferred = is_declared_with_var(walker, declaration);
    for declarator in declaration.fields("declarator") {
        let Some(name) = declarator.child_by_field_name("name") else {
            continue;
        };
        let value = if is_inferred {
            value_of(walker, declaration, declarator.child_by_field_name("value"))
        } else {
            with_dimensions(declared.clone(), declarator)
        };
        if declaration.kind != "local_variable_declaration" {
            walker.facts.links.types.push((name.start_byte(), value));
        } else if let Some(block) = declaration.ancestor_of_kind(BLOCK_KINDS) {
            let scope = name.start_byte()..block.end_byte();
            bind(walker, Some(name), scope, value);
        }
    }
}

/// Returns the body of the nearest node of these kinds. Without a body, a parameter's scope is the
/// parameter itself.
fn body_around(parameter: VisitedNode, owner_kinds: &[&str]) -> Range<usize> {
    let owner = parameter.ancestor_of_kind(owner_kinds);
    let body = owner.and_then(|node| node.child_by_field_name("body"));
    body.unwrap_or(parameter.node).byte_range()
}

fn bind_in_body(walker: &mut TreeWalker, parameter: VisitedNode, owner_kinds: &[&str]) {
    let scope = body_around(parameter, owner_kinds);
    let value = declared_value(walker, parameter);
    bind(walker, parameter.field("name"), scope, value);
}

fn bind_variadic_parameter(walker: &mut TreeWalker, parameter: VisitedNode) {
    let mut parts = items(parameter.node);
    parts.retain(|part| part.kind() != "modifiers");
    let value = value_of(walker, parameter, parts.first().copied()).collection();
    let declarator = child_of_kind(parameter.node, "variable_declarator");
    let name = declarator.and_then(|node| node.child_by_field_name("name"));
    bind(walker, name, body_around(parameter, CALLABLE_KINDS), value);
}

fn bind_resource(walker: &mut TreeWalker, resource: VisitedNode) {
    let body = body_around(resource, &["try_with_resources_statement"]);
    let value = if is_declared_with_var(walker, resource) {
        value_of(walker, resource, resource.field("value"))
    } else {
        declared_value(walker, resource)
    };
    let scope = resource.node.start_byte()..body.end;
    bind(walker, resource.field("name"), scope, value);
}

fn bind_loop_variable(walker: &mut TreeWalker, statement: VisitedNode) {
    let Some(body) = statement.field("body") else {
        return;
    };
    let value = if is_declared_with_var(walker, statement) {
        value_of(walker, statement, statement.field("value")).element()
    } else {
        declared_value(walker, statement)
    };
    bind(walker, statement.field("name"), body.byte_range(), value);
}

fn bind_untyped_parameters(walker: &mut TreeWalker, lambda: VisitedNode) {
    let names = match lambda.field("parameters") {
        Some(name) if name.kind() == "identifier" => vec![name],
        Some(list) if list.kind() == "inferred_parameters" => items(list),
        _ => return,
    };
    let scope = lambda.node.byte_range();
    for name in names {
        bind(walker, Some(name), scope.clone(), Value::Expression);
    }
}

/// Binds a pattern's variable where the pattern has matched. For a negated pattern, that is taken
/// to be the rest of the block, as it is after `if (!(x instanceof Cart cart)) return;`.
fn bind_pattern_variable(
    walker: &mut TreeWalker,
    pattern: VisitedNode,
    type_node: Option<Node>,
    name: Option<Node>,
) {
    if name.is_none() {
        return;
    }
    let Some(statement) = pattern.ancestor_of_kind(PATTERN_SCOPE_KINDS) else {
        return;
    };
    let negation = pattern.ancestor_of_kind(&["unary_expression"]);
    let is_negated = negation.is_some_and(|node| node.start_byte() > statement.start_byte());
    let last = if is_negated && matches!(statement.kind(), "if_statement" | "while_statement") {
        pattern.ancestor_of_kind(BLOCK_KINDS)
    } else {
        statement.child_by_field_name("consequence")
    };
    let start = pattern.node.end_byte();
    let end = last.unwrap_or(statement).end_byte().max(start);
    let value = value_of(walker, pattern, type_node);
    bind(walker, name, start..end, value);
}
