//! Records the scopes, types and bases of what a file declares.

use language_kit::{Binding, Node, TreeWalker, Value, VisitedNode, first_child, named_children};

use super::functions::{
    first_callback_argument, record_typed_parameter, record_untyped_parameters, result_of,
};
use super::imports::{add_import, required_by};
use super::scopes::{FUNCTION_KINDS, Scope, declare, is_symbol, record_pattern, visible_binding};
use super::values::{parent_of, value_of, value_of_field};
use crate::assignments::MAX_CHAIN_LENGTH;
use crate::rules::without_quotes;

pub fn record(walker: &mut TreeWalker, visited: VisitedNode) -> Option<()> {
    match visited.kind {
        "variable_declarator" => record_variable(walker, visited)?,
        "formal_parameters" => record_untyped_parameters(walker, visited)?,
        "required_parameter" | "optional_parameter" => record_typed_parameter(walker, visited)?,
        "arrow_function" => {
            let name = visited.field("parameter")?;
            let value = first_callback_argument(walker, visited).unwrap_or(Value::Expression);
            declare(
                walker,
                name,
                &Scope::local(visited.node.byte_range()),
                value,
            );
        }
        "catch_clause" => {
            let scope = Scope::local(visited.node.byte_range());
            let pattern = visited.field("parameter")?;
            record_pattern(walker, pattern, Some(&scope), Value::Expression);
        }
        "for_in_statement" => record_loop_variable(walker, visited)?,
        "type_parameter" | "mapped_type_clause" | "infer_type" => {
            record_type_parameter(walker, visited)?;
        }
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            let value = result_of(walker, visited, visited.node);
            declare(
                walker,
                visited.field("name")?,
                &Scope::of_block(visited),
                value,
            );
        }
        "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration" => {
            let scope = Scope::of_block(visited);
            declare(walker, visited.field("name")?, &scope, Value::Unknown);
        }
        "type_alias_declaration" => record_type_alias(walker, visited)?,
        "function_expression" | "generator_function" | "class" => record_own_name(walker, visited)?,
        "method_definition" | "method_signature" | "abstract_method_signature" => {
            let value = result_of(walker, visited, visited.node);
            set_type(walker, visited.field("name")?, value);
        }
        "property_signature" | "public_field_definition" | "field_definition" | "pair" => {
            let name = visited.field("name").or(visited.field("property"));
            let value = declared_value(walker, visited, visited.field("value"));
            set_type(walker, name.or(visited.field("key"))?, value);
        }
        "assignment_expression" => record_assignment(walker, visited)?,
        "class_heritage" | "extends_clause" | "implements_clause" | "extends_type_clause" => {
            record_bases(walker, visited)?;
        }
        "binary_expression" => record_narrowing(walker, visited)?,
        _ => {}
    }
    Some(())
}

fn set_type(walker: &mut TreeWalker, name: Node, value: Value) {
    let name = without_quotes(name);
    if is_symbol(walker, name) {
        walker.facts.links.types.push((name.start_byte(), value));
    }
}

/// Returns the type that a variable or field is declared with, or else what its initializer gives.
fn declared_value(walker: &TreeWalker, visited: VisitedNode, initializer: Option<Node>) -> Value {
    if let Some(value) = value_of_field(walker, visited, "type") {
        return value;
    }
    let Some(initializer) = initializer else {
        return Value::Expression;
    };
    if FUNCTION_KINDS.contains(&initializer.kind()) {
        return result_of(walker, visited, initializer);
    }
    if matches!(initializer.kind(), "object" | "class") {
        // The symbol itself has the members.
        return Value::Unknown;
    }
    let is_constant = visited
        .parent()
        .is_some_and(|statement| walker.node_bytes(statement).starts_with(b"const "));
    match value_of(walker, visited, initializer) {
        // A literal such as `false` often only stands in for an object that is assigned later.
        Value::External if !is_constant => Value::Expression,
        value => value,
    }
}

fn record_variable(walker: &mut TreeWalker, declarator: VisitedNode) -> Option<()> {
    if required_by(walker, declarator).is_some() {
        return None;
    }
    let pattern = declarator.field("name")?;
    let initializer = declarator.field("value");
    let value = declared_value(walker, declarator, initializer);
    // An object literal implements the type that it is declared with.
    if initializer.is_some_and(|node| node.kind() == "object") && matches!(value, Value::Of(_)) {
        let base = (pattern.start_byte(), value.clone());
        walker.facts.links.bases.push(base);
    }
    record_pattern(
        walker,
        pattern,
        Some(&Scope::of_declarator(declarator)),
        value,
    );
    Some(())
}

