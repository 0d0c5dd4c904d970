//! Works out the `Value` that an expression, a type or a path stands for.

use language_kit::{Node, SymbolKind, TreeWalker, Value, named_children};

/// How deep `value_of` looks into an expression or a type.
const MAX_DEPTH: usize = 16;
/// How many symbols around a path are searched for inline modules.
const MAX_ENCLOSING_SYMBOLS: usize = 64;
/// The types that have the fields and methods of their first type argument.
const SMART_POINTERS: [&str; 15] = [
    "Arc",
    "Box",
    "Cow",
    "Lazy",
    "LazyCell",
    "LazyLock",
    "ManuallyDrop",
    "MutexGuard",
    "Pin",
    "Rc",
    "Ref",
    "RefMut",
    "RwLockReadGuard",
    "RwLockWriteGuard",
    "AssertUnwindSafe",
];
/// The types that hold values of their first type argument.
const COLLECTIONS: [&str; 8] = [
    "BTreeSet",
    "BinaryHeap",
    "HashSet",
    "LinkedList",
    "Option",
    "Result",
    "Vec",
    "VecDeque",
];
/// The types that hold values of their second type argument.
const MAPS: [&str; 3] = ["BTreeMap", "HashMap", "IndexMap"];
/// The traits that yield values of their associated type, as `Iterator<Item = T>` does.
const YIELDING_TRAITS: [&str; 3] = ["Future", "IntoIterator", "Iterator"];
/// The bounds that say nothing about which of the project's methods a type has.
const MARKER_TRAITS: [&str; 7] = ["Clone", "Copy", "Debug", "Send", "Sized", "Sync", "Unpin"];

pub fn is_one_of(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|listed| listed.as_bytes() == name)
}

/// Returns whether a name is spelled like a type, a variant or a constant.
pub fn is_capitalized(name: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_uppercase)
}

/// Returns the `c` of `a::b::c::<T>` and of `a.b.c`.
pub fn last_name(path: Node) -> Option<Node> {
    let mut node = path;
    loop {
        let field = match node.kind() {
            "identifier" | "type_identifier" | "field_identifier" => return Some(node),
            "scoped_identifier" | "scoped_type_identifier" | "struct_expression" => "name",
            "generic_type" | "generic_type_with_turbofish" => "type",
            "generic_function" => "function",
            "field_expression" => "field",
            _ => return None,
        };
        node = node.child_by_field_name(field)?;
    }
}

/// Returns the text of `last_name`, which is empty if there is no name.
pub fn last_name_text<'a>(walker: &TreeWalker<'a>, path: Node) -> &'a [u8] {
    match last_name(path) {
        Some(name) => walker.node_bytes(name),
        None => b"",
    }
}

/// Returns the module that is `levels_up` levels above the current one: 0 for `self`, and 1 for
/// `super`.
pub fn enclosing_module(walker: &TreeWalker, mut levels_up: usize) -> Value {
    let mut enclosing = walker.container();
    for _ in 0..MAX_ENCLOSING_SYMBOLS {
        let Some(symbol) = enclosing else {
            if levels_up == 0 {
                return Value::Module("self".into());
            }
            return Value::Module(vec!["super"; levels_up].join("::"));
        };
        if symbol.kind == SymbolKind::Module {
            if levels_up == 0 {
                return Value::Of(symbol.name_range.start);
            }
            levels_up -= 1;
        }
        enclosing = symbol
            .parent
            .map(|parent| &walker.facts.symbols[parent as usize]);
    }
    Value::Unknown
}

/// Returns what the part of a path before a `::` stands for.
pub fn value_of_path(walker: &TreeWalker, path: Node) -> Value {
    match path.kind() {
        "crate" => Value::Module("crate".into()),
        "self" => enclosing_module(walker, 0),
        "super" => enclosing_module(walker, 1),
        "bracketed_type" => value_of_optional(walker, path.named_child(0)),
        "scoped_identifier" => value_of_scoped_path(walker, path),
        _ => value_of_name(walker, path),
    }
}

fn value_of_scoped_path(walker: &TreeWalker, path: Node) -> Value {
    let Some(name) = path.child_by_field_name("name") else {
        return Value::Unknown;
    };
    if name.kind() == "super" {
        let segments = walker
            .node_bytes(path)
            .rsplit(|&byte| byte == b':')
            .take(2 * MAX_DEPTH);
        let levels_up = segments
            .filter(|segment| segment.trim_ascii() == b"super")
            .count();
        return enclosing_module(walker, levels_up);
    }
    // A path that starts with `::` names a crate.
    if path.child_by_field_name("path").is_none() {
        return Value::Module(walker.node_as_name(name));
    }
    Value::Of(name.start_byte())
}

/// Returns the use of a path's last name, whatever type arguments follow it.
pub fn value_of_name(walker: &TreeWalker, path: Node) -> Value {
    let Some(name) = last_name(path) else {
        return Value::Expression;
    };
    match walker.node_bytes(name) {
        b"Self" => Value::OwnType,
        b"_" => Value::Expression,
        _ => Value::Of(name.start_byte()),
    }
}

