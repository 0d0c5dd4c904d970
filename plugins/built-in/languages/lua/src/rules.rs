//! The rules for Lua.
//!
//! A function counts whether it is declared, assigned or put in a table. `M.a.b` and `M:b` belong to their tables.

use language_kit::{Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode};

use crate::imports::{add_renaming_import, is_import};

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_lua::LANGUAGE.into(),
    name_kinds: &["identifier"],
    string_kinds: &["string_content"],
    decorator_kinds: &[],
    // The kit would take the `M` of `function M.run()` for the name, so `function` is left out.
    definition_keywords: &[("local function", SymbolKind::Function)],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// A symbol keeps only this many of its innermost owners.
const MAX_OWNERS: usize = 16;
/// The usual names of the function that sets the fields of a new object.
const CONSTRUCTOR_NAMES: [&str; 6] = ["__init", "_init", "create", "init", "initialize", "new"];

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "function_declaration" => {
            function_definition(walker, visited.field("name")?, visited.node, visited.node)
        }
        // A function without a name of its own.
        "function_definition" => {
            walker.open_local_scope();
            None
        }
        "assignment_statement" => {
            handle_assignment(walker, visited);
            None
        }
        // `local a, b`, without values.
        "variable_list" => {
            let statement = visited.parent_of_kind(&["variable_declaration"])?;
            for name in visited.fields("name") {
                if let Some(mut definition) = variable_definition(walker, name, statement) {
                    definition.is_container = false;
                    walker.define(definition);
                }
            }
            None
        }
        "field" => function_in_table(walker, visited),
        // The grammar takes the name `global` for a keyword, which the walker would skip.
        "variable" if walker.node_bytes(visited.node) == b"global" => {
            walker.add_use(visited.node.byte_range());
            None
        }
        _ => None,
    }
}

/// Returns the definition of a function that is stored in `target`, such as `run` or `M.a:run`.
fn function_definition<'tree>(
    walker: &TreeWalker,
    target: Node,
    function: Node<'tree>,
    whole: Node<'tree>,
) -> Option<Definition<'tree>> {
    let parameters = function.child_by_field_name("parameters")?;
    let takes_self = parameters
        .named_child(0)
        .is_some_and(|first| walker.node_bytes(first) == b"self");
    let kind = if takes_self || target.kind() == "method_index_expression" {
        SymbolKind::Method
    } else {
        SymbolKind::Function
    };
    // `Node::next_sibling` would search from the root, which is slow in a deep tree.
    let after_parameters = function
        .children(&mut function.walk())
        .find(|child| child.start_byte() >= parameters.end_byte());
    Some(Definition {
        owners: owners(walker, target),
        // The signature ends where `body` starts. The real body may be missing, or follow comments.
        body: after_parameters,
        ..Definition::new(kind, last_name(target)?, whole)
    })
}

/// Returns the `default` of `override or default`. Returns any other value as it is.
fn without_override(value: Node) -> Node {
    if let Some(operator) = value.child_by_field_name("operator")
        && operator.kind() == "or"
        && let Some(default) = value.child_by_field_name("right")
    {
        return default;
    }
    value
}

/// Returns the `name` of `name`, `a.name`, `a:name` or `a["name"]`.
pub fn last_name(target: Node) -> Option<Node> {
    match target.kind() {
        "identifier" => Some(target),
        "dot_index_expression" => target.child_by_field_name("field"),
        "method_index_expression" => target.child_by_field_name("method"),
        "bracket_index_expression" => string_content(target.child_by_field_name("field")?),
        "string" => string_content(target),
        _ => None,
    }
}

fn string_content(node: Node) -> Option<Node> {
    node.child_by_field_name("content")
}

/// Returns the `a` and `b` of `a.b.name`. Leaves out `self`, and `_G`, the table of all globals.
fn owners(walker: &TreeWalker, target: Node) -> Vec<String> {
    let mut owners = Vec::new();
    let mut node = target;
    while owners.len() < MAX_OWNERS
        && let Some(table) = node.child_by_field_name("table")
        && let Some(name) = last_name(table)
        && !matches!(walker.node_bytes(name), b"self" | b"_G")
    {
        owners.push(walker.node_as_name(name));
        node = table;
    }
    owners.reverse();
    owners
}

/// Returns the function that `name = function…` defines in a table. The keys of the tables around
/// it are its owners.
fn function_in_table<'tree>(
    walker: &TreeWalker,
    field: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let value = without_override(field.field("value")?);
    if value.kind() != "function_definition" {
        return None;
    }
    let mut definition = function_definition(walker, constant_key(field)?, value, field.node)?;
    let mut inner = field;
    while definition.owners.len() < MAX_OWNERS
        && let Some(table) = inner.parent_of_kind(&["table_constructor"])
        && let Some(outer) = table.parent_of_kind(&["field"])
        && let Some(name) = constant_key(outer).and_then(last_name)
    {
        definition.owners.insert(0, walker.node_as_name(name));
        inner = outer;
    }
    Some(definition)
}

