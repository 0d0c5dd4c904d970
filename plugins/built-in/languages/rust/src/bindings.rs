//! Records the variables that patterns bind, and type parameters.

use std::collections::HashMap;
use std::ops::Range;

use language_kit::{Binding, ExtraUse, Node, Role, TreeWalker, Value, VisitedNode, named_children};

use crate::links::link_name;
use crate::values::{
    is_capitalized, is_one_of, last_name_text, only_bound, value_of, value_of_name,
    value_of_optional,
};

/// The methods of iterators, options and results that pass each element to a closure.
const ELEMENT_METHODS: [&str; 15] = [
    "all",
    "and_then",
    "any",
    "filter",
    "filter_map",
    "find",
    "find_map",
    "flat_map",
    "for_each",
    "is_some_and",
    "map",
    "position",
    "retain",
    "sort_by_key",
    "take_while",
];

/// Records the names that a node binds. Returns `None` if it lacks a part that they need.
pub fn add_bindings(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    let node = visited.node;
    match visited.kind {
        "let_declaration" => {
            let value = value_of_optional(walker, visited.field("type").or(visited.field("value")));
            let scope = node.end_byte()..visited.parent()?.end_byte();
            bind_pattern(walker, visited.field("pattern")?, scope, value);
        }
        "let_condition" => {
            let owner =
                visited.ancestor_of_kind(&["if_expression", "while_expression", "match_arm"])?;
            // The names are not bound in an `else`.
            let last_part = owner.child_by_field_name("consequence").unwrap_or(owner);
            let value = value_of_optional(walker, visited.field("value"));
            bind_pattern(
                walker,
                visited.field("pattern")?,
                node.end_byte()..last_part.end_byte(),
                value,
            );
        }
        "for_expression" => {
            let value = value_of_optional(walker, visited.field("value")).element();
            bind_pattern(
                walker,
                visited.field("pattern")?,
                visited.field("body")?.byte_range(),
                value,
            );
        }
        "match_expression" => {
            let value = value_of_optional(walker, visited.field("value"));
            for arm in named_children(visited.field("body")?) {
                // The first child leaves out the guard.
                if let Some(guarded) = arm.child_by_field_name("pattern")
                    && let Some(pattern) = guarded.child(0)
                {
                    bind_pattern(walker, pattern, arm.byte_range(), value.clone());
                }
            }
        }
        "parameters" => {
            let scope = node.end_byte()..visited.parent()?.end_byte();
            for parameter in named_children(node) {
                bind_typed_parameter(walker, parameter, scope.clone());
            }
        }
        "closure_expression" => bind_closure_parameters(walker, visited)?,
        "type_parameters" => bind_type_parameters(walker, node, visited.parent()?),
        _ => {}
    }
    Some(())
}

fn bind_typed_parameter(walker: &mut TreeWalker, parameter: Node, scope: Range<usize>) {
    if let Some(pattern) = parameter.child_by_field_name("pattern") {
        let value = value_of_optional(walker, parameter.child_by_field_name("type"));
        bind_pattern(walker, pattern, scope, value);
    }
}

fn bind_closure_parameters(walker: &mut TreeWalker, closure: VisitedNode) -> Option<()> {
    let scope = closure.field("body")?.byte_range();
    let parameters = named_children(closure.field("parameters")?);
    let mut value = Value::Expression;
    if parameters.len() == 1
        && let Some(element) = element_passed_to(walker, closure)
    {
        value = element;
    }
    for parameter in parameters {
        if parameter.kind() == "parameter" {
            bind_typed_parameter(walker, parameter, scope.clone());
        } else {
            bind_pattern(walker, parameter, scope.clone(), value.clone());
        }
    }
    Some(())
}

/// Returns an element of `items` for the closure in `items.map(|item| …)`.
fn element_passed_to(walker: &TreeWalker, closure: VisitedNode) -> Option<Value> {
    let call = closure.parent_of_kind(&["arguments"])?.parent()?;
    let method = call.child_by_field_name("function")?;
    if method.kind() != "field_expression"
        || !is_one_of(last_name_text(walker, method), &ELEMENT_METHODS)
    {
        return None;
    }
    Some(value_of(walker, method.child_by_field_name("value")?).element())
}