/// Returns what an expression or a type stands for.
pub fn value_of(walker: &TreeWalker, node: Node) -> Value {
    value_of_optional(walker, Some(node))
}

pub fn value_of_optional(walker: &TreeWalker, node: Option<Node>) -> Value {
    value_at_depth(walker, node, 0)
}

fn value_at_depth(walker: &TreeWalker, node: Option<Node>, depth: usize) -> Value {
    let Some(node) = node else {
        return Value::Expression;
    };
    if depth == MAX_DEPTH {
        return Value::Expression;
    }
    let inner = |child| value_at_depth(walker, child, depth + 1);
    let field = |name| inner(node.child_by_field_name(name));
    match node.kind() {
        "self" => Value::OwnType,
        "identifier"
        | "type_identifier"
        | "scoped_identifier"
        | "scoped_type_identifier"
        | "field_expression"
        | "struct_expression"
        | "generic_function" => value_of_name(walker, node),
        "primitive_type" | "unit_type" | "unit_expression" | "tuple_type" | "tuple_expression" => {
            Value::External
        }
        kind if kind.ends_with("_literal") => Value::External,
        "reference_type"
        | "pointer_type"
        | "type_cast_expression"
        | "type_binding"
        | "higher_ranked_trait_bound" => field("type"),
        "reference_expression" => field("value"),
        "qualified_type" => field("alias"),
        "abstract_type" | "dynamic_type" => field("trait"),
        "bounded_type" => inner(only_bound(walker, &bounds_of_sum(node))),
        "array_type" => field("element").collection(),
        "parenthesized_expression" | "unary_expression" => inner(node.named_child(0)),
        "try_expression" | "await_expression" => inner(node.named_child(0)).element(),
        "index_expression" => {
            let indexed = inner(node.named_child(0));
            let is_slice = node
                .named_child(1)
                .is_some_and(|index| index.kind() == "range_expression");
            if is_slice { indexed } else { indexed.element() }
        }
        "generic_type" => value_of_generic_type(walker, node, depth).unwrap_or(Value::Expression),
        "call_expression" => value_of_call(walker, node, depth).unwrap_or(Value::Expression),
        _ => Value::Expression,
    }
}

fn value_of_generic_type(walker: &TreeWalker, generic: Node, depth: usize) -> Option<Value> {
    let name = last_name_text(walker, generic);
    let mut arguments = named_children(generic.child_by_field_name("type_arguments")?);
    arguments.retain(|argument| argument.kind() != "lifetime" && !argument.is_extra());
    let argument =
        |position: usize| value_at_depth(walker, arguments.get(position).copied(), depth + 1);

    if is_one_of(name, &SMART_POINTERS) && !arguments.is_empty() {
        Some(argument(0))
    } else if is_one_of(name, &COLLECTIONS) || is_one_of(name, &YIELDING_TRAITS) {
        Some(argument(0).collection())
    } else if is_one_of(name, &MAPS) {
        Some(argument(1).collection())
    } else {
        Some(value_of_name(walker, generic))
    }
}

fn value_of_call(walker: &TreeWalker, call: Node, depth: usize) -> Option<Value> {
    let function = call.child_by_field_name("function")?;
    let name = last_name_text(walker, function);
    let first_argument = call.child_by_field_name("arguments")?.named_child(0);
    let inner = |child| value_at_depth(walker, child, depth + 1);

    if matches!(name, b"Some" | b"Ok") {
        return Some(inner(first_argument).collection());
    }
    // `clone` and `default` are mostly derived, so no definition gives their types.
    if name == b"clone" && function.kind() == "field_expression" {
        return Some(inner(function.child_by_field_name("value")));
    }
    if let Some(path) = function.child_by_field_name("path") {
        let owner = last_name_text(walker, path);
        if is_one_of(owner, &SMART_POINTERS) && matches!(name, b"new" | b"pin" | b"clone") {
            return Some(inner(first_argument));
        }
        if name == b"default" && is_capitalized(owner) && owner != b"Default" {
            return Some(inner(Some(path)));
        }
    }
    Some(value_of_name(walker, function))
}

/// Returns the `A`, `B` and `C` of `A + B + C`, which the grammar nests to the left.
fn bounds_of_sum(sum: Node) -> Vec<Node> {
    let mut bounds = Vec::new();
    let mut pending = vec![sum];
    while let Some(node) = pending.pop() {
        if node.kind() == "bounded_type" {
            pending.extend(named_children(node));
        } else {
            bounds.push(node);
        }
    }
    bounds
}

/// Returns the one bound that is neither a lifetime nor a marker such as `Send`, if there is
/// exactly one.
pub fn only_bound<'tree>(walker: &TreeWalker, bounds: &[Node<'tree>]) -> Option<Node<'tree>> {
    let mut found = None;
    for &bound in bounds {
        let is_no_trait = matches!(
            bound.kind(),
            "lifetime" | "removed_trait_bound" | "use_bounds"
        );
        if is_no_trait
            || bound.is_extra()
            || is_one_of(last_name_text(walker, bound), &MARKER_TRAITS)
        {
            continue;
        }
        if found.is_some() {
            return None;
        }
        found = Some(bound);
    }
    found
}
