//! Records what classes inherit. An anonymous class is no symbol, so it needs rules of its own.

use language_kit::{ExtraUse, Import, Node, Role, TreeWalker, Value, VisitedNode};

use crate::values::{child_of_kind, items, last_item, value_of};

/// These keep the time for a deeply nested or very long class from being quadratic.
const MAX_SEARCHED_ANCESTORS: usize = 200;
const MAX_SEARCHED_MEMBERS: usize = 100;

/// The class that `this` means at some place.
pub enum EnclosingClass<'tree> {
    Named,
    Anonymous {
        base: Node<'tree>,
        body: Node<'tree>,
    },
    Unknown,
}

pub fn enclosing_class<'tree>(place: VisitedNode<'_, 'tree>) -> EnclosingClass<'tree> {
    let mut current = place;
    for _ in 0..MAX_SEARCHED_ANCESTORS {
        let Some(parent) = current.parent() else {
            return EnclosingClass::Named;
        };
        match current.kind {
            "class_body" if parent.kind() == "enum_constant" => break,
            "class_body" | "interface_body" | "enum_body" => {
                let body = current.node;
                return match parent.child_by_field_name("type") {
                    Some(base) => EnclosingClass::Anonymous { base, body },
                    None => EnclosingClass::Named,
                };
            }
            _ => current = current.widen_to_parent(&[parent.kind()]),
        }
    }
    EnclosingClass::Unknown
}

/// Records the types in an `extends` or `implements` clause.
pub fn record_bases(walker: &mut TreeWalker, clause: VisitedNode) {
    let Some(name) = clause
        .parent()
        .and_then(|class| class.child_by_field_name("name"))
    else {
        return;
    };
    let list = clause.child_of_kind("type_list").unwrap_or(clause.node);
    for base in items(list) {
        let value = value_of(walker, clause, without_type_arguments(base));
        // `Object` has no members that the project defines.
        if value != Value::Expression {
            walker.facts.links.bases.push((name.start_byte(), value));
        }
    }
}

fn without_type_arguments(type_node: Node) -> Option<Node> {
    match type_node.kind() {
        "generic_type" => type_node.named_child(0),
        _ => Some(type_node),
    }
}

/// Lets the body of an anonymous class see the members of its base, as an import of them would.
pub fn import_inherited_members(walker: &mut TreeWalker, creation: VisitedNode) {
    let Some(body) = child_of_kind(creation.node, "class_body") else {
        return;
    };
    let base = creation.field("type").and_then(without_type_arguments);
    let target = value_of(walker, creation, base);
    if target != Value::Expression {
        walker.facts.links.imports.push(Import {
            local: None,
            target,
            scope: body.byte_range(),
            is_exported: false,
        });
    }
}

/// In an anonymous class, gives a name with no receiver the meaning of an inherited member too.
/// Such a member hides one of the outer class, which an imported one would not.
pub fn link_inherited_member(walker: &mut TreeWalker, place: VisitedNode, name: Node, role: Role) {
    let EnclosingClass::Anonymous { base, body } = enclosing_class(place) else {
        return;
    };
    let receiver = value_of(walker, place, without_type_arguments(base));
    let is_own_method = role == Role::Call && declares_method(walker, body, name);
    if receiver != Value::Expression && !is_own_method {
        walker.facts.links.extra_uses.push(ExtraUse {
            name: name.byte_range(),
            role,
            receiver,
        });
    }
}

fn declares_method(walker: &TreeWalker, body: Node, name: Node) -> bool {
    body.named_children(&mut body.walk())
        .take(MAX_SEARCHED_MEMBERS)
        .filter_map(|member| member.child_by_field_name("name"))
        .any(|declared| walker.node_bytes(declared) == walker.node_bytes(name))
}

/// Returns the last name in a type such as `a.b.Cart<T>`.
pub fn type_name(type_node: Node) -> Option<Node> {
    let plain = without_type_arguments(type_node)?;
    match plain.kind() {
        "identifier" | "type_identifier" => Some(plain),
        "scoped_type_identifier" | "field_access" => last_item(plain),
        _ => None,
    }
}
