//! Records the checks and casts that narrow the type of a variable or a property.

use std::ops::Range;

use language_kit::{Binding, Node, Value};

use super::context::Context;
use super::values::Call;
use super::{Linker, children_of_kind, first_child, last_child};
use crate::rules::child_of_kind;

impl Linker<'_> {
    pub(super) fn is_narrowed(&self, name: &[u8], offset: usize) -> bool {
        let scope = self.narrowed_properties.get(name);
        scope.is_some_and(|scope| scope.contains(&offset))
    }

    /// A check can narrow a type for the rest of its block, as `if (a !is B) return` does.
    pub(super) fn narrow_checked(&mut self, check: Node, parent: Node, context: &Context) {
        if child_of_kind(check, "in").is_some() {
            return;
        }
        let (Some(subject), Some(type_node)) = (first_child(check), last_child(check)) else {
            return;
        };
        let new_type = self.value_of_type(type_node);
        if parent.kind() == "if_expression"
            && self.is_positive_test(check)
            && let Some(body) = parent.child_by_field_name("consequence")
        {
            self.narrow(subject, body.byte_range(), new_type, true);
        } else {
            self.narrow(
                subject,
                check.end_byte()..context.scope_end,
                new_type,
                false,
            );
        }
    }

    pub(super) fn narrow_subject(&mut self, when: Node, context: &Context) {
        let Some(header) = child_of_kind(when, "when_subject") else {
            return;
        };
        let subject = match child_of_kind(header, "variable_declaration") {
            Some(variable) => first_child(variable),
            None => last_child(header),
        };
        let Some(subject) = subject else {
            return;
        };
        for entry in children_of_kind(when, "when_entry") {
            let conditions = children_of_kind(entry, "when_condition");
            for &condition in &conditions {
                let Some(test) = child_of_kind(condition, "type_test") else {
                    continue;
                };
                if conditions.len() == 1
                    && self.is_positive_test(test)
                    && let Some(type_node) = last_child(test)
                {
                    let new_type = self.value_of_type(type_node);
                    self.narrow(subject, entry.byte_range(), new_type, true);
                } else {
                    let scope = entry.start_byte()..context.scope_end;
                    self.narrow(subject, scope, Value::Expression, false);
                }
            }
        }
    }

    fn is_positive_test(&self, test: Node) -> bool {
        child_of_kind(test, "is").is_some() && child_of_kind(test, "!").is_none()
    }

    /// `is_certain` says that the subject has the new type in all of `scope`.
    fn narrow(&mut self, subject: Node, scope: Range<usize>, new_type: Value, is_certain: bool) {
        if subject.kind() == "simple_identifier"
            && let Some(variable) = self.variable_in_scope(subject).cloned()
        {
            // The variable keeps the members of its old type.
            let mut values = vec![new_type];
            if !is_certain || variable.value != Value::Expression {
                values.push(self.value_of_name(subject));
            }
            for value in values {
                self.links.bindings.push(Binding {
                    name: variable.name.clone(),
                    scope: scope.clone(),
                    value,
                });
            }
            return;
        }

        // A binding would hide the uses of a property, so its type just becomes unknown.
        let name = match Call::from_callee(subject) {
            Some(path) => self.name_text(path.name),
            None if subject.kind() == "this_expression" => b"this",
            None => return,
        };
        let known = self.narrowed_properties.entry(name).or_default();
        if known.end < subject.start_byte() {
            *known = scope;
        } else {
            *known = known.start.min(scope.start)..known.end.max(scope.end);
        }
    }
}
