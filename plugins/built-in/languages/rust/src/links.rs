//! Gives each use its role and its receiver, and each symbol its type and its bases.

use language_kit::{ExtraUse, Node, Role, TreeWalker, Value, VisitedNode, named_children};

use crate::values::{
    is_capitalized, last_name, last_name_text, value_of, value_of_name, value_of_optional,
    value_of_path,
};
use crate::{bindings, tokens, type_name};

/// The parents of the names that the grammar has not analysed.
const UNANALYSED_PARENTS: [&str; 7] = [
    "token_tree",
    "token_repetition",
    "token_tree_pattern",
    "token_repetition_pattern",
    "attribute",
    "macro_invocation",
    "ERROR",
];

pub fn link_name(walker: &mut TreeWalker, offset: usize, role: Role, receiver: Value) {
    walker.facts.links.roles.push((offset, role));
    walker.facts.links.receivers.push((offset, receiver));
}

/// Records the links that a node makes. Returns `None` if it lacks a part that they need.
pub fn link_node(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    let start = visited.node.start_byte();
    match visited.kind {
        "identifier" if !visited.has_parent_of_kind(&UNANALYSED_PARENTS) => {
            link_name(walker, start, Role::Read, Value::Nothing);
        }
        "type_identifier" if !visited.has_parent_of_kind(&["ERROR"]) => {
            link_name(walker, start, Role::Type, Value::Nothing);
        }
        "lifetime" | "label" => {
            let name = visited.node.named_child(0)?;
            link_name(walker, name.start_byte(), Role::Unknown, Value::External);
        }
        "scoped_identifier" | "scoped_type_identifier" => link_path(walker, visited)?,
        "field_expression" => {
            let receiver = value_of(walker, visited.field("value")?);
            link_name(
                walker,
                visited.field("field")?.start_byte(),
                Role::Read,
                receiver,
            );
        }
        "call_expression" => set_role(walker, visited.field("function")?, Role::Call)?,
        "assignment_expression" | "compound_assignment_expr" => {
            set_role(walker, visited.field("left")?, Role::Write)?;
        }
        "struct_expression" => link_struct_literal(walker, visited)?,
        "type_binding" => {
            let arguments = visited.parent_of_kind(&["type_arguments"])?;
            let receiver = value_of_name(walker, arguments.parent()?);
            link_name(
                walker,
                visited.field("name")?.start_byte(),
                Role::Type,
                receiver,
            );
        }
        "macro_invocation" => tokens::link_macro_call(walker, visited)?,
        "macro_rule" => tokens::link_macro_body(walker, visited.field("right")?),
        "attribute" => tokens::link_attribute(walker, visited)?,
        "field_declaration" | "const_item" | "static_item" | "type_item" => {
            let value = value_of(walker, visited.field("type")?);
            set_type(walker, visited, value)?;
        }
        "enum_variant" => set_payload_type(walker, visited)?,
        "function_item" | "function_signature_item" => set_return_type(walker, visited)?,
        "trait_item" => {
            let name = visited.field("name")?;
            for bound in named_children(visited.field("bounds")?) {
                add_base(walker, name, bound);
            }
        }
        "impl_item" => add_base(
            walker,
            type_name(visited.field("type")?),
            visited.field("trait")?,
        ),
        _ => bindings::add_bindings(walker, visited)?,
    }
    Some(())
}

/// Sets the role of a path's last name.
fn set_role(walker: &mut TreeWalker, path: Node, role: Role) -> Option<()> {
    let name = last_name(path)?;
    walker.facts.links.roles.push((name.start_byte(), role));
    Some(())
}

fn link_path(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    let name = visited.field("name")?;
    let Some(path) = visited.field("path") else {
        // The first name of `::shop::Cart` is a crate's.
        link_name(walker, name.start_byte(), Role::Type, Value::External);
        return Some(());
    };
    set_role(walker, path, Role::Type);

    let role = if visited.kind == "scoped_type_identifier" {
        Role::Type
    } else if is_capitalized(last_name_text(walker, path))
        && !is_capitalized(walker.node_bytes(name))
    {
        // `Cart::total` is a method even if it is only passed on to be called, and never a field.
        Role::Call
    } else {
        Role::Read
    };
    let receiver = value_of_path(walker, path);
    link_name(walker, name.start_byte(), role, receiver);
    Some(())
}

fn link_struct_literal(walker: &mut TreeWalker, literal: VisitedNode) -> Option<()> {
    let name = literal.field("name")?;
    set_role(walker, name, Role::Construct);
    let owner = value_of_name(walker, name);
    for initializer in named_children(literal.field("body")?) {
        if let Some(field) = initializer.child_by_field_name("field") {
            link_name(walker, field.start_byte(), Role::Write, owner.clone());
        } else if initializer.kind() == "shorthand_field_initializer"
            && let Some(field) = named_children(initializer).pop()
        {
            walker.facts.links.extra_uses.push(ExtraUse {
                name: field.byte_range(),
                role: Role::Write,
                receiver: owner.clone(),
            });
        }
    }
    Some(())
}

fn set_type(walker: &mut TreeWalker, item: VisitedNode, value: Value) -> Option<()> {
    let name = item.field("name")?;
    walker.facts.links.types.push((name.start_byte(), value));
    Some(())
}

/// Gives a variant that holds one value the type of that value.
fn set_payload_type(walker: &mut TreeWalker, variant: VisitedNode) -> Option<()> {
    let body = variant.field("body")?;
    let types: Vec<Node> = body
        .children_by_field_name("type", &mut body.walk())
        .collect();
    let [only_type] = types[..] else {
        return None;
    };
    let value = value_of(walker, only_type);
    set_type(walker, variant, value)
}

fn set_return_type(walker: &mut TreeWalker, function: VisitedNode) -> Option<()> {
    let mut value = value_of_optional(walker, function.field("return_type"));
    if let Some(modifiers) = function.child_of_kind("function_modifiers")
        && memchr::memmem::find(walker.node_bytes(modifiers), b"async").is_some()
    {
        value = value.collection();
    }
    set_type(walker, function, value)
}

fn add_base(walker: &mut TreeWalker, symbol_name: Node, base: Node) {
    if let Some(base_name) = last_name(base) {
        let value = Value::Of(base_name.start_byte());
        walker
            .facts
            .links
            .bases
            .push((symbol_name.start_byte(), value));
    }
}
