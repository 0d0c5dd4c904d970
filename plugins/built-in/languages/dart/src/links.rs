//! Gives each use its role and its receiver. `bindings`, `declarations` and `imports` record the
//! other links.

use language_kit::{
    ExtraUse, NameRules, Node, Role, TreeWalker, Value, VisitedNode, named_children,
};

use crate::members::child_of_kind;
use crate::values::{is_name, last_name, value_of};
use crate::{bindings, declarations, imports};

pub fn name_rules() -> NameRules {
    NameRules {
        family: "dart".into(),
        sees_package: false,
        has_implicit_this: true,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: true,
    }
}

/// Records the links of one node.
pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    let node = visited.node;
    match visited.kind {
        "identifier" | "type_identifier" | "identifier_dollar_escaped" => {
            return link_name(walker, visited);
        }
        "source_file" => imports::record(walker, node),
        "member_expression"
        | "null_aware_member_expression"
        | "cascade_member_expression"
        | "cascade_null_aware_member_expression" => link_member(walker, node),
        "assignable_expression" => link_assigned_name(walker, node),
        "call_expression" | "cascade_call_expression" => link_call(walker, node),
        "new_expression" | "const_object_expression" | "constructor_invocation" => {
            link_construction(walker, node);
        }
        "cascade" => link_cascade(walker, node),
        "type" | "qualified_name" => link_path(walker, node),
        "object_pattern" => link_object_pattern(walker, node),
        "field_formal_parameter" | "field_initializer" => {
            link_written_field(walker, node, Value::OwnType);
        }
        "super_formal_parameter" => link_written_field(walker, node, Value::BaseType),
        "redirection" => link_other_constructor(walker, node, &Value::OwnType),
        "initializer_list_entry" => link_other_constructor(walker, node, &Value::BaseType),
        "enum_entry" => {
            let mut names = named_children(node)
                .into_iter()
                .filter(|child| is_name(*child));
            if let Some(constructor) = names.nth(1) {
                set_receiver(walker, constructor, Value::OwnType);
            }
            link_constructor_labels(walker, node, &Value::OwnType);
        }
        _ => {}
    }
    declarations::record(walker, visited);
    bindings::record(walker, visited);
}

pub fn set_receiver(walker: &mut TreeWalker, name: Node, receiver: Value) {
    // Only a name such as a label has this receiver, and it is neither read nor called.
    if receiver == Value::External {
        set_role(walker, name, Role::Unknown);
    }
    let entry = (name.start_byte(), receiver);
    walker.facts.links.receivers.push(entry);
}

pub fn set_role(walker: &mut TreeWalker, name: Node, role: Role) {
    walker.facts.links.roles.push((name.start_byte(), role));
}

/// Sets the role and the receiver that a name has unless a node above it has set others.
fn link_name(walker: &mut TreeWalker, name: VisitedNode) {
    let Some(parent) = name.parent() else {
        return;
    };
    let before = walker.text_before(name.node);
    let receiver = match parent.kind() {
        "ERROR" | "combinator" | "symbol_literal" => return,
        "break_statement"
        | "continue_statement"
        | "dotted_identifier_list"
        | "label"
        | "labeled_statement"
        | "record_type_field"
        | "typed_identifier" => Value::External,
        _ if before.ends_with(b".") && !before.ends_with(b"...") => Value::Expression,
        _ => Value::Nothing,
    };
    set_receiver(walker, name.node, receiver);

    // The grammar also takes the names in a dotted constant or annotation for types.
    if name.kind == "type_identifier" && parent.kind() != "qualified_name" {
        set_role(walker, name.node, Role::Type);
    } else {
        set_role(walker, name.node, Role::Read);
    }
}

fn link_member(walker: &mut TreeWalker, member: Node) {
    if let Some(name) = member.child_by_field_name("property") {
        let receiver = value_of(walker, member.child_by_field_name("object"));
        set_receiver(walker, name, receiver);
    }
}

fn link_assigned_name(walker: &mut TreeWalker, target: Node) {
    if let Some(name) = target.child_by_field_name("property") {
        set_receiver(walker, name, value_of(walker, target.child(0)));
        set_role(walker, name, Role::Write);
    } else if target.child_count() == 1 {
        set_role(walker, target, Role::Write);
    }
}

