//! The rules for Swift.
//!
//! `init`, `deinit`, `subscript` and operators are defined under those names.

use std::ops::Range;

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

use crate::links;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_swift::LANGUAGE.into(),
    // `rules` records the identifiers, since it must remove their backticks.
    name_kinds: &["custom_operator"],
    string_kinds: &[
        "diagnostic",
        "line_str_text",
        "multi_line_str_text",
        "raw_str_end_part",
        "raw_str_part",
        "regex_literal",
    ],
    decorator_kinds: &["attribute"],
    definition_keywords: &[
        ("func", SymbolKind::Function),
        // These two must come before `class`, which is a modifier in them.
        ("class func", SymbolKind::Method),
        ("class var", SymbolKind::Property),
        ("class", SymbolKind::Class),
        ("actor", SymbolKind::Class),
        ("struct", SymbolKind::Struct),
        ("enum", SymbolKind::Enum),
        ("protocol", SymbolKind::Interface),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// In a list such as `case a, b`, this many names get the whole statement as their extent. Later
/// names get only themselves, since all the signatures together would be of quadratic size.
const MAX_NAMES_SHARING_EXTENT: usize = 100;

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    links::record(walker, visited);
    match visited.kind {
        "simple_identifier" | "type_identifier" => add_use(walker, visited.node),
        // Any block or closure, even at the top level of a script.
        "statements" => walker.open_local_scope(),
        "property_declaration" | "protocol_property_declaration" => {
            define_variables(walker, visited);
        }
        "enum_entry" => {
            for (index, name) in visited.fields("name").into_iter().enumerate() {
                let whole = extent_in_list(index, name, visited.node);
                walker.define(new_definition(walker, SymbolKind::Variant, name, whole));
            }
        }
        "class_declaration" if visited.child_of_kind("extension").is_some() => {
            define_extension(walker, visited);
        }
        _ => return single_definition(walker, visited),
    }
    None
}

/// Returns the definition of a node that has exactly one name.
fn single_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let (kind, name) = match visited.kind {
        "class_declaration" => (type_kind(visited)?, visited.field("name")),
        "protocol_declaration" => (SymbolKind::Interface, visited.field("name")),
        "typealias_declaration" | "associatedtype_declaration" => {
            (SymbolKind::Type, visited.field("name"))
        }
        "function_declaration" | "protocol_function_declaration" => {
            (SymbolKind::Function, visited.field("name"))
        }
        "init_declaration" => (SymbolKind::Constructor, visited.child_of_kind("init")),
        "deinit_declaration" => (SymbolKind::Method, visited.child_of_kind("deinit")),
        "subscript_declaration" => (SymbolKind::Method, visited.child_of_kind("subscript")),
        "operator_declaration" => (SymbolKind::Function, declared_operator(visited)),
        "macro_declaration" => (
            SymbolKind::Macro,
            visited.child_of_kind("simple_identifier"),
        ),
        "precedence_group_declaration" => {
            (SymbolKind::Type, visited.child_of_kind("simple_identifier"))
        }
        _ => return None,
    };

    let mut definition = new_definition(walker, kind, name?, visited.node);
    match visited.kind {
        "subscript_declaration" => definition.body = visited.child_of_kind("computed_property"),
        "macro_declaration" => definition.body = visited.field("definition"),
        "precedence_group_declaration" => definition.body = visited.child_of_kind("{"),
        _ => {}
    }
    let lacks_body = kind.is_callable() && definition.body.is_none();
    let is_requirement =
        visited.has_parent_of_kind(&["protocol_body"]) && visited.kind != "typealias_declaration";
    definition.is_declaration = lacks_body || is_requirement;
    Some(definition)
}

/// The grammar has one kind of node for classes, actors, structs and enums.
fn type_kind(declaration: VisitedNode) -> Option<SymbolKind> {
    match declaration.field("declaration_kind")?.kind() {
        "struct" => Some(SymbolKind::Struct),
        "enum" => Some(SymbolKind::Enum),
        _ => Some(SymbolKind::Class),
    }
}

/// Returns the `<*>` of `infix operator <*>: Precedence`.
fn declared_operator<'tree>(declaration: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let mut cursor = declaration.node.walk();
    let mut children = declaration.node.children(&mut cursor);
    children.find(|child| child.kind() == "operator")?;
    children.find(|child| !child.is_extra())
}

/// Like `Definition::new`, but the name has no backticks.
fn new_definition<'tree>(
    walker: &TreeWalker,
    kind: SymbolKind,
    name: Node,
    whole: Node<'tree>,
) -> Definition<'tree> {
    Definition {
        name: without_backticks(walker, name),
        ..Definition::new(kind, name, whole)
    }
}

