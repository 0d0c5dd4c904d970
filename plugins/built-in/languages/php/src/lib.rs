//! The rules for PHP.

mod links;
mod names;
mod values;
mod variables;

use language_kit::{
    Definition, Facts, Grammar, Language, NameRules, Node, ParseError, Plugin, Source, SymbolKind,
    TreeWalker, VisitedNode, named_children,
};

pub static PLUGIN: Plugin = Plugin {
    name: "php",
    version: env!("CARGO_PKG_VERSION"),
    summary: "PHP",
    languages: &[Language {
        extensions: &["php", "phtml"],
        shared_extensions: &["inc", "module", "install", "theme", "profile", "engine"],
        interpreters: &["php"],
        ..Language::new("php", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let has_opening_tag = |tag: &[u8]| memchr::memmem::find(source.text, tag).is_some();
    if source.is_guess && !has_opening_tag(b"<?php") && !has_opening_tag(b"<?=") {
        return Err(ParseError::OtherLanguage);
    }

    let grammar = if source.wants_links {
        &GRAMMAR_WITH_LINKS
    } else {
        &GRAMMAR
    };
    let tree = grammar.build_tree(source.text)?;
    let mut facts = grammar.facts(&tree, source.text)?;
    facts.links.rules = Some(NameRules {
        family: "php".into(),
        sees_package: true,
        has_implicit_this: false,
        separates_fields_and_methods: true,
        has_structural_interfaces: false,
        has_generic_results: true,
    });
    names::set_package(&mut facts.links, tree.root_node(), source.text);
    variables::separate_from_other_names(&mut facts.links, source.text);
    Ok(facts)
}

static GRAMMAR_WITH_LINKS: Grammar = Grammar {
    rules: |walker, visited| {
        links::link_node(walker, visited);
        rules(walker, visited)
    },
    ..GRAMMAR
};

static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_php::LANGUAGE_PHP.into(),
    name_kinds: &["name"],
    string_kinds: &["string_content", "nowdoc_string"],
    decorator_kinds: &["attribute_list"],
    definition_keywords: &[
        ("function", SymbolKind::Function),
        ("class", SymbolKind::Class),
        ("interface", SymbolKind::Interface),
        ("trait", SymbolKind::Trait),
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
    let node = visited.node;
    match visited.kind {
        "class_declaration" => Definition::from_node(SymbolKind::Class, node),
        "interface_declaration" => Definition::from_node(SymbolKind::Interface, node),
        "trait_declaration" => Definition::from_node(SymbolKind::Trait, node),
        "enum_declaration" => Definition::from_node(SymbolKind::Enum, node),
        "enum_case" => Definition::from_node(SymbolKind::Variant, node),
        "function_definition" => Definition::from_node(SymbolKind::Function, node),
        "method_declaration" => Definition::from_node_with_optional_body(SymbolKind::Method, node),
        // The page around the PHP code may have scripts and event handlers.
        "text" => {
            walker.facts.regions.embedded_code.push(node.byte_range());
            None
        }
        "namespace_definition" => {
            define_namespace(walker, visited);
            None
        }
        "namespace_use_clause" => {
            names::add_import(walker, visited);
            None
        }
        "property_element" => {
            let name = property_name(visited)?;
            let statement = visited.widen_to_parent(&["property_declaration"]);
            Some(Definition::new(SymbolKind::Property, name, statement.node))
        }
        // A constructor's parameter that also declares a property, such as `private int $size`.
        // `define_member` puts the property in the class, and not in the constructor.
        "property_promotion_parameter" => {
            let name = property_name(visited)?;
            walker.define_member(Definition::new(SymbolKind::Property, name, node));
            None
        }
        "const_element" => {
            let name = node.named_child(0)?;
            let statement = visited.widen_to_parent(&["const_declaration"]);
            Some(Definition::new(SymbolKind::Constant, name, statement.node))
        }
        "function_call_expression" => constant_from_define_call(walker, visited),
        _ => None,
    }
}

/// Returns a property's name without its `$`, since that is how `->` spells it.
fn property_name<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let name_with_dollar = visited.field("name")?;
    name_with_dollar.named_child(0)
}

/// Defines a namespace: for `namespace A\B`, the name `B` with the owner `A`. A namespace without a
/// body holds the rest of the file, up to the next namespace, so this also replaces
/// `walker.file_namespace`.
fn define_namespace(walker: &mut TreeWalker, visited: VisitedNode) {
    // Even a nameless `namespace { … }` ends the previous namespace.
    walker.file_namespace.clear();
    let Some(full_name) = visited.field("name") else {
        return;
    };
    let parts = named_children(full_name);
    let Some(&last_part) = parts.last() else {
        return;
    };

    let names: Vec<String> = parts
        .iter()
        .map(|part| walker.node_as_name(*part))
        .collect();
    walker.define(Definition {
        owners: names[..names.len() - 1].to_vec(),
        ..Definition::new(SymbolKind::Namespace, last_part, visited.node)
    });
    if visited.field("body").is_none() {
        walker.file_namespace = names;
    }
}

/// Returns the constant that `define('NAME', …)` defines, or `None` for any other call.
fn constant_from_define_call<'tree>(
    walker: &TreeWalker,
    call: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let function = call.field("function")?;
    if walker.node_bytes(function) != b"define" {
        return None;
    }

    let first_argument = call.field("arguments")?.named_child(0)?;
    let literal = first_argument.named_child(0)?;
    let content = literal.named_child(0)?;
    // A string without variables or escapes has three children: its content and two quotes.
    let is_plain_string = content.kind() == "string_content" && literal.child_count() == 3;
    if !is_plain_string {
        return None;
    }
    Some(Definition::new(SymbolKind::Constant, content, call.node))
}
