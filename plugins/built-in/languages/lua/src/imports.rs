//! Recognises `require`. A name that it gives a value to is an import, and no symbol.

use std::ops::Range;

use language_kit::{Import, Node, TreeWalker, Value};

use crate::rules::last_name;

/// Returns whether the value is `require "module"` or `require("module").name`.
pub fn is_import(walker: &TreeWalker, value: Node) -> bool {
    let call = value.child_by_field_name("table").unwrap_or(value);
    call.kind() == "function_call"
        && call
            .child_by_field_name("name")
            .is_some_and(|name| walker.node_bytes(name) == b"require")
}

/// Adds the import that `name = require("module").original` makes, if the two names differ.
pub fn add_renaming_import(walker: &mut TreeWalker, name: Node, import: Node, scope: Range<usize>) {
    if import.child_by_field_name("table").is_some()
        && let Some(original) = last_name(import)
        && walker.node_bytes(name) != walker.node_bytes(original)
    {
        let local = (name.byte_range(), walker.node_as_name(name));
        walker.facts.links.imports.push(Import {
            local: Some(local),
            target: Value::Of(original.start_byte()),
            scope,
            is_exported: false,
        });
    }
}
