//! Records the role and the receiver of each use.

use language_kit::{Node, Role, Value, named_children};

use super::context::Context;
use super::values::Call;
use super::{Linker, children_of_kind, first_child, last_child};
use crate::rules::child_of_kind;

/// How many operators `link_call` looks through to find the called name.
const MAX_OPERATORS: usize = 16;
/// The grammar may take such an expression for the callee, as it does with the `!a` of `!a<B>()`.
const OPERATOR_KINDS: &[&str] = &[
    "additive_expression",
    "comparison_expression",
    "conjunction_expression",
    "disjunction_expression",
    "elvis_expression",
    "equality_expression",
    "check_expression",
    "infix_expression",
    "multiplicative_expression",
    "prefix_expression",
    "range_expression",
    "spread_expression",
];

impl Linker<'_> {
    /// Returns `None` if the node lacks a part, as it may after a syntax error.
    pub(super) fn link_uses(&mut self, node: Node, context: &Context) -> Option<()> {
        match node.kind() {
            "package_header" => self.link_package(node),
            "import_header" => self.link_import(node),
            "user_type" => {
                let parts = children_of_kind(node, "type_identifier");
                self.link_path(&parts, Value::Nothing, Role::Type);
            }
            "simple_identifier" | "interpolated_identifier" | "type_identifier" => {
                self.link_bare_name(node, context);
            }
            "navigation_expression" | "directly_assignable_expression" => {
                self.link_members(node, context);
            }
            "call_expression" => self.link_call(node, context)?,
            "constructor_invocation" => {
                let class = self.value_of_type(node);
                self.link_named_arguments(node, class);
            }
            "constructor_delegation_call" | "enum_entry" => {
                self.link_named_arguments(node, Value::Expression);
            }
            "infix_expression" => {
                let left = first_child(node)?;
                let names = children_of_kind(node, "simple_identifier");
                let name = names.into_iter().find(|&name| name != left)?;
                self.set_role(name, Role::Call);
                self.set_receiver(name, self.value_of(left, context));
            }
            "callable_reference" => {
                let name = child_of_kind(node, "simple_identifier")?;
                self.set_role(name, self.role_of_call(name));
                if let Some(owner) = child_of_kind(node, "type_identifier") {
                    let receiver = match self.name_text(owner) {
                        b"this" => context.this.clone(),
                        _ => self.value_of_name(owner),
                    };
                    self.set_receiver(name, receiver);
                }
            }
            // The names in `(name: Type) -> Unit` are only for the reader.
            "function_type_parameters" => {
                for parameter in children_of_kind(node, "parameter") {
                    self.set_receiver(first_child(parameter)?, Value::External);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn link_bare_name(&mut self, name: Node, context: &Context) {
        let receiver = if self.is_implicit_parameter(name, context) {
            Value::External
        } else if self.is_variable(name, context) || self.is_capitalized(name) {
            Value::Nothing
        } else if context.has_hidden_receiver || self.is_narrowed(b"this", name.start_byte()) {
            Value::Unknown
        } else {
            Value::Nothing
        };
        self.set_receiver(name, receiver);
        self.set_role(name, Role::Read);
    }

    /// Links an expression and its suffixes. Only the target of an assignment has several.
    fn link_members(&mut self, node: Node, context: &Context) {
        let mut value = Value::Expression;
        let mut written_name = None;
        for (position, part) in named_children(node).into_iter().enumerate() {
            written_name = None;
            if position == 0 {
                value = self.value_of(part, context);
                written_name = Some(part).filter(|part| part.kind() == "simple_identifier");
            } else if part.kind() == "indexing_suffix" {
                value = value.element();
            } else if let Some(name) = child_of_kind(part, "simple_identifier") {
                if child_of_kind(part, "::").is_some() {
                    self.set_role(name, self.role_of_call(name));
                }
                self.set_receiver(name, value);
                value = self.unless_narrowed(name).unwrap_or(Value::Expression);
                written_name = Some(name);
            }
        }
        if node.kind() == "directly_assignable_expression"
            && let Some(name) = written_name
        {
            self.set_role(name, Role::Write);
        }
    }

    fn role_of_call(&self, name: Node) -> Role {
        if self.is_capitalized(name) {
            Role::Construct
        } else {
            Role::Call
        }
    }

    fn link_call(&mut self, node: Node, context: &Context) -> Option<()> {
        let mut callee = first_child(node)?;
        for _ in 0..MAX_OPERATORS {
            if !OPERATOR_KINDS.contains(&callee.kind()) {
                break;
            }
            callee = last_child(callee)?;
        }
        let call = Call::from_callee(callee)?;
        // The resolver passes over variables when it looks up a call.
        if call.receiver.is_none() && self.is_function_variable(call.name) {
            return Some(());
        }
        self.set_role(call.name, self.role_of_call(call.name));

        // The parameters of a constructor, and of a data class's `copy`, may be properties.
        let owner = if self.is_capitalized(call.name) {
            self.value_of_name(call.name)
        } else if self.name_text(call.name) != b"copy" {
            Value::External
        } else if let Some(receiver) = call.receiver {
            self.value_of(receiver, context)
        } else {
            Value::Expression
        };
        self.link_named_arguments(child_of_kind(node, "call_suffix")?, owner);
        Some(())
    }

    fn link_named_arguments(&mut self, call: Node, owner: Value) {
        let Some(arguments) = child_of_kind(call, "value_arguments") else {
            return;
        };
        for argument in named_children(arguments) {
            if child_of_kind(argument, "=").is_some()
                && let Some(name) = child_of_kind(argument, "simple_identifier")
            {
                self.set_role(name, Role::Write);
                self.set_receiver(name, owner.clone());
            }
        }
    }
}
