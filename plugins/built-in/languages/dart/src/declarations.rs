//! Records the types and the bases of symbols.

use language_kit::{Node, TreeWalker, Value, VisitedNode, named_children};

use crate::members::{child_of_kind, name_in_signature};
use crate::values::value_of;

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    let node = visited.node;
    match visited.kind {
        "class_declaration"
        | "enum_declaration"
        | "extension_type_declaration"
        | "mixin_declaration" => {
            record_bases(walker, visited.field("name"), node);
        }
        "mixin_application_class" => {
            if let Some(application) = visited.child_of_kind("mixin_application") {
                record_bases(walker, visited.child_of_kind("identifier"), application);
            }
        }
        "function_signature" | "getter_signature" => {
            set_type(walker, visited.field("name"), visited.field("return_type"));
        }
        "extension_type_representation" => {
            set_type(walker, visited.field("name"), visited.field("type"));
        }
        // The older form, `typedef Result Name(…)`, has no `=`.
        "type_alias" if visited.child_of_kind("=").is_some() => {
            let name = visited.child_of_kind("type_identifier");
            set_type(walker, name, visited.child_of_kind("type"));
        }
        // The extension's own name can wrap a value, as in `Totals(cart).sum`.
        "extension_declaration" => set_type(walker, visited.field("name"), visited.field("class")),
        "enum_entry" => set_own_type(walker, visited.field("name")),
        "constructor_signature"
        | "constant_constructor_signature"
        | "factory_constructor_signature"
        | "redirecting_factory_constructor_signature" => {
            set_own_type(walker, name_in_signature(node));
        }
        "identifier_list" | "initialized_identifier_list" | "static_final_declaration_list" => {
            let declared_type = visited
                .parent()
                .and_then(|parent| child_of_kind(parent, "type"));
            for variable in named_children(node) {
                let initializer = variable.child_by_field_name("value");
                set_type(walker, Some(variable), declared_type.or(initializer));
            }
        }
        _ => {}
    }
}

/// Gives the symbol that starts where `name` does the value of `source`.
fn set_type(walker: &mut TreeWalker, name: Option<Node>, source: Option<Node>) {
    if let Some(name) = name {
        let entry = (name.start_byte(), value_of(walker, source));
        walker.facts.links.types.push(entry);
    }
}

fn set_own_type(walker: &mut TreeWalker, name: Option<Node>) {
    if let Some(name) = name {
        let entry = (name.start_byte(), Value::OwnType);
        walker.facts.links.types.push(entry);
    }
}

/// Records the types in a declaration's clauses, in the order in which their members win: the
/// mixins from last to first, the superclass, and the interfaces.
fn record_bases(walker: &mut TreeWalker, name: Option<Node>, declaration: Node) {
    let Some(name) = name else {
        return;
    };
    let header = child_of_kind(declaration, "superclass").unwrap_or(declaration);
    let mut bases = Vec::new();
    if let Some(mixins) = child_of_kind(header, "mixins") {
        bases.extend(named_children(mixins).into_iter().rev());
    }
    bases.extend(named_children(header));
    if let Some(interfaces) = child_of_kind(declaration, "interfaces") {
        bases.extend(named_children(interfaces));
    }

    for base in bases {
        if base.kind() == "type" {
            let entry = (name.start_byte(), value_of(walker, Some(base)));
            walker.facts.links.bases.push(entry);
        }
    }
}
