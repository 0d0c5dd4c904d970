//! JavaScript and TypeScript, with JSX. TypeScript's grammar only adds kinds of node.

use tree_sitter::Node;

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::symbol::{Kind, Symbol};

pub static JAVASCRIPT: Grammar = grammar(|| tree_sitter_javascript::LANGUAGE.into());
pub static TYPESCRIPT: Grammar = grammar(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
pub static TSX: Grammar = grammar(|| tree_sitter_typescript::LANGUAGE_TSX.into());

const fn grammar(language: fn() -> tree_sitter::Language) -> Grammar {
    let names = &[
        "identifier",
        "private_property_identifier",
        "property_identifier",
        "shorthand_property_identifier",
        "shorthand_property_identifier_pattern",
        "type_identifier",
    ];
    Grammar {
        language,
        names,
        strings: &["string_fragment", "regex_pattern", "jsx_text"],
        decorators: &["decorator"],
        keywords: &[
            ("function", Kind::Function),
            ("class", Kind::Class),
            ("interface", Kind::Interface),
        ],
        prepare: super::as_it_is,
        rules,
    }
}

const VARIABLE_STATEMENTS: [&str; 2] = ["lexical_declaration", "variable_declaration"];
/// Following a longer chain of assignments or casts than this would take quadratic time.
const MAX_CHAIN: usize = 8;
/// Parts of an assignment's left side that name no container.
const PLUMBING: [&str; 4] = ["module", "exports", "prototype", "this"];

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match place.kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            Kind::Function
        }
        "class_declaration" | "abstract_class_declaration" => Kind::Class,
        "method_definition" if walk.bytes(place.field("name")?) == b"constructor" => {
            Kind::Constructor
        }
        "method_definition" | "method_signature" | "abstract_method_signature" => Kind::Method,
        "interface_declaration" => Kind::Interface,
        "type_alias_declaration" => Kind::Type,
        "enum_declaration" => Kind::Enum,
        "enum_assignment" => Kind::Variant,
        "internal_module" | "module" => Kind::Namespace,
        "property_signature"
            if walk
                .container()
                .is_some_and(|outer| matches!(outer.kind, Kind::Interface | Kind::Type)) =>
        {
            Kind::Property
        }
        "property_identifier" => {
            return place
                .inside(&["enum_body"])
                .map(|_| Definition::new(Kind::Variant, place.node, place.node));
        }
        "field_definition" | "public_field_definition" => {
            let name = key(place.field("name").or(place.field("property"))?);
            let method = place
                .field("value")
                .and_then(|value| of_value(Kind::Method, name, place.node, value));
            return method.or(Some(Definition::new(Kind::Field, name, place.node)));
        }
        "pair" => {
            return of_value(
                Kind::Method,
                key(place.field("key")?),
                place.node,
                place.field("value")?,
            );
        }
        "required_parameter" | "optional_parameter" => {
            let is_modifier =
                |part: Node| matches!(part.kind(), "accessibility_modifier" | "readonly");
            let name = place
                .field("pattern")
                .filter(|_| place.node.children(&mut place.node.walk()).any(is_modifier))?;
            walk.define_member(Definition::new(Kind::Field, name, place.node));
            return None;
        }
        "variable_declarator" => return variable(walk, place),
        "assignment_expression" => return assignment(walk, place),
        "function_expression" | "generator_function" | "class" => {
            return named_expression(walk, place);
        }
        "arrow_function" | "statement_block"
            if place
                .inside(&["internal_module", "module", "ambient_declaration"])
                .is_none() =>
        {
            walk.enter_code();
            return None;
        }
        _ => return None,
    };
    let (body, whole) = (place.field("body"), exported(place));
    let is_declaration = kind.is_callable() && body.is_none();
    Some(Definition {
        body,
        is_declaration,
        ..Definition::new(kind, key(place.field("name")?), whole)
    })
}

/// Takes in the `export` and `declare` before a statement.
fn exported<'tree>(place: Place<'_, 'tree>) -> Node<'tree> {
    place
        .widened(&["ambient_declaration"])
        .widened(&["export_statement"])
        .node
}

/// A name without its quotes.
fn key(name: Node) -> Node {
    name.named_child(0)
        .filter(|_| name.kind() == "string" && name.named_child_count() == 1)
        .unwrap_or(name)
}

