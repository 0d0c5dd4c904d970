//! Python.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_python::LANGUAGE.into(),
    names: &["identifier"],
    strings: &["string_content"],
    decorators: &["decorator"],
    keywords: &[("def", Kind::Function), ("class", Kind::Class)],
    prepare,
    rules,
};

/// The scanner overruns a buffer from about 380 levels of indentation.
const MAX_INDENTATIONS: usize = 300;
/// At each comment the scanner reads all the comment lines that follow, so long runs of them are blanked.
const MAX_COMMENT_RUN: usize = 20;

fn prepare(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let (mut prepared, mut indentations, mut run) = (text.to_vec(), HashSet::new(), 0);
    for line in prepared.split_mut(|&byte| byte == b'\n') {
        let code = line.trim_ascii_start();
        indentations.insert(line.len() - code.len());
        match code.first() {
            None => {}
            Some(b'#') => {
                run += 1;
                // What looks like a comment may be the line that ends a string.
                if run > MAX_COMMENT_RUN
                    && !code
                        .windows(3)
                        .any(|three| three == b"\"\"\"" || three == b"'''")
                {
                    line.fill(b' ');
                }
            }
            Some(_) => run = 0,
        }
    }
    (indentations.len() <= MAX_INDENTATIONS).then_some(prepared.into())
}

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    match place.kind {
        "class_definition" => Some(Definition {
            body: colon(place),
            ..Definition::named(Kind::Class, place.node)?
        }),
        "function_definition" => {
            let mut decorators = walk
                .decorators_of(place.node)
                .split(u8::is_ascii_whitespace);
            let is_declaration =
                decorators.any(|word| word == b"@overload" || word.ends_with(b".overload"));
            Some(Definition {
                is_declaration,
                body: colon(place),
                ..Definition::named(Kind::Function, place.node)?
            })
        }
        "type_alias_statement" => {
            let name = place.field("left")?.named_child(0)?;
            Some(Definition::new(
                Kind::Type,
                name.named_child(0).unwrap_or(name),
                place.node,
            ))
        }
        "assignment" => {
            let left = place.field("left")?;
            if left.kind() == "identifier"
                && place
                    .field("right")
                    .is_some_and(|value| value.kind() == "lambda")
            {
                return Some(Definition::new(Kind::Function, left, place.node));
            }
            if left
                .child_by_field_name("object")
                .is_some_and(|object| walk.bytes(object) == b"self")
            {
                let is_in_constructor = walk
                    .container()
                    .is_some_and(|outer| outer.name == "__init__");
                let name = left
                    .child_by_field_name("attribute")
                    .filter(|_| is_in_constructor)?;
                walk.define_member(Definition::new(Kind::Field, name, place.node));
            }
            let is_list = matches!(left.kind(), "pattern_list" | "tuple_pattern");
            let names = if is_list {
                named_children(left)
            } else {
                vec![left]
            };
            for name in names.into_iter().filter(|name| name.kind() == "identifier") {
                let kind = match walk.container() {
                    _ if walk.is_local() => break,
                    _ if !walk.bytes(name).iter().any(u8::is_ascii_lowercase) => Kind::Constant,
                    Some(outer) if outer.kind == Kind::Class => Kind::Field,
                    _ => Kind::Variable,
                };
                walk.define(Definition {
                    is_container: false,
                    ..Definition::new(kind, name, place.node)
                });
            }
            None
        }
        _ => None,
    }
}

/// The colon that opens a body. Comments may lie between it and the body's node.
fn colon<'tree>(place: Place<'_, 'tree>) -> Option<tree_sitter::Node<'tree>> {
    place
        .node
        .children(&mut place.node.walk())
        .find(|child| child.kind() == ":")
}
