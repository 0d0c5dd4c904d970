//! Records a file's `import`, `export`, `part` and `part of` directives.

use std::ops::Range;

use language_kit::{Import, Node, Role, TreeWalker, Value, named_children};

use crate::links::{set_receiver, set_role};
use crate::members::child_of_kind;

/// Who can use the names that a directive brings in.
struct Visibility {
    scope: Range<usize>,
    is_exported: bool,
}

pub fn record(walker: &mut TreeWalker, file: Node) {
    let whole_file = 0..file.end_byte();
    // A part shares the imports of its library, and can only see those that are exported.
    let has_parts = child_of_kind(file, "part_directive").is_some();

    for child in named_children(file) {
        let mut visibility = Visibility {
            scope: whole_file.clone(),
            is_exported: true,
        };
        match child.kind() {
            "part_directive" | "part_of_directive" => record_directive(walker, child, &visibility),
            "import_or_export" => {
                if let Some(export) = child_of_kind(child, "library_export") {
                    visibility.scope = 0..0;
                    record_directive(walker, export, &visibility);
                } else if let Some(import) = child_of_kind(child, "library_import")
                    && let Some(specification) = child_of_kind(import, "import_specification")
                {
                    visibility.is_exported = has_parts;
                    record_directive(walker, specification, &visibility);
                }
            }
            _ => {}
        }
    }
}

fn record_directive(walker: &mut TreeWalker, directive: Node, visibility: &Visibility) {
    let modules = modules_in(walker, directive);
    let mut shown_names = Vec::new();
    // With several modules, a listed name may be from any of them.
    if let [module] = modules.as_slice() {
        shown_names = link_combinators(walker, directive, module);
    }

    let prefix = directive.child_by_field_name("alias");
    if let Some(prefix) = prefix {
        set_receiver(walker, prefix, Value::External);
    }
    if prefix.is_some() || shown_names.is_empty() {
        for module in modules {
            add_import(walker, prefix, module, visibility);
        }
        return;
    }
    for name in shown_names {
        add_import(walker, Some(name), Value::Of(name.start_byte()), visibility);
    }
}

/// Links the names after `show` and `hide`, and returns those after `show`.
fn link_combinators<'tree>(
    walker: &mut TreeWalker,
    directive: Node<'tree>,
    module: &Value,
) -> Vec<Node<'tree>> {
    let mut shown_names = Vec::new();
    for combinator in named_children(directive) {
        if combinator.kind() != "combinator" {
            continue;
        }
        let mut names = named_children(combinator);
        names.retain(|name| name.kind() == "identifier");
        for &name in &names {
            set_role(walker, name, Role::Import);
            set_receiver(walker, name, module.clone());
        }
        if walker.node_bytes(combinator).starts_with(b"show") {
            shown_names.extend(names);
        }
    }
    shown_names
}

fn add_import(walker: &mut TreeWalker, name: Option<Node>, target: Value, visibility: &Visibility) {
    let local = name.map(|name| (name.byte_range(), walker.node_as_name(name)));
    walker.facts.links.imports.push(Import {
        local,
        target,
        scope: visibility.scope.clone(),
        is_exported: visibility.is_exported,
    });
}

/// Returns the modules that a directive names. `import 'a' if (condition) 'b'` has two.
fn modules_in(walker: &TreeWalker, directive: Node) -> Vec<Value> {
    let holder = child_of_kind(directive, "configurable_uri").unwrap_or(directive);
    let mut modules = Vec::new();
    for child in named_children(holder) {
        let uri = match child.kind() {
            // `part of` may have a library's name in place of its path.
            "uri" | "dotted_identifier_list" => Some(child),
            "configuration_uri" => child_of_kind(child, "uri"),
            _ => None,
        };
        if let Some(uri) = uri {
            let text = walker.node_as_name(uri);
            modules.push(Value::Module(text.trim_matches(['\'', '"']).into()));
        }
    }
    modules
}
