//! Finds the uses in quoted types, such as the `Invoice` of `def newest() -> "Invoice | None"`.

use std::ops::Range;

use language_kit::text::leading_identifier;
use language_kit::{Facts, Node, Role, TreeWalker, Value, VisitedNode, named_children};

/// The generic types of `typing` and `collections.abc`. A string in their brackets is a type even
/// outside an annotation, as in `Key = Union["Name", int]`.
const GENERIC_TYPES: [&str; 19] = [
    "Annotated",
    "AsyncIterator",
    "Awaitable",
    "Callable",
    "Coroutine",
    "DefaultDict",
    "Dict",
    "FrozenSet",
    "Generator",
    "Iterable",
    "Iterator",
    "List",
    "Mapping",
    "Optional",
    "Sequence",
    "Set",
    "Tuple",
    "Type",
    "Union",
];

/// The kinds of node that have an annotation, or another type, as a child.
const ANNOTATED_KINDS: [&str; 5] = [
    "assignment",
    "function_definition",
    "type_alias_statement",
    "typed_default_parameter",
    "typed_parameter",
];

/// Adds the uses in the quoted parts of a type, if the node is one or has one as an argument.
pub fn add_uses_in_quoted_types(walker: &mut TreeWalker, visited: VisitedNode) {
    let types = match visited.kind {
        "type" if visited.has_parent_of_kind(&ANNOTATED_KINDS) => vec![visited.node],
        // The bounds in `def first[T: "Item"]()`.
        "type_parameter"
            if visited.has_parent_of_kind(&["class_definition", "function_definition"]) =>
        {
            named_children(visited.node)
        }
        "assignment" => Vec::from_iter(type_alias_value(walker, visited)),
        "call" => type_arguments_of_call(walker, visited).unwrap_or_default(),
        "subscript"
            if is_known_generic(walker, visited.node) || is_generic_base(walker, visited) =>
        {
            types_in_brackets(walker, visited.node)
        }
        _ => return,
    };
    search_types(walker, types);
}

/// Removes the string regions that have uses in them, since a quoted type is code.
pub fn remove_quoted_types_from_strings(facts: &mut Facts) {
    facts.uses.sort_by_key(|name| name.start);
    let uses = &facts.uses;
    facts.regions.strings.retain(|string| {
        let earlier_count = uses.partition_point(|name| name.start < string.start);
        uses.get(earlier_count)
            .is_none_or(|name| name.start >= string.end)
    });
}

fn search_types(walker: &mut TreeWalker, mut pending: Vec<Node>) {
    while let Some(node) = pending.pop() {
        match node.kind() {
            "string_content" => add_uses_in_string(walker, node),
            // A known generic is searched when the walker reaches it.
            "subscript" if is_known_generic(walker, node) => {}
            "subscript" | "generic_type" => pending.extend(types_in_brackets(walker, node)),
            "binary_operator"
            | "concatenated_string"
            | "constrained_type"
            | "list"
            | "parenthesized_expression"
            | "string"
            | "tuple"
            | "type"
            | "union_type" => {
                pending.extend(named_children(node));
            }
            _ => {}
        }
    }
}

fn add_uses_in_string(walker: &mut TreeWalker, content: Node) {
    let text = walker.node_bytes(content);
    let mut previous_start = None;
    for name in names_in_quoted_type(text).unwrap_or_default() {
        let start = content.start_byte() + name.start;
        let follows_dot = text[..name.start].trim_ascii_end().ends_with(b".");
        let receiver = match previous_start {
            Some(previous) if follows_dot => Value::Of(previous),
            _ => Value::Nothing,
        };
        walker.add_use(start..start + name.len());
        walker.facts.links.roles.push((start, Role::Type));
        walker.facts.links.receivers.push((start, receiver));
        previous_start = Some(start);
    }
}

/// Returns the `name` of the expression `name` or `module.name`.
fn unqualified_name<'a>(walker: &TreeWalker<'a>, expression: Node) -> &'a [u8] {
    let name = expression.child_by_field_name("attribute");
    walker.node_bytes(name.unwrap_or(expression))
}

/// Returns the `Name` of `Name[…]` or `module.Name[…]`.
fn generic_name<'a>(walker: &TreeWalker<'a>, generic: Node) -> &'a [u8] {
    match generic.named_child(0) {
        Some(name) => unqualified_name(walker, name),
        None => b"",
    }
}

fn is_known_generic(walker: &TreeWalker, subscript: Node) -> bool {
    let name = generic_name(walker, subscript);
    GENERIC_TYPES.iter().any(|known| known.as_bytes() == name)
}

