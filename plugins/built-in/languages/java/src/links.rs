//! Records the role and the receiver of each use.

use language_kit::{ExtraUse, Node, Role, TreeWalker, Value, VisitedNode};

use crate::values::{has_kind, items, last_item, value_of};
use crate::{bindings, classes, imports};

/// The classes whose constants can be the labels of a `switch`.
const CONSTANT_TYPES: &[&[u8]] = &[b"Byte", b"Character", b"Integer", b"Short", b"String"];

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    bindings::record(walker, visited);
    match visited.kind {
        "identifier" => link_plain_name(walker, visited),
        "type_identifier" => link_use(walker, visited.node, Role::Type, Value::Nothing),
        "scoped_identifier" | "scoped_type_identifier" => {
            imports::link_qualified_type(walker, visited);
        }
        "field_access" => {
            if let Some(name) = visited.field("field") {
                let receiver = value_of(walker, visited, visited.field("object"));
                link_use(walker, name, Role::Read, receiver);
            }
        }
        "method_invocation" => link_call(walker, visited),
        "method_reference" => link_method_reference(walker, visited),
        "object_creation_expression" => link_creation(walker, visited),
        "assignment_expression" => mark_as_written(walker, visited.field("left")),
        "update_expression" => mark_as_written(walker, last_item(visited.node)),
        "element_value_pair" => link_annotation_element(walker, visited),
        "superclass" | "super_interfaces" | "extends_interfaces" => {
            classes::record_bases(walker, visited);
        }
        "package_declaration" => imports::record_package(walker, visited),
        "import_declaration" => imports::record_import(walker, visited),
        _ => {}
    }
}

/// Sets the role and the receiver of a name, unless a node around the name has set them.
pub fn link_use(walker: &mut TreeWalker, name: Node, role: Role, receiver: Value) {
    let links = &mut walker.facts.links;
    links.roles.push((name.start_byte(), role));
    links.receivers.push((name.start_byte(), receiver));
}

fn link_plain_name(walker: &mut TreeWalker, name: VisitedNode) {
    match name.parent().map(|parent| parent.kind()) {
        Some("labeled_statement" | "break_statement" | "continue_statement") => {
            link_use(walker, name.node, Role::Read, Value::External);
        }
        Some("annotation" | "marker_annotation" | "record_pattern") => {
            link_use(walker, name.node, Role::Type, Value::Nothing);
        }
        Some("switch_label") => link_case_label(walker, name),
        _ => {
            link_use(walker, name.node, Role::Read, Value::Nothing);
            if may_be_field_without_receiver(walker, name) {
                classes::link_inherited_member(walker, name, name.node, Role::Read);
            }
        }
    }
}

/// A name with a capital is left out, since it is usually that of a class.
fn may_be_field_without_receiver(walker: &TreeWalker, name: VisitedNode) -> bool {
    let Some(parent) = name.parent() else {
        return false;
    };
    let first_byte = walker.node_bytes(name.node).first();
    if first_byte.is_some_and(u8::is_ascii_uppercase) {
        return false;
    }
    let is_first = parent.start_byte() == name.node.start_byte();
    let is_operand = match parent.kind() {
        "field_access" | "method_reference" => is_first,
        "scoped_identifier" | "element_value_pair" => false,
        "argument_list" | "array_initializer" => true,
        _ => parent.child_by_field_name("name") != Some(name.node),
    };
    is_operand && bindings::find(walker, name.node).is_none()
}

/// A label is a member of the enum that is switched on. If that is a number or a string, the label
/// is a constant in scope.
fn link_case_label(walker: &mut TreeWalker, label: VisitedNode) {
    let switch = label.ancestor_of_kind(&["switch_expression"]);
    let subject = switch.and_then(|node| node.child_by_field_name("condition"));
    let receiver = value_of(walker, label, subject);
    link_use(walker, label.node, Role::Read, receiver);
    if !is_enum_variable(walker, subject.and_then(last_item)) {
        walker.facts.links.extra_uses.push(ExtraUse {
            name: label.node.byte_range(),
            role: Role::Read,
            receiver: Value::Nothing,
        });
    }
}