pub fn without_backticks(walker: &TreeWalker, name: Node) -> Range<usize> {
    match walker.node_bytes(name) {
        [b'`', .., b'`'] => name.start_byte() + 1..name.end_byte() - 1,
        _ => name.byte_range(),
    }
}

fn add_use(walker: &mut TreeWalker, name: Node) {
    match walker.node_bytes(name) {
        // A closure's parameters, such as `$0`, have no name.
        [b'_'] | [b'$', b'0'..=b'9', ..] => {}
        // `$count` is what the wrapper of the property `count` projects.
        [b'$', ..] => walker.add_use(name.start_byte() + 1..name.end_byte()),
        _ => walker.add_use(without_backticks(walker, name)),
    }
}

/// Defines an extension under the name of its type. `extension A.B` is `B`, with the owner `A`.
fn define_extension(walker: &mut TreeWalker, extension: VisitedNode) {
    let Some(extended_type) = extension.field("name") else {
        return;
    };
    let mut path = Vec::new();
    if extended_type.kind() == "user_type" {
        path = named_children(extended_type);
        path.retain(|part| part.kind() == "type_identifier");
    }
    let name = path.pop().unwrap_or(extended_type);

    let mut definition = new_definition(walker, SymbolKind::Extension, name, extension.node);
    for owner in path {
        definition
            .owners
            .push(walker.node_as_name(owner).replace('`', ""));
    }
    let position = walker.facts.symbols.len();
    walker.define(definition);

    // `[T]`, `[K: V]` and `T?` are short for types of the standard library.
    let standard_name = match extended_type.kind() {
        "array_type" => "Array",
        "dictionary_type" => "Dictionary",
        "optional_type" => "Optional",
        _ => return,
    };
    if let Some(symbol) = walker.facts.symbols.get_mut(position) {
        symbol.name = standard_name.into();
    }
}

/// Defines each name in a `let` or `var`, unless it is local.
fn define_variables(walker: &mut TreeWalker, declaration: VisitedNode) {
    if walker.is_in_local_scope() {
        return;
    }
    let requirements = declaration.child_of_kind("protocol_property_requirements");
    let accessors = declaration.field("computed_value").or(requirements);
    let observers = declaration.child_of_kind("willset_didset_block");
    let kind = if accessors.is_some() {
        SymbolKind::Property
    } else {
        stored_variable_kind(walker, declaration)
    };

    for (index, name) in bound_names(declaration).into_iter().enumerate() {
        if walker.node_bytes(name) == b"_" {
            continue;
        }
        let whole = extent_in_list(index, name, declaration.node);
        let mut definition = new_definition(walker, kind, name, whole);
        definition.is_declaration = requirements.is_some();
        if index == 0 {
            definition.body = accessors.or(observers);
        }
        walker.define(definition);
    }
}

/// A `let` is a constant, unless each instance of a type has its own.
fn stored_variable_kind(walker: &TreeWalker, declaration: VisitedNode) -> SymbolKind {
    let is_let = declaration
        .child_of_kind("value_binding_pattern")
        .is_some_and(|keyword| walker.node_bytes(keyword) == b"let");
    let is_static = declaration
        .child_of_kind("modifiers")
        .map(named_children)
        .unwrap_or_default()
        .into_iter()
        .any(|modifier| walker.node_bytes(modifier) == b"static");
    let is_member = walker.container().is_some();

    if is_let && (is_static || !is_member) {
        SymbolKind::Constant
    } else if is_member {
        SymbolKind::Field
    } else {
        SymbolKind::Variable
    }
}

/// Returns `a`, `b` and `c` for `let a = 1, (b, label: c) = pair`.
pub fn bound_names<'tree>(declaration: VisitedNode<'_, 'tree>) -> Vec<Node<'tree>> {
    let mut names = Vec::new();
    let mut patterns = declaration.fields("name");
    while let Some(pattern) = patterns.pop() {
        let children = named_children(pattern);
        // In a tuple, the identifiers beside the inner patterns are labels.
        let is_tuple = children.iter().any(|child| child.kind() == "pattern");
        for child in children {
            match child.kind() {
                "pattern" => patterns.push(child),
                "simple_identifier" if !is_tuple => names.push(child),
                _ => {}
            }
        }
    }
    names.sort_by_key(Node::start_byte);
    names
}

/// Returns the extent of the name at `index` in a statement that may define several.
fn extent_in_list<'tree>(index: usize, name: Node<'tree>, statement: Node<'tree>) -> Node<'tree> {
    if index < MAX_NAMES_SHARING_EXTENT {
        statement
    } else {
        name
    }
}
