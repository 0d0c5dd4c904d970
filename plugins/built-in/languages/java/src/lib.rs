//! The rules for Java.

mod bindings;
mod classes;
mod imports;
mod links;
mod values;

use language_kit::{
    Definition, Facts, Grammar, Language, NameRules, ParseError, Plugin, Source, SymbolKind,
    TreeWalker, VisitedNode,
};

pub static PLUGIN: Plugin = Plugin {
    name: "java",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Java",
    languages: &[Language {
        extensions: &["java"],
        interpreters: &["java"],
        ..Language::new("java", parse)
    }],
};
language_kit::export!(PLUGIN);

static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_java::LANGUAGE.into(),
    name_kinds: &["identifier", "type_identifier"],
    string_kinds: &["string_fragment", "multiline_string_fragment"],
    decorator_kinds: &["annotation", "marker_annotation"],
    definition_keywords: &[
        ("class", SymbolKind::Class),
        ("interface", SymbolKind::Interface),
        ("enum", SymbolKind::Enum),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = GRAMMAR.parse(source.text)?;
    facts.links.rules = Some(NameRules {
        family: "jvm".into(),
        sees_package: true,
        has_implicit_this: true,
        separates_fields_and_methods: true,
        has_structural_interfaces: false,
        has_generic_results: true,
    });
    Ok(facts)
}

/// Implements `Grammar::rules`: returns what the node defines. A lambda or a `static` block
/// defines nothing, but tells `walker` that the variables in it are local.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    links::record(walker, visited);
    let node = visited.node;
    match visited.kind {
        "class_declaration" | "record_declaration" => {
            Definition::from_node(SymbolKind::Class, node)
        }
        "interface_declaration" | "annotation_type_declaration" => {
            Definition::from_node(SymbolKind::Interface, node)
        }
        "enum_declaration" => Definition::from_node(SymbolKind::Enum, node),
        "enum_constant" => Definition::from_node(SymbolKind::Variant, node),
        "constructor_declaration" | "compact_constructor_declaration" => {
            Definition::from_node(SymbolKind::Constructor, node)
        }
        "method_declaration" | "annotation_type_element_declaration" => {
            Definition::from_node_with_optional_body(SymbolKind::Method, node)
        }
        "formal_parameter" if is_record_parameter(visited) => {
            Definition::from_node(SymbolKind::Field, node)
        }
        "variable_declarator" => field_definition(visited),
        "lambda_expression" | "static_initializer" => {
            walker.open_local_scope();
            None
        }
        _ => None,
    }
}

/// Returns the field that a variable declarator defines, or `None` for a local variable.
fn field_definition<'tree>(declarator: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let statement = declarator.parent_of_kind(&["field_declaration", "constant_declaration"])?;
    let name = declarator.field("name")?;
    Some(Definition::new(SymbolKind::Field, name, statement.node))
}

/// Returns whether the parameter is in a record's header, and so defines a field, as `x` does in
/// `record Point(int x)`.
fn is_record_parameter(parameter: VisitedNode) -> bool {
    parameter
        .parent_of_kind(&["formal_parameters"])
        .is_some_and(|list| list.has_parent_of_kind(&["record_declaration"]))
}