fn record_loop_variable(walker: &mut TreeWalker, statement: VisitedNode) -> Option<()> {
    let scope = match statement.field("kind")?.kind() {
        "var" => Scope::of_var(statement),
        _ => Scope::local(statement.node.byte_range()),
    };
    let mut value = Value::Expression;
    if statement.field("operator")?.kind() == "of" {
        value = value_of_field(walker, statement, "right")?.element();
    }
    record_pattern(walker, statement.field("left")?, Some(&scope), value);
    Some(())
}

fn record_type_parameter(walker: &mut TreeWalker, parameter: VisitedNode) -> Option<()> {
    let owner = match parameter.kind {
        "infer_type" => parameter.ancestor_of_kind(&["conditional_type"])?,
        // The parent is the list of type parameters, or the brackets of a mapped type.
        "type_parameter" => parent_of(parameter)?.parent()?,
        _ => parameter.parent()?,
    };
    let name = parameter.field("name").or(first_child(parameter.node))?;
    let value = value_of_field(walker, parameter, "constraint").unwrap_or(Value::Expression);
    declare(walker, name, &Scope::local(owner.byte_range()), value);
    Some(())
}

fn record_type_alias(walker: &mut TreeWalker, alias: VisitedNode) -> Option<()> {
    let name = alias.field("name")?;
    let aliased = alias.field("value")?;
    let value = match aliased.kind() {
        // The alias itself has the members.
        "object_type" | "intersection_type" => Value::Unknown,
        _ => value_of(walker, alias, aliased),
    };
    declare(walker, name, &Scope::of_block(alias), value);

    if aliased.kind() != "intersection_type" {
        return None;
    }
    let mut members = vec![aliased];
    while let Some(member) = members.pop() {
        if member.kind() == "intersection_type" {
            members.extend(named_children(member));
        } else if member.kind() != "object_type" && !member.is_extra() {
            let base = value_of(walker, alias, member);
            walker.facts.links.bases.push((name.start_byte(), base));
        }
    }
    Some(())
}

/// Makes the name of a function or class expression visible inside it. In `a.f = function f() {}`,
/// the symbol is the first `f`.
fn record_own_name(walker: &mut TreeWalker, expression: VisitedNode) -> Option<()> {
    let name = expression.field("name")?;
    let mut latest_symbols = walker.facts.symbols.iter().rev().take(MAX_CHAIN_LENGTH);
    let symbol = latest_symbols.find(|symbol| symbol.name.as_bytes() == walker.node_bytes(name))?;
    let target = Value::Of(symbol.name_range.start);
    add_import(walker, name, target, expression.node.byte_range());
    Some(())
}

/// Gives a type to the symbol that an assignment defines.
fn record_assignment(walker: &mut TreeWalker, assignment: VisitedNode) -> Option<()> {
    let target = assignment.field("left")?;
    let name = target.child_by_field_name("property").unwrap_or(target);
    if !is_symbol(walker, name) {
        return None;
    }
    let value = declared_value(walker, assignment, assignment.field("right"));
    set_type(walker, name, value);
    // After `let f; f = () => {}`, the variable may mean the function.
    if name == target {
        let scope = visible_binding(walker, name)?;
        add_import(walker, name, Value::Of(name.start_byte()), scope);
    }
    Some(())
}

fn record_bases(walker: &mut TreeWalker, clause: VisitedNode) -> Option<()> {
    let owner = clause.widen_to_parent(&["class_heritage"]).parent()?;
    let symbol = walker.container()?;
    // A class without a name is no symbol, so the container is some other definition.
    if !symbol.kind.has_methods() || symbol.whole.end > owner.end_byte() + 1 {
        return None;
    }
    let offset = symbol.name_range.start;
    for base in named_children(clause.node) {
        let value = match base.kind() {
            "extends_clause" | "implements_clause" | "type_arguments" | "comment" => continue,
            // A mixin's result has more members than its return type tells.
            "call_expression" => Value::Expression,
            _ => value_of(walker, clause, base),
        };
        walker.facts.links.bases.push((offset, value));
    }
    Some(())
}

/// Gives a variable the class that `instanceof` has checked, in the code that the check guards.
fn record_narrowing(walker: &mut TreeWalker, check: VisitedNode) -> Option<()> {
    let name = check.field("left")?;
    if check.field("operator")?.kind() != "instanceof" || name.kind() != "identifier" {
        return None;
    }
    let parent = parent_of(check.widen_to_parent(&["parenthesized_expression"]))?;
    let guarded = match parent.kind {
        "if_statement" | "ternary_expression" => parent.field("consequence")?,
        _ => return None,
    };
    let is_condition = check.node.end_byte() <= guarded.start_byte();
    if !is_condition || visible_binding(walker, name).is_none() {
        return None;
    }
    let value = value_of_field(walker, check, "right")?;
    walker.facts.links.bindings.push(Binding {
        name: name.byte_range(),
        scope: guarded.byte_range(),
        value,
    });
    Some(())
}
