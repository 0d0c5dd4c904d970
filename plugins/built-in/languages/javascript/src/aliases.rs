//! Finds the second names that imports and exports give.

use language_kit::{Alias, TreeWalker, VisitedNode};

use crate::rules::without_quotes;

/// Returns the alias for the `a as b` in the braces of an import or an export.
pub fn from_specifier(walker: &TreeWalker, specifier: VisitedNode) -> Option<Alias> {
    let name = without_quotes(specifier.field("alias")?);
    let original = without_quotes(specifier.field("name")?);
    if walker.node_bytes(name) == walker.node_bytes(original) {
        return None;
    }

    let statement = specifier
        .parent_of_kind(&["named_imports", "export_clause"])?
        .widen_to_parent(&["import_clause"])
        .parent_of_kind(&["import_statement", "export_statement"])?;
    let module = statement.field("source").map(without_quotes);
    Some(Alias {
        name: name.byte_range(),
        original: original.byte_range(),
        module: module.map(|module| module.byte_range()),
        is_exported: statement.kind == "export_statement",
    })
}
