//! The rules for Rust: which nodes define a symbol, and which *uses* (places where code refers to a
//! name) the tree walker would miss by itself.

mod bindings;
mod imports;
mod links;
mod macros;
mod manifest;
mod modules;
mod prelude;
mod shadowing;
mod tokens;
mod values;
mod visibility;

use language_kit::{
    Definition, Facts, Grammar, Language, NameRules, Node, ParseError, Plugin, Source, SymbolKind,
    TreeWalker, VisitedNode,
};

pub static PLUGIN: Plugin = Plugin {
    name: "rust",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Rust",
    languages: &[Language {
        extensions: &["rs"],
        find_module: modules::find_module,
        ..Language::new("rust", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let grammar = if source.wants_links {
        &GRAMMAR_WITH_LINKS
    } else {
        &GRAMMAR
    };
    let mut facts = grammar.parse(source.text)?;
    facts.links.rules = Some(NameRules {
        family: "rust".into(),
        sees_package: false,
        has_implicit_this: false,
        separates_fields_and_methods: true,
        has_structural_interfaces: false,
        has_generic_results: true,
    });
    facts.links.private_symbols = visibility::private_members(&facts.symbols, source.text);
    imports::limit_scopes_to_file(&mut facts.links, source.text.len());
    shadowing::forget_generic_types(&mut facts.links, source.text);
    shadowing::unlink_hidden_macros(&mut facts, source.text);
    prelude::mark_as_external(&mut facts, source.text);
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
    language: || tree_sitter_rust::LANGUAGE.into(),
    name_kinds: &[
        "identifier",
        "field_identifier",
        "shorthand_field_identifier",
        "type_identifier",
    ],
    string_kinds: &["string_content"],
    decorator_kinds: &["attribute_item"],
    definition_keywords: &[
        ("fn", SymbolKind::Function),
        ("struct", SymbolKind::Struct),
        ("enum", SymbolKind::Enum),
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
        "struct_item" => item_definition(visited, SymbolKind::Struct),
        "union_item" => item_definition(visited, SymbolKind::Union),
        "enum_item" => item_definition(visited, SymbolKind::Enum),
        "enum_variant" => item_definition(visited, SymbolKind::Variant),
        "field_declaration" => item_definition(visited, SymbolKind::Field),
        "trait_item" => item_definition(visited, SymbolKind::Trait),
        "type_item" => item_definition(visited, SymbolKind::Type),
        "const_item" => {
            let name = visited.field("name")?;
            // `const _` has no name that code could use.
            if walker.node_bytes(name) == b"_" {
                return None;
            }
            item_definition(visited, SymbolKind::Constant)
        }
        "static_item" => item_definition(visited, SymbolKind::Variable),
        "macro_definition" => item_definition(visited, SymbolKind::Macro),
        "function_item" => item_definition(visited, SymbolKind::Function),
        "function_signature_item" => {
            Definition::from_node_with_optional_body(SymbolKind::Function, node)
        }
        "associated_type" => Definition::from_node_with_optional_body(SymbolKind::Type, node),
        "mod_item" => Definition::from_node_with_optional_body(SymbolKind::Module, node),
        "impl_item" => {
            let name = type_name(visited.field("type")?);
            Some(Definition::new(SymbolKind::Impl, name, node))
        }
        "use_declaration" => {
            imports::add_use_declaration(walker, visited);
            None
        }
        "extern_crate_declaration" => {
            imports::add_extern_crate(walker, visited);
            None
        }
        "token_tree" => {
            macros::handle_token_tree(walker, visited);
            None
        }
        _ => None,
    }
}

/// Returns the definition of an item, unless its name is a macro's parameter such as `$name`.
fn item_definition<'tree>(
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let name = visited.field("name")?;
    if name.kind() == "metavariable" {
        return None;
    }
    Some(Definition::new(kind, name, visited.node))
}

/// Returns the `Name` in `&'a path::Name<T>` and in `dyn Name`.
fn type_name(type_node: Node) -> Node {
    let mut node = type_node;
    while let Some(inner) = inner_type(node) {
        node = inner;
    }
    node
}

/// Returns the `T` in `&T` and `T<U>` (the field `type`), in `path::T` (the field `name`), or in
/// `dyn T` (the field `trait`).
fn inner_type(type_node: Node) -> Option<Node> {
    ["type", "name", "trait"]
        .into_iter()
        .find_map(|field| type_node.child_by_field_name(field))
}
