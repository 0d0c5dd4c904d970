//! Says what an expression or a type stands for.

use language_kit::{Node, TreeWalker, Value, VisitedNode, first_child, named_children};

use crate::rules::without_quotes;

const MAX_DEPTH: usize = 12;
/// Code adds members of its own to these objects, so they are not known to be external.
const OPEN_OBJECTS: &str = "window globalThis global self exports module arguments";
/// The standard types that hold values of their last type argument.
const COLLECTION_TYPES: &str = "Array ReadonlyArray ArrayLike Set ReadonlySet Map ReadonlyMap \
    WeakMap Promise PromiseLike Iterable AsyncIterable IterableIterator AsyncIterableIterator";
/// The standard types that have the members of their first type argument.
const TRANSPARENT_TYPES: &str = "Partial Required Readonly Pick Omit NonNullable NoInfer";
/// The standard types whose values may well have members that the project defines.
const OPEN_TYPES: &str = "Object Function Error Record Awaited Exclude \
    Extract ReturnType InstanceType Parameters ConstructorParameters ThisType ThisParameterType";
const PRIMITIVE_TYPES: &str = "string number boolean symbol void";
/// The nodes that give `this` a new meaning.
const THIS_OWNERS: [&str; 7] = [
    "method_definition",
    "class_body",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "program",
];
/// How many ancestors are searched for the class that `this` belongs to.
const MAX_THIS_DEPTH: usize = 64;

/// Returns whether `name` is in a list that is separated by spaces.
pub fn is_one_of(name: &[u8], list: &str) -> bool {
    list.split(' ').any(|word| word.as_bytes() == name)
}

/// Returns the node of the last name in `a`, `a.b` or `a.b<T>`.
pub fn last_name(node: Node) -> Option<Node> {
    match node.kind() {
        "identifier" | "type_identifier" | "shorthand_property_identifier" => Some(node),
        "member_expression" | "nested_identifier" => node.child_by_field_name("property"),
        "nested_type_identifier" => node.child_by_field_name("name"),
        "generic_type" => last_name(node.child_by_field_name("name")?),
        _ => None,
    }
}

/// Returns the module that `require("name")` or `import("name")` loads.
pub fn loaded_module(walker: &TreeWalker, call: Node) -> Option<String> {
    if call.kind() != "call_expression" {
        return None;
    }
    let function = walker.node_bytes(call.child_by_field_name("function")?);
    if !matches!(function, b"require" | b"import") {
        return None;
    }
    let argument = first_child(call.child_by_field_name("arguments")?)?;
    if argument.kind() != "string" {
        return None;
    }
    Some(walker.node_as_name(without_quotes(argument)))
}

/// Returns the parent, whatever its kind.
pub fn parent_of<'a, 'tree>(visited: VisitedNode<'a, 'tree>) -> Option<VisitedNode<'a, 'tree>> {
    visited.parent_of_kind(&[visited.parent()?.kind()])
}

/// Returns what a node in `place` stands for. `place` decides what `this` means.
pub fn value_of(walker: &TreeWalker, place: VisitedNode, node: Node) -> Value {
    Evaluator { walker, place }.value(Some(node), 0)
}

/// Returns what the child in a field stands for, or `None` if there is no such child.
pub fn value_of_field(walker: &TreeWalker, visited: VisitedNode, field: &str) -> Option<Value> {
    Some(value_of(walker, visited, visited.field(field)?))
}

struct Evaluator<'a, 'text, 'tree> {
    walker: &'a TreeWalker<'text>,
    place: VisitedNode<'a, 'tree>,
}