/// Returns the key of `key = …` or `["key"] = …`, but not that of `[variable] = …`.
fn constant_key<'tree>(field: VisitedNode<'_, 'tree>) -> Option<Node<'tree>> {
    let key = field.field("name")?;
    let is_in_brackets = key.start_byte() > field.node.start_byte();
    if is_in_brackets && key.kind() != "string" {
        return None;
    }
    Some(key)
}

/// Returns the children in `field` of the assignment's list of this kind.
fn list_items<'tree>(
    assignment: VisitedNode<'_, 'tree>,
    kind: &str,
    field: &str,
) -> Vec<Node<'tree>> {
    match assignment.child_of_kind(kind) {
        Some(list) => list
            .children_by_field_name(field, &mut list.walk())
            .collect(),
        None => Vec::new(),
    }
}

/// Defines the functions, variables and fields that an assignment gives values to.
fn handle_assignment(walker: &mut TreeWalker, assignment: VisitedNode) {
    let statement = assignment.widen_to_parent(&["variable_declaration"]);
    let targets = list_items(assignment, "variable_list", "name");
    let values = list_items(assignment, "expression_list", "value");
    for (position, &target) in targets.iter().enumerate() {
        let definition = match values.get(position).copied().map(without_override) {
            Some(value) if value.kind() == "function_definition" => {
                function_definition(walker, target, value, statement.node)
            }
            Some(value) if target.kind() == "identifier" && is_import(walker, value) => {
                let file = statement.ancestor_of_kind(&["chunk"]);
                let scope = file.unwrap_or(statement.node).byte_range();
                add_renaming_import(walker, target, value, scope);
                None
            }
            _ if is_field_of_self(walker, target) => {
                define_field_if_in_constructor(walker, target, statement.node);
                None
            }
            _ => variable_definition(walker, target, statement),
        };
        if let Some(mut definition) = definition {
            // In `a, b = …`, the values are not all part of `a`.
            definition.is_container = targets.len() == 1;
            walker.define(definition);
        }
    }
}

/// Returns the definition of a variable or a table's field, unless it is local to a function or a
/// block.
fn variable_definition<'tree>(
    walker: &TreeWalker,
    target: Node,
    statement: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let is_local_to_block =
        statement.kind == "variable_declaration" && statement.has_parent_of_kind(&["block"]);
    if is_local_to_block
        || walker.is_in_local_scope()
        || target.kind() == "bracket_index_expression"
    {
        return None;
    }
    let name = last_name(target)?;
    let name_text = walker.node_bytes(name);
    if name_text == b"_" {
        return None;
    }

    let owners = owners(walker, target);
    // By convention, a name in capitals is a constant, except for a module's table `M` or `_M`.
    let is_in_capitals = !name_text.iter().any(u8::is_ascii_lowercase)
        && name_text
            .iter()
            .filter(|byte| byte.is_ascii_uppercase())
            .count()
            > 1;
    let after_name =
        &walker.node_bytes(statement.node)[name.end_byte() - statement.node.start_byte()..];
    let is_marked_constant = after_name.trim_ascii_start().starts_with(b"<const>");
    let kind = if is_in_capitals || is_marked_constant {
        SymbolKind::Constant
    } else if owners.is_empty() {
        SymbolKind::Variable
    } else {
        SymbolKind::Field
    };
    Some(Definition {
        owners,
        ..Definition::new(kind, name, statement.node)
    })
}

fn is_field_of_self(walker: &TreeWalker, target: Node) -> bool {
    target
        .child_by_field_name("table")
        .is_some_and(|table| walker.node_bytes(table) == b"self")
}

/// Defines `Class.name` for the target `self.name`, if it is in a function such as `Class:new`.
fn define_field_if_in_constructor(walker: &mut TreeWalker, target: Node, statement: Node) {
    let Some(function) = walker.container() else {
        return;
    };
    if function.owners.is_empty() || !CONSTRUCTOR_NAMES.contains(&function.name.as_str()) {
        return;
    }
    let Some(name) = last_name(target) else {
        return;
    };
    let class_parent = function.parent;
    let owners = function.owners.clone();
    let position = walker.facts.symbols.len();
    walker.define(Definition {
        owners,
        is_container: false,
        ..Definition::new(SymbolKind::Field, name, statement)
    });
    if let Some(field) = walker.facts.symbols.get_mut(position) {
        field.parent = class_parent;
    }
}
