//! Finds the aliases that imports and exports make.

use std::ops::Range;

use language_kit::{Alias, Node, TreeWalker, VisitedNode, named_children};

use crate::names::without_backticks;

/// Records each renaming in a statement such as `import a.{B => C}, d.E as F`.
pub fn record_aliases(walker: &mut TreeWalker, statement: VisitedNode) {
    let is_exported = statement.kind == "export_declaration";
    let mut module: Option<Range<usize>> = None;
    for child in statement.node.children(&mut statement.node.walk()) {
        match child.kind() {
            "," => module = None,
            "identifier" | "operator_identifier" => {
                let start = module.map_or(child.start_byte(), |path| path.start);
                module = Some(start..child.end_byte());
            }
            "as_renamed_identifier" => record_alias(walker, child, module.clone(), is_exported),
            "namespace_selectors" => {
                for selector in named_children(child) {
                    record_alias(walker, selector, module.clone(), is_exported);
                }
            }
            _ => {}
        }
    }
}

/// Does nothing if the selector renames nothing.
fn record_alias(
    walker: &mut TreeWalker,
    selector: Node,
    module: Option<Range<usize>>,
    is_exported: bool,
) {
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
    let alias = Alias {
        name: without_backticks(walker, name),
        original: without_backticks(walker, original),
        module,
        is_exported,
    };
    walker.facts.aliases.push(alias);
}