impl Evaluator<'_, '_, '_> {
    fn value(&self, node: Option<Node>, depth: usize) -> Value {
        match node {
            Some(node) if depth < MAX_DEPTH => self.value_of_node(node, depth + 1),
            _ => Value::Expression,
        }
    }

    fn value_of_node(&self, node: Node, depth: usize) -> Value {
        let text = self.walker.node_bytes(node);
        match node.kind() {
            "identifier" if is_one_of(text, OPEN_OBJECTS) => Value::Expression,
            "type_identifier" if is_one_of(text, OPEN_TYPES) => Value::Expression,
            "predefined_type" if is_one_of(text, PRIMITIVE_TYPES) => Value::External,
            "member_expression" if text.ends_with(b".prototype") => {
                self.value(node.child_by_field_name("object"), depth)
            }
            "identifier"
            | "type_identifier"
            | "member_expression"
            | "nested_identifier"
            | "nested_type_identifier" => named_value(node),
            "this" if is_in_named_class(self.place) => Value::OwnType,
            "super" if is_in_named_class(self.place) => Value::BaseType,
            "this_type" => Value::OwnType,
            "string"
            | "template_string"
            | "number"
            | "regex"
            | "true"
            | "false"
            | "template_literal_type" => Value::External,
            "parenthesized_expression"
            | "non_null_expression"
            | "satisfies_expression"
            | "instantiation_expression"
            | "type_annotation"
            | "parenthesized_type"
            | "readonly_type"
            | "constraint"
            | "type_query" => self.value(first_child(node), depth),
            "as_expression" => self.value(cast_type(node).or(first_child(node)), depth),
            "call_expression" => match loaded_module(self.walker, node) {
                Some(module) => Value::Module(module),
                None => self.call_result(node.child_by_field_name("function")),
            },
            "new_expression" => self.new_value(node, depth),
            "await_expression" => match self.value(first_child(node), depth) {
                Value::Module(module) => Value::Module(module),
                promise => promise.element(),
            },
            "subscript_expression" => {
                let object = node.child_by_field_name("object");
                self.value(object, depth).element()
            }
            // Any other literal may be what `stripping` has put in the place of a type.
            "literal_type" if matches!(text, [b'"' | b'\'', ..]) => Value::External,
            "array_type" => collection_of(self.value(first_child(node), depth)),
            "generic_type" => self.generic_value(node, node.child_by_field_name("name"), depth),
            "union_type" => self.union_value(node, depth),
            // What matters about a value that holds a function is what calling it gives.
            "function_type" => match self.value(node.child_by_field_name("return_type"), depth) {
                Value::External => Value::Expression,
                result => result,
            },
            _ => Value::Expression,
        }
    }

    fn call_result(&self, function: Option<Node>) -> Value {
        match function {
            Some(function) => named_value(function),
            None => Value::Expression,
        }
    }

    fn new_value(&self, node: Node, depth: usize) -> Value {
        let class = node.child_by_field_name("constructor");
        if class.is_some_and(|class| self.walker.node_bytes(class) == b"Proxy") {
            return Value::Expression;
        }
        self.generic_value(node, class, depth)
    }

    /// Returns the value of `Name<A>` or `new Name<A>()`.
    fn generic_value(&self, node: Node, name: Option<Node>, depth: usize) -> Value {
        let Some(name) = name else {
            return Value::Expression;
        };
        let text = self.walker.node_bytes(name);
        let arguments = node.child_by_field_name("type_arguments");
        if is_one_of(text, COLLECTION_TYPES) {
            let last = arguments.and_then(|list| named_children(list).pop());
            return match self.value(last, depth) {
                // The elements are unknown, but the collection is still none of the project's.
                Value::Expression => self.value(Some(name), depth),
                element => collection_of(element),
            };
        }
        if is_one_of(text, TRANSPARENT_TYPES) {
            return self.value(arguments.and_then(first_child), depth);
        }
        if is_one_of(text, OPEN_TYPES) {
            return Value::Expression;
        }
        self.value(Some(name), depth)
    }

    /// Only a union with `null` or `undefined`, or one of built-in types, stands for one thing.
    fn union_value(&self, union: Node, depth: usize) -> Value {
        let mut result = None;
        for member in named_children(union) {
            let is_empty = is_one_of(self.walker.node_bytes(member), "null undefined void");
            if is_empty || member.is_extra() {
                continue;
            }
            let value = self.value(Some(member), depth);
            if result.is_some_and(|earlier| earlier != value) {
                return Value::Expression;
            }
            result = Some(value);
        }
        result.unwrap_or(Value::Expression)
    }
}

fn named_value(node: Node) -> Value {
    match last_name(node) {
        Some(name) => Value::Of(name.start_byte()),
        None => Value::Expression,
    }
}

fn collection_of(element: Value) -> Value {
    match element {
        Value::External => Value::External,
        _ => element.collection(),
    }
}

/// Returns the `T` of `x as T` or `x satisfies T`. There is none in `x as const`.
pub fn cast_type(cast: Node) -> Option<Node> {
    let mut children = named_children(cast);
    children.retain(|child| !child.is_extra());
    children.get(1).copied()
}

/// Returns whether `this` at `place` means a class that is a symbol.
fn is_in_named_class(place: VisitedNode) -> bool {
    let mut owner = place;
    for _ in 0..MAX_THIS_DEPTH {
        if THIS_OWNERS.contains(&owner.kind) {
            break;
        }
        let Some(parent) = parent_of(owner) else {
            return false;
        };
        owner = parent;
    }
    if owner.kind == "method_definition" {
        owner = owner.widen_to_parent(&["class_body"]);
    }
    if owner.kind != "class_body" {
        return false;
    }
    parent_of(owner).is_some_and(|class| {
        class.field("name").is_some() || class.has_parent_of_kind(&["variable_declarator"])
    })
}
