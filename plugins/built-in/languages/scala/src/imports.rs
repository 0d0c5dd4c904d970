//! Finds the aliases that imports and exports make.

use std::ops::Range;

use language_kit::{Import, Node, TreeWalker, Value, VisitedNode, named_children};

use crate::names::without_backticks;

/// Records each renaming in a statement such as `import a.{B => C}, d.E as F`.
pub fn record_aliases(walker: &mut TreeWalker, statement: VisitedNode) {
    let is_exported = statement.kind == "export_declaration";
    let Some(block) = statement.parent() else {
        return;
    };
    // An export adds a member, which all of its block can use.
    let mut scope = block.byte_range();
    if !is_exported {
        scope.start = statement.node.start_byte();
    }
    for child in named_children(statement.node) {
        match child.kind() {
            "as_renamed_identifier" => record_alias(walker, child, scope.clone(), is_exported),
            "namespace_selectors" => {
                for selector in named_children(child) {
                    record_alias(walker, selector, scope.clone(), is_exported);
                }
            }
            _ => {}
        }
    }
}

/// Does nothing if the selector renames nothing.
fn record_alias(walker: &mut TreeWalker, selector: Node, scope: Range<usize>, is_exported: bool) {
    let Some(original) = selector.child_by_field_name("name") else {
        return;
    };
    let Some(name) = selector.child_by_field_name("alias") else {
        return;
    };
    // `B => _` hides `B`.
    if name.kind() == "wildcard" || walker.node_bytes(name) == walker.node_bytes(original) {
        return;
    }
    let new_name = walker.node_as_name(name).replace('`', "");
    let import = Import {
        local: Some((without_backticks(walker, name), new_name)),
        target: Value::Of(without_backticks(walker, original).start),
        scope,
        is_exported,
    };
    walker.facts.links.imports.push(import);
}
