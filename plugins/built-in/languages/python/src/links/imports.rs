//! Links `import …` and `from … import …`.

use language_kit::{Import, Node, Role, TreeWalker, Value, VisitedNode, named_children};

use super::{set_receiver, set_role};

/// Links `import a.b`, which gives the name `a`, and `import a.b as c`.
pub fn link_import(walker: &mut TreeWalker, statement: VisitedNode) {
    for imported in statement.fields("name") {
        let path = original_name(imported);
        link_module_path(walker, path);
        let Some(local) = local_name(imported) else {
            continue;
        };
        let module = if imported.kind() == "aliased_import" {
            module_name(walker, path)
        } else {
            walker.node_as_name(local)
        };
        add_import(walker, statement, Some(local), Value::Module(module));
    }
}

pub fn link_import_from(walker: &mut TreeWalker, statement: VisitedNode) {
    // The grammar has no node for the module of `from __future__ import …`.
    let mut module = Value::External;
    if let Some(path) = statement.field("module_name") {
        link_module_path(walker, path);
        module = Value::Module(module_name(walker, path));
    }

    if statement.child_of_kind("wildcard_import").is_some() {
        add_import(walker, statement, None, module.clone());
    }
    for imported in statement.fields("name") {
        let original = original_name(imported);
        set_role(walker, original, Role::Import);
        set_receiver(walker, original, module.clone());
        if let Some(local) = local_name(imported) {
            let target = Value::Of(original.start_byte());
            add_import(walker, statement, Some(local), target);
        }
    }
}

/// Returns the `a.b` of `a.b` or `a.b as c`.
fn original_name(imported: Node) -> Node {
    imported.child_by_field_name("name").unwrap_or(imported)
}

/// Returns the `a` of `a.b`, or the `c` of `a.b as c`.
pub fn local_name(imported: Node) -> Option<Node> {
    let alias = imported.child_by_field_name("alias");
    alias.or_else(|| imported.named_child(0))
}

fn module_name(walker: &TreeWalker, path: Node) -> String {
    let mut name = walker.node_as_name(path);
    name.retain(|character| !character.is_whitespace() && character != '\\');
    name
}

/// Marks each part of a module's path as a file or a folder, which no symbol defines.
fn link_module_path(walker: &mut TreeWalker, path: Node) {
    let mut pending = vec![path];
    while let Some(node) = pending.pop() {
        if node.kind() == "identifier" {
            set_role(walker, node, Role::Import);
            set_receiver(walker, node, Value::External);
        }
        pending.extend(named_children(node));
    }
}

fn add_import(walker: &mut TreeWalker, statement: VisitedNode, name: Option<Node>, target: Value) {
    let owner_kinds = ["class_definition", "function_definition", "module"];
    let Some(owner) = statement.ancestor_of_kind(&owner_kinds) else {
        return;
    };
    let scope = match owner.child_by_field_name("body") {
        Some(body) => body.byte_range(),
        None => 0..owner.end_byte(),
    };
    let mut local = None;
    if let Some(name) = name {
        set_role(walker, name, Role::Import);
        local = Some((name.byte_range(), walker.node_as_name(name)));
    }
    walker.facts.links.imports.push(Import {
        local,
        target,
        scope,
        is_exported: owner.kind() == "module",
    });
}
