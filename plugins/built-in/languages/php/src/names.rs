//! Links namespaces, qualified names and `use` imports.

use language_kit::{Import, Links, Node, Role, TreeWalker, Value, VisitedNode, named_children};

use crate::links::link_name;
use crate::values::last_name;
use crate::variables::is_variable;

/// How many imports are searched for the first part of a qualified name.
const MAX_COMPARED_IMPORTS: usize = 500;
/// Nothing is linked in a longer namespace, whose name would be copied for each of its parts.
const MAX_NAMESPACE_BYTES: usize = 500;

/// Makes the file's namespace its package. In a file with several, bare names match by name.
pub fn set_package(links: &mut Links, root: Node, text: &[u8]) {
    let mut namespaces = named_children(root);
    namespaces.retain(|statement| statement.kind() == "namespace_definition");
    if let [namespace] = namespaces[..]
        && let Some(name) = namespace.child_by_field_name("name")
    {
        links.package = Some(String::from_utf8_lossy(&text[name.byte_range()]).replace('\\', "."));
    }
    if namespaces.len() > 1 {
        for (offset, receiver) in &mut links.receivers {
            if *receiver == Value::Nothing && !is_variable(text, *offset) {
                *receiver = Value::Unknown;
            }
        }
    }
}

/// Links the parts of `\A\B`, `A\B` or `namespace\B`.
pub fn link_qualified_name(walker: &mut TreeWalker, name: VisitedNode) -> Option<()> {
    let parts = parts_of(name.node);
    let first = *parts.first()?;
    if walker.node_bytes(name.node).starts_with(b"\\") {
        link_parts(walker, String::new(), &parts, Role::Type);
    } else if name.kind == "qualified_name" && may_be_imported(walker, first) {
        link_name(walker, first, Role::Type, Value::Nothing);
        for pair in parts.windows(2) {
            link_name(walker, pair[1], Role::Type, Value::Of(pair[0].start_byte()));
        }
    } else {
        let namespace = current_namespace(walker, name)?;
        link_parts(walker, namespace, &parts, Role::Type);
    }
    Some(())
}

/// Links the parts of the name in `namespace A\B;`.
pub fn link_namespace_name(walker: &mut TreeWalker, name: Node) {
    link_parts(walker, String::new(), &parts_of(name), Role::Type);
}

/// Records one name of a `use` statement.
pub fn add_import(walker: &mut TreeWalker, clause: VisitedNode) -> Option<()> {
    let path = clause.node.named_child(0)?;
    let mut parts = Vec::new();
    // In `use A\{B, C}`, the first parts come before the group.
    if let Some(group) = clause.parent_of_kind(&["namespace_use_group"]) {
        let prefix = group.parent()?.named_child(0)?;
        if prefix.byte_range().len() <= MAX_NAMESPACE_BYTES {
            parts = parts_of(prefix);
        }
    }
    parts.extend(parts_of(path));
    link_parts(walker, String::new(), &parts, Role::Import);

    let original = last_name(path)?;
    let local = clause.field("alias").unwrap_or(original);
    let holder = clause.ancestor_of_kind(&["namespace_definition", "program"])?;
    let name = walker.node_as_name(local);
    walker.facts.links.imports.push(Import {
        local: Some((local.byte_range(), name)),
        target: Value::Of(original.start_byte()),
        scope: holder.byte_range(),
        is_exported: false,
    });
    Some(())
}

/// Returns the names between the backslashes.
fn parts_of(name: Node) -> Vec<Node> {
    if name.kind() == "name" {
        return vec![name];
    }
    let mut parts = Vec::new();
    for child in named_children(name) {
        match child.kind() {
            "namespace_name" => parts.extend(named_children(child)),
            "name" => parts.push(child),
            _ => {}
        }
    }
    parts
}

/// Gives each part the namespace that `namespace` and the earlier parts spell as its receiver.
fn link_parts(walker: &mut TreeWalker, mut namespace: String, parts: &[Node], role: Role) {
    for &part in parts {
        if namespace.len() > MAX_NAMESPACE_BYTES {
            link_name(walker, part, role, Value::Unknown);
            continue;
        }
        link_name(walker, part, role, Value::Package(namespace.clone()));
        if !namespace.is_empty() {
            namespace.push('.');
        }
        namespace.push_str(&walker.node_as_name(part));
    }
}

fn may_be_imported(walker: &TreeWalker, name: Node) -> bool {
    let imports = &walker.facts.links.imports;
    if imports.len() > MAX_COMPARED_IMPORTS {
        return true;
    }
    let mut locals = imports.iter().filter_map(|import| import.local.as_ref());
    locals.any(|(_, local)| {
        local
            .as_bytes()
            .eq_ignore_ascii_case(walker.node_bytes(name))
    })
}

/// Returns the namespace that a node is in, with dots between its parts.
fn current_namespace(walker: &TreeWalker, place: VisitedNode) -> Option<String> {
    if let Some(block) = place.ancestor_of_kind(&["namespace_definition"])
        && let Some(name) = block.child_by_field_name("name")
    {
        return Some(walker.node_as_name(name).replace('\\', "."));
    }
    if walker.file_namespace.len() > MAX_NAMESPACE_BYTES {
        return None;
    }
    Some(walker.file_namespace.join("."))
}
