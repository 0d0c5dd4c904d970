//! Works out what an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, VisitedNode};

use crate::classes::{self, EnclosingClass};
use crate::imports;

/// An expression or a type that is nested more deeply has an unknown value.
const MAX_DEPTH: usize = 16;

/// The standard types whose last type argument is the type of their elements.
const COLLECTIONS: &str = "ArrayDeque ArrayList Collection ConcurrentHashMap ConcurrentMap Deque \
    EnumMap EnumSet HashMap HashSet Iterable Iterator LinkedHashMap LinkedHashSet LinkedList List \
    ListIterator Map NavigableMap NavigableSet Optional Queue Set SortedMap SortedSet TreeMap TreeSet";

/// Returns the value of an expression or a type that is written in `place`.
pub fn value_of(walker: &TreeWalker, place: VisitedNode, node: Option<Node>) -> Value {
    value_at_depth(walker, place, node, 0)
}

fn value_at_depth(
    walker: &TreeWalker,
    place: VisitedNode,
    node: Option<Node>,
    depth: usize,
) -> Value {
    let Some(node) = node else {
        return Value::Expression;
    };
    if depth > MAX_DEPTH {
        return Value::Expression;
    }
    let value = |inner| value_at_depth(walker, place, inner, depth + 1);
    let field = |name: &str| node.child_by_field_name(name);

    match node.kind() {
        "type_identifier" if matches!(walker.node_bytes(node), b"Object" | b"var") => {
            Value::Expression
        }
        "identifier" | "type_identifier" => Value::Of(node.start_byte()),
        "this" => match classes::enclosing_class(place) {
            EnclosingClass::Named => Value::OwnType,
            _ => Value::Expression,
        },
        "super" => match classes::enclosing_class(place) {
            EnclosingClass::Named => Value::BaseType,
            EnclosingClass::Anonymous { base, .. } => value(Some(base)),
            EnclosingClass::Unknown => Value::Expression,
        },
        "field_access" if has_kind(field("field"), "this") => value(field("object")),
        "field_access" => value(field("field")),
        "method_invocation" | "scoped_identifier" => value(field("name")),
        "array_access" => value(field("array")).element(),
        "assignment_expression" => value(field("left")),
        "parenthesized_expression" | "scoped_type_identifier" | "annotated_type" => {
            value(last_item(node))
        }
        "wildcard" if child_of_kind(node, "extends").is_some() => value(last_item(node)),
        // A cast with more children has several types, as `(A & B) x` does.
        "cast_expression" if node.named_child_count() == 2 => value(field("type")),
        // An anonymous class has members that its base lacks.
        "object_creation_expression" if !has_kind(last_item(node), "class_body") => {
            value(field("type"))
        }
        "array_type" => with_dimensions(value(field("element")), node),
        "array_creation_expression" => with_dimensions(value(field("type")), node),
        "generic_type" => {
            if is_standard_collection(walker, node)
                && let Value::Of(element) = value(last_item(node).and_then(last_item))
            {
                return Value::CollectionOf(element);
            }
            value(node.named_child(0))
        }
        "string_literal"
        | "class_literal"
        | "integral_type"
        | "floating_point_type"
        | "boolean_type"
        | "void_type" => Value::External,
        _ => Value::Expression,
    }
}

fn is_standard_collection(walker: &TreeWalker, generic_type: Node) -> bool {
    let Some(name) = generic_type.named_child(0) else {
        return false;
    };
    let name = walker.node_bytes(name);
    let mut collections = COLLECTIONS.split(' ');
    if !collections.any(|collection| collection.as_bytes() == name) {
        return false;
    }
    // `Iterable` is in `java.lang`, which needs no import.
    name == b"Iterable" || imports::is_from_standard_library(walker, name)
}

/// Makes `value` an array for each pair of brackets that `node` has, as in `Cart carts[]`.
pub fn with_dimensions(mut value: Value, node: Node) -> Value {
    for dimensions in node.children_by_field_name("dimensions", &mut node.walk()) {
        for token in dimensions.children(&mut dimensions.walk()) {
            if token.kind() == "[" {
                value = value.collection();
            }
        }
    }
    value
}

pub fn has_kind(node: Option<Node>, kind: &str) -> bool {
    node.is_some_and(|node| node.kind() == kind)
}

pub fn child_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

/// Returns the named children, without the comments between them.
pub fn items(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

pub fn last_item(node: Node) -> Option<Node> {
    items(node).pop()
}
