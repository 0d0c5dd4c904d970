//! Works out what an expression or a type stands for.

use language_kit::{Node, Value};

use super::context::{Context, is_listed};
use super::{Linker, child_after, first_child, last_child};
use crate::rules::child_of_kind;

const MAX_DEPTH: usize = 24;
/// The standard types whose last type argument is the type of their elements.
const COLLECTIONS: &str = "Array ArrayDeque ArrayList Collection Deque HashMap HashSet Iterable \
    Iterator LinkedHashMap LinkedHashSet List Map MutableCollection MutableIterator MutableList \
    MutableMap MutableSet Queue Sequence Set";
/// The standard functions that return an empty collection of their last type argument.
const COLLECTION_BUILDERS: &str = "arrayListOf emptyList listOf mutableListOf mutableMapOf \
    mutableSetOf";
const RETURNING_RECEIVER: &str = "also apply takeIf takeUnless";

/// A call of a function that has a name.
pub struct Call<'tree> {
    pub name: Node<'tree>,
    pub receiver: Option<Node<'tree>>,
}

impl<'tree> Call<'tree> {
    pub fn from_node(call: Node<'tree>) -> Option<Self> {
        let mut callee = first_child(call)?;
        // The grammar reads `a(b) {…}` as a call of `a(b)`.
        if callee.kind() == "call_expression" {
            let suffix = child_of_kind(call, "call_suffix")?;
            if child_of_kind(suffix, "value_arguments").is_some() {
                return None;
            }
            callee = first_child(callee)?;
        }
        Self::from_callee(callee)
    }

    pub fn from_callee(callee: Node<'tree>) -> Option<Self> {
        match callee.kind() {
            "simple_identifier" => Some(Self {
                name: callee,
                receiver: None,
            }),
            "navigation_expression" => Some(Self {
                name: child_of_kind(last_child(callee)?, "simple_identifier")?,
                receiver: first_child(callee),
            }),
            _ => None,
        }
    }
}

impl Linker<'_> {
    pub(super) fn value_of(&self, expression: Node, context: &Context) -> Value {
        self.follow(expression, context, 0)
            .unwrap_or(Value::Expression)
    }

    pub(super) fn value_of_type(&self, type_node: Node) -> Value {
        self.follow_type(type_node, 0).unwrap_or(Value::Expression)
    }

    /// Returns the type after the `:` of a declaration, if it has one.
    pub(super) fn declared_type(&self, declaration: Node) -> Option<Value> {
        Some(self.value_of_type(child_after(declaration, ":")?))
    }

    fn follow(&self, node: Node, context: &Context, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let follow_child = |child: Node| self.follow(child, context, depth + 1);
        match node.kind() {
            "simple_identifier" if self.is_implicit_parameter(node, context) => {
                self.unless_narrowed(node)?;
                context.it.clone()
            }
            "simple_identifier" => self.unless_narrowed(node),
            "navigation_expression" if child_of_kind(last_child(node)?, "::").is_none() => {
                self.unless_narrowed(Call::from_callee(node)?.name)
            }
            "call_expression" => self.follow_call(node, context, depth),
            "indexing_expression" => Some(follow_child(first_child(node)?)?.element()),
            "parenthesized_expression" | "postfix_expression" => follow_child(first_child(node)?),
            "elvis_expression" if last_child(node)?.kind() == "jump_expression" => {
                follow_child(first_child(node)?)
            }
            "as_expression" => self.follow_type(last_child(node)?, depth),
            "this_expression" if self.is_narrowed(b"this", node.start_byte()) => None,
            "this_expression" => match first_child(node) {
                Some(label) if self.is_capitalized(label) => Some(self.value_of_name(label)),
                Some(_function_label) => None,
                None => Some(context.this.clone()),
            },
            "super_expression" => match first_child(node) {
                Some(base) => self.follow_type(base, depth),
                None if context.this == Value::OwnType => Some(Value::BaseType),
                None => None,
            },
            "string_literal" | "integer_literal" | "long_literal" | "hex_literal"
            | "real_literal" | "boolean_literal" | "character_literal" => Some(Value::External),
            _ => None,
        }
    }

    pub(super) fn unless_narrowed(&self, name: Node) -> Option<Value> {
        if self.is_narrowed(self.name_text(name), name.start_byte()) {
            return None;
        }
        Some(self.value_of_name(name))
    }

    fn follow_call(&self, node: Node, context: &Context, depth: usize) -> Option<Value> {
        let call = Call::from_node(node)?;
        let name = self.name_text(call.name);
        let suffix = child_of_kind(node, "call_suffix")?;
        let has_lambda = child_of_kind(suffix, "annotated_lambda").is_some();
        if has_lambda && is_listed(RETURNING_RECEIVER, name) {
            return match call.receiver {
                Some(receiver) => self.follow(receiver, context, depth + 1),
                None => Some(context.this.clone()),
            };
        }
        if let Some(arguments) = child_of_kind(suffix, "type_arguments")
            && (is_listed(COLLECTION_BUILDERS, name) || is_listed(COLLECTIONS, name))
        {
            return Some(self.follow_type(arguments, depth + 1)?.collection());
        }
        Some(self.value_of_name(call.name))
    }

    fn follow_type(&self, node: Node, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        match node.kind() {
            "user_type" => {
                let name = super::children_of_kind(node, "type_identifier").pop()?;
                let last_part = last_child(node)?;
                match self.name_text(name) {
                    b"Any" | b"Object" | b"Nothing" => None,
                    text if last_part != name && is_listed(COLLECTIONS, text) => {
                        Some(self.follow_type(last_part, depth + 1)?.collection())
                    }
                    _ => Some(self.value_of_name(name)),
                }
            }
            "nullable_type"
            | "constructor_invocation"
            | "explicit_delegation"
            | "delegation_specifier" => self.follow_type(first_child(node)?, depth + 1),
            "parenthesized_type" | "receiver_type" | "type_arguments" | "type_projection" => {
                self.follow_type(last_child(node)?, depth + 1)
            }
            _ => None,
        }
    }
}
