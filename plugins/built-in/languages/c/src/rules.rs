//! The rules for C and C++. They see the text as `c_text` leaves it: without directives, and
//! without most bodies of functions.

use std::ops::Range;

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

pub static C: Grammar = grammar(|| tree_sitter_c::LANGUAGE.into());
pub static CPP: Grammar = grammar(|| tree_sitter_cpp::LANGUAGE.into());

const fn grammar(language: fn() -> language_kit::tree_sitter::Language) -> Grammar {
    Grammar {
        language,
        // These lists are empty, because the grammars miss most bodies of macros and functions. The
        // uses of a name (the references to it) are instead found in the file's tokens.
        name_kinds: &[],
        string_kinds: &[],
        decorator_kinds: &[],
        definition_keywords: &[],
        prepare_text: language_kit::leave_unchanged,
        rules,
    }
}

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "class_specifier" => type_or_namespace(walker, visited, SymbolKind::Class),
        "struct_specifier" => type_or_namespace(walker, visited, SymbolKind::Struct),
        "union_specifier" => type_or_namespace(walker, visited, SymbolKind::Union),
        "enum_specifier" => type_or_namespace(walker, visited, SymbolKind::Enum),
        "namespace_definition" => type_or_namespace(walker, visited, SymbolKind::Namespace),
        "enumerator" => Definition::from_node(SymbolKind::Variant, visited.node),
        "alias_declaration" | "concept_definition" => {
            let name = visited.field("name")?;
            Some(Definition::new(
                SymbolKind::Type,
                name,
                with_templates(visited),
            ))
        }
        "function_definition" | "declaration" | "field_declaration" | "type_definition" => {
            for declarator in visited.fields("declarator") {
                if let Some(definition) = declarator_definition(walker, visited, declarator) {
                    walker.define(definition);
                }
            }
            None
        }
        // A name with parameters is a function, even if a parse error has cut it off from its type.
        "function_declarator" if visited.has_parent_of_kind(&["ERROR"]) => {
            declarator_definition(walker, visited, visited.node)
        }
        // The variables in a block or a parameter list are local, and so are not symbols.
        "compound_statement" | "parameter_list" | "template_parameter_list" => {
            walker.open_local_scope();
            None
        }
        _ => None,
    }
}

/// Returns the definition of a type or a namespace, or `None` if the node has no body or no name.
/// Without a body, as in `struct point origin;`, the node only refers to the type.
fn type_or_namespace<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let body = visited.field("body")?;
    let (owners, name) = split_qualified_name(walker, visited.field("name")?);
    Some(Definition {
        owners,
        body: Some(body),
        ..Definition::new(kind, name, with_templates(visited))
    })
}

/// Returns the node together with up to two `template <…>` before it. A template method of a
/// template class has two.
fn with_templates<'tree>(visited: VisitedNode<'_, 'tree>) -> Node<'tree> {
    visited
        .widen_to_parent(&["template_declaration"])
        .widen_to_parent(&["template_declaration"])
        .node
}

/// Returns what one declarator of a statement defines. `int a, *b();` has the declarators `a` and
/// `*b()`.
fn declarator_definition<'tree>(
    walker: &TreeWalker,
    statement: VisitedNode<'_, 'tree>,
    declarator: Node<'tree>,
) -> Option<Definition<'tree>> {
    let declared = unwrap_declarator(declarator)?;
    let (owners, name) = split_qualified_name(walker, declared.qualified_name);
    let is_function_definition = statement.kind == "function_definition";

    let kind = if statement.kind == "type_definition" {
        SymbolKind::Type
    } else if walker.is_in_local_scope() && !is_function_definition {
        // A variable or a prototype inside a function is not a symbol.
        return None;
    } else if declared.is_function || is_conversion_operator(name) {
        function_kind(walker, &owners, name)
    } else if statement.kind == "field_declaration" {
        SymbolKind::Field
    } else if statement.kind == "declaration" {
        SymbolKind::Variable
    } else {
        // The grammar took the statement for a function, but the declarator names no function.
        return None;
    };
    // A prototype or an `extern` variable only declares a symbol that is defined elsewhere.
    let is_declaration = if kind.is_callable() {
        !is_function_definition
    } else {
        is_extern(walker, statement.node)
    };

    Some(Definition {
        name: name_range(walker, name),
        body: node_after_signature(statement),
        owners,
        is_declaration,
        ..Definition::new(kind, name, with_templates(statement))
    })
}

