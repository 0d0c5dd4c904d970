//! Records what each name may mean: its role and receiver, and the types and bases of symbols.

mod imports;
mod locals;
mod types;
mod values;

use language_kit::{
    NameRules, Node, Role, TreeWalker, Value, VisitedNode, last_child, named_children,
};

use values::{is_capitalized, last_name, type_of_annotation, value_of};

pub fn name_rules() -> NameRules {
    NameRules {
        family: "python".into(),
        sees_package: false,
        has_implicit_this: false,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: true,
    }
}

pub fn add_links(walker: &mut TreeWalker, visited: VisitedNode) {
    match visited.kind {
        "identifier" => link_identifier(walker, visited),
        "attribute" => link_attribute(walker, visited),
        "dotted_name" => link_dotted_name(walker, visited.node),
        "call" => link_call(walker, visited),
        "assignment" | "augmented_assignment" => link_assignment(walker, visited),
        "import_statement" => imports::link_import(walker, visited),
        "import_from_statement" | "future_import_statement" => {
            imports::link_import_from(walker, visited);
        }
        "class_definition" => {
            add_bases(walker, visited);
            locals::bind_type_parameters(walker, visited.field("type_parameters"), visited.node);
        }
        "function_definition" => {
            add_return_type(walker, visited);
            locals::bind_type_parameters(walker, visited.field("type_parameters"), visited.node);
            locals::bind_locals(walker, visited.node);
        }
        "type_alias_statement" => link_type_alias(walker, visited),
        "lambda" | "module" => locals::bind_locals(walker, visited.node),
        "for_in_clause" => locals::bind_comprehension_variables(walker, visited),
        _ => {}
    }
}

fn set_role(walker: &mut TreeWalker, name: Node, role: Role) {
    walker.facts.links.roles.push((name.start_byte(), role));
}

fn set_receiver(walker: &mut TreeWalker, name: Node, receiver: Value) {
    let offset = name.start_byte();
    walker.facts.links.receivers.push((offset, receiver));
}

fn set_type(walker: &mut TreeWalker, name: Node, value: Value) {
    walker.facts.links.types.push((name.start_byte(), value));
}

/// Sets the defaults, which count unless the rule for an ancestor has set something else.
fn link_identifier(walker: &mut TreeWalker, identifier: VisitedNode) {
    let whole = identifier.widen_to_parent(&["attribute"]);
    let is_last_name = whole.node.end_byte() == identifier.node.end_byte();
    let role = if is_last_name && whole.has_parent_of_kind(&["type", "generic_type"]) {
        Role::Type
    } else {
        Role::Read
    };
    set_role(walker, identifier.node, role);

    let is_member = identifier.has_parent_of_kind(&["keyword_pattern", "member_type"]);
    if !is_member {
        set_receiver(walker, identifier.node, Value::Nothing);
    }
}

fn link_attribute(walker: &mut TreeWalker, attribute: VisitedNode) {
    if let Some(name) = attribute.field("attribute")
        && let Some(object) = attribute.field("object")
    {
        let receiver = value_of(walker, object);
        set_receiver(walker, name, receiver);

        // In `@size.setter`, `size` is a property of the class around it.
        if object.kind() == "identifier"
            && attribute.has_parent_of_kind(&["decorator"])
            && matches!(walker.node_bytes(name), b"deleter" | b"getter" | b"setter")
        {
            set_receiver(walker, object, Value::OwnType);
        }
    }
}

/// Links a name such as the `Color.RED` of `case Color.RED:`.
fn link_dotted_name(walker: &mut TreeWalker, dotted_name: Node) {
    for pair in named_children(dotted_name).windows(2) {
        set_receiver(walker, pair[1], Value::Of(pair[0].start_byte()));
    }
}

