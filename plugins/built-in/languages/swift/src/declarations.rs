//! Records the types, bases and privacy of symbols, and the variables of a `let` or `var`.

use language_kit::{Node, TreeWalker, Value, VisitedNode, last_child, named_children};

use crate::links::link_implicit_member;
use crate::patterns::bind_pattern;
use crate::rules::bound_names;
use crate::values::{offset_of, value_of};

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "class_declaration" | "protocol_declaration" => record_bases(walker, visited),
        "function_declaration" | "protocol_function_declaration" => {
            record_type_after(walker, visited, "->");
        }
        "typealias_declaration" => record_type_after(walker, visited, "="),
        "property_declaration" | "protocol_property_declaration" => {
            record_variables(walker, visited);
        }
        "enum_entry" => {
            for name in visited.fields("name") {
                set_type(walker, name, Value::OwnType);
            }
            return;
        }
        _ => return,
    }
    if visited.has_parent_of_kind(&["source_file"]) && is_private(walker, visited) {
        record_private_names(walker, visited);
    }
}

fn set_type(walker: &mut TreeWalker, name: Node, value: Value) {
    let offset = offset_of(walker, name);
    walker.facts.links.types.push((offset, value));
}

fn is_private(walker: &TreeWalker, declaration: VisitedNode) -> bool {
    let Some(modifiers) = declaration.child_of_kind("modifiers") else {
        return false;
    };
    // The whole modifier is compared, since other files can read a `private(set) var`.
    named_children(modifiers)
        .into_iter()
        .any(|modifier| matches!(walker.node_bytes(modifier), b"private" | b"fileprivate"))
}

fn record_private_names(walker: &mut TreeWalker, declaration: VisitedNode) {
    let mut names = Vec::new();
    if declaration.kind == "property_declaration" {
        names = bound_names(declaration);
    } else if declaration.child_of_kind("extension").is_none() {
        names.extend(declaration.field("name"));
    }
    for name in names {
        let offset = offset_of(walker, name);
        walker.facts.links.private_symbols.push(offset);
    }
}

fn record_bases(walker: &mut TreeWalker, declaration: VisitedNode) {
    let Some(mut name) = declaration.field("name") else {
        return;
    };
    // The symbol of `extension A.B` is at `B`.
    if name.kind() == "user_type" {
        let mut parts = named_children(name).into_iter();
        name = parts
            .rfind(|part| part.kind() == "type_identifier")
            .unwrap_or(name);
    }
    for child in named_children(declaration.node) {
        if child.kind() == "inheritance_specifier"
            && let Some(base) = last_child(child)
        {
            let entry = (offset_of(walker, name), value_of(walker, base));
            walker.facts.links.bases.push(entry);
        }
    }
}

/// Gives a symbol the type that follows the `separator` in its declaration.
fn record_type_after(walker: &mut TreeWalker, declaration: VisitedNode, separator: &str) {
    let mut cursor = declaration.node.walk();
    let declared_type = declaration
        .node
        .children(&mut cursor)
        .skip_while(|child| child.kind() != separator)
        .find(|child| child.is_named() && !child.is_extra() && child.kind() != "type_modifiers");
    if let Some(name) = declaration.field("name")
        && let Some(declared_type) = declared_type
    {
        set_type(walker, name, value_of(walker, declared_type));
    }
}

/// Records each variable of a statement such as `let a: A = .first, b = B()`.
fn record_variables(walker: &mut TreeWalker, declaration: VisitedNode) {
    let node = declaration.node;
    let children: Vec<Node> = node.children(&mut node.walk()).collect();
    for parts in children.split(|child| child.kind() == ",") {
        let Some(&pattern) = parts.iter().find(|part| part.kind() == "pattern") else {
            continue;
        };
        let value = declared_value(walker, parts);

        if walker.is_in_local_scope() {
            let start = parts.last().unwrap_or(&pattern).end_byte();
            let end = declaration.parent().unwrap_or(node).end_byte();
            bind_pattern(walker, pattern, &(start..end), value);
        } else if let Some(name) = last_child(pattern)
            && name.kind() == "simple_identifier"
        {
            set_type(walker, name, value);
        }
    }
}

/// Returns the declared type or else the initializer, given the parts of `name: Type = initializer`.
/// Also links an initializer such as `.first` to the declared type.
pub fn declared_value(walker: &mut TreeWalker, parts: &[Node]) -> Value {
    let annotation = parts.iter().find(|part| part.kind() == "type_annotation");
    let initializer = initializer_in(parts);
    let Some(declaring_node) = annotation.copied().or(initializer) else {
        return Value::Expression;
    };
    let value = value_of(walker, declaring_node);
    if annotation.is_some()
        && let Some(initializer) = initializer
    {
        link_implicit_member(walker, initializer, &value);
    }
    value
}

/// Returns the expression after the `=` among these nodes.
pub fn initializer_in<'tree>(parts: &[Node<'tree>]) -> Option<Node<'tree>> {
    let mut rest = parts.iter().skip_while(|part| part.kind() != "=");
    rest.find(|part| part.is_named() && !part.is_extra())
        .copied()
}
