//! The rules for JavaScript and TypeScript, with JSX. They share their rules, since TypeScript's
//! grammar only adds kinds of node.

use language_kit::{
    Definition, Grammar, Node, SymbolKind, TreeWalker, VisitedNode, named_children,
};

use crate::{aliases, components};

pub static JAVASCRIPT: Grammar = grammar(|| tree_sitter_javascript::LANGUAGE.into());
pub static TYPESCRIPT: Grammar = grammar(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
pub static TSX: Grammar = grammar(|| tree_sitter_typescript::LANGUAGE_TSX.into());

const fn grammar(language: fn() -> language_kit::tree_sitter::Language) -> Grammar {
    Grammar {
        language,
        name_kinds: &[
            "identifier",
            "private_property_identifier",
            "property_identifier",
            "shorthand_property_identifier",
            "shorthand_property_identifier_pattern",
            "type_identifier",
        ],
        string_kinds: &["string_fragment", "regex_pattern", "jsx_text"],
        decorator_kinds: &["decorator"],
        definition_keywords: &[
            ("function", SymbolKind::Function),
            ("class", SymbolKind::Class),
            ("interface", SymbolKind::Interface),
        ],
        prepare_text: language_kit::leave_unchanged,
        rules,
    }
}

/// The longest chain of assignments or casts that is followed. Each assignment in `a = b = c = …`
/// follows the rest of the chain to its value, which without a limit would take quadratic time.
const MAX_CHAIN_LENGTH: usize = 8;
/// The parts of an assignment's left side that are not owners. See `is_owner_name`.
const NON_OWNER_NAMES: [&str; 4] = ["module", "exports", "prototype", "this"];

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    match visited.kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            named_definition(visited, SymbolKind::Function)
        }
        "class_declaration" | "abstract_class_declaration" => {
            named_definition(visited, SymbolKind::Class)
        }
        "method_definition" => {
            let name = visited.field("name")?;
            if walker.node_bytes(name) == b"constructor" {
                named_definition(visited, SymbolKind::Constructor)
            } else {
                named_definition(visited, SymbolKind::Method)
            }
        }
        "method_signature" | "abstract_method_signature" => {
            named_definition(visited, SymbolKind::Method)
        }
        "interface_declaration" => named_definition(visited, SymbolKind::Interface),
        "type_alias_declaration" => named_definition(visited, SymbolKind::Type),
        "enum_declaration" => named_definition(visited, SymbolKind::Enum),
        "enum_assignment" => named_definition(visited, SymbolKind::Variant),
        "internal_module" | "module" => named_definition(visited, SymbolKind::Namespace),
        // The properties of an inline type, such as a parameter's, are not symbols.
        "property_signature" if is_in_interface_or_type(walker) => {
            named_definition(visited, SymbolKind::Property)
        }
        // An enum member without a value.
        "property_identifier" if visited.has_parent_of_kind(&["enum_body"]) => Some(
            Definition::new(SymbolKind::Variant, visited.node, visited.node),
        ),
        "field_definition" | "public_field_definition" => class_field_definition(visited),
        // A `key: value` in an object literal is a symbol only if the value is a function or a
        // class.
        "pair" => {
            let name = without_quotes(visited.field("key")?);
            let value = visited.field("value")?;
            function_or_class_definition(SymbolKind::Method, name, visited.node, value)
        }
        "required_parameter" | "optional_parameter" => {
            define_parameter_property(walker, visited);
            None
        }
        "import_specifier" | "export_specifier" => {
            let alias = aliases::from_specifier(walker, visited)?;
            walker.facts.aliases.push(alias);
            None
        }
        "variable_declarator" => handle_variable(walker, visited),
        "assignment_expression" => handle_assignment(walker, visited),
        "function_expression" | "generator_function" | "class" => {
            named_expression_definition(walker, visited)
        }
        "arrow_function" | "statement_block" => {
            // The variables in a namespace or a `declare` block are symbols, unlike those in any
            // other block.
            let is_namespace_body =
                visited.has_parent_of_kind(&["internal_module", "module", "ambient_declaration"]);
            if !is_namespace_body {
                walker.open_local_scope();
            }
            None
        }
        _ => None,
    }
}

/// Returns the definition that a node with a `name` field makes. A function without a body is a
/// declaration.
fn named_definition<'tree>(
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let name = without_quotes(visited.field("name")?);
    let body = visited.field("body");
    Some(Definition {
        body,
        is_declaration: kind.is_callable() && body.is_none(),
        ..Definition::new(kind, name, with_export(visited))
    })
}

fn is_in_interface_or_type(walker: &TreeWalker) -> bool {
    walker.has_container_of_kind(SymbolKind::Interface)
        || walker.has_container_of_kind(SymbolKind::Type)
}

/// Returns a statement together with any `export` and `declare` before it.
fn with_export<'tree>(statement: VisitedNode<'_, 'tree>) -> Node<'tree> {
    statement
        .widen_to_parent(&["ambient_declaration"])
        .widen_to_parent(&["export_statement"])
        .node
}

/// Returns the text inside a quoted key such as `"total"`. Any other name is returned as it is.
pub fn without_quotes(name: Node) -> Node {
    if name.kind() == "string"
        && name.named_child_count() == 1
        && let Some(content) = name.named_child(0)
    {
        return content;
    }
    name
}

/// Returns the definition of a class's field. A field that holds a function is a method.
fn class_field_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    // TypeScript's grammar calls the key `name`, and JavaScript's calls it `property`.
    let key = visited
        .field("name")
        .or_else(|| visited.field("property"))?;
    let name = without_quotes(key);
    if let Some(value) = visited.field("value")
        && let Some(definition) =
            function_or_class_definition(SymbolKind::Method, name, visited.node, value)
    {
        return Some(definition);
    }
    Some(Definition::new(SymbolKind::Field, name, visited.node))
}

/// Defines the field that a constructor's parameter declares, as in TypeScript's
/// `private size: number`.
fn define_parameter_property(walker: &mut TreeWalker, parameter: VisitedNode) {
    let Some(name) = parameter.field("pattern") else {
        return;
    };
    let has_modifier = parameter
        .node
        .children(&mut parameter.node.walk())
        .any(|child| matches!(child.kind(), "accessibility_modifier" | "readonly"));
    if has_modifier {
        walker.define_member(Definition::new(SymbolKind::Field, name, parameter.node));
    }
}

/// Returns the definition that results from binding `value` to `name`, or `None` if the value is
/// neither a function nor a class. A function gets the kind `function_kind`. `whole` is the node
/// that spans the definition.
fn function_or_class_definition<'tree>(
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
fn innermost_value(value: Node) -> Node {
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
fn handle_variable<'tree>(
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
fn handle_assignment<'tree>(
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

/// Returns the definition of a function or class expression that has a name of its own. Returns
/// `None` if an assignment around it has defined the same name, as in `const f = function f() {}`.
fn named_expression_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let name = visited.field("name")?;
    // Any assignments around the expression have just been visited, so their symbols come last.
    let mut latest_symbols = walker.facts.symbols.iter().rev().take(MAX_CHAIN_LENGTH);
    let is_already_defined = latest_symbols.any(|symbol| {
        let has_same_name = symbol.name.as_bytes() == walker.node_bytes(name);
        let encloses_expression = symbol.whole.end > name.end_byte();
        has_same_name && encloses_expression
    });
    if is_already_defined {
        return None;
    }

    let kind = if visited.kind == "class" {
        SymbolKind::Class
    } else {
        SymbolKind::Function
    };
    Some(Definition::new(kind, name, visited.node))
}
