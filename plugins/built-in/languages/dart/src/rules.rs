//! The rules for Dart, and its definitions of types. `members` has the functions and variables.
//!
//! Getters and setters count as properties, and a mixin as a trait.

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

use crate::links;
use crate::members::{self, child_of_kind};

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_dart::LANGUAGE.into(),
    // `identifier_dollar_escaped` is the name in a string such as `'$name'`.
    name_kinds: &["identifier", "type_identifier", "identifier_dollar_escaped"],
    string_kinds: &[
        "template_chars_double",
        "template_chars_double_single",
        "template_chars_raw_slash",
        "template_chars_single",
        "template_chars_single_single",
    ],
    decorator_kinds: &["annotation"],
    definition_keywords: &[
        ("class", SymbolKind::Class),
        ("base class", SymbolKind::Class),
        ("sealed class", SymbolKind::Class),
        ("mixin class", SymbolKind::Class),
        ("interface class", SymbolKind::Interface),
        ("mixin", SymbolKind::Trait),
        ("enum", SymbolKind::Enum),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    links::record(walker, visited);
    let node = visited.node;
    match visited.kind {
        "class_declaration" => return class_definition(visited),
        "mixin_declaration" => return Definition::from_node(SymbolKind::Trait, node),
        "enum_declaration" => return Definition::from_node(SymbolKind::Enum, node),
        "enum_entry" => return Definition::from_node(SymbolKind::Variant, node),
        "extension_declaration" => return extension_definition(walker, visited),
        "extension_type_declaration" => return extension_type_definition(visited),
        "type_alias" => {
            let name = visited.child_of_kind("type_identifier")?;
            return Some(Definition::new(SymbolKind::Type, name, node));
        }
        // The `(int value)` of `extension type Id(int value)`.
        "extension_type_representation" => return Definition::from_node(SymbolKind::Field, node),
        // The `Id.named` of `extension type Id.named(int value)`.
        "extension_type_name" => {
            let constructor_name = *identifiers_in(node).get(1)?;
            return Some(Definition::new(
                SymbolKind::Constructor,
                constructor_name,
                node,
            ));
        }
        "primary_constructor" => define_primary_constructor(walker, node),
        "function_declaration"
        | "getter_declaration"
        | "setter_declaration"
        | "local_function_declaration"
        | "external_function_declaration"
        | "external_getter_declaration"
        | "external_setter_declaration" => members::define_function(walker, node, node),
        "top_level_variable_declaration" | "external_variable_declaration" => {
            members::define_variables(walker, node, node);
        }
        "method_declaration" => members::define_function(walker, visited.field("signature")?, node),
        // A member without a body is a `declaration`, which lacks the annotations and the `;`.
        "member_declaration" => {
            let declaration = visited.child_of_kind("declaration")?;
            members::define_function(walker, declaration, node);
            members::define_variables(walker, declaration, node);
        }
        _ => {}
    }
    None
}

fn class_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = if visited.child_of_kind("interface").is_some() {
        SymbolKind::Interface
    } else {
        SymbolKind::Class
    };
    // The name is one level deeper in `class A = B with C;`.
    let name = match visited.child_of_kind("mixin_application_class") {
        Some(application) => child_of_kind(application, "identifier")?,
        None => visited.field("name")?,
    };
    Some(Definition::new(kind, name, visited.node))
}

/// Returns an extension that is named after the type that it extends, so that `List.sum` finds its
/// method. The extension's own name, which an import can show or hide, is defined as a type.
fn extension_definition<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    if let Some(mut own_name) = Definition::from_node(SymbolKind::Type, visited.node) {
        own_name.is_container = false;
        walker.define(own_name);
    }

    let extended_type = visited.field("class")?;
    // The last name is the `List` of `prefix.List<T>`. A record or function type has no name.
    let name = named_children(extended_type)
        .into_iter()
        .rfind(|child| child.kind() == "type_identifier")
        .unwrap_or(extended_type);
    Some(Definition::new(SymbolKind::Extension, name, visited.node))
}

/// An extension type is no extension, but a new type with members of its own.
fn extension_type_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let name_with_parameters = visited.field("name")?;
    let name = child_of_kind(name_with_parameters, "identifier").unwrap_or(name_with_parameters);
    Some(Definition::new(SymbolKind::Class, name, visited.node))
}

/// Defines `named` and `x` for `class Point.named(final int x)`.
fn define_primary_constructor(walker: &mut TreeWalker, constructor: Node) {
    if let Some(mut definition) = Definition::from_node(SymbolKind::Constructor, constructor) {
        definition.is_container = false;
        walker.define(definition);
    }
    if let Some(parameter_list) = constructor.child_by_field_name("parameters") {
        define_declaring_parameters(walker, parameter_list);
    }
}

/// Defines a field for each parameter of a primary constructor that has `final` or `var`.
fn define_declaring_parameters(walker: &mut TreeWalker, parameter_list: Node) {
    let mut parameters = named_children(parameter_list);
    if let Some(optional_list) = child_of_kind(parameter_list, "optional_formal_parameters") {
        parameters.extend(named_children(optional_list));
    }

    for parameter in parameters {
        let declares_field = child_of_kind(parameter, "final").is_some()
            || child_of_kind(parameter, "var").is_some();
        if declares_field && let Some(name) = child_of_kind(parameter, "identifier") {
            walker.define(Definition {
                is_container: false,
                ..Definition::new(SymbolKind::Field, name, parameter)
            });
        }
    }
}

fn identifiers_in(node: Node) -> Vec<Node> {
    let mut children = named_children(node);
    children.retain(|child| child.kind() == "identifier");
    children
}
