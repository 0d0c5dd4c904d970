//! Rust.

use tree_sitter::Node;

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::parse::words;
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_rust::LANGUAGE.into(),
    names: &[
        "identifier",
        "field_identifier",
        "shorthand_field_identifier",
        "type_identifier",
    ],
    strings: &["string_content"],
    decorators: &["attribute_item"],
    keywords: &[
        ("fn", Kind::Function),
        ("struct", Kind::Struct),
        ("enum", Kind::Enum),
        ("trait", Kind::Trait),
    ],
    prepare: super::as_it_is,
    rules,
};

const ITEM_KEYWORDS: [&str; 9] = [
    "fn", "struct", "enum", "trait", "impl", "type", "const", "static", "mod",
];
/// How deep in a macro call's braces items are looked for. `cfg_if!` puts them one level down.
const MAX_WRAPPING_BRACES: u8 = 2;
/// The ends of the names of macros whose strings capture variables, as in `println!("{total}")`.
const FORMATTING_MACROS: [&str; 17] = [
    "anyhow!",
    "assert!",
    "bail!",
    "debug!",
    "ensure!",
    "error!",
    "format!",
    "format_args!",
    "info!",
    "panic!",
    "print!",
    "println!",
    "trace!",
    "unreachable!",
    "warn!",
    "write!",
    "writeln!",
];

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match place.kind {
        "struct_item" => Kind::Struct,
        "union_item" => Kind::Union,
        "enum_item" => Kind::Enum,
        "enum_variant" => Kind::Variant,
        "field_declaration" => Kind::Field,
        "trait_item" => Kind::Trait,
        "type_item" => Kind::Type,
        "const_item" if walk.bytes(place.field("name")?) != b"_" => Kind::Constant,
        "static_item" => Kind::Variable,
        "macro_definition" => Kind::Macro,
        "function_item" => Kind::Function,
        "function_signature_item" => {
            return Definition::named(Kind::Function, place.node).map(Definition::needing_body);
        }
        "associated_type" => {
            return Definition::named(Kind::Type, place.node).map(Definition::needing_body);
        }
        "mod_item" => {
            return Definition::named(Kind::Module, place.node).map(Definition::needing_body);
        }
        "impl_item" => {
            return Some(Definition::new(
                Kind::Impl,
                type_name(place.field("type")?),
                place.node,
            ));
        }
        "token_tree" => {
            if !walk.is_local() && place.inside(&["macro_invocation"]).is_some() {
                find_items(walk, place.node, MAX_WRAPPING_BRACES);
            }
            // In a macro's arguments the grammar takes these for keywords, even in `Config::default()`.
            for token in place.node.children(&mut place.node.walk()) {
                if matches!(token.kind(), "default" | "union" | "gen") {
                    walk.add_use(token.byte_range());
                }
            }
            if is_formatting_call(walk.before(place.node)) {
                named_children(place.node)
                    .into_iter()
                    .for_each(|argument| add_captures(walk, argument));
            }
            return None;
        }
        _ => return None,
    };
    // `$name` stands for whatever a macro is given.
    Definition::named(kind, place.node).filter(|_| {
        place
            .field("name")
            .is_some_and(|name| name.kind() != "metavariable")
    })
}

/// A macro that is called outside any function, such as `thread_local!`, often wraps plain items.
fn find_items(walk: &mut Walk, tree: Node, levels_left: u8) {
    let tokens = Vec::from_iter(tree.children(&mut tree.walk()));
    let has_items = tokens
        .iter()
        .any(|token| ITEM_KEYWORDS.contains(&token.kind()) || token.kind() == "!");
    if has_items && tree.byte_range().len() > 2 {
        walk.parse_later(tree.start_byte() + 1..tree.end_byte() - 1);
    }
    for inner in tokens
        .into_iter()
        .filter(|token| token.kind() == "token_tree" && walk.bytes(*token).starts_with(b"{"))
        .collect::<Vec<_>>()
    {
        // `bitflags!` has constants without a type, which the grammar does not take.
        for flag in Vec::from_iter(inner.children(&mut inner.walk())).windows(3) {
            if flag[0].kind() == "const" && flag[2].kind() == "=" {
                walk.define(Definition {
                    is_container: false,
                    ..Definition::new(Kind::Constant, flag[1], flag[1])
                });
            }
        }
        if !has_items && levels_left > 0 {
            find_items(walk, inner, levels_left - 1);
        }
    }
}

fn is_formatting_call(before_arguments: &[u8]) -> bool {
    before_arguments.ends_with(b"!")
        && FORMATTING_MACROS
            .iter()
            .any(|name| before_arguments.ends_with(name.as_bytes()))
}

/// Adds the `name` of each `{name}` and `{name:…}` in a string.
fn add_captures(walk: &mut Walk, argument: Node) {
    let text = if argument.kind().ends_with("string_literal") {
        walk.bytes(argument)
    } else {
        return;
    };
    let mut at = 0;
    while let Some(brace) = memchr::memchr(b'{', &text[at..]) {
        at += brace + 1;
        let inside = &text[at..];
        if inside.starts_with(b"{") {
            at += 1;
        } else if !text[..at].ends_with(b"\\u{")
            && inside
                .first()
                .is_some_and(|first| !first.is_ascii_punctuation() || *first == b'_')
            && let Some(name) = words(inside).next().filter(|name| inside.starts_with(name))
            && matches!(inside.get(name.len()), Some(b'}' | b':'))
        {
            walk.add_use(argument.start_byte() + at..argument.start_byte() + at + name.len());
        }
    }
}

/// The `Name` in `&'a path::Name<T>` and in `dyn Name`.
fn type_name(mut node: Node) -> Node {
    while let Some(inner) = ["type", "name", "trait"]
        .into_iter()
        .find_map(|field| node.child_by_field_name(field))
    {
        node = inner;
    }
    node
}