fn link_written_field(walker: &mut TreeWalker, node: Node, receiver: Value) {
    if let Some(name) = node.child_by_field_name("name") {
        set_receiver(walker, name, receiver);
        set_role(walker, name, Role::Write);
    }
}

fn is_capitalized(walker: &TreeWalker, name: Node) -> bool {
    let first_letter = walker.node_bytes(name).iter().find(|&&byte| byte != b'_');
    first_letter.is_some_and(u8::is_ascii_uppercase)
}

fn link_call(walker: &mut TreeWalker, call: Node) {
    let callee = call.child_by_field_name("function").unwrap_or(call);
    let Some(name) = last_name(callee) else {
        return;
    };
    if is_capitalized(walker, name) {
        set_role(walker, name, Role::Construct);
        link_constructor_labels(walker, call, &Value::Of(name.start_byte()));
        return;
    }
    set_role(walker, name, Role::Call);

    // `Cart.named(size: 1)` may call a constructor.
    if let Some(owner) = callee.child_by_field_name("object").and_then(last_name)
        && is_capitalized(walker, owner)
    {
        link_constructor_labels(walker, call, &Value::Of(owner.start_byte()));
    }
}

/// Links `new Cart.named()`, `const Cart()` or `Cart<int>.named()`.
fn link_construction(walker: &mut TreeWalker, construction: Node) {
    let constructed_type = value_of(walker, construction.child_by_field_name("type"));
    if let Some(name) = construction.child_by_field_name("constructor") {
        set_receiver(walker, name, constructed_type.clone());
        set_role(walker, name, Role::Call);
    } else if let Value::Of(offset) = constructed_type {
        walker.facts.links.roles.push((offset, Role::Construct));
    }
    link_constructor_labels(walker, construction, &constructed_type);
}

/// Links the `this.named()` or `super.named()` after a constructor's colon.
fn link_other_constructor(walker: &mut TreeWalker, call: Node, owner: &Value) {
    if let Some(name) = child_of_kind(call, "identifier") {
        set_receiver(walker, name, owner.clone());
        set_role(walker, name, Role::Call);
    }
    link_constructor_labels(walker, call, owner);
}

/// A constructor's named argument may set a field, through a parameter such as `this.size`.
fn link_constructor_labels(walker: &mut TreeWalker, call: Node, constructed_type: &Value) {
    let Some(arguments) = child_of_kind(call, "arguments") else {
        return;
    };
    for argument in named_children(arguments) {
        if argument.kind() == "named_argument" {
            set_role(walker, argument, Role::Write);
            set_receiver(walker, argument, constructed_type.clone());
        }
    }
}

/// Gives the first name of each section in `target..a()..b = 1` the target as its receiver.
fn link_cascade(walker: &mut TreeWalker, cascade: Node) {
    let target = value_of(walker, cascade.child(0));
    for section in named_children(cascade) {
        if section.kind() == "cascade_section"
            && let Some(first) = section.named_child(0)
        {
            // No use starts here if the section starts with an index.
            set_receiver(walker, first, target.clone());
        }
    }
}

/// Makes each name among a node's children the receiver of the next.
fn link_path(walker: &mut TreeWalker, path: Node) {
    let mut names = named_children(path);
    names.retain(|child| is_name(*child));
    for pair in names.windows(2) {
        set_receiver(walker, pair[1], Value::Of(pair[0].start_byte()));
    }
}

/// Links the getters that a pattern such as `Cart(size: 1, :var owner)` reads.
fn link_object_pattern(walker: &mut TreeWalker, pattern: Node) {
    link_path(walker, pattern);
    let children: Vec<Node> = pattern.children(&mut pattern.walk()).collect();
    let type_name = children.iter().copied().rfind(|child| is_name(*child));
    let matched_type = value_of(walker, type_name);

    for pair in children.windows(2) {
        if pair[1].kind() == "label" {
            set_role(walker, pair[1], Role::Read);
            set_receiver(walker, pair[1], matched_type.clone());
        } else if pair[0].kind() == ":"
            && let Some(name) = bindings::pattern_name(pair[1])
        {
            walker.facts.links.extra_uses.push(ExtraUse {
                name: name.byte_range(),
                role: Role::Read,
                receiver: matched_type.clone(),
            });
        }
    }
}
