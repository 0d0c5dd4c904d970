//! The rules for `val`, `var` and class parameters, which are symbols only in some places.

use language_kit::{Definition, SymbolKind, TreeWalker, VisitedNode, named_children};

use crate::names::{bound_names, without_backticks};

const TYPE_BODY_KINDS: &[&str] = &[
    "template_body",
    "with_template_body",
    "enum_body",
    "early_defs",
];

/// Returns whether the node is directly in a class or the like, which may be anonymous.
pub fn is_member(walker: &TreeWalker, visited: VisitedNode) -> bool {
    if let Some(body) = visited.parent_of_kind(TYPE_BODY_KINDS) {
        return !body.has_parent_of_kind(&["package_clause"]);
    }
    // The grammar reads `new A(b) with C {…}` as an operator `with` and a call `C {…}`.
    if let Some(block) = visited.parent_of_kind(&["block"])
        && let Some(call) = block.parent_of_kind(&["call_expression"])
        && let Some(operation) = call.parent_of_kind(&["infix_expression"])
        && let Some(operator) = operation.field("operator")
    {
        return walker.node_bytes(operator) == b"with";
    }
    false
}

pub fn is_local(walker: &TreeWalker, visited: VisitedNode) -> bool {
    let is_global = visited.has_parent_of_kind(&["compilation_unit", "template_body"]);
    !is_global && !is_member(walker, visited)
}

pub fn value_kind(walker: &TreeWalker, visited: VisitedNode) -> SymbolKind {
    if is_member(walker, visited) {
        SymbolKind::Field
    } else {
        SymbolKind::Variable
    }
}

/// Defines each name of a `val` or a `var`, unless it is local.
pub fn define_values(walker: &mut TreeWalker, visited: VisitedNode) {
    if is_local(walker, visited) {
        return;
    }
    let names = match visited.field("pattern") {
        Some(pattern) => bound_names(walker, pattern),
        None => visited.fields("name"),
    };
    let equals_sign = visited.child_of_kind("=");
    for name in names {
        walker.define(Definition {
            kind: value_kind(walker, visited),
            name: without_backticks(walker, name),
            whole: visited.node,
            body: equals_sign,
            owners: Vec::new(),
            is_declaration: equals_sign.is_none(),
            is_container: true,
        });
    }
}

/// Defines the parameters of a class that are fields: those with `val` or `var`, and the first list
/// of a case class or an enum's case.
pub fn define_parameter_fields(walker: &mut TreeWalker, list: VisitedNode) {
    let are_all_fields = is_first_list_of_case_class(list);
    for parameter in named_children(list.node) {
        let has_keyword = parameter
            .children(&mut parameter.walk())
            .any(|child| matches!(child.kind(), "val" | "var"));
        if (are_all_fields || has_keyword)
            && parameter.kind() == "class_parameter"
            && let Some(name) = parameter.child_by_field_name("name")
        {
            walker.define(Definition {
                name: without_backticks(walker, name),
                is_container: false,
                ..Definition::new(SymbolKind::Field, name, parameter)
            });
        }
    }
}

fn is_first_list_of_case_class(list: VisitedNode) -> bool {
    let Some(class) = list.parent_of_kind(&["class_definition", "full_enum_case"]) else {
        return false;
    };
    class.child_of_kind("class_parameters") == Some(list.node)
        && (class.kind == "full_enum_case" || class.child_of_kind("case").is_some())
}
