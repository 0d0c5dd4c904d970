//! Records what `export` and `module.exports` offer to other files.

use std::collections::BTreeSet;
use std::ops::Range;

use language_kit::{
    Import, Node, Role, TreeWalker, Value, VisitedNode, first_child, named_children,
};

use super::imports::{link_module_member, source_module};
use super::values::{last_name, loaded_module};
use crate::assignments::innermost_value;
use crate::rules::without_quotes;

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "program" => record_private_symbols(walker, visited.node),
        "export_statement" if visited.has_parent_of_kind(&["program"]) => {
            record_statement(walker, visited);
        }
        "assignment_expression" => {
            record_assignment(walker, visited);
        }
        _ => {}
    }
}

/// Without a `local`, exports every member of `target`.
fn add_export(walker: &mut TreeWalker, local: Option<(Range<usize>, String)>, target: Value) {
    walker.facts.links.imports.push(Import {
        local,
        target,
        scope: 0..0,
        is_exported: true,
    });
}

fn add_named_export(walker: &mut TreeWalker, name: Node, target: Value) {
    let local = (name.byte_range(), walker.node_as_name(name));
    add_export(walker, Some(local), target);
}

/// Exports `target` under a new name, which means `target` only where it is written.
fn add_renaming_export(walker: &mut TreeWalker, name: Node, target: Value) {
    let import = Import {
        local: Some((name.byte_range(), walker.node_as_name(name))),
        target,
        scope: name.byte_range(),
        is_exported: true,
    };
    let links = &mut walker.facts.links;
    links.roles.push((name.start_byte(), Role::Import));
    links.imports.push(import);
}

fn add_default_export(walker: &mut TreeWalker, place: Node, target: Value) {
    add_export(walker, Some((place.byte_range(), "default".into())), target);
}

/// Returns what an exported expression is another name for. The result of a call is no such thing.
fn exported_value(walker: &TreeWalker, expression: Node) -> Value {
    let expression = innermost_value(expression);
    if let Some(module) = loaded_module(walker, expression) {
        return Value::DefaultOf(module);
    }
    match last_name(expression).or(expression.child_by_field_name("name")) {
        Some(name) => Value::Of(name.start_byte()),
        None => Value::Expression,
    }
}

fn record_statement(walker: &mut TreeWalker, statement: VisitedNode) {
    if let Some(keyword) = statement.child_of_kind("default") {
        if let Some(exported) = statement.field("declaration").or(statement.field("value")) {
            add_default_export(walker, keyword, exported_value(walker, exported));
        }
        return;
    }
    if let Some(sign) = statement.child_of_kind("=") {
        if let Some(exported) = first_child(statement.node) {
            record_whole_module(walker, sign, exported);
        }
        return;
    }

    let module = source_module(walker, statement.node);
    if let Some(clause) = statement.child_of_kind("export_clause") {
        for specifier in named_children(clause) {
            record_specifier(walker, specifier, module.as_deref());
        }
        return;
    }
    let Some(module) = module else {
        return;
    };
    let Some(namespace) = statement.child_of_kind("namespace_export") else {
        add_export(walker, None, Value::Module(module));
        return;
    };
    if let Some(name) = namespace.children(&mut namespace.walk()).last() {
        add_renaming_export(walker, without_quotes(name), Value::Module(module));
    }
}

fn record_specifier(walker: &mut TreeWalker, specifier: Node, module: Option<&str>) {
    let Some(original) = specifier.child_by_field_name("name").map(without_quotes) else {
        return;
    };
    let offset = original.start_byte();
    walker.facts.links.roles.push((offset, Role::Import));
    let target = match module {
        Some(module) => link_module_member(walker, original, module),
        None => Value::Of(offset),
    };
    match specifier.child_by_field_name("alias") {
        Some(alias) => add_renaming_export(walker, without_quotes(alias), target),
        None => add_named_export(walker, original, target),
    }
}

/// Records `module.exports = value` and `exports.a = a`. Any other `exports.a = …` is a symbol.
fn record_assignment(walker: &mut TreeWalker, assignment: VisitedNode) -> Option<()> {
    let target = assignment.field("left")?;
    let value = assignment.field("right")?;
    let name = target.child_by_field_name("property")?;
    if walker.node_bytes(target) == b"module.exports" {
        record_whole_module(walker, name, value);
        return Some(());
    }
    let object = walker.node_bytes(target.child_by_field_name("object")?);
    if matches!(object, b"exports" | b"module.exports")
        && walker.node_bytes(name) == walker.node_bytes(value)
    {
        let receivers = &mut walker.facts.links.receivers;
        receivers.push((name.start_byte(), Value::Nothing));
        add_named_export(walker, name, Value::Of(value.start_byte()));
    }
    Some(())
}

/// Records a value that takes the place of the module, with its members as the module's.
fn record_whole_module(walker: &mut TreeWalker, place: Node, value: Node) {
    let value = innermost_value(value);
    if value.kind() != "object" {
        add_default_export(walker, place, exported_value(walker, value));
        export_members(walker, value);
        return;
    }
    for member in named_children(value) {
        if member.kind() == "shorthand_property_identifier" {
            add_named_export(walker, member, Value::Of(member.start_byte()));
        } else if member.kind() == "spread_element"
            && let Some(source) = first_child(member)
        {
            export_members(walker, source);
        } else if let Some(key) = member.child_by_field_name("key")
            && let Some(value) = member.child_by_field_name("value")
            && let Some(name) = last_name(value)
        {
            add_named_export(walker, without_quotes(key), Value::Of(name.start_byte()));
        }
    }
}

fn export_members(walker: &mut TreeWalker, source: Node) {
    if let Some(module) = loaded_module(walker, source) {
        add_export(walker, None, Value::Module(module));
    } else if let Some(name) = last_name(source) {
        add_export(walker, None, Value::Of(name.start_byte()));
    }
}

/// Marks the top-level names that a file with `export` statements keeps to itself.
fn record_private_symbols(walker: &mut TreeWalker, program: Node) {
    let mut has_exports = false;
    let mut exported_names = BTreeSet::new();
    let mut declared_names = Vec::new();
    for statement in named_children(program) {
        match statement.kind() {
            "export_statement" => {
                has_exports = true;
                if statement.child_by_field_name("declaration").is_none() {
                    let text = walker.node_bytes(statement);
                    for name in language_kit::text::identifiers(text, 0..text.len()) {
                        exported_names.insert(&text[name]);
                    }
                }
            }
            "lexical_declaration" | "variable_declaration" => {
                for declarator in named_children(statement) {
                    declared_names.extend(declarator.child_by_field_name("name"));
                }
            }
            _ => declared_names.extend(statement.child_by_field_name("name")),
        }
    }
    if !has_exports {
        return;
    }
    for name in declared_names {
        if !exported_names.contains(walker.node_bytes(name)) {
            walker.facts.links.private_symbols.push(name.start_byte());
        }
    }
}
