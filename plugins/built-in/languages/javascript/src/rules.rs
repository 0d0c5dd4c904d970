//! The rules for JavaScript and TypeScript, with JSX. They share their rules, since TypeScript's
//! grammar only adds kinds of node.

use language_kit::{Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode};

use crate::assignments::{
    MAX_CHAIN_LENGTH, function_or_class_definition, handle_assignment, handle_variable,
};
use crate::links;

pub static JAVASCRIPT: Grammars = grammars(|| tree_sitter_javascript::LANGUAGE.into());
pub static TYPESCRIPT: Grammars = grammars(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
pub static TSX: Grammars = grammars(|| tree_sitter_typescript::LANGUAGE_TSX.into());

/// One grammar with two sets of rules, since an index needs few of the links.
pub struct Grammars {
    for_index: Grammar,
    with_links: Grammar,
}

impl Grammars {
    pub fn choose(&self, wants_links: bool) -> &Grammar {
        if wants_links {
            &self.with_links
        } else {
            &self.for_index
        }
    }
}

const fn grammars(language: fn() -> language_kit::tree_sitter::Language) -> Grammars {
    Grammars {
        for_index: grammar(language),
        with_links: Grammar {
            rules: rules_with_links,
            ..grammar(language)
        },
    }
}

const fn grammar(language: fn() -> language_kit::tree_sitter::Language) -> Grammar {
    Grammar {
        language,
        name_kinds: &[
            "identifier",
            "private_property_identifier",
            "property_identifier",
            "shorthand_property_identifier",
            "shorthand_property_identifier_pattern",
            "type_identifier",
        ],
        string_kinds: &["string_fragment", "regex_pattern", "jsx_text"],
        decorator_kinds: &["decorator"],
        definition_keywords: &[
            ("function", SymbolKind::Function),
            ("class", SymbolKind::Class),
            ("interface", SymbolKind::Interface),
        ],
        prepare_text: language_kit::leave_unchanged,
        rules,
    }
}

/// Implements `Grammar::rules`. It defines the symbols itself, since the links depend on them.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    if let Some(definition) = find_definition(walker, visited) {
        walker.define(definition);
    }
    links::record_imports_and_exports(walker, visited);
    None
}

fn rules_with_links<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    rules(walker, visited);
    links::record_uses_and_declarations(walker, visited);
    None
}

/// Returns what the node defines. Some arms instead record what they find in `walker`, and return
/// `None`.
fn find_definition<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            named_definition(visited, SymbolKind::Function)
        }
        "class_declaration" | "abstract_class_declaration" => {
            named_definition(visited, SymbolKind::Class)
        }
        "method_definition" => {
            let name = visited.field("name")?;
            if walker.node_bytes(name) == b"constructor" {
                named_definition(visited, SymbolKind::Constructor)
            } else {
                named_definition(visited, SymbolKind::Method)
            }
        }
        "method_signature" | "abstract_method_signature" => {
            named_definition(visited, SymbolKind::Method)
        }
        "interface_declaration" => named_definition(visited, SymbolKind::Interface),
        "type_alias_declaration" => named_definition(visited, SymbolKind::Type),
        "enum_declaration" => named_definition(visited, SymbolKind::Enum),
        "enum_assignment" => named_definition(visited, SymbolKind::Variant),
        "internal_module" | "module" => named_definition(visited, SymbolKind::Namespace),
        // The properties of an inline type, such as a parameter's, are not symbols.
        "property_signature" if is_in_interface_or_type(walker) => {
            named_definition(visited, SymbolKind::Property)
        }
        // An enum member without a value.
        "property_identifier" if visited.has_parent_of_kind(&["enum_body"]) => Some(
            Definition::new(SymbolKind::Variant, visited.node, visited.node),
        ),
        "field_definition" | "public_field_definition" => class_field_definition(visited),
        // A `key: value` in an object literal is a symbol only if the value is a function or a
        // class.
        "pair" => {
            let name = without_quotes(visited.field("key")?);
            let value = visited.field("value")?;
            function_or_class_definition(SymbolKind::Method, name, visited.node, value)
        }
        "required_parameter" | "optional_parameter" => {
            define_parameter_property(walker, visited);
            None
        }
        "variable_declarator" => handle_variable(walker, visited),
        "assignment_expression" => handle_assignment(walker, visited),
        "function_expression" | "generator_function" | "class" => {
            named_expression_definition(walker, visited)
        }
        "arrow_function" | "statement_block" => {
            // The variables in a namespace or a `declare` block are symbols, unlike those in any
            // other block.
            let is_namespace_body =
                visited.has_parent_of_kind(&["internal_module", "module", "ambient_declaration"]);
            if !is_namespace_body {
                walker.open_local_scope();
            }
            None
        }
        _ => None,
    }
}

