//! The rules for Kotlin. The grammar has few fields, so the rules find children by their kinds.
//!
//! A constructor's `val` and `var` are properties, and `expect` marks a declaration.

use std::ops::Range;

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

use crate::accessors;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_kotlin_sg::LANGUAGE.into(),
    // `rules` records the names, to leave out their backticks.
    name_kinds: &[],
    string_kinds: &["string_content"],
    decorator_kinds: &["annotation"],
    definition_keywords: &[
        ("fun interface", SymbolKind::Interface),
        ("fun", SymbolKind::Function),
        ("override fun", SymbolKind::Method),
        ("suspend fun", SymbolKind::Function),
        ("class", SymbolKind::Class),
        ("data class", SymbolKind::Class),
        ("open class", SymbolKind::Class),
        ("sealed class", SymbolKind::Class),
        ("enum class", SymbolKind::Enum),
        ("interface", SymbolKind::Interface),
        ("object", SymbolKind::Object),
        ("typealias", SymbolKind::Type),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

const CLASS_BODY_KINDS: &[&str] = &["class_body", "enum_class_body"];

/// Implements `Grammar::rules`. The arms record what they find in `walker`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "simple_identifier" | "type_identifier" | "interpolated_identifier" => {
            walker.add_use(without_backticks(walker, visited.node));
        }
        // The label in `return@forEach` is usually the name of a function.
        "label" if visited.has_parent_of_kind(&["jump_expression"]) => {
            walker.add_use(without_backticks(walker, visited.node));
        }
        // The grammar has taken the keyword of `object Name` for a value. As a use, the keyword
        // shows `modifiers::first_misread_keyword` that a definition is missing.
        "object_literal" if visited.node.named_child_count() == 0 => {
            walker.add_use(visited.child_of_kind("object")?.byte_range());
        }
        "class_declaration" => define_type(walker, visited, class_kind(visited)),
        "object_declaration" => define_type(walker, visited, SymbolKind::Object),
        "type_alias" => define_type(walker, visited, SymbolKind::Type),
        "companion_object" => define_companion(walker, visited),
        "secondary_constructor" => define_constructor(walker, visited),
        "function_declaration" => return function_definition(walker, visited),
        "property_declaration" => define_properties(walker, visited),
        "class_parameter" if visited.child_of_kind("binding_pattern_kind").is_some() => {
            let name = visited.child_of_kind("simple_identifier")?;
            return Some(definition(walker, SymbolKind::Property, name, visited.node));
        }
        "enum_entry" => {
            let name = visited.child_of_kind("simple_identifier")?;
            let mut entry = definition(walker, SymbolKind::Variant, name, visited.node);
            entry.body = visited.child_of_kind("class_body");
            return Some(entry);
        }
        "getter" | "setter" if is_member_or_global(visited) => {
            accessors::extend_property(&mut walker.facts.symbols, visited.node);
        }
        // A function in an `init` block or an accessor is no method.
        "statements" => walker.open_local_scope(),
        _ => {}
    }
    None
}

pub fn child_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

fn without_backticks(walker: &TreeWalker, name: Node) -> Range<usize> {
    match walker.node_bytes(name) {
        [b'`', .., b'`'] => name.start_byte() + 1..name.end_byte() - 1,
        _ => name.byte_range(),
    }
}

/// Like `Definition::new`, but the name has no backticks.
fn definition<'tree>(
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

fn has_modifier(walker: &TreeWalker, visited: VisitedNode, word: &[u8]) -> bool {
    let Some(modifiers) = visited.child_of_kind("modifiers") else {
        return false;
    };
    named_children(modifiers)
        .into_iter()
        .any(|modifier| walker.node_bytes(modifier) == word)
}

/// Returns whether the node is `expect`, or is in a class that is. Each platform then has its own
/// `actual` definition.
fn is_expected(walker: &TreeWalker, visited: VisitedNode) -> bool {
    has_modifier(walker, visited, b"expect")
        || walker.container().is_some_and(|class| class.is_declaration)
}

fn is_member_or_global(visited: VisitedNode) -> bool {
    visited.has_parent_of_kind(CLASS_BODY_KINDS) || visited.has_parent_of_kind(&["source_file"])
}

fn class_kind(class: VisitedNode) -> SymbolKind {
    if class.child_of_kind("interface").is_some() {
        SymbolKind::Interface
    } else if class.child_of_kind("enum").is_some() {
        SymbolKind::Enum
    } else {
        SymbolKind::Class
    }
}

fn define_type(walker: &mut TreeWalker, visited: VisitedNode, kind: SymbolKind) {
    if let Some(name) = visited.child_of_kind("type_identifier") {
        define_type_with_name(walker, visited, kind, name);
    }
}