/// Returns whether the name is that of an operator such as `operator bool`.
fn is_conversion_operator(name: Node) -> bool {
    name.kind() == "operator_cast"
}

/// Returns the range of a declared name. The node of a conversion operator spans all of
/// `operator bool() const`, but its name is only `operator bool`.
fn name_range(walker: &TreeWalker, name: Node) -> Range<usize> {
    let mut name_text = walker.node_bytes(name);
    if is_conversion_operator(name)
        && let Some(parenthesis) = memchr::memchr(b'(', name_text)
    {
        name_text = &name_text[..parenthesis];
    }
    let start = name.start_byte();
    start..start + name_text.trim_ascii_end().len()
}

/// The name at the core of a declarator.
struct DeclaredName<'tree> {
    qualified_name: Node<'tree>,
    is_function: bool,
}

/// Descends through the pointers, arrays, parentheses and parameter lists around a declarator's
/// name.
fn unwrap_declarator(declarator: Node) -> Option<DeclaredName> {
    let mut node = declarator;
    let mut is_function = false;
    while node.kind().ends_with("_declarator") {
        // The wrapper that is nearest to the name decides: `*f()` is a function, and `(*f)()` a
        // pointer.
        let kind = node.kind();
        if !matches!(kind, "parenthesized_declarator" | "attributed_declarator") {
            is_function = kind == "function_declarator";
        }
        // Some wrappers, such as parentheses, hold their inner declarator in no field.
        node = match node.child_by_field_name("declarator") {
            Some(inner) => inner,
            None => named_children(node)
                .into_iter()
                .rfind(is_declarator_or_name)?,
        };
    }
    Some(DeclaredName {
        qualified_name: node,
        is_function,
    })
}

fn is_declarator_or_name(node: &Node) -> bool {
    ["_declarator", "identifier", "_name"]
        .iter()
        .any(|ending| node.kind().ends_with(ending))
}

/// Returns whether a function is a constructor, a method or a free function. Its class is its last
/// owner (the `B` of `A::B::f`) or, if it has no owner, the type that it is written in.
fn function_kind(walker: &TreeWalker, owners: &[String], name: Node) -> SymbolKind {
    let class_name = if let Some(owner) = owners.last() {
        owner
    } else if let Some(container) = walker.container()
        && container.kind.has_methods()
    {
        &container.name
    } else {
        return SymbolKind::Function;
    };

    if class_name.as_bytes() == walker.node_bytes(name) {
        SymbolKind::Constructor
    } else {
        SymbolKind::Method
    }
}

/// Returns whether `extern` is the statement's first word, or its second, as in
/// `const extern int x;`.
fn is_extern(walker: &TreeWalker, statement: Node) -> bool {
    for position in 0..2 {
        if let Some(word) = statement.named_child(position)
            && walker.node_bytes(word) == b"extern"
        {
            return true;
        }
    }
    false
}

/// Returns a constructor's initializer list, or else the body. Returns `None` if there is no body.
fn node_after_signature<'tree>(statement: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let body = statement.field("body")?;
    let initializers = statement.child_of_kind("field_initializer_list");
    Some(initializers.unwrap_or(body))
}

/// Splits `a::b<T>::c<U>` into the owners `a` and `b`, and the name `c`.
fn split_qualified_name<'tree>(
    walker: &TreeWalker,
    qualified_name: Node<'tree>,
) -> (Vec<String>, Node<'tree>) {
    let mut owners = Vec::new();
    let mut name = qualified_name;
    loop {
        let inner_name = if name.kind() == "nested_namespace_specifier" {
            // The `a::b` of `namespace a::b {…}` has no fields. Its first child is the scope, and
            // its last child the rest of the name.
            let parts = named_children(name);
            if parts.len() > 1 {
                owners.push(owner_name(walker, parts[0]));
            }
            parts.last().copied()
        } else {
            if let Some(scope) = name.child_by_field_name("scope") {
                owners.push(owner_name(walker, scope));
            }
            name.child_by_field_name("name")
        };

        let Some(inner_name) = inner_name else {
            return (owners, name);
        };
        name = inner_name;
    }
}

/// Returns the name of a scope without its template arguments: `b` for `b<T>`.
fn owner_name(walker: &TreeWalker, scope: Node) -> String {
    let name = scope.child_by_field_name("name").unwrap_or(scope);
    walker.node_as_name(name)
}
