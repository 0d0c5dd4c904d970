//! Works out what an expression or a type stands for.

use language_kit::{Node, Value};

use super::{Linker, child_of_kind, first_child, is_listed, last_child};
use crate::rules::last_identifier;

pub const MAX_DEPTH: usize = 32;
/// The standard types whose type argument is the type of their elements or their result. A
/// dictionary is none of them, since a loop over it gives pairs.
const COLLECTIONS: &str = "Collection HashSet IAsyncEnumerable ICollection IEnumerable IList \
    IQueryable IReadOnlyCollection IReadOnlyList ISet ImmutableArray ImmutableList List Queue \
    ReadOnlySpan Span Stack Task ValueTask";

/// Returns the `c` of an expression such as `a?.b.c<T>`, or `None` if it does not end with a name.
pub fn last_name(mut expression: Node) -> Option<Node> {
    for _ in 0..MAX_DEPTH {
        expression = match expression.kind() {
            "member_access_expression" | "member_binding_expression" => {
                expression.child_by_field_name("name")?
            }
            "conditional_access_expression" => last_child(expression)?,
            _ => return last_identifier(expression),
        };
    }
    None
}

/// Returns the node that names the `T` of a type such as `T?[]`.
pub fn innermost_type(mut type_node: Node) -> Node {
    for _ in 0..MAX_DEPTH {
        match type_node.child_by_field_name("type") {
            Some(inner) => type_node = inner,
            None => break,
        }
    }
    type_node
}

impl Linker<'_> {
    pub(super) fn value_of(&self, expression: Node) -> Value {
        self.follow(expression, 0).unwrap_or(Value::Expression)
    }

    pub(super) fn value_of_type(&self, type_node: Node) -> Value {
        self.follow_type(type_node, 0).unwrap_or(Value::Expression)
    }

    /// Returns the type that a declaration spells out, which `var` does not.
    pub(super) fn declared_type(&self, declaration: Node) -> Option<Value> {
        let type_node = declaration
            .child_by_field_name("type")
            .or_else(|| declaration.child_by_field_name("returns"))?;
        if self.text_of(type_node) == b"var" {
            return None;
        }
        Some(self.value_of_type(type_node))
    }

    fn follow(&self, node: Node, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let follow_child = |child: Node| self.follow(child, depth + 1);
        let field = |name: &str| node.child_by_field_name(name);
        match node.kind() {
            "this" => Some(Value::OwnType),
            "base" => Some(Value::BaseType),
            "invocation_expression" => self.follow_call(field("function")?, depth),
            "conditional_access_expression" | "parenthesized_expression" | "ref_expression" => {
                follow_child(last_child(node).or_else(|| child_of_kind(node, "this"))?)
            }
            "postfix_unary_expression" | "with_expression" => follow_child(node.child(0)?),
            "await_expression" => Some(follow_child(first_child(node)?)?.element()),
            // A range such as `a[1..]` gives a collection.
            "element_access_expression" => {
                let index = last_child(first_child(field("subscript")?)?)?;
                if index.kind() == "range_expression" {
                    return None;
                }
                Some(follow_child(field("expression")?)?.element())
            }
            "as_expression" => self.follow_type(field("right")?, depth),
            "array_creation_expression"
            | "cast_expression"
            | "default_expression"
            | "object_creation_expression" => self.follow_type(field("type")?, depth),
            "predefined_type" | "typeof_expression" | "interpolated_string_expression" => {
                Some(Value::External)
            }
            kind if kind.ends_with("_literal") && kind != "null_literal" => Some(Value::External),
            _ => Some(Value::Of(last_name(node)?.start_byte())),
        }
    }

    fn follow_call(&self, callee: Node, depth: usize) -> Option<Value> {
        let name = last_name(callee)?;
        if self.text_of(name) == b"ConfigureAwait" {
            return self.follow(callee.child_by_field_name("expression")?, depth + 1);
        }
        Some(Value::Of(name.start_byte()))
    }

    fn follow_type(&self, node: Node, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let follow_field = |name| self.follow_type(node.child_by_field_name(name)?, depth + 1);
        match node.kind() {
            "identifier" if is_listed("Object dynamic var", self.text_of(node)) => None,
            "identifier" => Some(Value::Of(node.start_byte())),
            "predefined_type" if self.text_of(node) != b"object" => Some(Value::External),
            "qualified_name" | "alias_qualified_name" => follow_field("name"),
            "array_type" => Some(follow_field("type")?.collection()),
            "nullable_type"
            | "pointer_type"
            | "primary_constructor_base_type"
            | "ref_type"
            | "scoped_type" => follow_field("type"),
            "generic_name" => {
                let name = first_child(node)?;
                if !is_listed(COLLECTIONS, self.text_of(name)) {
                    return Some(Value::Of(name.start_byte()));
                }
                let argument = last_child(last_child(node)?)?;
                Some(self.follow_type(argument, depth + 1)?.collection())
            }
            _ => None,
        }
    }
}