fn define_type_with_name(
    walker: &mut TreeWalker,
    visited: VisitedNode,
    kind: SymbolKind,
    name: Node,
) {
    let body = visited
        .child_of_kind("class_body")
        .or_else(|| visited.child_of_kind("enum_class_body"));
    let position = walker.facts.symbols.len();
    walker.define(Definition {
        body,
        is_declaration: is_expected(walker, visited),
        ..definition(walker, kind, name, visited.node)
    });
    // A class without a body is all signature, even if its parameters take several lines.
    if body.is_none()
        && let Some(symbol) = walker.facts.symbols.get_mut(position)
    {
        symbol.signature.end = symbol.signature.end.max(symbol.whole.end);
    }
}

/// Defines a companion object. Kotlin calls one without a name `Companion`.
fn define_companion(walker: &mut TreeWalker, visited: VisitedNode) {
    if let Some(name) = visited.child_of_kind("type_identifier") {
        define_type_with_name(walker, visited, SymbolKind::Object, name);
    } else if let Some(keyword) = visited.child_of_kind("companion") {
        let position = walker.facts.symbols.len();
        define_type_with_name(walker, visited, SymbolKind::Object, keyword);
        if let Some(symbol) = walker.facts.symbols.get_mut(position) {
            symbol.name = "Companion".into();
        }
    }
}

/// Defines a secondary constructor under the name of its class, by which it is called.
fn define_constructor(walker: &mut TreeWalker, visited: VisitedNode) {
    let Some(keyword) = visited.child_of_kind("constructor") else {
        return;
    };
    let Some(class) = walker.container() else {
        return;
    };
    let class_name = class.name.clone();
    let position = walker.facts.symbols.len();
    walker.define(Definition {
        body: visited
            .child_of_kind(":")
            .or_else(|| visited.child_of_kind("{")),
        is_declaration: is_expected(walker, visited),
        ..Definition::new(SymbolKind::Constructor, keyword, visited.node)
    });
    if let Some(symbol) = walker.facts.symbols.get_mut(position) {
        symbol.name = class_name;
    }
}

fn function_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let name = visited.child_of_kind("simple_identifier")?;
    let body = visited.child_of_kind("function_body");
    // The walker cannot tell the methods of an anonymous object, since that is no symbol.
    let kind = if visited.has_parent_of_kind(CLASS_BODY_KINDS) {
        SymbolKind::Method
    } else {
        SymbolKind::Function
    };
    Some(Definition {
        body,
        is_declaration: body.is_none(),
        owners: Vec::from_iter(receiver_name(walker, visited)),
        ..definition(walker, kind, name, visited.node)
    })
}

/// Returns the `List` of an extension such as `fun <T> kotlin.List<T>?.second()`.
fn receiver_name(walker: &TreeWalker, extension: VisitedNode) -> Option<String> {
    let receiver = extension.field("receiver")?;
    let plain_receiver = child_of_kind(receiver, "nullable_type").unwrap_or(receiver);
    let path = child_of_kind(plain_receiver, "user_type")?;
    let name = named_children(path)
        .into_iter()
        .rfind(|part| part.kind() == "type_identifier")?;
    Some(walker.node_as_name(name).replace('`', ""))
}

/// Defines the names of a `val` or a `var`, unless they are local. A script can have several, as in
/// `val (a, b) = pair`.
fn define_properties(walker: &mut TreeWalker, visited: VisitedNode) {
    if !is_member_or_global(visited) {
        return;
    }
    let owners = Vec::from_iter(receiver_name(walker, visited));
    let kind = if has_modifier(walker, visited, b"const") {
        SymbolKind::Constant
    } else if visited.has_parent_of_kind(CLASS_BODY_KINDS) || !owners.is_empty() {
        SymbolKind::Property
    } else {
        SymbolKind::Variable
    };
    let getter = visited.child_of_kind("getter");
    let is_abstract = has_modifier(walker, visited, b"abstract")
        || (walker.has_container_of_kind(SymbolKind::Interface) && getter.is_none());
    let is_declaration = is_abstract || is_expected(walker, visited);
    let body = visited
        .child_of_kind("=")
        .or_else(|| visited.child_of_kind("property_delegate"))
        .or(getter);

    let variable_list = visited
        .child_of_kind("multi_variable_declaration")
        .unwrap_or(visited.node);
    for variable in named_children(variable_list) {
        if variable.kind() == "variable_declaration"
            && let Some(name) = child_of_kind(variable, "simple_identifier")
            && walker.node_bytes(name) != b"_"
        {
            walker.define(Definition {
                body,
                is_declaration,
                owners: owners.clone(),
                ..definition(walker, kind, name, visited.node)
            });
        }
    }
}
