//! Works out what `this`, `it` and a name without a receiver can mean inside a node.

use language_kit::{Node, Value};

use super::Linker;
use super::values::Call;
use crate::rules::child_of_kind;

/// The standard functions whose lambda gets their receiver as its parameter.
const PASSING_RECEIVER: &str = "also let takeIf takeUnless use";
/// The standard functions whose lambda gets each element of their receiver as its last parameter.
const PASSING_ELEMENTS: &str = "all any associate associateBy associateWith count distinctBy \
    dropWhile filter filterIndexed filterNot find findLast first firstOrNull flatMap fold forEach \
    forEachIndexed groupBy indexOfFirst joinToString last lastOrNull map mapIndexed mapNotNull \
    maxByOrNull maxOf minByOrNull minOf none onEach partition removeAll removeIf single \
    singleOrNull sortBy sortedBy sortedByDescending sumOf takeWhile";
/// The other standard functions whose lambda has no receiver.
const WITHOUT_RECEIVER: &str = "assertFails assertFailsWith check checkNotNull getOrElse getOrPut \
    lazy repeat require requireNotNull synchronized thread withLock";

#[derive(Clone)]
pub struct Context {
    pub this: Value,
    /// The value of `it`, in a lambda that declares no parameter.
    pub it: Option<Value>,
    /// Whether a name without a receiver may be a member of something that the resolver cannot see.
    pub has_hidden_receiver: bool,
    /// Where the innermost block, function or loop ends.
    pub scope_end: usize,
    /// The class whose constructor's parameters are visible.
    pub initialized_class: Option<InitializedClass>,
    /// The offset of the lambda that the innermost call ends with, and what that call does with it.
    trailing_lambda: Option<(usize, LambdaInput)>,
}

#[derive(Clone, Copy)]
pub struct InitializedClass {
    pub start: usize,
    end: usize,
    pub name_offset: Option<usize>,
}

/// What a function passes to its lambda.
#[derive(Clone)]
enum LambdaInput {
    Parameter(Value),
    Receiver(Value),
}

impl Context {
    pub fn for_file(text: &[u8]) -> Self {
        Self {
            this: Value::Expression,
            it: None,
            has_hidden_receiver: false,
            scope_end: text.len(),
            initialized_class: None,
            trailing_lambda: None,
        }
    }
}

pub fn is_listed(names: &str, name: &[u8]) -> bool {
    names.split(' ').any(|listed| listed.as_bytes() == name)
}

impl Linker<'_> {
    /// Turns the context around a node into the context inside it.
    pub(super) fn enter(&mut self, node: Node, parent: Node, context: &mut Context) {
        match node.kind() {
            "class_declaration" | "object_declaration" | "companion_object" => {
                context.this = Value::OwnType;
                context.scope_end = node.end_byte();
                let name = child_of_kind(node, "type_identifier");
                context.initialized_class = Some(InitializedClass {
                    start: node.start_byte(),
                    end: node.end_byte(),
                    name_offset: name.map(|name| self.name_range(name).start),
                });
            }
            "object_literal" | "anonymous_function" => {
                context.this = Value::Expression;
                context.has_hidden_receiver = true;
                context.scope_end = node.end_byte();
            }
            "enum_entry" => context.this = Value::Expression,
            "function_declaration" | "secondary_constructor" | "getter" | "setter" => {
                self.enter_function(node, parent, context);
            }
            "property_declaration" => {
                if let Some(receiver) = node.child_by_field_name("receiver") {
                    context.this = self.value_of_type(receiver);
                }
                if child_of_kind(node, "type_parameters").is_some() {
                    context.scope_end = node.end_byte();
                }
            }
            "call_expression" => context.trailing_lambda = self.trailing_lambda(node, context),
            "lambda_literal" => self.enter_lambda(node, context),
            // The condition of a `do` loop sees the variables of its body.
            "control_structure_body" if parent.kind() == "do_while_statement" => {}
            "statements" if parent.kind() == "control_structure_body" => {}
            "statements"
            | "do_while_statement"
            | "control_structure_body"
            | "for_statement"
            | "when_expression"
            | "when_entry"
            | "catch_block"
            | "type_alias" => context.scope_end = node.end_byte(),
            _ => {}
        }
    }

    fn enter_function(&self, function: Node, parent: Node, context: &mut Context) {
        context.scope_end = function.end_byte();
        if let Some(receiver) = function.child_by_field_name("receiver") {
            context.this = self.value_of_type(receiver);
        }
        let is_accessor = matches!(function.kind(), "getter" | "setter");
        // An accessor on a line of its own is no child of its property, which may be an extension.
        if is_accessor && parent.kind() == "source_file" {
            context.this = Value::OwnType;
        }
        // The body of an anonymous object in an initializer ends before the class does.
        if let Some(class) = context.initialized_class
            && (is_accessor || parent.end_byte() == class.end)
        {
            context.initialized_class = None;
        }
    }

    fn trailing_lambda(&self, node: Node, context: &Context) -> Option<(usize, LambdaInput)> {
        let suffix = child_of_kind(node, "call_suffix")?;
        let lambda = child_of_kind(child_of_kind(suffix, "annotated_lambda")?, "lambda_literal")?;
        let call = Call::from_node(node)?;
        let name = self.name_text(call.name);
        let receiver = match call.receiver {
            Some(receiver) => self.value_of(receiver, context),
            None => context.this.clone(),
        };
        let input = if is_listed(PASSING_RECEIVER, name) {
            LambdaInput::Parameter(receiver)
        } else if is_listed(PASSING_ELEMENTS, name) {
            LambdaInput::Parameter(receiver.element())
        } else if is_listed(WITHOUT_RECEIVER, name) || (name == b"run" && call.receiver.is_none()) {
            LambdaInput::Parameter(Value::Expression)
        } else if name == b"apply" && call.receiver.is_none() {
            // The lambda's receiver is the `this` that it has anyway.
            LambdaInput::Parameter(Value::Expression)
        } else if name == b"apply" || name == b"run" {
            LambdaInput::Receiver(receiver)
        } else {
            return None;
        };
        Some((lambda.start_byte(), input))
    }

    fn enter_lambda(&mut self, lambda: Node, context: &mut Context) {
        context.scope_end = lambda.end_byte();
        let trailing_lambda = context.trailing_lambda.take();
        let mut parameter_value = Value::Expression;
        match trailing_lambda.filter(|(start, _input)| *start == lambda.start_byte()) {
            Some((_, LambdaInput::Parameter(value))) => parameter_value = value,
            Some((_, LambdaInput::Receiver(value))) => {
                context.this = value;
                context.has_hidden_receiver = true;
            }
            None => {
                context.this = Value::Expression;
                context.has_hidden_receiver = true;
            }
        }
        match child_of_kind(lambda, "lambda_parameters") {
            Some(parameters) => self.bind_lambda_parameters(parameters, parameter_value, context),
            None => context.it = Some(parameter_value),
        }
    }
}
