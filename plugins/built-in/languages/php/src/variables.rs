//! Records the values of variables. A variable's scope is its whole function, so it has one
//! binding for each value that it may get there.

use std::collections::HashMap;
use std::ops::Range;

use language_kit::text::is_identifier_byte;
use language_kit::{Binding, Links, Node, Role, TreeWalker, Value, VisitedNode, named_children};

use crate::links::link_name;
use crate::values::value_of;

const SCOPE_KINDS: [&str; 6] = [
    "function_definition",
    "method_declaration",
    "anonymous_function",
    "arrow_function",
    "property_hook",
    "program",
];
/// The parents of a `variable_name` that make it a target whose value is not followed.
const UNFOLLOWED_TARGET_PARENTS: [&str; 5] = [
    "list_literal",
    "by_ref",
    "global_declaration",
    "static_variable_declaration",
    "variadic_parameter",
];
/// A name counts as bound everywhere in a file that has more scopes with that variable.
const MAX_COMPARED_SCOPES: usize = 1000;

/// Links a variable, or records what a node binds. Returns `None` if a part is missing.
pub fn link_variables(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    let node = visited.node;
    match visited.kind {
        "variable_name" => {
            if is_property(visited) {
                return None;
            }
            link_name(walker, node.named_child(0)?, Role::Read, Value::Nothing);
            if visited.has_parent_of_kind(&UNFOLLOWED_TARGET_PARENTS) {
                bind(walker, visited, node, Value::Expression)?;
            }
        }
        "simple_parameter" | "catch_clause" => bind_parameter(walker, visited)?,
        "foreach_statement" => {
            let mut parts = named_children(node);
            parts.retain(|part| !part.is_extra());
            let mut target = *parts.get(1)?;
            if target.kind() == "pair" {
                bind(walker, visited, target.named_child(0)?, Value::Expression);
                target = named_children(target).pop()?;
            }
            bind(walker, visited, target, Value::Expression)?;
        }
        "binary_expression" if visited.field("operator")?.kind() == "instanceof" => {
            bind_narrowed(walker, visited)?
        }
        _ => {}
    }
    Some(())
}

/// Returns whether a `$name` is that of a property, as in its declaration and in `Cart::$name`.
fn is_property(variable: VisitedNode) -> bool {
    let kinds = ["property_element", "scoped_property_access_expression"];
    variable
        .parent_of_kind(&kinds)
        .is_some_and(|parent| parent.field("name") == Some(variable.node))
}

pub fn bind_parameter(walker: &mut TreeWalker, parameter: VisitedNode) -> Option<()> {
    let value = value_of(walker, parameter, parameter.field("type"));
    bind(walker, parameter, parameter.field("name")?, value)
}

pub fn bind_assigned(walker: &mut TreeWalker, assignment: VisitedNode) -> Option<()> {
    let right = assignment.field("right")?;
    // `null` has no members, so it does not change what a member of the variable may mean.
    if right.kind() == "null" {
        return None;
    }
    let value = value_of(walker, assignment, Some(right));
    bind(walker, assignment, assignment.field("left")?, value)
}

/// Adds the class of `$x instanceof Cart` to the values that `$x` may have.
fn bind_narrowed(walker: &mut TreeWalker, check: VisitedNode) -> Option<()> {
    let variable = check.field("left")?;
    let scope = check.ancestor_of_kind(&SCOPE_KINDS)?;
    // A closure's variable may come from outside, and a binding here hides its values from there.
    if matches!(scope.kind(), "anonymous_function" | "arrow_function") {
        return bind(walker, check, variable, Value::Expression);
    }
    let value = value_of(walker, check, check.field("right"));
    bind(walker, check, variable, value)
}

/// Does nothing unless `target` is a plain variable.
fn bind(walker: &mut TreeWalker, place: VisitedNode, target: Node, value: Value) -> Option<()> {
    if target.kind() != "variable_name" {
        return None;
    }
    let name = target.named_child(0)?.byte_range();
    let scope = place.ancestor_of_kind(&SCOPE_KINDS)?.byte_range();
    walker
        .facts
        .links
        .bindings
        .push(Binding { name, scope, value });
    Some(())
}

/// Returns whether the name at `offset` has a `$` before it.
pub fn is_variable(text: &[u8], offset: usize) -> bool {
    text[..offset].ends_with(b"$")
}

/// Returns the name at `offset`. It ends at a `$`, as in the string `"$a$b"`.
fn name_at(text: &[u8], offset: usize) -> &[u8] {
    let mut names = text[offset..].split(|&byte| byte == b'$' || !is_identifier_byte(byte));
    names.next().unwrap_or_default()
}

/// Keeps `$total` and `total()` apart, whose uses have the same name. A variable with no binding
/// gets one, and any other name that a binding would hide matches by name.
pub fn separate_from_other_names(links: &mut Links, text: &[u8]) {
    let mut scopes_by_name: HashMap<&[u8], Vec<Range<usize>>> = HashMap::new();
    for binding in &links.bindings {
        let scopes = scopes_by_name
            .entry(&text[binding.name.clone()])
            .or_default();
        if scopes.last() != Some(&binding.scope) {
            scopes.push(binding.scope.clone());
        }
    }

    for (offset, receiver) in &mut links.receivers {
        if *receiver != Value::Nothing {
            continue;
        }
        let name = name_at(text, *offset);
        let is_bound = scopes_by_name.get(name).is_some_and(|scopes| {
            scopes.len() > MAX_COMPARED_SCOPES || scopes.iter().any(|scope| scope.contains(offset))
        });
        let is_variable = is_variable(text, *offset);
        if is_bound && !is_variable {
            *receiver = Value::Unknown;
        } else if is_variable && !is_bound && !name.is_empty() {
            let name = *offset..*offset + name.len();
            links.bindings.push(Binding {
                scope: name.clone(),
                name,
                value: Value::Expression,
            });
        }
    }
}
