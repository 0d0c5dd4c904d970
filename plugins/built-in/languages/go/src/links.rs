//! Records the role and the receiver of each use, and the types and bases of symbols.

use language_kit::{Node, Role, SymbolKind, TreeWalker, Value, VisitedNode, first_child};

use crate::values::{has_kind, items, value_of};
use crate::{bindings, literals, modules};

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    bindings::record(walker, visited);
    match visited.kind {
        "identifier" | "package_identifier" => {
            link_use(walker, visited.node, Role::Read, Value::Nothing);
        }
        "type_identifier" => link_use(walker, visited.node, type_role(visited), Value::Nothing),
        "selector_expression" => {
            if let Some(name) = visited.field("field") {
                let receiver = value_of(walker, visited.field("operand"));
                link_use(walker, name, Role::Read, receiver);
            }
        }
        "qualified_type" => {
            if let Some(name) = visited.field("name") {
                let receiver = match visited.field("package") {
                    Some(package) => Value::Of(package.start_byte()),
                    None => Value::Unknown,
                };
                link_use(walker, name, type_role(visited), receiver);
            }
        }
        "call_expression" => set_role(walker, visited.field("function"), Role::Call),
        "composite_literal" => {
            set_role(walker, visited.field("type"), Role::Construct);
            literals::link_keys(walker, visited);
        }
        "assignment_statement" => {
            for target in items(visited.field("left")) {
                set_role(walker, Some(target), Role::Write);
            }
        }
        "inc_statement" | "dec_statement" => {
            set_role(walker, first_child(visited.node), Role::Write);
        }
        "function_declaration" | "method_declaration" | "method_elem" => {
            set_type(walker, visited.field("name"), visited.field("result"));
        }
        "field_declaration" => link_field(walker, visited),
        "type_spec" | "type_alias" => link_defined_type(walker, visited),
        "package_clause" => {
            if let Some(name) = first_child(visited.node) {
                walker.facts.links.package = Some(walker.node_as_name(name));
                link_use(walker, name, Role::Read, Value::External);
            }
        }
        "import_spec" => modules::record_import(walker, visited),
        _ => {}
    }
}

/// Sets the role and the receiver of a name, unless a node around the name has set them.
pub fn link_use(walker: &mut TreeWalker, name: Node, role: Role, receiver: Value) {
    let links = &mut walker.facts.links;
    links.roles.push((name.start_byte(), role));
    links.receivers.push((name.start_byte(), receiver));
}

/// Returns the role of what the grammar takes for a type's name. The grammar cannot tell
/// `Convert[T](x)` from `handlers[i](x)`, so those names have no known role.
fn type_role(name: VisitedNode) -> Role {
    let mut outermost = name;
    for kind in ["type_elem", "type_arguments", "generic_type"] {
        outermost = outermost.widen_to_parent(&[kind]);
    }
    let is_ambiguous = outermost.has_parent_of_kind(&[
        "call_expression",
        "type_conversion_expression",
        "type_instantiation_expression",
    ]);
    if is_ambiguous {
        Role::Unknown
    } else {
        Role::Type
    }
}

/// Sets the role of the last name in `a`, `a.b` or `a.B[T]`.
fn set_role(walker: &mut TreeWalker, node: Option<Node>, role: Role) {
    let Some(node) = node else {
        return;
    };
    match node.kind() {
        "identifier" | "field_identifier" | "type_identifier" => {
            walker.facts.links.roles.push((node.start_byte(), role));
        }
        "selector_expression" => set_role(walker, node.child_by_field_name("field"), role),
        "qualified_type" => set_role(walker, node.child_by_field_name("name"), role),
        "generic_type" => set_role(walker, node.child_by_field_name("type"), role),
        _ => {}
    }
}

fn set_type(walker: &mut TreeWalker, name: Option<Node>, type_node: Option<Node>) {
    if let Some(name) = name {
        let value = value_of(walker, type_node);
        walker.facts.links.types.push((name.start_byte(), value));
    }
}

fn link_field(walker: &mut TreeWalker, field: VisitedNode) {
    let names = field.fields("name");
    let value = value_of(walker, field.field("type"));
    if names.is_empty()
        && walker.has_container_of_kind(SymbolKind::Struct)
        && let Some(container) = walker.container()
    {
        let offset = container.name_range.start;
        walker.facts.links.bases.push((offset, value));
        return;
    }

    let links = &mut walker.facts.links;
    for name in names {
        links.types.push((name.start_byte(), value.clone()));
        // The field of an anonymous struct in a function is no symbol, so its name stays a use.
        links.receivers.push((name.start_byte(), Value::External));
    }
}

/// Links `type Name …`. The type that it is made from counts as a base, since `Name` may have
/// methods of its own.
fn link_defined_type(walker: &mut TreeWalker, spec: VisitedNode) {
    let Some(name) = spec.field("name") else {
        return;
    };
    let offset = name.start_byte();
    let underlying = spec.field("type");
    if has_kind(underlying, "interface_type") {
        for element in items(underlying) {
            // An element with several children is a union such as `int | string`.
            if element.kind() == "type_elem" && element.named_child_count() == 1 {
                let base = value_of(walker, first_child(element));
                walker.facts.links.bases.push((offset, base));
            }
        }
        return;
    }

    let value = value_of(walker, underlying);
    match value {
        Value::Of(_) => walker.facts.links.bases.push((offset, value)),
        Value::CollectionOf(_) => walker.facts.links.types.push((offset, value)),
        _ => {}
    }
}
