//! Go.

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk};
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_go::LANGUAGE.into(),
    names: &[
        "identifier",
        "field_identifier",
        "package_identifier",
        "type_identifier",
    ],
    strings: &[
        "interpreted_string_literal_content",
        "raw_string_literal_content",
    ],
    decorators: &[],
    keywords: &[("func", Kind::Function), ("type", Kind::Type)],
    prepare: super::as_it_is,
    rules,
};

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    match place.kind {
        "function_declaration" => {
            Definition::named(Kind::Function, place.node).map(Definition::needing_body)
        }
        "method_declaration" => {
            // The receiver's type is the first name in `T`, `*T` and `*T[K, V]`.
            let receiver = place
                .field("receiver")?
                .named_child(0)
                .and_then(|first| first.child_by_field_name("type"));
            let owner = std::iter::successors(receiver, |outer| outer.named_child(0)).last();
            let owners = Vec::from_iter(owner.map(|owner| walk.string(owner)));
            Some(Definition {
                owners,
                ..Definition::named(Kind::Method, place.node)?
            })
        }
        "method_elem" => Definition::named(Kind::Method, place.node).map(Definition::needing_body),
        "type_spec" | "type_alias" => {
            let kind = match place.field("type")?.kind() {
                "struct_type" => Kind::Struct,
                "interface_type" => Kind::Interface,
                _ => Kind::Type,
            };
            Some(Definition::new(
                kind,
                place.field("name")?,
                with_keyword(place),
            ))
        }
        "const_spec" => define_each(walk, Kind::Constant, place),
        "var_spec" => define_each(walk, Kind::Variable, place),
        "field_declaration" => define_each(walk, Kind::Field, place),
        "import_spec" if walk.bytes(place.field("path")?) == b"\"C\"" => {
            note_cgo_preamble(walk, place.widened(&["import_declaration"]).node);
            None
        }
        "func_literal" => {
            walk.enter_code();
            None
        }
        _ => None,
    }
}

/// The comments before `import "C"` are C code.
fn note_cgo_preamble(walk: &mut Walk, import: tree_sitter::Node) {
    let mut first = import;
    while let Some(previous) = first
        .prev_named_sibling()
        .filter(|node| node.kind() == "comment")
    {
        first = previous;
    }
    walk.parts
        .embedded_code
        .push(first.start_byte()..import.start_byte());
}

fn define_each<'tree>(
    walk: &mut Walk,
    kind: Kind,
    place: Place<'_, 'tree>,
) -> Option<Definition<'tree>> {
    for name in place.fields("name") {
        if !walk.is_local() && walk.bytes(name) != b"_" {
            walk.define(Definition::new(kind, name, with_keyword(place)));
        }
    }
    None
}

/// Takes in the `type`, `const` or `var` before a definition, unless that opens a group of them.
fn with_keyword<'tree>(place: Place<'_, 'tree>) -> tree_sitter::Node<'tree> {
    let statement = place.inside(&["type_declaration", "const_declaration", "var_declaration"]);
    statement
        .filter(|statement| statement.node.child_count() == 2)
        .unwrap_or(place)
        .node
}
