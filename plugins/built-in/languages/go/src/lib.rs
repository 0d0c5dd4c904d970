//! The rules for Go.

mod bindings;
mod links;
mod literals;
mod modules;
mod values;

use language_kit::{
    Definition, Facts, Grammar, Language, NameRules, Node, ParseError, Plugin, Source, SymbolKind,
    TreeWalker, VisitedNode, folder_of,
};

pub static PLUGIN: Plugin = Plugin {
    name: "go",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Go",
    languages: &[Language {
        extensions: &["go"],
        find_module: modules::find_module,
        ..Language::new("go", parse)
    }],
};
language_kit::export!(PLUGIN);

static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_go::LANGUAGE.into(),
    name_kinds: &[
        "identifier",
        "field_identifier",
        "package_identifier",
        "type_identifier",
    ],
    string_kinds: &[
        "interpreted_string_literal_content",
        "raw_string_literal_content",
    ],
    decorator_kinds: &[],
    definition_keywords: &[("func", SymbolKind::Function), ("type", SymbolKind::Type)],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = GRAMMAR.parse(source.text)?;
    facts.links.rules = Some(NameRules {
        family: "go".into(),
        sees_package: true,
        has_implicit_this: false,
        separates_fields_and_methods: false,
        has_structural_interfaces: true,
        has_generic_results: false,
    });
    if let Some(name) = &mut facts.links.package {
        // Only the files of one folder share a package. A dot would put it inside another one.
        *name = format!("{}/{name}", folder_of(source.path)).replace('.', "%2E");
    }
    Ok(facts)
}

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    links::record(walker, visited);
    match visited.kind {
        "function_declaration" => {
            Definition::from_node_with_optional_body(SymbolKind::Function, visited.node)
        }
        "method_declaration" => method_definition(walker, visited),
        // A method in an interface.
        "method_elem" => Definition::from_node_with_optional_body(SymbolKind::Method, visited.node),
        "type_spec" | "type_alias" => type_definition(visited),
        "const_spec" => {
            define_each_name(walker, visited, SymbolKind::Constant);
            None
        }
        "var_spec" => {
            define_each_name(walker, visited, SymbolKind::Variable);
            None
        }
        "field_declaration" => {
            define_each_name(walker, visited, SymbolKind::Field);
            None
        }
        // An import defines nothing, but `import "C"` shows that the file has C code.
        "import_spec" => {
            let path = visited.field("path")?;
            if walker.node_bytes(path) == b"\"C\"" {
                let import = visited.widen_to_parent(&["import_declaration"]);
                record_cgo_preamble(walker, import.node);
            }
            None
        }
        // An anonymous function defines nothing, and the variables in it are local.
        "func_literal" => {
            walker.open_local_scope();
            None
        }
        _ => None,
    }
}

/// Returns the definition of a method. Its owner is the receiver's type, so `func (c Cart) Total()`
/// defines `Cart.Total`.
fn method_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let receiver_list = visited.field("receiver")?;
    let mut definition = Definition::from_node(SymbolKind::Method, visited.node)?;
    if let Some(type_name) = receiver_type_name(receiver_list) {
        definition.owners = vec![walker.node_as_name(type_name)];
    }
    Some(definition)
}

/// Returns the `T` in `(t T)`, `(t *T)` and `(t *T[K, V])`.
fn receiver_type_name(receiver_list: Node) -> Option<Node> {
    let receiver = receiver_list.named_child(0)?;
    let mut node = receiver.child_by_field_name("type")?;
    // `T` is always the type's first leaf, as on the way from `*T[K, V]` to `T[K, V]` to `T`.
    while let Some(first_child) = node.named_child(0) {
        node = first_child;
    }
    Some(node)
}

fn type_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match visited.field("type")?.kind() {
        "struct_type" => SymbolKind::Struct,
        "interface_type" => SymbolKind::Interface,
        _ => SymbolKind::Type,
    };
    let name = visited.field("name")?;
    Some(Definition::new(kind, name, with_keyword(visited)))
}

/// Records the comments before `import "C"` as embedded code, since cgo compiles them as C.
fn record_cgo_preamble(walker: &mut TreeWalker, import: Node) {
    let mut first = import;
    while let Some(previous) = first.prev_named_sibling()
        && previous.kind() == "comment"
    {
        first = previous;
    }
    let preamble = first.start_byte()..import.start_byte();
    walker.facts.regions.embedded_code.push(preamble);
}

/// Defines each name in a list such as `var a, b int`, except for local variables and `_`.
fn define_each_name(walker: &mut TreeWalker, visited: VisitedNode, kind: SymbolKind) {
    if walker.is_in_local_scope() {
        return;
    }
    for name in visited.fields("name") {
        if walker.node_bytes(name) != b"_" {
            walker.define(Definition::new(kind, name, with_keyword(visited)));
        }
    }
}

/// Returns the node together with the `type`, `const` or `var` before it, unless that keyword opens
/// a group of definitions.
fn with_keyword<'tree>(visited: VisitedNode<'_, 'tree>) -> Node<'tree> {
    let statement_kinds = ["type_declaration", "const_declaration", "var_declaration"];
    match visited.parent_of_kind(&statement_kinds) {
        // The two children are the keyword and this node.
        Some(statement) if statement.node.child_count() == 2 => statement.node,
        _ => visited.node,
    }
}
