//! Records what `import` and `require` bring into a file.

use std::ops::Range;

use language_kit::{
    Import, Node, Role, TreeWalker, Value, VisitedNode, first_child, named_children,
};

use super::scopes::{Scope, is_symbol};
use super::values::{last_name, loaded_module, value_of_field};
use crate::rules::without_quotes;

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "import_statement" => record_statement(walker, visited),
        "import_alias" => {
            if let [name, original] = named_children(visited.node)[..]
                && let Some(original) = last_name(original)
            {
                let target = Value::Of(original.start_byte());
                add_import(walker, name, target, Scope::of_block(visited).range);
            }
        }
        "variable_declarator" => {
            record_require(walker, visited);
        }
        _ => {}
    }
}

pub fn add_import(walker: &mut TreeWalker, name: Node, target: Value, scope: Range<usize>) {
    let import = Import {
        local: Some((name.byte_range(), walker.node_as_name(name))),
        target,
        scope,
        is_exported: false,
    };
    let links = &mut walker.facts.links;
    links.roles.push((name.start_byte(), Role::Import));
    links.imports.push(import);
}

/// Returns the module that an import or export names after `from`.
pub fn source_module(walker: &TreeWalker, statement: Node) -> Option<String> {
    let source = statement.child_by_field_name("source")?;
    Some(walker.node_as_name(without_quotes(source)))
}

/// Links a name that is taken from a module, and returns what it stands for.
pub fn link_module_member(walker: &mut TreeWalker, name: Node, module: &str) -> Value {
    let offset = name.start_byte();
    let receiver = Value::Module(module.into());
    walker.facts.links.roles.push((offset, Role::Import));
    walker.facts.links.receivers.push((offset, receiver));
    if walker.node_bytes(name) == b"default" {
        return Value::DefaultOf(module.into());
    }
    Value::Of(offset)
}

fn record_statement(walker: &mut TreeWalker, statement: VisitedNode) {
    let scope = Scope::of_block(statement).range;
    if let Some(clause) = statement.child_of_kind("import_require_clause")
        && let Some(name) = first_child(clause)
        && let Some(module) = source_module(walker, clause)
    {
        add_required_module(walker, name, module, scope);
        return;
    }

    let Some(module) = source_module(walker, statement.node) else {
        return;
    };
    let Some(clause) = statement.child_of_kind("import_clause") else {
        return;
    };
    for part in named_children(clause) {
        match part.kind() {
            "identifier" => {
                let target = Value::DefaultOf(module.clone());
                add_import(walker, part, target, scope.clone());
            }
            "namespace_import" => {
                if let Some(name) = first_child(part) {
                    add_import(walker, name, Value::Module(module.clone()), scope.clone());
                }
            }
            _ => {
                for specifier in named_children(part) {
                    let Some(original) = specifier.child_by_field_name("name") else {
                        continue;
                    };
                    let name = specifier.child_by_field_name("alias").unwrap_or(original);
                    let target = link_module_member(walker, without_quotes(original), &module);
                    add_import(walker, name, target, scope.clone());
                }
            }
        }
    }
}

/// `require` gives the module itself, or the value that the module has put in `module.exports`.
fn add_required_module(walker: &mut TreeWalker, name: Node, module: String, scope: Range<usize>) {
    add_import(
        walker,
        name,
        Value::DefaultOf(module.clone()),
        scope.clone(),
    );
    add_import(walker, name, Value::Module(module), scope);
}

/// What a declarator such as `a = require("m")` or `a = require("m").b` loads.
pub struct Required<'tree> {
    module: String,
    member: Option<Node<'tree>>,
}

/// Returns what a declarator loads, if its names are imports rather than variables.
pub fn required_by<'tree>(
    walker: &TreeWalker,
    declarator: VisitedNode<'_, 'tree>,
) -> Option<Required<'tree>> {
    let name = declarator.field("name")?;
    if name.kind() != "identifier" || is_symbol(walker, name) {
        return None;
    }
    let mut call = declarator.field("value")?;
    let mut member = None;
    if call.kind() == "member_expression" {
        member = call.child_by_field_name("property");
        call = call.child_by_field_name("object")?;
    }
    let module = loaded_module(walker, call)?;
    Some(Required { module, member })
}

fn record_require(walker: &mut TreeWalker, declarator: VisitedNode) -> Option<()> {
    let name = declarator.field("name")?;
    if name.kind() == "object_pattern" {
        return record_renamed_keys(walker, declarator, name);
    }
    let required = required_by(walker, declarator)?;
    let scope = Scope::of_declarator(declarator).range;
    match required.member {
        Some(member) => {
            let target = link_module_member(walker, member, &required.module);
            add_import(walker, name, target, scope);
        }
        None => add_required_module(walker, name, required.module, scope),
    }
    Some(())
}

/// Records the `a: b` of `const {a: b} = require("m")`.
fn record_renamed_keys(
    walker: &mut TreeWalker,
    declarator: VisitedNode,
    pattern: Node,
) -> Option<()> {
    let Value::Module(module) = value_of_field(walker, declarator, "value")? else {
        return None;
    };
    let scope = Scope::of_declarator(declarator).range;
    for pair in named_children(pattern) {
        if let Some(key) = pair.child_by_field_name("key")
            && let Some(name) = pair.child_by_field_name("value")
            && name.kind() == "identifier"
            && !is_symbol(walker, name)
        {
            let target = link_module_member(walker, key, &module);
            add_import(walker, name, target, scope.clone());
        }
    }
    Some(())
}
