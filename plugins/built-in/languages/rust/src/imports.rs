//! Records the names that `use` and `extern crate` bring into scope.

use std::ops::Range;

use language_kit::{
    Import, Links, Node, Role, SymbolKind, TreeWalker, Value, VisitedNode, named_children,
};

use crate::values::{last_name, value_of_path};

/// The scope of a top-level import until `limit_scopes_to_file` has run. The tree of a macro's
/// arguments does not tell where the file ends.
const WHOLE_FILE: Range<usize> = 0..usize::MAX;

pub fn limit_scopes_to_file(links: &mut Links, file_length: usize) {
    for import in &mut links.imports {
        import.scope.end = import.scope.end.min(file_length);
    }
}

pub fn add_use_declaration(walker: &mut TreeWalker, declaration: VisitedNode) -> Option<()> {
    // Each part of the declaration, with the path before the `{` of the list that it is in.
    let mut pending = vec![(declaration.field("argument")?, None)];
    while let Some((node, prefix)) = pending.pop() {
        match node.kind() {
            "use_list" => {
                for part in named_children(node).into_iter().rev() {
                    pending.push((part, prefix));
                }
            }
            "scoped_use_list" => {
                let path = node.child_by_field_name("path");
                if let Some(path) = path {
                    link_segments(walker, path, prefix);
                }
                pending.push((node.child_by_field_name("list")?, path.or(prefix)));
            }
            "use_wildcard" => {
                let path = node.named_child(0);
                if let Some(path) = path {
                    link_segments(walker, path, prefix);
                }
                let target = value_of_path(walker, path.or(prefix)?);
                add_import(walker, declaration, None, target);
            }
            _ => {
                import_path(walker, declaration, node, prefix);
            }
        }
    }
    Some(())
}

/// Imports `path` or `path as alias`.
fn import_path(
    walker: &mut TreeWalker,
    declaration: VisitedNode,
    clause: Node,
    prefix: Option<Node>,
) -> Option<()> {
    let alias = clause.child_by_field_name("alias");
    let mut path = clause;
    if alias.is_some() {
        path = clause.child_by_field_name("path")?;
    }
    link_segments(walker, path, prefix);

    let target = match (path.kind(), prefix) {
        ("self", Some(prefix)) => {
            path = prefix;
            value_of_path(walker, prefix)
        }
        // `use shop;` names a crate, unless it exports a macro of this file.
        ("identifier", None) if alias.is_none() && !follows_macro(walker, path) => {
            Value::Module(walker.node_as_name(path))
        }
        _ => value_of_path(walker, path),
    };
    let local = alias.or(last_name(path))?;
    add_import(walker, declaration, Some(local), target);
    Some(())
}

/// Returns whether the latest symbol is a macro with this name.
fn follows_macro(walker: &TreeWalker, name: Node) -> bool {
    walker.facts.symbols.last().is_some_and(|symbol| {
        symbol.kind == SymbolKind::Macro && symbol.name.as_bytes() == walker.node_bytes(name)
    })
}

/// Gives each segment of `path` the role `Import`, and the first one `prefix` as its receiver.
fn link_segments(walker: &mut TreeWalker, path: Node, prefix: Option<Node>) {
    let mut first = path;
    loop {
        if let Some(name) = last_name(first) {
            walker
                .facts
                .links
                .roles
                .push((name.start_byte(), Role::Import));
        }
        match first.child_by_field_name("path") {
            Some(earlier) => first = earlier,
            None => break,
        }
    }
    if let Some(prefix) = prefix {
        let receiver = value_of_path(walker, prefix);
        walker
            .facts
            .links
            .receivers
            .push((first.start_byte(), receiver));
    }
}

pub fn add_extern_crate(walker: &mut TreeWalker, declaration: VisitedNode) -> Option<()> {
    let name = declaration.field("name")?;
    let module = match walker.node_bytes(name) {
        b"self" => "crate".into(),
        _ => walker.node_as_name(name),
    };
    let local = declaration.field("alias").unwrap_or(name);
    add_import(walker, declaration, Some(local), Value::Module(module));
    Some(())
}

fn add_import(
    walker: &mut TreeWalker,
    declaration: VisitedNode,
    local: Option<Node>,
    target: Value,
) {
    if local.is_some_and(|name| matches!(walker.node_bytes(name), b"_" | b"")) {
        return;
    }
    let block = declaration.parent_of_kind(&["block"]);
    let scope = match (block, walker.container()) {
        (Some(block), _) => block.node.byte_range(),
        (None, Some(module)) => module.name_range.start..module.whole.end,
        (None, None) => WHOLE_FILE,
    };
    let local = local.map(|name| (name.byte_range(), walker.node_as_name(name)));
    walker.facts.links.imports.push(Import {
        local,
        target,
        scope,
        // Child modules can import even what a private `use` names.
        is_exported: block.is_none(),
    });
}