/// Returns whether the subscript is a base as in `class A(Base["B"])`. Only a name that is spelled
/// as a class counts, since `class A(bases["b"])` looks up a key.
fn is_generic_base(walker: &TreeWalker, subscript: VisitedNode) -> bool {
    let Some(arguments) = subscript.parent_of_kind(&["argument_list"]) else {
        return false;
    };
    let name = generic_name(walker, subscript.node);
    arguments.has_parent_of_kind(&["class_definition"])
        && name.first().is_some_and(u8::is_ascii_uppercase)
        && name.iter().any(u8::is_ascii_lowercase)
}

/// Returns those arguments of `Name[…]` that are types.
fn types_in_brackets<'tree>(walker: &TreeWalker, generic: Node<'tree>) -> Vec<Node<'tree>> {
    let mut arguments = Vec::new();
    for child in named_children(generic).into_iter().skip(1) {
        if child.kind() == "type_parameter" {
            arguments.extend(named_children(child));
        } else {
            arguments.push(child);
        }
    }
    arguments.retain(|argument| !argument.is_extra());
    arguments.truncate(type_argument_count(generic_name(walker, generic)));
    arguments
}

/// Returns how many of a generic's first arguments are types. The others are values.
fn type_argument_count(generic_name: &[u8]) -> usize {
    match generic_name {
        b"Literal" => 0,
        b"Annotated" => 1,
        _ => usize::MAX,
    }
}

/// Returns the value in `Name: TypeAlias = value`.
fn type_alias_value<'tree>(
    walker: &TreeWalker,
    assignment: VisitedNode<'_, 'tree>,
) -> Option<Node<'tree>> {
    let annotation = assignment.field("type")?.named_child(0)?;
    if unqualified_name(walker, annotation) != b"TypeAlias" {
        return None;
    }
    assignment.field("right")
}

/// Returns the arguments that are types, if the call is of a function of `typing` that takes some.
fn type_arguments_of_call<'tree>(
    walker: &TreeWalker,
    call: VisitedNode<'_, 'tree>,
) -> Option<Vec<Node<'tree>>> {
    let type_positions = match unqualified_name(walker, call.field("function")?) {
        b"cast" | b"ForwardRef" => 0..1,
        b"assert_type" | b"NewType" | b"TypeAliasType" => 1..2,
        b"ParamSpec" | b"TypeVar" | b"TypeVarTuple" => 1..usize::MAX,
        _ => return None,
    };
    let mut arguments = named_children(call.field("arguments")?);
    arguments.retain(|argument| !argument.is_extra());
    // The `cast` of `typing` has two arguments, unlike a method such as `column.cast("int")`.
    let is_cast = unqualified_name(walker, call.field("function")?) == b"cast";
    if is_cast && arguments.len() != 2 {
        return None;
    }

    let mut types = Vec::new();
    for (position, argument) in arguments.into_iter().enumerate() {
        if argument.kind() == "keyword_argument" {
            let keyword = walker.node_bytes(argument.child_by_field_name("name")?);
            if matches!(keyword, b"bound" | b"default") {
                types.extend(argument.child_by_field_name("value"));
            }
        } else if type_positions.contains(&position) {
            types.push(argument);
        }
    }
    Some(types)
}

/// Returns the names in the text of a quoted type. Returns `None` if the text is prose, as in
/// `def wait(time: "in seconds")`.
fn names_in_quoted_type(text: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut names = Vec::new();
    // For each open bracket, how many more of its arguments are types.
    let mut types_left: Vec<usize> = Vec::new();
    // The name directly before `offset`, or nothing.
    let mut previous_name: &[u8] = b"";
    let mut offset = 0;
    while let Some(&byte) = text.get(offset) {
        if let Some(name) = leading_identifier(&text[offset..]) {
            if !previous_name.is_empty() {
                return None;
            }
            if !matches!(name, b"None" | b"True" | b"False") {
                names.push(offset..offset + name.len());
            }
            previous_name = name;
            offset += name.len();
            continue;
        }

        offset += 1;
        let is_in_value = types_left.last() == Some(&0);
        match byte {
            b'[' | b'(' if is_in_value => types_left.push(0),
            b'[' | b'(' => types_left.push(type_argument_count(previous_name)),
            b']' | b')' => {
                types_left.pop()?;
            }
            b',' => {
                if let Some(count) = types_left.last_mut() {
                    *count = count.saturating_sub(1);
                }
            }
            b'"' | b'\'' if is_in_value => {
                offset += text[offset..].iter().position(|&other| other == byte)? + 1;
            }
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous_name = b"";
        }
    }
    Some(names)
}