fn link_call(walker: &mut TreeWalker, call: VisitedNode) {
    // A keyword names a parameter, but the parameters of a class are usually its fields too.
    let mut keyword_receiver = Value::External;
    if let Some(function) = call.field("function")
        && let Some(callee) = name_before_brackets(function)
    {
        let name = walker.node_bytes(callee);
        if is_capitalized(name) || name == b"cls" {
            keyword_receiver = Value::Of(callee.start_byte());
        }
        if function == callee && is_capitalized(name) {
            set_role(walker, callee, Role::Construct);
        } else if name == b"cls" {
            // The result of calling a variable is unknown, but `cls()` has the type that `cls` has.
            set_role(walker, callee, Role::Read);
        } else if function.kind() != "subscript" {
            set_role(walker, callee, Role::Call);
        }
    }
    if let Some(arguments) = call.field("arguments") {
        link_keywords(walker, arguments, &keyword_receiver);
    }
}

/// Returns the `name` of `name`, `a.name` or `name[T]`.
fn name_before_brackets(expression: Node) -> Option<Node> {
    if expression.kind() == "subscript" {
        return last_name(expression.child_by_field_name("value")?);
    }
    last_name(expression)
}

fn link_keywords(walker: &mut TreeWalker, arguments: Node, receiver: &Value) {
    for argument in named_children(arguments) {
        if argument.kind() == "keyword_argument"
            && let Some(name) = argument.child_by_field_name("name")
        {
            set_role(walker, name, Role::Write);
            set_receiver(walker, name, receiver.clone());
        }
    }
}

fn link_assignment(walker: &mut TreeWalker, assignment: VisitedNode) {
    let Some(name) = assignment.field("left").and_then(last_name) else {
        return;
    };
    set_role(walker, name, Role::Write);
    if assignment.kind == "assignment" {
        let value = values::assigned_value(walker, assignment.node);
        set_type(walker, name, value);
    }
}

fn add_bases(walker: &mut TreeWalker, class: VisitedNode) {
    let (Some(name), Some(arguments)) = (class.field("name"), class.field("superclasses")) else {
        return;
    };
    link_keywords(walker, arguments, &Value::External);
    for argument in named_children(arguments) {
        if argument.is_extra() || argument.kind() == "keyword_argument" {
            continue;
        }
        let base = match name_before_brackets(argument) {
            Some(base_name) => Value::Of(base_name.start_byte()),
            None => Value::Expression,
        };
        walker.facts.links.bases.push((name.start_byte(), base));
    }
}

fn add_return_type(walker: &mut TreeWalker, function: VisitedNode) {
    let Some(name) = function.field("name") else {
        return;
    };
    let Some(annotation) = function.field("return_type") else {
        // Without this, the name after `with … as` would have no type in code that lacks annotations.
        let is_enter_method = matches!(walker.node_bytes(name), b"__enter__" | b"__aenter__");
        if is_enter_method && ends_in_return_self(walker, function.node) {
            set_type(walker, name, Value::OwnType);
        }
        return;
    };
    let mut value = type_of_annotation(walker, annotation);
    // Such a function is declared to return an iterator, but `with` gives what it yields.
    if has_decorator(walker, function.node, b"contextmanager")
        || has_decorator(walker, function.node, b"asynccontextmanager")
    {
        value = value.element();
    }
    set_type(walker, name, value);
}

fn ends_in_return_self(walker: &TreeWalker, function: Node) -> bool {
    let last_statement = function.child_by_field_name("body").and_then(last_child);
    last_statement.is_some_and(|statement| walker.node_bytes(statement) == b"return self")
}

fn has_decorator(walker: &TreeWalker, function: Node, name: &[u8]) -> bool {
    walker
        .decorators_before(function)
        .split(|byte| byte.is_ascii_whitespace() || matches!(byte, b'@' | b'.'))
        .any(|word| word == name)
}

/// Links `type Name = …` or `type Name[T] = …`.
fn link_type_alias(walker: &mut TreeWalker, statement: VisitedNode) {
    let (Some(left), Some(right)) = (statement.field("left"), statement.field("right")) else {
        return;
    };
    let value = type_of_annotation(walker, right);
    set_type(walker, left, value);
    let parameters = left.named_child(0).and_then(|alias| alias.named_child(1));
    locals::bind_type_parameters(walker, parameters, statement.node);
}
