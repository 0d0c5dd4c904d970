//! Gives each used name its role and its receiver.

use language_kit::{
    ExtraUse, Node, Role, TreeWalker, Value, VisitedNode, first_child, named_children, text,
};
use memchr::memmem;

use super::scopes::{FUNCTION_KINDS, record_pattern};
use super::values::{cast_type, last_name, parent_of, value_of, value_of_field};

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "identifier" | "shorthand_property_identifier" => {
            link(walker, visited.node, Role::Read, Value::Nothing);
        }
        "type_identifier" => link(walker, visited.node, Role::Type, Value::Nothing),
        "member_expression" | "nested_identifier" => {
            link_member(walker, visited, "object", "property", Role::Read);
        }
        "nested_type_identifier" => link_member(walker, visited, "module", "name", Role::Type),
        "call_expression" => set_role(walker, visited.field("function"), Role::Call),
        "new_expression" => set_role(walker, visited.field("constructor"), Role::Construct),
        "update_expression" => set_role(walker, visited.field("argument"), Role::Write),
        "assignment_expression" | "augmented_assignment_expression" => {
            set_role(walker, visited.field("left"), Role::Write);
            if let Some(pattern) = visited.field("left")
                && matches!(pattern.kind(), "object_pattern" | "array_pattern")
                && let Some(value) = value_of_field(walker, visited, "right")
            {
                record_pattern(walker, pattern, None, value);
            }
        }
        "object" => record_object(walker, visited),
        "jsx_opening_element" | "jsx_self_closing_element" | "jsx_closing_element" => {
            record_tag(walker, visited);
        }
        // These name a property of an inline type, an index, or an element of a tuple.
        "property_signature" | "index_signature" | "required_parameter" | "optional_parameter" => {
            if let Some(name) = visited.field("name") {
                link(walker, name, Role::Unknown, Value::External);
            }
        }
        "with_statement" if visited.ancestor_of_kind(&["with_statement"]).is_none() => {
            leave_unlinked(walker, visited.node);
        }
        _ => {}
    }
}

fn link(walker: &mut TreeWalker, name: Node, role: Role, receiver: Value) {
    let links = &mut walker.facts.links;
    links.roles.push((name.start_byte(), role));
    links.receivers.push((name.start_byte(), receiver));
}

fn set_role(walker: &mut TreeWalker, expression: Option<Node>, role: Role) {
    if let Some(name) = expression.and_then(last_name) {
        walker.facts.links.roles.push((name.start_byte(), role));
    }
}

fn link_member(
    walker: &mut TreeWalker,
    visited: VisitedNode,
    object_field: &str,
    name_field: &str,
    role: Role,
) {
    if let Some(name) = visited.field(name_field)
        && let Some(receiver) = value_of_field(walker, visited, object_field)
    {
        link(walker, name, role, receiver);
    }
}

/// In a `with` statement, any name may be a member of the statement's object.
fn leave_unlinked(walker: &mut TreeWalker, statement: Node) {
    let bytes = walker.node_bytes(statement);
    for name in text::identifiers(bytes, 0..bytes.len()) {
        let offset = statement.start_byte() + name.start;
        walker.facts.links.receivers.push((offset, Value::Unknown));
    }
}

fn record_tag(walker: &mut TreeWalker, tag: VisitedNode) {
    let Some(name) = tag.field("name") else {
        return;
    };
    let starts_in_lower_case = walker
        .node_bytes(name)
        .first()
        .is_some_and(u8::is_ascii_lowercase);
    let mut attribute_receiver = Value::Expression;
    if name.kind() == "identifier" && starts_in_lower_case {
        link(walker, name, Role::Unknown, Value::External);
        attribute_receiver = Value::External;
    } else if tag.kind != "jsx_closing_element" {
        set_role(walker, Some(name), Role::Call);
    }
    for attribute in tag.fields("attribute") {
        if let Some(key) = first_child(attribute)
            && key.kind() == "property_identifier"
        {
            link(walker, key, Role::Write, attribute_receiver.clone());
        }
    }
}

/// Links the keys of an object literal to the type that the literal is declared to have.
fn record_object(walker: &mut TreeWalker, object: VisitedNode) {
    let receiver = declared_type(walker, object).unwrap_or(Value::Expression);
    for member in named_children(object.node) {
        let key = match member.kind() {
            "pair" => member.child_by_field_name("key"),
            "method_definition" => member.child_by_field_name("name"),
            "shorthand_property_identifier" => {
                add_extra_key(walker, member, receiver.clone());
                continue;
            }
            _ => None,
        };
        let Some(key) = key.filter(|key| key.kind() == "property_identifier") else {
            continue;
        };
        let value = member.child_by_field_name("value").unwrap_or(member);
        if !FUNCTION_KINDS.contains(&value.kind()) {
            link(walker, key, Role::Write, receiver.clone());
        } else if matches!(receiver, Value::Of(_)) {
            // A method's name is a definition, and so no use by itself.
            add_extra_key(walker, key, receiver.clone());
        }
    }
}

fn add_extra_key(walker: &mut TreeWalker, key: Node, receiver: Value) {
    walker.facts.links.extra_uses.push(ExtraUse {
        name: key.byte_range(),
        role: Role::Write,
        receiver,
    });
}

fn declared_type(walker: &TreeWalker, object: VisitedNode) -> Option<Value> {
    let parent = parent_of(object.widen_to_parent(&["parenthesized_expression"]))?;
    let function = match parent.kind {
        "variable_declarator" | "public_field_definition" | "required_parameter" => {
            return Some(key_owner(
                walker,
                parent,
                first_child(parent.field("type")?)?,
            ));
        }
        "as_expression" | "satisfies_expression" => {
            return Some(key_owner(walker, parent, cast_type(parent.node)?));
        }
        // These keys name exports, and mean no other definition.
        "assignment_expression"
            if walker.node_bytes(parent.field("left")?) == b"module.exports" =>
        {
            return Some(Value::External);
        }
        "arrow_function" => parent.node,
        "return_statement" => parent.ancestor_of_kind(&FUNCTION_KINDS)?,
        _ => return None,
    };
    let return_type = function.child_by_field_name("return_type")?;
    Some(key_owner(walker, parent, first_child(return_type)?))
}

/// Returns what defines the keys of an object literal that has this type.
fn key_owner(walker: &TreeWalker, place: VisitedNode, declared: Node) -> Value {
    let text = walker.node_bytes(declared);
    let is_record = declared.kind() == "generic_type" && text.starts_with(b"Record<");
    // The keys of a dictionary or an inline type are no symbols, unless `keyof` borrows them.
    if (is_record || declared.kind() == "object_type") && memmem::find(text, b"keyof").is_none() {
        return Value::External;
    }
    match value_of(walker, place, declared) {
        // An `async` function returns the object itself for a promise of it.
        Value::Of(offset) | Value::CollectionOf(offset) => Value::Of(offset),
        _ => Value::Expression,
    }
}
