//! The rules for functions, aliases and Bats tests.

use language_kit::{Definition, Grammar, SymbolKind, TreeWalker, VisitedNode};

use crate::lexer::ends_command_list;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_bash::LANGUAGE.into(),
    // The lexer finds the uses and the strings.
    name_kinds: &[],
    string_kinds: &[],
    decorator_kinds: &[],
    // The kit would cut a name such as `git-prompt` at the `-`.
    definition_keywords: &[],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "function_definition" => function_or_test(walker, visited),
        "command" if walker.node_bytes(visited.field("name")?) == b"alias" => {
            define_aliases(walker, visited);
            None
        }
        // The grammar parses an unmatched `fi` or `}` as a command, with no error. The missing opener may be
        // anywhere before it, so all of that text is marked as near an error. The new range covers
        // every earlier one, and replaces them.
        "command_name" if ends_command_list(walker.node_bytes(visited.node)) => {
            let near_errors = &mut walker.facts.regions.near_errors;
            near_errors.clear();
            near_errors.push(0..visited.node.end_byte());
            None
        }
        _ => None,
    }
}

/// Returns the definition of a function. The name of `@test "description" {…}` is its description.
fn function_or_test<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let mut definition = Definition::from_node(SymbolKind::Function, visited.node)?;
    let before_body = walker.text_before(definition.body?).trim_ascii_end();
    let head = before_body.get(visited.node.start_byte()..)?;
    if let Some(after_keyword) = head.strip_prefix(b"@test") {
        let description = after_keyword.trim_ascii_start();
        let end = before_body.len();
        let start = end - description.len();
        definition.name = match description {
            [b'"', .., b'"'] | [b'\'', .., b'\''] => start + 1..end - 1,
            _ => start..end,
        };
    }
    Some(definition)
}

/// Defines a macro for each `name=…` after `alias`.
fn define_aliases(walker: &mut TreeWalker, command: VisitedNode) {
    for argument in command.fields("argument") {
        let text = walker.node_bytes(argument);
        let Some(length) = text.iter().position(|&byte| byte == b'=') else {
            continue;
        };
        let is_computed = text[..length].iter().any(|byte| b"$`\"'".contains(byte));
        if !is_computed {
            walker.define(Definition {
                name: argument.start_byte()..argument.start_byte() + length,
                is_container: false,
                ..Definition::new(SymbolKind::Macro, argument, command.node)
            });
        }
    }
}
