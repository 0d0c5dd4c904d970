//! Gives each use its role and its receiver. `declarations` and `bindings` record the other links.

use language_kit::{
    Binding, NameRules, Node, Role, TreeWalker, Value, VisitedNode, last_child, named_children,
};

use crate::values::{
    closure_argument, follows_dot, has_operator, is_capitalized, is_subscript, last_name,
    last_operand, offset_of, receiver_of, value_of,
};
use crate::{bindings, declarations};

/// How many children of an extension, and how many of its constraints, are searched for a name.
const MAX_SEARCHED_CHILDREN: usize = 16;

pub fn name_rules() -> NameRules {
    NameRules {
        family: "swift".into(),
        sees_package: true,
        has_implicit_this: true,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: true,
    }
}

/// Records the links of one node.
pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "simple_identifier" | "type_identifier" => return link_name(walker, visited),
        "navigation_expression" => link_member(walker, visited),
        "call_expression" => link_call(walker, visited.node),
        "constructor_expression" => link_construction(walker, visited.node),
        "user_type" => link_type_path(walker, visited.node),
        "directly_assignable_expression" => {
            if let Some(name) = visited.node.named_child(0).and_then(last_name) {
                set_role(walker, name, Role::Write);
            }
        }
        "assignment" => link_assigned_value(walker, visited),
        "attribute"
        | "call_suffix"
        | "constructor_suffix"
        | "enum_type_parameters"
        | "guard_statement"
        | "if_statement"
        | "pattern"
        | "tuple_expression"
        | "tuple_type_item"
        | "while_statement" => link_labels(walker, visited.node),
        "control_transfer_statement" => {
            let has_label = visited.child_of_kind("break").is_some()
                || visited.child_of_kind("continue").is_some();
            if has_label && let Some(label) = visited.child_of_kind("simple_identifier") {
                set_receiver(walker, label, Value::External);
            }
        }
        _ => {}
    }
    declarations::record(walker, visited);
    bindings::record(walker, visited);
}

pub fn set_receiver(walker: &mut TreeWalker, name: Node, receiver: Value) {
    // Only a label has this receiver, and a label is neither read nor called.
    if receiver == Value::External {
        set_role(walker, name, Role::Unknown);
    }
    let offset = offset_of(walker, name);
    walker.facts.links.receivers.push((offset, receiver));
}

fn set_role(walker: &mut TreeWalker, name: Node, role: Role) {
    let offset = offset_of(walker, name);
    walker.facts.links.roles.push((offset, role));
}

/// If `expression` starts with `.member`, makes the type that it must have the member's receiver.
pub fn link_implicit_member(walker: &mut TreeWalker, expression: Node, expected_type: &Value) {
    if !has_operator(walker, expression) {
        link_name_after_dot(walker, expression.start_byte(), expression, expected_type);
    }
}

/// If `node` has a dot at the offset `dot`, gives the name after it the receiver.
pub fn link_name_after_dot(walker: &mut TreeWalker, dot: usize, node: Node, receiver: &Value) {
    let text = &walker.node_bytes(node)[dot - node.start_byte()..];
    // These two may be the cases of an optional, which a value does not tell from what it wraps.
    if text.starts_with(b".none") || text.starts_with(b".some") {
        return;
    }
    let offset = match text {
        [b'.', b'.', ..] => return,
        [b'.', b'`', ..] => dot + 2,
        [b'.', ..] => dot + 1,
        _ => return,
    };
    walker
        .facts
        .links
        .receivers
        .push((offset, receiver.clone()));
}

/// Sets the role and the receiver that a name has unless a node above it has set others.
fn link_name(walker: &mut TreeWalker, name: VisitedNode) {
    let Some(parent) = name.parent() else {
        return;
    };
    // An `identifier` is a dotted path in an import or a constraint.
    if matches!(parent.kind(), "ERROR" | "identifier") {
        return;
    }
    if parent.kind() == "value_argument_label" {
        set_receiver(walker, name.node, Value::External);
    } else if follows_dot(walker, name.node) {
        set_receiver(walker, name.node, Value::Expression);
    } else if !is_constrained_by_extension(walker, name) {
        set_receiver(walker, name.node, Value::Nothing);
    }
    if name.kind == "type_identifier" {
        set_role(walker, name.node, Role::Type);
    } else {
        set_role(walker, name.node, Role::Read);
    }

    if is_implicit_parameter(walker, name) {
        walker.facts.links.bindings.push(Binding {
            name: name.node.byte_range(),
            scope: name.node.byte_range(),
            value: Value::Expression,
        });
    }
}

