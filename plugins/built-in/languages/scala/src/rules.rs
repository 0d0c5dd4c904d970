//! The rules for Scala.

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children, text,
};

use crate::imports;
use crate::names::{type_name, without_backticks};
use crate::values::{define_parameter_fields, define_values, is_local, is_member, value_kind};

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_scala::LANGUAGE.into(),
    // `rules` records names and strings, to leave out backticks and interpolated code.
    name_kinds: &[],
    string_kinds: &[],
    decorator_kinds: &["annotation"],
    definition_keywords: &[
        ("def", SymbolKind::Function),
        ("override def", SymbolKind::Method),
        ("implicit def", SymbolKind::Function),
        ("class", SymbolKind::Class),
        ("case class", SymbolKind::Class),
        ("trait", SymbolKind::Trait),
        ("sealed trait", SymbolKind::Trait),
        ("object", SymbolKind::Object),
        ("case object", SymbolKind::Object),
        ("enum", SymbolKind::Enum),
        ("type", SymbolKind::Type),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// The braces in a type such as `Codec { type Out = Int }`, which describe members that are defined
/// elsewhere.
const REFINEMENT_KINDS: &[&str] = &["refinement", "structural_type"];

/// Implements `Grammar::rules`. The arms record what they find in `walker`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "identifier" | "type_identifier" | "operator_identifier" => {
            record_use(walker, visited.node)
        }
        "string" | "interpolated_string" | "xml_text" | "xml_string" | "xml_cdata" => {
            record_string(walker, visited.node);
        }
        "import_declaration" | "export_declaration" => imports::record_aliases(walker, visited),
        "type_definition" | "function_declaration" if is_in_refinement(visited) => {}
        "class_definition" => define_type(walker, visited, SymbolKind::Class),
        "trait_definition" => define_type(walker, visited, SymbolKind::Trait),
        "enum_definition" => define_type(walker, visited, SymbolKind::Enum),
        "object_definition" | "package_object" => define_type(walker, visited, SymbolKind::Object),
        "package_clause" => return package_definition(walker, visited),
        "simple_enum_case" | "full_enum_case" => return enum_case_definition(walker, visited),
        "type_definition" => return type_member_definition(walker, visited),
        "function_definition" | "function_declaration" => define_function(walker, visited),
        "given_definition" => return given_definition(walker, visited),
        "val_definition" | "var_definition" | "val_declaration" | "var_declaration" => {
            define_values(walker, visited);
        }
        "class_parameters" => define_parameter_fields(walker, visited),
        // A function in a block is no method, even if the block is directly in a class.
        "block" | "indented_block" | "case_clause" => walker.open_local_scope(),
        _ => {}
    }
    None
}

/// Records a name as a use, unless it is a keyword that the grammar calls an identifier.
fn record_use(walker: &mut TreeWalker, name: Node) {
    if !matches!(walker.node_bytes(name), b"this" | b"super" | b"with") {
        walker.add_use(without_backticks(walker, name));
    }
}

/// Records the parts of a string that are not interpolated code.
fn record_string(walker: &mut TreeWalker, string: Node) {
    let strings = &mut walker.facts.regions.strings;
    let mut start = string.start_byte();
    for part in named_children(string) {
        if part.kind() == "interpolation" {
            if start < part.start_byte() {
                strings.push(start..part.start_byte());
            }
            start = part.end_byte();
        }
    }
    strings.push(start..string.end_byte());
}

fn is_in_refinement(visited: VisitedNode) -> bool {
    visited.has_parent_of_kind(REFINEMENT_KINDS)
}

/// Like `Definition::new`, but the name has no backticks, and the signature ends before any `=`.
fn definition<'tree>(
    walker: &TreeWalker,
    kind: SymbolKind,
    name: Node,
    visited: VisitedNode<'_, 'tree>,
) -> Definition<'tree> {
    Definition {
        name: without_backticks(walker, name),
        body: visited.child_of_kind("=").or_else(|| visited.field("body")),
        ..Definition::new(kind, name, visited.node)
    }
}

