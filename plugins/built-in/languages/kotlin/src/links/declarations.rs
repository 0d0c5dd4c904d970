//! Records the types, the bases and the visibility of symbols.

use language_kit::{Node, Value, named_children};

use super::context::Context;
use super::variables::holds_symbols;
use super::{Linker, child_after, children_of_kind};
use crate::rules::child_of_kind;

/// Returns the name that a declaration defines.
fn declared_name(node: Node) -> Option<Node> {
    match node.kind() {
        "class_declaration" | "object_declaration" | "type_alias" => {
            child_of_kind(node, "type_identifier")
        }
        "companion_object" => {
            child_of_kind(node, "type_identifier").or_else(|| child_of_kind(node, "companion"))
        }
        "function_declaration" | "class_parameter" | "enum_entry" => {
            child_of_kind(node, "simple_identifier")
        }
        "property_declaration" => {
            let variable = child_of_kind(node, "variable_declaration")?;
            child_of_kind(variable, "simple_identifier")
        }
        _ => None,
    }
}

impl Linker<'_> {
    /// `context` is the context inside `node`.
    pub(super) fn link_declaration(&mut self, node: Node, parent: Node, context: &Context) {
        let Some(name) = declared_name(node) else {
            return;
        };
        let offset = self.name_range(name).start;
        if parent.kind() == "source_file" && self.has_modifier(node, b"private") {
            self.links.private_symbols.push(offset);
        }
        for base in children_of_kind(node, "delegation_specifier") {
            self.links.bases.push((offset, self.value_of_type(base)));
        }
        if let Some(value) = self.type_of_symbol(node, parent, context) {
            self.links.types.push((offset, value));
        }
    }

    fn type_of_symbol(&self, node: Node, parent: Node, context: &Context) -> Option<Value> {
        match node.kind() {
            "type_alias" => Some(self.value_of_type(child_after(node, "=")?)),
            "class_parameter" => Some(self.parameter_type(node)),
            "enum_entry" => {
                let class = context.initialized_class?;
                Some(Value::Of(class.name_offset?))
            }
            "function_declaration" => self.declared_type(node).or_else(|| {
                Some(self.initial_value(child_of_kind(node, "function_body")?, context))
            }),
            "property_declaration" if holds_symbols(parent) => {
                let declared = self.declared_type(child_of_kind(node, "variable_declaration")?);
                Some(declared.unwrap_or_else(|| self.initial_value(node, context)))
            }
            _ => None,
        }
    }

    /// Returns the type of a primary constructor's parameter.
    pub(super) fn parameter_type(&self, parameter: Node) -> Value {
        let value = self.declared_type(parameter).unwrap_or(Value::Expression);
        if self.has_modifier(parameter, b"vararg") {
            return value.collection();
        }
        value
    }

    fn has_modifier(&self, declaration: Node, word: &[u8]) -> bool {
        child_of_kind(declaration, "modifiers").is_some_and(|list| self.has_word(list, word))
    }

    pub(super) fn has_word(&self, modifiers: Node, word: &[u8]) -> bool {
        named_children(modifiers)
            .into_iter()
            .any(|modifier| self.name_text(modifier) == word)
    }
}