/// Returns whether a name is a variable that the block around it has without declaring it.
fn is_implicit_parameter(walker: &TreeWalker, name: VisitedNode) -> bool {
    let block_kinds: &[&str] = match walker.node_bytes(name.node) {
        b"error" => &["catch_block"],
        b"newValue" => &["computed_setter", "willset_clause"],
        b"oldValue" => &["didset_clause"],
        _ => return false,
    };
    let Some(block) = name.ancestor_of_kind(block_kinds) else {
        return false;
    };
    let declares_name = named_children(block)
        .iter()
        .any(|child| matches!(child.kind(), "pattern" | "simple_identifier"));
    !declares_name && !follows_dot(walker, name.node)
}

/// Returns whether a name is the `Element` of an `extension Array where Element: P` around it.
/// That may be a type parameter, which is declared in another file.
fn is_constrained_by_extension(walker: &TreeWalker, name: VisitedNode) -> bool {
    if !is_capitalized(walker, name.node) {
        return false;
    }
    let Some(declaration) = name.ancestor_of_kind(&["class_declaration"]) else {
        return false;
    };
    let constraints = declaration
        .named_children(&mut declaration.walk())
        .take(MAX_SEARCHED_CHILDREN)
        .find(|child| child.kind() == "type_constraints");
    let Some(constraints) = constraints else {
        return false;
    };
    let mut cursor = constraints.walk();
    for constraint in constraints
        .named_children(&mut cursor)
        .take(MAX_SEARCHED_CHILDREN)
    {
        if let Some(relation) = constraint.named_child(0)
            && let Some(subject) = relation.named_child(0)
            && walker.node_bytes(subject) == walker.node_bytes(name.node)
        {
            return true;
        }
    }
    false
}

fn link_member(walker: &mut TreeWalker, navigation: VisitedNode) {
    let Some(name) = last_name(navigation.node) else {
        return;
    };
    let mut receiver = receiver_of(walker, navigation.node);
    if let Some(target) = navigation.node.named_child(0)
        && walker.node_bytes(target) == b"$0"
        && let Some(argument) = closure_argument(walker, navigation)
    {
        receiver = argument;
    }
    set_receiver(walker, name, receiver);
}

/// Links the `.member` of `target = .member`.
fn link_assigned_value(walker: &mut TreeWalker, assignment: VisitedNode) {
    if assignment.child_of_kind("=").is_some()
        && let Some(target) = assignment.field("target").and_then(last_child)
        && let Some(result) = assignment.field("result")
    {
        link_implicit_member(walker, result, &value_of(walker, target));
    }
}

fn link_call(walker: &mut TreeWalker, call: Node) {
    let Some(callee) = call.named_child(0) else {
        return;
    };
    let callee = last_operand(walker, callee);
    let Some(name) = last_name(callee) else {
        return;
    };
    if is_subscript(walker, call) {
        return;
    }

    if is_capitalized(walker, name) {
        set_role(walker, name, Role::Construct);
        link_initializer_labels(walker, call, &value_of(walker, name));
        return;
    }
    set_role(walker, name, Role::Call);
    if walker.node_bytes(name) == b"init" {
        link_initializer_labels(walker, call, &receiver_of(walker, callee));
    }
}

/// Links a call whose type has arguments, such as `Box<Int>(value: 1)`.
fn link_construction(walker: &mut TreeWalker, construction: Node) {
    let constructed_type = value_of(walker, construction);
    if let Value::Of(offset) = constructed_type {
        walker.facts.links.roles.push((offset, Role::Construct));
    }
    link_initializer_labels(walker, construction, &constructed_type);
}

/// The labels of a struct's implicit initializer are the names of its fields.
fn link_initializer_labels(walker: &mut TreeWalker, call: Node, constructed_type: &Value) {
    let Some(arguments) = last_child(call).and_then(|suffix| suffix.named_child(0)) else {
        return;
    };
    for argument in named_children(arguments) {
        if argument.kind() == "value_argument"
            && let Some(label) = argument.child_by_field_name("name")
        {
            set_role(walker, label, Role::Write);
            set_receiver(walker, label, constructed_type.clone());
        }
    }
}

/// Makes each name in a type such as `A.B<C>.D` the receiver of the next.
fn link_type_path(walker: &mut TreeWalker, user_type: Node) {
    let mut previous = None;
    for part in named_children(user_type) {
        if part.kind() != "type_identifier" {
            continue;
        }
        if let Some(previous) = previous {
            set_receiver(walker, part, value_of(walker, previous));
        }
        previous = Some(part);
    }
}

/// Rules out each child that is a name before a colon.
fn link_labels(walker: &mut TreeWalker, node: Node) {
    let children: Vec<Node> = node.children(&mut node.walk()).collect();
    for pair in children.windows(2) {
        if pair[0].kind() == "simple_identifier" && pair[1].kind() == ":" {
            set_receiver(walker, pair[0], Value::External);
        }
    }
}
