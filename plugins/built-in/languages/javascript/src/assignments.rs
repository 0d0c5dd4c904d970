//! The rules for what is defined by giving a name a value: variables, and functions and classes
//! that are written as expressions.

use language_kit::{Definition, Node, SymbolKind, TreeWalker, VisitedNode, named_children};

use crate::components;
use crate::rules::with_export;

/// The longest chain of assignments or casts that is followed. Each assignment in `a = b = c = …`
/// follows the rest of the chain to its value, which without a limit would take quadratic time.
pub const MAX_CHAIN_LENGTH: usize = 8;
/// The parts of an assignment's left side that are not owners. See `is_owner_name`.
const NON_OWNER_NAMES: [&str; 4] = ["module", "exports", "prototype", "this"];

/// Returns the definition that results from binding `value` to `name`, or `None` if the value is
/// neither a function nor a class. A function gets the kind `function_kind`. `whole` is the node
/// that spans the definition.
pub fn function_or_class_definition<'tree>(
    function_kind: SymbolKind,
    name: Node,
    whole: Node<'tree>,
    value: Node<'tree>,
) -> Option<Definition<'tree>> {
    let inner_value = innermost_value(value);
    let kind = match inner_value.kind() {
        "arrow_function" | "function_expression" | "generator_function" => function_kind,
        "class" => SymbolKind::Class,
        _ => return None,
    };
    Some(Definition {
        body: inner_value.child_by_field_name("body"),
        // In `a = b = function () {}`, the node of `b` lies inside that of `a`, but the symbol `a`
        // must not become the parent of `b`.
        is_container: value.kind() != "assignment_expression",
        ..Definition::new(kind, name, whole)
    })
}

/// Returns the value inside any parentheses, casts and further assignments: the `f` of
/// `b = (f as T)`.
pub fn innermost_value(value: Node) -> Node {
    let mut node = value;
    // The count starts at 1, since `value` itself is the first link of the chain.
    for _ in 1..MAX_CHAIN_LENGTH {
        let inner = match node.kind() {
            "assignment_expression" => node.child_by_field_name("right"),
            "as_expression" | "parenthesized_expression" | "satisfies_expression" => {
                node.named_child(0)
            }
            _ => None,
        };
        let Some(inner) = inner else {
            break;
        };
        node = inner;
    }
    node
}

fn is_non_empty_object(value: Node) -> bool {
    value.kind() == "object" && value.named_child_count() > 0
}

/// Returns the function or class that a `const`, `let` or `var` declarator defines. For any other
/// value, returns `None` after defining the declarator's variables. Local variables, loop variables
/// and `require` imports are left out.
pub fn handle_variable<'tree>(
    walker: &mut TreeWalker,
    declarator: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let target = declarator.field("name")?;
    let value = declarator.field("value");
    let statement = declarator.parent_of_kind(&["lexical_declaration", "variable_declaration"])?;
    let is_only_declarator = statement.node.named_child_count() == 1;
    let whole = if is_only_declarator {
        with_export(statement)
    } else {
        declarator.node
    };

    if let Some(value) = value
        && let Some(definition) =
            function_or_class_definition(SymbolKind::Function, target, whole, value)
    {
        return Some(definition);
    }

    // An object literal does the work of a class or a module in JavaScript, so its name is a symbol
    // even inside a function.
    let is_local = walker.is_in_local_scope() && !value.is_some_and(is_non_empty_object);
    let is_import = value.is_some_and(|value| walker.node_bytes(value).starts_with(b"require("));
    let is_loop_variable = statement.has_parent_of_kind(&["for_statement"]);
    if is_local || is_import || is_loop_variable {
        return None;
    }

    let kind = if walker.node_bytes(statement.node).starts_with(b"const") {
        SymbolKind::Constant
    } else {
        SymbolKind::Variable
    };
    define_variables(walker, kind, target, whole);
    None
}

/// Defines each name in the target of a declarator, such as `a`, `[a, b]` or `{a, b}`.
fn define_variables(walker: &mut TreeWalker, kind: SymbolKind, target: Node, whole: Node) {
    let elements = if target.kind() == "identifier" {
        vec![target]
    } else {
        named_children(target)
    };
    for element in elements {
        let name = bound_name(element);
        if matches!(
            name.kind(),
            "identifier" | "shorthand_property_identifier_pattern"
        ) {
            walker.define(Definition::new(kind, name, whole));
        }
    }
}

/// Returns the `a` in one element of a destructuring pattern: `key: a`, `a = 1`, `...a` or just
/// `a`.
fn bound_name(element: Node) -> Node {
    if let Some(name) = element.child_by_field_name("value") {
        return name;
    }
    if let Some(name) = element.child_by_field_name("left") {
        return name;
    }
    if element.kind() == "rest_pattern"
        && let Some(name) = element.named_child(0)
    {
        return name;
    }
    element
}

/// Returns what an assignment defines, as in `Cart.prototype.total = function () {}` or
/// `exports.limit = 5`. For `this.size = 0` in a constructor, defines the field and returns `None`.
pub fn handle_assignment<'tree>(
    walker: &mut TreeWalker,
    assignment: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let whole = assignment.node;
    let target = assignment.field("left")?;
    let value = assignment.field("right")?;
    if target.kind() == "identifier" {
        return function_or_class_definition(SymbolKind::Function, target, whole, value)
            .or_else(|| components::reactive_variable(walker, assignment, target));
    }

    // Any other target that defines something has the form `object.name`.
    let name = target.child_by_field_name("property")?;
    let object = walker.node_as_name(target.child_by_field_name("object")?);
    // `module.exports = …` gives its value no name.
    if walker.node_bytes(name) == b"exports" {
        return None;
    }
    if object == "this" && walker.has_container_of_kind(SymbolKind::Constructor) {
        walker.define_member(Definition::new(SymbolKind::Field, name, whole));
        return None;
    }
    property_definition(walker, &object, name, whole, value)
}

/// Returns the definition that `object.name = value` makes. Returns `None` unless the value is a
/// function, a class, an object literal with members, or an export.
fn property_definition<'tree>(
    walker: &TreeWalker,
    object: &str,
    name: Node,
    whole: Node<'tree>,
    value: Node<'tree>,
) -> Option<Definition<'tree>> {
    let is_export = object.ends_with("exports");
    // `exports.a = a` is no definition, since it only passes on an `a` that is defined elsewhere.
    let exports_new_value = is_export && walker.node_bytes(value) != walker.node_bytes(name);
    let function_kind = if is_export {
        SymbolKind::Function
    } else {
        SymbolKind::Method
    };

    let mut definition = match function_or_class_definition(function_kind, name, whole, value) {
        Some(definition) => definition,
        None if is_non_empty_object(value) || exports_new_value => {
            Definition::new(SymbolKind::Variable, name, whole)
        }
        None => return None,
    };
    definition.owners = object
        .split('.')
        .filter(|part| is_owner_name(part))
        .map(String::from)
        .collect();
    Some(definition)
}

/// Returns whether a part of an assignment's left side is an *owner*: a class or object that the
/// defined name belongs to. In `Cart.prototype`, only `Cart` is.
fn is_owner_name(part: &str) -> bool {
    let is_identifier = part
        .chars()
        .all(|character| character.is_alphanumeric() || matches!(character, '_' | '$'));
    is_identifier && !NON_OWNER_NAMES.contains(&part)
}
