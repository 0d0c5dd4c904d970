//! Recognises `require`. A name that it gives a value to is an import, and no symbol.

use language_kit::{Alias, Node, TreeWalker};

use crate::rules::{last_name, string_content};

/// Returns whether the value is `require "module"` or `require("module").name`.
pub fn is_import(walker: &TreeWalker, value: Node) -> bool {
    let call = value.child_by_field_name("table").unwrap_or(value);
    call.kind() == "function_call"
        && call
            .child_by_field_name("name")
            .is_some_and(|name| walker.node_bytes(name) == b"require")
}

/// Adds the alias that `name = require("module").original` makes.
pub fn add_alias(walker: &mut TreeWalker, name: Node, import: Node) {
    if let Some(call) = import.child_by_field_name("table")
        && let Some(original) = last_name(import)
        && walker.node_bytes(name) != walker.node_bytes(original)
        && let Some(arguments) = call.child_by_field_name("arguments")
        && let Some(module) = arguments.named_child(0).and_then(string_content)
    {
        walker.facts.aliases.push(Alias {
            name: name.byte_range(),
            original: original.byte_range(),
            module: Some(module.byte_range()),
            is_exported: false,
        });
    }
}
