//! Gives each use its role and its receiver, and each symbol its type and its bases.

use language_kit::{Node, Role, TreeWalker, Value, VisitedNode, named_children};

use crate::values::{accessed_name, last_name, value_of};
use crate::{names, property_name, variables};

/// The parents of the names that are not looked up in the scopes around them.
const UNSCOPED_PARENTS: [&str; 4] = ["ERROR", "variable_name", "use_as_clause", "namespace_name"];

pub fn link_name(walker: &mut TreeWalker, name: Node, role: Role, receiver: Value) {
    walker.facts.links.roles.push((name.start_byte(), role));
    walker
        .facts
        .links
        .receivers
        .push((name.start_byte(), receiver));
}

/// Records the links that a node makes. Returns `None` if it lacks a part that they need.
pub fn link_node(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    let node = visited.node;
    match visited.kind {
        "name" if !visited.has_parent_of_kind(&UNSCOPED_PARENTS) => {
            link_name(walker, node, Role::Read, Value::Nothing)
        }
        "qualified_name" | "relative_name" => names::link_qualified_name(walker, visited)?,
        "namespace_definition" => names::link_namespace_name(walker, visited.field("name")?),
        "named_type" => set_role(walker, node.named_child(0)?, Role::Type)?,
        "attribute" => set_role(walker, node.named_child(0)?, Role::Construct)?,
        "object_creation_expression" => set_role(walker, node, Role::Construct)?,
        "function_call_expression" => set_role(walker, node, Role::Call)?,
        "member_access_expression" | "nullsafe_member_access_expression" => {
            link_member(walker, visited, visited.field("object")?, Role::Read)?;
        }
        "member_call_expression" | "nullsafe_member_call_expression" => {
            link_member(walker, visited, visited.field("object")?, Role::Call)?;
        }
        "scoped_call_expression" => {
            link_member(walker, visited, visited.field("scope")?, Role::Call)?
        }
        "scoped_property_access_expression" => {
            link_member(walker, visited, visited.field("scope")?, Role::Read)?
        }
        "class_constant_access_expression" => {
            // In a trait's `A::f insteadof B` and `A::f as g`, the name is a method's.
            let is_method = visited.has_parent_of_kind(&["use_instead_of_clause", "use_as_clause"]);
            let role = if is_method { Role::Call } else { Role::Read };
            link_member(walker, visited, node.named_child(0)?, role)?;
        }
        "assignment_expression"
        | "augmented_assignment_expression"
        | "reference_assignment_expression" => {
            set_role(walker, visited.field("left")?, Role::Write);
            variables::bind_assigned(walker, visited)?;
        }
        "argument" => link_name(
            walker,
            visited.field("name")?,
            Role::Unknown,
            Value::External,
        ),
        "goto_statement" | "named_label_statement" => {
            link_name(walker, node.named_child(0)?, Role::Unknown, Value::External)
        }
        "class_declaration"
        | "interface_declaration"
        | "trait_declaration"
        | "enum_declaration" => add_bases(walker, visited)?,
        "function_definition" | "method_declaration" => {
            set_type(
                walker,
                visited,
                visited.field("name")?,
                visited.field("return_type")?,
            );
        }
        "property_element" => {
            let declared_type = visited.parent()?.child_by_field_name("type")?;
            set_type(walker, visited, property_name(visited)?, declared_type);
        }
        "property_promotion_parameter" => {
            variables::bind_parameter(walker, visited);
            set_type(
                walker,
                visited,
                property_name(visited)?,
                visited.field("type")?,
            );
        }
        _ => variables::link_variables(walker, visited)?,
    }
    Some(())
}

fn set_role(walker: &mut TreeWalker, expression: Node, role: Role) -> Option<()> {
    let name = accessed_name(expression)?;
    walker.facts.links.roles.push((name.start_byte(), role));
    Some(())
}

fn link_member(
    walker: &mut TreeWalker,
    access: VisitedNode,
    owner: Node,
    role: Role,
) -> Option<()> {
    if let Some(class) = last_name(owner) {
        set_role(walker, class, Role::Type);
    }
    let name = accessed_name(access.node)?;
    let is_class_keyword =
        access.kind == "class_constant_access_expression" && walker.node_bytes(name) == b"class";
    let receiver = if is_class_keyword {
        Value::External
    } else {
        value_of(walker, access, Some(owner))
    };
    link_name(walker, name, role, receiver);
    Some(())
}

fn set_type(walker: &mut TreeWalker, place: VisitedNode, name: Node, declared_type: Node) {
    let value = value_of(walker, place, Some(declared_type));
    walker.facts.links.types.push((name.start_byte(), value));
}

/// Adds a class's traits, then its parent, then its interfaces: the order in which PHP looks for a
/// method.
fn add_bases(walker: &mut TreeWalker, class: VisitedNode) -> Option<()> {
    let offset = class.field("name")?.start_byte();
    let mut clauses = named_children(class.field("body")?);
    clauses.retain(|member| member.kind() == "use_declaration");
    clauses.extend(class.child_of_kind("base_clause"));
    clauses.extend(class.child_of_kind("class_interface_clause"));
    for clause in clauses {
        for base in named_children(clause).into_iter().filter_map(last_name) {
            set_role(walker, base, Role::Type);
            walker
                .facts
                .links
                .bases
                .push((offset, Value::Of(base.start_byte())));
        }
    }
    Some(())
}