/// The definition that giving `value` a name makes, if the value is a function or a class.
fn of_value<'tree>(
    function_kind: Kind,
    name: Node,
    whole: Node<'tree>,
    value: Node<'tree>,
) -> Option<Definition<'tree>> {
    let inner = |outer: &Node<'tree>| match outer.kind() {
        "assignment_expression" => outer.child_by_field_name("right"),
        "as_expression" | "parenthesized_expression" | "satisfies_expression" => {
            outer.named_child(0)
        }
        _ => None,
    };
    let core = std::iter::successors(Some(value), inner)
        .take(MAX_CHAIN)
        .last()?;
    let kind = match core.kind() {
        "arrow_function" | "function_expression" | "generator_function" => function_kind,
        "class" => Kind::Class,
        _ => return None,
    };
    // In `a = b = function () {}`, the two names stand side by side.
    let is_container = value.kind() != "assignment_expression";
    Some(Definition {
        body: core.child_by_field_name("body"),
        is_container,
        ..Definition::new(kind, name, whole)
    })
}

/// An object literal does the work of a class or a module in JavaScript, so its name is a symbol even
/// inside a function.
fn is_object(value: Node) -> bool {
    value.kind() == "object" && value.named_child_count() > 0
}

fn variable<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let (name, value, statement) = (
        place.field("name")?,
        place.field("value"),
        place.inside(&VARIABLE_STATEMENTS)?,
    );
    let whole = if statement.node.named_child_count() == 1 {
        exported(statement)
    } else {
        place.node
    };
    if let Some(function) = value.and_then(|value| of_value(Kind::Function, name, whole, value)) {
        return Some(function);
    }
    let is_import = value.is_some_and(|value| walk.bytes(value).starts_with(b"require("));
    if (walk.is_local() && !value.is_some_and(is_object))
        || is_import
        || statement.inside(&["for_statement"]).is_some()
    {
        return None;
    }
    let kind = if walk.bytes(statement.node).starts_with(b"const") {
        Kind::Constant
    } else {
        Kind::Variable
    };
    let parts = if name.kind() == "identifier" {
        vec![name]
    } else {
        named_children(name)
    };
    for part in parts {
        let rest = part
            .named_child(0)
            .filter(|_| part.kind() == "rest_pattern");
        let name = part
            .child_by_field_name("value")
            .or(part.child_by_field_name("left"))
            .or(rest)
            .unwrap_or(part);
        if matches!(
            name.kind(),
            "identifier" | "shorthand_property_identifier_pattern"
        ) {
            walk.define(Definition::new(kind, name, whole));
        }
    }
    None
}

/// Such as `Cart.prototype.total = function () {}`, or `exports.limit = 5`.
fn assignment<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let (left, value) = (place.field("left")?, place.field("right")?);
    if left.kind() == "identifier" {
        return of_value(Kind::Function, left, place.node, value);
    }
    let (name, object) = (
        left.child_by_field_name("property")?,
        walk.string(left.child_by_field_name("object")?),
    );
    if walk.bytes(name) == b"exports" {
        return None;
    }
    if object == "this"
        && walk
            .container()
            .is_some_and(|outer| outer.kind == Kind::Constructor)
    {
        walk.define_member(Definition::new(Kind::Field, name, place.node));
        return None;
    }
    let is_owner = |part: &&str| {
        !PLUMBING.contains(part)
            && part
                .chars()
                .all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    let owners = Vec::from_iter(object.split('.').filter(is_owner).map(String::from));
    let is_export = object.ends_with("exports");
    let function = of_value(
        if is_export {
            Kind::Function
        } else {
            Kind::Method
        },
        name,
        place.node,
        value,
    );
    // `exports.a = a` only passes on what is defined elsewhere.
    let constant = (is_object(value) || (is_export && walk.bytes(value) != walk.bytes(name)))
        .then(|| Definition::new(Kind::Variable, name, place.node));
    function.or(constant).map(|definition| Definition {
        owners,
        ..definition
    })
}

/// A function or class expression, which has a name of its own only sometimes.
fn named_expression<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let name = place.field("name")?;
    let is_same = |symbol: &Symbol| {
        symbol.name.as_bytes() == walk.bytes(name) && symbol.whole.end as usize > name.end_byte()
    };
    let was_assigned = walk.symbols.iter().rev().take(MAX_CHAIN).any(is_same);
    let kind = if place.kind == "class" {
        Kind::Class
    } else {
        Kind::Function
    };
    (!was_assigned).then(|| Definition::new(kind, name, place.node))
}