fn define_type(walker: &mut TreeWalker, visited: VisitedNode, kind: SymbolKind) {
    let Some(name) = visited.field("name") else {
        return;
    };
    let position = walker.facts.symbols.len();
    walker.define(definition(walker, kind, name, visited));
    // A class without a body is all signature, even if its parameters take several lines.
    if visited.field("body").is_none()
        && let Some(symbol) = walker.facts.symbols.get_mut(position)
    {
        symbol.signature.end = symbol.signature.end.max(symbol.whole.end);
    }
}

/// Returns the definition of `package a.b {…}`. A package clause without a body is only a use.
fn package_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    visited.field("body")?;
    let mut path = named_children(visited.field("name")?);
    let name = path.pop()?;
    let mut package = definition(walker, SymbolKind::Namespace, name, visited);
    for part in path {
        package.owners.push(walker.node_as_name(part));
    }
    Some(package)
}

fn enum_case_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let mut variant = definition(walker, SymbolKind::Variant, visited.field("name")?, visited);
    // The first case in `case A, B` gets the keyword, and with it the doc comment.
    if let Some(statement) = visited.parent_of_kind(&["enum_case_definitions"])
        && let Some(keyword) = statement.child_of_kind("case")
        && let Some(between) = walker.text_before(visited.node).get(keyword.end_byte()..)
        && between.iter().all(u8::is_ascii_whitespace)
    {
        variant.whole = statement.node;
    }
    Some(variant)
}

fn type_member_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    Some(Definition {
        // The right side is what a reader wants to see of an alias.
        body: None,
        is_declaration: visited.field("type").is_none(),
        ..definition(walker, SymbolKind::Type, visited.field("name")?, visited)
    })
}

fn define_function(walker: &mut TreeWalker, visited: VisitedNode) {
    let Some(name) = visited.field("name") else {
        return;
    };
    if walker.node_bytes(name) == b"this" {
        define_constructor(walker, visited, name);
        return;
    }

    let kind = if is_member(walker, visited) {
        SymbolKind::Method
    } else {
        SymbolKind::Function
    };
    let mut function = definition(walker, kind, name, visited);
    function.is_declaration = visited.kind == "function_declaration";
    if let Some(extension) = visited.parent_of_kind(&["extension_definition"]) {
        if let Some(receiver) = receiver_name(extension) {
            function.owners.push(walker.node_as_name(receiver));
        }
        // An extension and its only function on one line are one definition.
        let start = visited.node.start_byte();
        if !text::starts_line(walker.text_before(visited.node), start)
            && extension.node.end_byte() == visited.node.end_byte()
        {
            function.whole = extension.node;
        }
    }
    walker.define(function);
}

/// Defines `def this(…)` under the name of its class, by which it is called.
fn define_constructor(walker: &mut TreeWalker, visited: VisitedNode, keyword: Node) {
    let Some(class) = walker.container() else {
        return;
    };
    let class_name = class.name.clone();
    let position = walker.facts.symbols.len();
    walker.define(definition(
        walker,
        SymbolKind::Constructor,
        keyword,
        visited,
    ));
    if let Some(symbol) = walker.facts.symbols.get_mut(position) {
        symbol.name = class_name;
    }
}

/// Returns the `Circle` of `extension (using Scale)(circle: Circle)`.
fn receiver_name<'tree>(extension: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let mut cursor = extension.node.walk();
    for list in extension.node.named_children(&mut cursor) {
        if list.kind().starts_with("function_") {
            break;
        }
        if list.kind() == "parameters" && list.child(1)?.kind() != "using" {
            return type_name(list.named_child(0)?.child_by_field_name("type")?);
        }
    }
    None
}

/// A `given` with a name is an object if it has members, and otherwise a value. One without a name
/// is outlined under the type that it implements.
fn given_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let is_alias = visited.child_of_kind("=").is_some();
    let has_members = !is_alias && visited.field("body").is_some();
    if !has_members && is_local(walker, visited) {
        return None;
    }
    let Some(name) = visited.field("name") else {
        let name = type_name(visited.field("return_type")?)?;
        return Some(definition(walker, SymbolKind::Impl, name, visited));
    };
    let kind = if has_members {
        SymbolKind::Object
    } else {
        value_kind(walker, visited)
    };
    Some(Definition {
        is_declaration: !is_alias && !has_members,
        ..definition(walker, kind, name, visited)
    })
}
