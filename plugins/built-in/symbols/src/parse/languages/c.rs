//! C and C++, as `c_text` leaves them: without directives, and without most bodies of functions.

use tree_sitter::Node;

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::symbol::Kind;

// Uses come from the tokens, since the grammars never see a macro's body or a function's.
pub static C: Grammar = Grammar {
    language: || tree_sitter_c::LANGUAGE.into(),
    names: &[],
    strings: &[],
    decorators: &[],
    keywords: &[],
    prepare: super::as_it_is,
    rules,
};
pub static CPP: Grammar = Grammar {
    language: || tree_sitter_cpp::LANGUAGE.into(),
    names: &[],
    strings: &[],
    decorators: &[],
    keywords: &[],
    prepare: super::as_it_is,
    rules,
};

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match place.kind {
        "class_specifier" => Kind::Class,
        "struct_specifier" => Kind::Struct,
        "union_specifier" => Kind::Union,
        "enum_specifier" => Kind::Enum,
        "namespace_definition" => Kind::Namespace,
        "enumerator" => return Definition::named(Kind::Variant, place.node),
        "alias_declaration" | "concept_definition" => {
            return Some(Definition::new(
                Kind::Type,
                place.field("name")?,
                with_template(place),
            ));
        }
        "function_definition" | "declaration" | "field_declaration" | "type_definition" => {
            for declarator in place.fields("declarator") {
                declared(walk, place, declarator)
                    .into_iter()
                    .for_each(|definition| walk.define(definition));
            }
            return None;
        }
        // What a parse error has cut off from its type is still a function, if it has parameters.
        "function_declarator" if place.inside(&["ERROR"]).is_some() => {
            return declared(walk, place, place.node);
        }
        "compound_statement" | "parameter_list" | "template_parameter_list" => {
            walk.enter_code();
            return None;
        }
        _ => return None,
    };
    let body = place.field("body")?;
    let (owners, name) = qualified(walk, place.field("name")?);
    Some(Definition {
        owners,
        body: Some(body),
        ..Definition::new(kind, name, with_template(place))
    })
}

fn with_template<'tree>(place: Place<'_, 'tree>) -> Node<'tree> {
    place
        .widened(&["template_declaration"])
        .widened(&["template_declaration"])
        .node
}

/// What one declarator of the statement at `place` declares.
fn declared<'tree>(
    walk: &Walk,
    place: Place<'_, 'tree>,
    declarator: Node<'tree>,
) -> Option<Definition<'tree>> {
    // The wrapper that is nearest to the name decides: `*f()` is a function, and `(*f)()` a pointer.
    let (mut inner, mut is_function) = (declarator, false);
    while inner.kind().ends_with("_declarator") {
        is_function = match inner.kind() {
            "parenthesized_declarator" | "attributed_declarator" => is_function,
            kind => kind == "function_declarator",
        };
        inner = inner
            .child_by_field_name("declarator")
            .or_else(|| named_children(inner).into_iter().rfind(is_declarator))?;
    }
    let (owners, name) = qualified(walk, inner);
    let class = owners.last().or(walk
        .container()
        .filter(|outer| outer.kind.has_methods())
        .map(|outer| &outer.name));
    let kind = match place.kind {
        "type_definition" => Kind::Type,
        _ if walk.is_local() && place.kind != "function_definition" => return None,
        _ if is_function || name.kind() == "operator_cast" => match class {
            Some(class) if class.as_bytes() == walk.bytes(name) => Kind::Constructor,
            Some(_) => Kind::Method,
            None => Kind::Function,
        },
        "field_declaration" => Kind::Field,
        "declaration" => Kind::Variable,
        _ => return None,
    };
    let is_extern = || {
        (0..2)
            .filter_map(|at| place.node.named_child(at))
            .any(|word| walk.bytes(word) == b"extern")
    };
    let is_declaration = if kind.is_callable() {
        place.kind != "function_definition"
    } else {
        is_extern()
    };
    let initializers = || {
        named_children(place.node)
            .into_iter()
            .find(|part| part.kind() == "field_initializer_list")
    };
    let body = place
        .field("body")
        .map(|body| initializers().unwrap_or(body));
    // `operator bool() const` is named `operator bool`.
    let spelling = walk
        .bytes(name)
        .split(|&byte| byte == b'(' && name.kind() == "operator_cast")
        .next()?;
    let name_end = name.start_byte() + spelling.trim_ascii_end().len();
    let definition = Definition::new(kind, name, with_template(place));
    Some(Definition {
        name: name.start_byte()..name_end,
        body,
        owners,
        is_declaration,
        ..definition
    })
}

fn is_declarator(node: &Node) -> bool {
    ["_declarator", "identifier", "_name"]
        .iter()
        .any(|ending| node.kind().ends_with(ending))
}

/// Splits `a::b<T>::c<U>` into the owners `a` and `b`, and the name `c`.
fn qualified<'tree>(walk: &Walk, mut name: Node<'tree>) -> (Vec<String>, Node<'tree>) {
    let mut owners = Vec::new();
    loop {
        let (scope, inner) = match name.kind() {
            "nested_namespace_specifier" => {
                let parts = named_children(name);
                (
                    parts.first().copied().filter(|_| parts.len() > 1),
                    parts.last().copied(),
                )
            }
            _ => (
                name.child_by_field_name("scope"),
                name.child_by_field_name("name"),
            ),
        };
        owners.extend(
            scope.map(|scope| walk.string(scope.child_by_field_name("name").unwrap_or(scope))),
        );
        let Some(inner) = inner else {
            return (owners, name);
        };
        name = inner;
    }
}