/// Binds the variables in a pattern that is matched against `value`.
fn bind_pattern(walker: &mut TreeWalker, pattern: Node, scope: Range<usize>, value: Value) {
    let mut pending = vec![(pattern, value)];
    while let Some((node, value)) = pending.pop() {
        let mut parts = named_children(node);
        let value_of_parts = match node.kind() {
            // A capitalized name is a constant, a variant or a struct.
            "identifier" if !is_capitalized(walker.node_bytes(node)) => {
                bind(walker, node, scope.clone(), value);
                continue;
            }
            "struct_pattern" => {
                pending.extend(link_field_patterns(walker, node));
                continue;
            }
            // The name in `Cart { size }`.
            "shorthand_field_identifier" => {
                link_name(walker, node.start_byte(), Role::Read, Value::Nothing);
                bind(walker, node, scope.clone(), value);
                continue;
            }
            "tuple_struct_pattern" if !parts.is_empty() => {
                let constructor = parts.remove(0);
                match last_name_text(walker, constructor) {
                    b"Some" | b"Ok" => value.element(),
                    _ if parts.len() == 1 => value_of_name(walker, constructor).element(),
                    _ => Value::Expression,
                }
            }
            "mut_pattern" | "ref_pattern" | "reference_pattern" | "or_pattern"
            | "captured_pattern" => value,
            "tuple_pattern" | "slice_pattern" => Value::Expression,
            _ => continue,
        };
        for part in parts {
            pending.push((part, value_of_parts.clone()));
        }
    }
}

/// Links the field names in `Cart { size, owner: name }`. Returns the pattern of each field, with
/// the field as its value.
fn link_field_patterns<'tree>(
    walker: &mut TreeWalker,
    pattern: Node<'tree>,
) -> Vec<(Node<'tree>, Value)> {
    let mut field_patterns = Vec::new();
    let Some(type_node) = pattern.child_by_field_name("type") else {
        return field_patterns;
    };
    let owner = value_of_name(walker, type_node);
    for field in named_children(pattern) {
        if field.kind() != "field_pattern" {
            continue;
        }
        let Some(name) = field.child_by_field_name("name") else {
            continue;
        };
        if let Some(inner) = field.child_by_field_name("pattern") {
            link_name(walker, name.start_byte(), Role::Read, owner.clone());
            field_patterns.push((inner, Value::Of(name.start_byte())));
        } else {
            walker.facts.links.extra_uses.push(ExtraUse {
                name: name.byte_range(),
                role: Role::Read,
                receiver: owner.clone(),
            });
            field_patterns.push((name, Value::Expression));
        }
    }
    field_patterns
}

/// Binds each type parameter of `item`. One that has a single trait as its bound stands for it.
fn bind_type_parameters(walker: &mut TreeWalker, parameters: Node, item: Node) {
    let mut bounds_by_name = where_bounds(walker, item);
    for parameter in named_children(parameters) {
        let Some(name) = parameter.child_by_field_name("name") else {
            continue;
        };
        if name.kind() == "lifetime" {
            continue;
        }
        let mut bounds = bounds_by_name
            .remove(walker.node_bytes(name))
            .unwrap_or_default();
        if let Some(own_bounds) = parameter.child_by_field_name("bounds") {
            bounds.extend(named_children(own_bounds));
        }
        let value = value_of_optional(walker, only_bound(walker, &bounds));
        bind(walker, name, item.byte_range(), value);
    }
}

/// Returns the bounds in an item's `where` clause, by the text of the type that they are for.
fn where_bounds<'a, 'tree>(
    walker: &TreeWalker<'a>,
    item: Node<'tree>,
) -> HashMap<&'a [u8], Vec<Node<'tree>>> {
    let mut bounds_by_name: HashMap<_, Vec<Node>> = HashMap::new();
    let parts = named_children(item);
    let Some(&clause) = parts.iter().find(|part| part.kind() == "where_clause") else {
        return bounds_by_name;
    };
    for predicate in named_children(clause) {
        if let Some(bounded) = predicate.child_by_field_name("left")
            && let Some(bounds) = predicate.child_by_field_name("bounds")
        {
            let known_bounds = bounds_by_name
                .entry(walker.node_bytes(bounded))
                .or_default();
            known_bounds.extend(named_children(bounds));
        }
    }
    bounds_by_name
}

fn bind(walker: &mut TreeWalker, name: Node, scope: Range<usize>, value: Value) {
    // Only a syntax error gives an empty name or a scope that ends before it starts.
    if name.byte_range().is_empty() || scope.end < scope.start {
        return;
    }
    walker.facts.links.bindings.push(Binding {
        name: name.byte_range(),
        scope,
        value,
    });
}
