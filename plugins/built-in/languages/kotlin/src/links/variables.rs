//! Records parameters and local variables.

use std::ops::Range;

use language_kit::{Binding, Node, Value, named_children};

use super::context::Context;
use super::values::Call;
use super::{Linker, child_after, last_child};
use crate::rules::child_of_kind;

/// How many of the latest variables with a name are searched for the one that is in scope.
const MAX_SEARCHED_VARIABLES: usize = 64;
const FUNCTION_KINDS: &[&str] = &[
    "anonymous_function",
    "callable_reference",
    "function_type",
    "lambda_literal",
];

#[derive(Clone)]
pub struct Variable {
    pub name: Range<usize>,
    scope: Range<usize>,
    pub value: Value,
}

pub fn holds_symbols(node: Node) -> bool {
    matches!(
        node.kind(),
        "source_file" | "class_body" | "enum_class_body"
    )
}

impl Linker<'_> {
    pub(super) fn link_variables(&mut self, node: Node, parent: Node, context: &Context) {
        self.note_function_variable(node, parent);
        let rest_of_scope = node.end_byte()..context.scope_end;
        match node.kind() {
            "property_declaration" | "destructuring_declaration" if !holds_symbols(parent) => {
                let value = self.initial_value(node, context);
                self.bind_declared(node, rest_of_scope, value);
            }
            "when_subject" => {
                let value = self.initial_value(node, context);
                self.bind_declared(node, rest_of_scope, value);
            }
            "for_statement" => {
                if let Some(collection) = child_after(node, "in") {
                    let value = self.value_of(collection, context).element();
                    self.bind_declared(node, collection.end_byte()..node.end_byte(), value);
                }
            }
            "function_value_parameters" => self.bind_parameters(node, context),
            "parameter_with_optional_type" => self.bind(node, rest_of_scope, Value::Expression),
            "catch_block" => self.bind(node, node.byte_range(), Value::Expression),
            "class_parameter" if child_of_kind(node, "binding_pattern_kind").is_none() => {
                self.bind_constructor_parameter(node, context);
            }
            "type_parameter" => {
                if let Some(name) = child_of_kind(node, "type_identifier") {
                    let scope = parent.start_byte()..context.scope_end;
                    self.add_variable(self.name_range(name), scope, Value::Expression);
                }
            }
            "check_expression" | "as_expression" => self.narrow_checked(node, parent, context),
            "when_expression" => self.narrow_subject(node, context),
            _ => {}
        }
    }

    fn note_function_variable(&mut self, node: Node, parent: Node) {
        if !matches!(node.kind(), "parameter" | "variable_declaration") {
            return;
        }
        let type_or_value = match child_after(node, ":") {
            None if parent.kind() == "property_declaration" => child_after(parent, "="),
            declared_type => declared_type,
        };
        if let Some(name) = child_of_kind(node, "simple_identifier")
            && type_or_value.is_some_and(|found| FUNCTION_KINDS.contains(&found.kind()))
        {
            self.function_variables.insert(self.name_range(name).start);
        }
    }

    /// Returns whether a call of this name calls a variable. Other variables hide no function.
    pub(super) fn is_function_variable(&self, name: Node) -> bool {
        self.variable_in_scope(name)
            .is_some_and(|variable| self.function_variables.contains(&variable.name.start))
    }

    /// Returns the value after the `=` or the `by lazy` of a declaration.
    pub(super) fn initial_value(&self, declaration: Node, context: &Context) -> Value {
        match child_after(declaration, "=").or_else(|| self.lazy_result(declaration)) {
            Some(expression) => self.value_of(expression, context),
            None => Value::Expression,
        }
    }

    fn lazy_result<'tree>(&self, declaration: Node<'tree>) -> Option<Node<'tree>> {
        let call = last_child(child_of_kind(declaration, "property_delegate")?)?;
        if self.name_text(Call::from_node(call)?.name) != b"lazy" {
            return None;
        }
        let lambda = last_child(child_of_kind(last_child(call)?, "annotated_lambda")?)?;
        last_child(child_of_kind(lambda, "statements")?)
    }

    /// Binds the variable that is a child of `node`, or each variable in a child such as `(a, b)`.
    fn bind_declared(&mut self, node: Node, scope: Range<usize>, value: Value) {
        if let Some(variable) = child_of_kind(node, "variable_declaration") {
            self.bind(variable, scope, value);
        } else if let Some(list) = child_of_kind(node, "multi_variable_declaration") {
            self.bind_components(list, scope);
        }
    }

    fn bind_components(&mut self, list: Node, scope: Range<usize>) {
        for variable in named_children(list) {
            self.bind(variable, scope.clone(), Value::Expression);
        }
    }

    pub(super) fn bind_lambda_parameters(&mut self, list: Node, value: Value, context: &Context) {
        let scope = list.end_byte()..context.scope_end;
        let last_parameter = last_child(list);
        for parameter in named_children(list) {
            if parameter.kind() == "multi_variable_declaration" {
                self.bind_components(parameter, scope.clone());
            } else if Some(parameter) == last_parameter {
                self.bind(parameter, scope.clone(), value.clone());
            } else {
                self.bind(parameter, scope.clone(), Value::Expression);
            }
        }
    }

    fn bind_parameters(&mut self, list: Node, context: &Context) {
        let mut is_vararg = false;
        for child in named_children(list) {
            if child.kind() == "parameter_modifiers" {
                is_vararg = self.has_word(child, b"vararg");
            } else if child.kind() == "parameter"
                && let Some(name) = child_of_kind(child, "simple_identifier")
            {
                let mut value = self.declared_type(child).unwrap_or(Value::Expression);
                if std::mem::take(&mut is_vararg) {
                    value = value.collection();
                }
                let scope = child.end_byte()..context.scope_end;
                self.add_variable(self.name_range(name), scope, value);
            }
        }
    }

    /// Binds the name in a node such as `name: Type`. It gets `value` if it has no type.
    fn bind(&mut self, declaration: Node, scope: Range<usize>, value: Value) {
        if let Some(name) = child_of_kind(declaration, "simple_identifier") {
            let value = self.declared_type(declaration).unwrap_or(value);
            self.add_variable(self.name_range(name), scope, value);
        }
    }

    fn add_variable(&mut self, name: Range<usize>, scope: Range<usize>, value: Value) {
        self.links.receivers.push((name.start, Value::Nothing));
        self.links.bindings.push(Binding {
            name: name.clone(),
            scope: scope.clone(),
            value: value.clone(),
        });
        let variables = self.variables.entry(&self.text[name.clone()]).or_default();
        variables.push(Variable { name, scope, value });
    }

    /// Such a parameter is visible in initializers, but not in the methods between them. So
    /// `is_variable` binds it anew at each use.
    fn bind_constructor_parameter(&mut self, parameter: Node, context: &Context) {
        if let Some(name) = child_of_kind(parameter, "simple_identifier")
            && let Some(class) = context.initialized_class
        {
            let variable = Variable {
                name: self.name_range(name),
                scope: name.byte_range(),
                value: self.parameter_type(parameter),
            };
            let key = (class.start, self.name_text(name));
            self.constructor_parameters.insert(key, variable);
        }
    }

    pub(super) fn variable_in_scope(&self, name: Node) -> Option<&Variable> {
        let variables = self.variables.get(self.name_text(name))?;
        let mut latest = variables.iter().rev().take(MAX_SEARCHED_VARIABLES);
        latest.find(|variable| variable.scope.contains(&name.start_byte()))
    }

    /// Returns whether a name without a receiver is a parameter or a local variable.
    pub(super) fn is_variable(&mut self, name: Node, context: &Context) -> bool {
        if self.variable_in_scope(name).is_some() {
            return true;
        }
        let Some(class) = context.initialized_class else {
            return false;
        };
        let key = (class.start, self.name_text(name));
        let Some(parameter) = self.constructor_parameters.get(&key) else {
            return false;
        };
        self.links.bindings.push(Binding {
            name: parameter.name.clone(),
            scope: name.byte_range(),
            value: parameter.value.clone(),
        });
        true
    }

    pub(super) fn is_implicit_parameter(&self, name: Node, context: &Context) -> bool {
        context.it.is_some()
            && self.name_text(name) == b"it"
            && self.variable_in_scope(name).is_none()
    }
}
