//! Records the package and the imports, and links names that start with a package.

use language_kit::{Import, Node, Role, TreeWalker, Value, VisitedNode};

use crate::links::link_use;
use crate::values::{items, last_item};

/// These keep the time for a file of nothing but imports and types from being quadratic.
const MAX_SEARCHED_IMPORTS: usize = 500;
const MAX_SEARCHED_RECEIVERS: usize = 5000;

pub fn record_package(walker: &mut TreeWalker, declaration: VisitedNode) {
    let parts = name_parts(last_item(declaration.node));
    if !parts.is_empty() {
        walker.facts.links.package = Some(link_package(walker, &parts));
    }
}

pub fn record_import(walker: &mut TreeWalker, import: VisitedNode) {
    let parts = name_parts(items(import.node).first().copied());
    let Some(&last) = parts.last() else {
        return;
    };
    let Some(file) = import.parent() else {
        return;
    };
    let is_static = import.child_of_kind("static").is_some();
    let is_wildcard = import.child_of_kind("asterisk").is_some();

    let least_names_after_package = usize::from(is_static) + usize::from(!is_wildcard);
    let target = link_path(walker, &parts, least_names_after_package, Role::Import);
    let mut local = None;
    if !is_wildcard {
        local = Some((last.byte_range(), walker.node_as_name(last)));
    }
    walker.facts.links.imports.push(Import {
        local,
        target,
        scope: file.byte_range(),
        is_exported: false,
    });
}

/// Links a type such as `shop.Cart.Line`, unless a node around it has linked its names.
pub fn link_qualified_type(walker: &mut TreeWalker, name: VisitedNode) {
    if name.has_parent_of_kind(&[name.kind]) {
        return;
    }
    let parts = name_parts(Some(name.node));
    link_path(walker, &parts, 1, Role::Type);
}

/// Returns the names in `a.b.C<T>.D`, without those of type arguments and annotations.
fn name_parts(mut node: Option<Node>) -> Vec<Node> {
    let mut parts = Vec::new();
    while let Some(current) = node {
        match current.kind() {
            "identifier" | "type_identifier" => parts.push(current),
            "scoped_identifier" | "scoped_type_identifier" => parts.extend(last_item(current)),
            "generic_type" => {}
            _ => break,
        }
        node = current.named_child(0);
    }
    parts.reverse();
    parts
}

/// Links each name of a path, and returns the value of the whole. Only convention tells a package
/// from a class, so the package ends before the first name that starts with a capital.
fn link_path(
    walker: &mut TreeWalker,
    parts: &[Node],
    least_names_after_package: usize,
    role: Role,
) -> Value {
    let longest_package = &parts[..parts.len().saturating_sub(least_names_after_package)];
    let mut package_length = longest_package
        .iter()
        .position(|&part| walker.node_as_name(part).starts_with(char::is_uppercase))
        .unwrap_or(longest_package.len());
    if role == Role::Import {
        // Nothing can be imported from the unnamed package.
        package_length = package_length.max(1);
    }

    let (package, names) = parts.split_at(package_length);
    let mut value = Value::Nothing;
    if !package.is_empty() {
        value = Value::Package(link_package(walker, package));
    }
    for &name in names {
        link_use(walker, name, role, value);
        value = Value::Of(name.start_byte());
    }
    value
}

/// Marks the parts of a package's name as meaning no definition, and returns that name.
fn link_package(walker: &mut TreeWalker, parts: &[Node]) -> String {
    let mut names = Vec::new();
    for &part in parts {
        link_use(walker, part, Role::Read, Value::External);
        names.push(walker.node_as_name(part));
    }
    names.join(".")
}

/// Returns whether the file imports this type, or else a whole package, from `java.util`.
pub fn is_from_standard_library(walker: &TreeWalker, type_name: &[u8]) -> bool {
    let links = &walker.facts.links;
    let mut has_wildcard = false;
    for import in links.imports.iter().take(MAX_SEARCHED_IMPORTS) {
        match &import.local {
            Some((range, name)) if name.as_bytes() == type_name => {
                let receiver = links
                    .receivers
                    .iter()
                    .take(MAX_SEARCHED_RECEIVERS)
                    .find(|(offset, _)| *offset == range.start);
                return receiver.is_some_and(|(_, package)| is_standard_package(package));
            }
            Some(_) => {}
            None => has_wildcard |= is_standard_package(&import.target),
        }
    }
    has_wildcard
}

fn is_standard_package(value: &Value) -> bool {
    matches!(value, Value::Package(name) if name.starts_with("java.util"))
}