/// Returns whether the subject of a `switch` is a variable whose type can only be an enum.
fn is_enum_variable(walker: &TreeWalker, subject: Option<Node>) -> bool {
    let Some(subject) = subject else {
        return false;
    };
    let text = walker.text_before(subject);
    let Some(binding) = bindings::find(walker, subject) else {
        return false;
    };
    match binding.value {
        // A value that comes after the name is the initializer of a `var`.
        Value::Of(offset) if offset < binding.name.start => {
            let type_name = &text[offset..];
            !CONSTANT_TYPES
                .iter()
                .any(|name| type_name.starts_with(name))
        }
        _ => false,
    }
}

fn link_call(walker: &mut TreeWalker, call: VisitedNode) {
    let Some(name) = call.field("name") else {
        return;
    };
    let object = call.field("object");
    if object.is_none() {
        link_use(walker, name, Role::Call, Value::Nothing);
        classes::link_inherited_member(walker, call, name, Role::Call);
        return;
    }
    // In `Outer.super.name()`, `Outer` is either an interface or a class whose base is meant.
    let receiver = if !has_kind(object, "super") && call.child_of_kind("super").is_some() {
        Value::Expression
    } else {
        value_of(walker, call, object)
    };
    link_use(walker, name, Role::Call, receiver);
}

/// Links `Cart::total` and `Cart::new`.
fn link_method_reference(walker: &mut TreeWalker, reference: VisitedNode) {
    let parts = items(reference.node);
    if reference.child_of_kind("new").is_some() {
        mark_as_constructed(walker, parts.first().copied());
    } else if let [object, .., name] = parts[..] {
        let receiver = value_of(walker, reference, Some(object));
        link_use(walker, name, Role::Call, receiver);
        mark_as_type_or_variable(walker, reference, object);
    }
}

/// The grammar may take the `cart.owner` of `cart.owner::name` for a type in a package.
fn mark_as_type_or_variable(walker: &mut TreeWalker, place: VisitedNode, object: Node) {
    let mut next = Some(object);
    while let Some(node) = next {
        match node.kind() {
            "type_identifier" => link_use(walker, node, Role::Read, Value::Nothing),
            "scoped_type_identifier" => {
                if let Some(name) = last_item(node) {
                    let receiver = value_of(walker, place, node.named_child(0));
                    link_use(walker, name, Role::Read, receiver);
                }
            }
            _ => return,
        }
        next = node.named_child(0);
    }
}

fn link_creation(walker: &mut TreeWalker, creation: VisitedNode) {
    mark_as_constructed(walker, creation.field("type"));
    classes::import_inherited_members(walker, creation);

    // In `outer.new Inner()`, the class is a member of `outer`.
    let outer = creation.node.child(0);
    if !has_kind(outer, "new")
        && let Some(name) = creation.field("type").and_then(classes::type_name)
    {
        let receiver = value_of(walker, creation, outer);
        link_use(walker, name, Role::Construct, receiver);
    }
}

fn mark_as_constructed(walker: &mut TreeWalker, type_node: Option<Node>) {
    if let Some(name) = type_node.and_then(classes::type_name) {
        let roles = &mut walker.facts.links.roles;
        roles.push((name.start_byte(), Role::Construct));
    }
}

fn mark_as_written(walker: &mut TreeWalker, target: Option<Node>) {
    let Some(target) = target else {
        return;
    };
    let name = target.child_by_field_name("field").unwrap_or(target);
    if name.kind() == "identifier" {
        let roles = &mut walker.facts.links.roles;
        roles.push((name.start_byte(), Role::Write));
    }
}

/// The `level` of `@Audited(level = 1)` is a method of `Audited`.
fn link_annotation_element(walker: &mut TreeWalker, pair: VisitedNode) {
    if let Some(key) = pair.field("key")
        && let Some(annotation) = pair.ancestor_of_kind(&["annotation"])
    {
        let receiver = value_of(walker, pair, annotation.child_by_field_name("name"));
        link_use(walker, key, Role::Call, receiver);
    }
}