/// Returns the definition that a node with a `name` field makes. A function without a body is a
/// declaration.
fn named_definition<'tree>(
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let name = without_quotes(visited.field("name")?);
    let body = visited.field("body");
    Some(Definition {
        body,
        is_declaration: kind.is_callable() && body.is_none(),
        ..Definition::new(kind, name, with_export(visited))
    })
}

fn is_in_interface_or_type(walker: &TreeWalker) -> bool {
    walker.has_container_of_kind(SymbolKind::Interface)
        || walker.has_container_of_kind(SymbolKind::Type)
}

/// Returns a statement together with any `export` and `declare` before it.
pub fn with_export<'tree>(statement: VisitedNode<'_, 'tree>) -> Node<'tree> {
    statement
        .widen_to_parent(&["ambient_declaration"])
        .widen_to_parent(&["export_statement"])
        .node
}

/// Returns the text inside a quoted key such as `"total"`. Any other name is returned as it is.
pub fn without_quotes(name: Node) -> Node {
    if name.kind() == "string"
        && name.named_child_count() == 1
        && let Some(content) = name.named_child(0)
    {
        return content;
    }
    name
}

/// Returns the definition of a class's field. A field that holds a function is a method.
fn class_field_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    // TypeScript's grammar calls the key `name`, and JavaScript's calls it `property`.
    let key = visited
        .field("name")
        .or_else(|| visited.field("property"))?;
    let name = without_quotes(key);
    if let Some(value) = visited.field("value")
        && let Some(definition) =
            function_or_class_definition(SymbolKind::Method, name, visited.node, value)
    {
        return Some(definition);
    }
    Some(Definition::new(SymbolKind::Field, name, visited.node))
}

/// Defines the field that a constructor's parameter declares, as in TypeScript's
/// `private size: number`.
fn define_parameter_property(walker: &mut TreeWalker, parameter: VisitedNode) {
    let Some(name) = parameter.field("pattern") else {
        return;
    };
    let has_modifier = parameter
        .node
        .children(&mut parameter.node.walk())
        .any(|child| matches!(child.kind(), "accessibility_modifier" | "readonly"));
    if has_modifier {
        walker.define_member(Definition::new(SymbolKind::Field, name, parameter.node));
    }
}

/// Returns the definition of a function or class expression that has a name of its own. Returns
/// `None` if an assignment around it has defined the same name, as in `const f = function f() {}`.
fn named_expression_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let name = visited.field("name")?;
    // Any assignments around the expression have just been visited, so their symbols come last.
    let mut latest_symbols = walker.facts.symbols.iter().rev().take(MAX_CHAIN_LENGTH);
    let is_already_defined = latest_symbols.any(|symbol| {
        let has_same_name = symbol.name.as_bytes() == walker.node_bytes(name);
        let encloses_expression = symbol.whole.end > name.end_byte();
        has_same_name && encloses_expression
    });
    if is_already_defined {
        return None;
    }

    let kind = if visited.kind == "class" {
        SymbolKind::Class
    } else {
        SymbolKind::Function
    };
    Some(Definition::new(kind, name, visited.node))
}
