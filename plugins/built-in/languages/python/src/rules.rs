//! The rules for Python.

use std::borrow::Cow;
use std::collections::HashSet;

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

use crate::{annotations, links};

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_python::LANGUAGE.into(),
    name_kinds: &["identifier"],
    string_kinds: &["string_content"],
    decorator_kinds: &["decorator"],
    definition_keywords: &[("def", SymbolKind::Function), ("class", SymbolKind::Class)],
    prepare_text,
    rules,
};

/// A file with more distinct widths of indentation is not parsed. Each level of nesting has its own
/// width, and the grammar's scanner (its tokenizer) overruns a buffer from about 380 levels.
const MAX_INDENTATION_WIDTHS: usize = 300;
/// Comment lines after this many in a row are overwritten with spaces, since at each comment the
/// scanner reads all the comment lines that follow.
const MAX_CONSECUTIVE_COMMENTS: usize = 20;

/// Overwrites the end of each long run of comments with spaces. Returns `None` if the text may be
/// indented too deeply.
fn prepare_text(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let mut prepared = text.to_vec();
    let mut indentation_widths = HashSet::new();
    let mut consecutive_comments = 0;
    for line in prepared.split_mut(|&byte| byte == b'\n') {
        let content = line.trim_ascii_start();
        indentation_widths.insert(line.len() - content.len());

        if content.starts_with(b"#") {
            consecutive_comments += 1;
            // Keep a line with a triple quote: it may end a string, and only look like a comment.
            if consecutive_comments > MAX_CONSECUTIVE_COMMENTS && !has_triple_quote(content) {
                line.fill(b' ');
            }
        } else if !content.is_empty() {
            consecutive_comments = 0;
        }
    }

    if indentation_widths.len() > MAX_INDENTATION_WIDTHS {
        return None;
    }
    Some(Cow::Owned(prepared))
}

fn has_triple_quote(line: &[u8]) -> bool {
    line.windows(3)
        .any(|bytes| bytes == b"\"\"\"" || bytes == b"'''")
}

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    links::add_links(walker, visited);
    annotations::add_uses_in_quoted_types(walker, visited);
    match visited.kind {
        "class_definition" => {
            let definition = class_or_function(visited, SymbolKind::Class)?;
            define_with_docstring(walker, definition);
            None
        }
        "function_definition" => {
            let mut definition = class_or_function(visited, SymbolKind::Function)?;
            // An `@overload` gives only a signature. Another definition has the real body.
            definition.is_declaration = is_overload(walker, visited.node);
            define_with_docstring(walker, definition);
            None
        }
        "type_alias_statement" => {
            // The name is one level deeper in `type Pair[T] = …` than in `type Pair = …`.
            let alias = visited.field("left")?.named_child(0)?;
            let name = alias.named_child(0).unwrap_or(alias);
            Some(Definition::new(SymbolKind::Type, name, visited.node))
        }
        "assignment" => handle_assignment(walker, visited),
        _ => None,
    }
}

fn class_or_function<'tree>(
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let mut definition = Definition::from_node(kind, visited.node)?;
    // The signature ends where `body` starts. With the real body, it would include any comments
    // after the colon.
    definition.body = visited.child_of_kind(":");
    Some(definition)
}

fn define_with_docstring(walker: &mut TreeWalker, definition: Definition) {
    let docstring = docstring(definition.whole);
    let position = walker.facts.symbols.len();
    walker.define(definition);
    if let Some(docstring) = docstring
        && let Some(symbol) = walker.facts.symbols.get_mut(position)
    {
        symbol.doc = Some(docstring.byte_range());
    }
}

/// Returns the string that is the first statement of a class or a function.
fn docstring(definition: Node) -> Option<Node> {
    let statement = definition.child_by_field_name("body")?.named_child(0)?;
    if statement.kind() != "expression_statement" || statement.child_count() != 1 {
        return None;
    }
    statement.child(0).filter(|child| child.kind() == "string")
}

/// Returns whether the function has the decorator `@overload` or `@typing.overload`.
fn is_overload(walker: &TreeWalker, function: Node) -> bool {
    walker
        .decorators_before(function)
        .split(u8::is_ascii_whitespace)
        .any(|word| word == b"@overload" || word.ends_with(b".overload"))
}

/// Returns the function that `name = lambda …` defines. For any other assignment, returns `None`
/// after defining its symbols: a field for `self.name = …` in `__init__`, or variables outside any
/// function.
fn handle_assignment<'tree>(
    walker: &mut TreeWalker,
    assignment: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let target = assignment.field("left")?;
    if target.kind() == "identifier"
        && let Some(value) = assignment.field("right")
        && value.kind() == "lambda"
    {
        return Some(Definition::new(
            SymbolKind::Function,
            target,
            assignment.node,
        ));
    }

    if let Some(object) = target.child_by_field_name("object")
        && walker.node_bytes(object) == b"self"
    {
        define_field_if_in_constructor(walker, target, assignment.node);
    } else if !walker.is_in_local_scope() {
        define_variables(walker, target, assignment.node);
    }
    None
}

/// Defines the field `name` for the target `self.name`, if the assignment is in `__init__`.
fn define_field_if_in_constructor(walker: &mut TreeWalker, target: Node, assignment: Node) {
    let is_in_constructor = walker
        .container()
        .is_some_and(|container| container.name == "__init__");
    if is_in_constructor && let Some(name) = target.child_by_field_name("attribute") {
        walker.define_member(Definition::new(SymbolKind::Field, name, assignment));
    }
}

/// Defines each name in the target of an assignment, such as `a` or `a, b`.
fn define_variables(walker: &mut TreeWalker, target: Node, assignment: Node) {
    let names = if matches!(target.kind(), "pattern_list" | "tuple_pattern") {
        named_children(target)
    } else {
        vec![target]
    };

    for name in names {
        if name.kind() != "identifier" {
            continue;
        }
        // By convention, a name in capitals is a constant.
        let is_in_capitals = !walker.node_bytes(name).iter().any(u8::is_ascii_lowercase);
        let kind = if is_in_capitals {
            SymbolKind::Constant
        } else if walker.has_container_of_kind(SymbolKind::Class) {
            SymbolKind::Field
        } else {
            SymbolKind::Variable
        };
        walker.define(Definition {
            // In `a = b = 0`, `b` is a sibling of `a`, so `a` must not contain it.
            is_container: false,
            ..Definition::new(kind, name, assignment)
        });
    }
}
