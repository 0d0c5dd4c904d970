//! Ruby.

use std::borrow::Cow;
use std::ops::Range;

use tree_sitter::Node;

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::parse::words;
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_ruby::LANGUAGE.into(),
    names: &[
        "identifier",
        "constant",
        "instance_variable",
        "class_variable",
        "global_variable",
    ],
    strings: &[
        "string_content",
        "heredoc_content",
        "hash_key_symbol",
        "uninterpreted",
    ],
    decorators: &[],
    keywords: &[
        ("def", Kind::Method),
        ("class", Kind::Class),
        ("module", Kind::Module),
    ],
    prepare,
    rules,
};

/// The scanner keeps the names of a line's heredocs in a buffer of fixed size, and their lengths in a byte.
const MAX_HEREDOC_NAME_BYTES: usize = 200;

fn prepare(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let name_bytes = |after: &[u8]| match after
        .strip_prefix(b"~")
        .or(after.strip_prefix(b"-"))
        .unwrap_or(after)
    {
        [quote @ (b'"' | b'\'' | b'`'), rest @ ..] => {
            4 + memchr::memchr(*quote, rest).unwrap_or(rest.len())
        }
        bare => words(bare)
            .next()
            .filter(|name| bare.starts_with(name))
            .map_or(0, |name| 4 + name.len()),
    };
    let is_safe = |line: &[u8]| {
        let mut names =
            memchr::memmem::find_iter(line, b"<<").map(|at| name_bytes(&line[at + 2..]));
        names
            .try_fold(MAX_HEREDOC_NAME_BYTES, usize::checked_sub)
            .is_some()
    };
    text.split(|&byte| byte == b'\n')
        .all(is_safe)
        .then_some(text.into())
}

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    match place.kind {
        "method" | "singleton_method" => {
            let is_in_module = walk
                .container()
                .is_some_and(|outer| outer.kind == Kind::Module);
            let kind = if is_in_module || place.kind == "singleton_method" {
                Kind::Method
            } else {
                Kind::Function
            };
            let name = place.field("name")?;
            // Comments may lie before the body's node, so the signature ends at whatever follows the head.
            let body = place.field("parameters").unwrap_or(name).next_sibling();
            Some(Definition {
                body,
                ..Definition::new(kind, name, place.node)
            })
        }
        "class" => constant(walk, Kind::Class, place.field("name")?, place.node),
        "module" => constant(walk, Kind::Module, place.field("name")?, place.node),
        "assignment" | "operator_assignment" => {
            let left = place.field("left")?;
            for name in if left.kind() == "left_assignment_list" {
                named_children(left)
            } else {
                vec![left]
            } {
                constant(walk, Kind::Constant, name, place.node)
                    .into_iter()
                    .for_each(|constant| walk.define(constant));
            }
            None
        }
        "alias" => Some(Definition {
            name: bare(place.field("name")?),
            ..Definition::named(Kind::Method, place.node)?
        }),
        "call" => {
            let (kind, count) = match walk.bytes(place.field("method")?) {
                b"attr_reader" | b"attr_writer" | b"attr_accessor" => (Kind::Property, usize::MAX),
                b"alias_method" | b"define_method" => (Kind::Method, 1),
                _ => return None,
            };
            let arguments = named_children(place.field("arguments")?)
                .into_iter()
                .take(count);
            for name in arguments.filter(|argument| argument.kind() == "simple_symbol") {
                let body = place.field("block");
                walk.define(Definition {
                    name: bare(name),
                    body,
                    ..Definition::new(kind, name, place.node)
                });
            }
            None
        }
        // Callbacks and delegations name a method in this way.
        "simple_symbol" => {
            walk.add_use(bare(place.node));
            None
        }
        _ => None,
    }
}

/// The definition of `Name` or `Outer::Name`.
fn constant<'tree>(
    walk: &Walk,
    kind: Kind,
    name: Node,
    whole: Node<'tree>,
) -> Option<Definition<'tree>> {
    let outer = name
        .child_by_field_name("scope")
        .map(|outer| walk.string(outer));
    let owners = outer
        .iter()
        .flat_map(|outer| outer.split("::"))
        .filter(|part| !part.is_empty())
        .map(String::from);
    let last = Some(name.child_by_field_name("name").unwrap_or(name))
        .filter(|last| last.kind() == "constant")?;
    Some(Definition {
        owners: owners.collect(),
        body: None,
        ..Definition::new(kind, last, whole)
    })
}

/// A name without the colon that makes it a symbol.
fn bare(name: Node) -> Range<usize> {
    name.start_byte() + usize::from(name.kind() == "simple_symbol")..name.end_byte()
}
