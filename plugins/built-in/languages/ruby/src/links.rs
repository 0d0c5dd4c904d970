//! Records what each name may mean. A bare name is a variable only if an assignment to it came
//! earlier, so this has its own walk through the tree, which keeps the variables that it has seen.

use language_kit::{ExtraUse, Links, NameRules, Node, Role, Tree, Value, named_children};

use crate::scopes::Scopes;

/// How far into an expression its value is followed.
const MAX_DEPTH: usize = 16;

/// The core methods whose blocks have the same `self` as the code around them. Any other method may
/// run its block with `instance_eval`.
const METHODS_THAT_KEEP_SELF: &str = "all? any? collect count delete_if detect each each_key \
    each_line each_pair each_value each_with_index each_with_object fetch filter filter_map find \
    flat_map group_by gsub inject loop map map! none? reduce reject reject! select select! sort_by \
    sum synchronize tap then times to_h transform_keys transform_values";

pub fn find_links(tree: &Tree, text: &[u8]) -> Links {
    let mut linker = Linker {
        text,
        links: Links::default(),
        scopes: Scopes::for_file(text.len()),
    };
    linker.links.rules = Some(NameRules {
        family: "ruby".into(),
        sees_package: true,
        has_implicit_this: true,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: true,
    });

    // Each node comes with its parent, and the root is its own.
    let mut pending = vec![(tree.root_node(), tree.root_node())];
    while let Some((node, parent)) = pending.pop() {
        linker.scopes.move_to(node.start_byte());
        linker.visit(node, parent);
        for child in named_children(node).into_iter().rev() {
            pending.push((child, node));
        }
    }
    linker.links
}

struct Linker<'a> {
    text: &'a [u8],
    links: Links,
    scopes: Scopes<'a>,
}

impl<'a> Linker<'a> {
    fn bytes(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    /// Returns the text of a node's field, which is empty if there is no such field.
    fn field_bytes(&self, node: Node, field: &str) -> &'a [u8] {
        match node.child_by_field_name(field) {
            Some(child) => self.bytes(child),
            None => b"",
        }
    }

    fn link(&mut self, name: Node, role: Role, receiver: Value) {
        self.links.roles.push((name.start_byte(), role));
        self.links.receivers.push((name.start_byte(), receiver));
    }

    /// Returns `None` if the node lacks a part that its rule needs.
    fn visit(&mut self, node: Node, parent: Node) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "identifier" if self.scopes.has_variable(self.bytes(node)) => {
                self.link(node, Role::Read, Value::Nothing);
            }
            "identifier" => {
                let receiver = self.scopes.receiver_of_call(self.bytes(node));
                self.link(node, Role::Call, receiver);
            }
            "constant" => self.link(node, Role::Read, Value::Nothing),
            "scope_resolution" => {
                let receiver = match field("scope") {
                    Some(scope) => self.value_of(scope, 0),
                    None => Value::Package(String::new()),
                };
                self.link(field("name")?, Role::Read, receiver);
            }
            "call" => self.link_call(node, field("method")?),
            "operator_assignment" if field("left")?.kind() == "call" => {
                self.link_setter(field("left")?)?
            }
            "assignment" | "operator_assignment" => {
                self.link_assignment(field("left")?, field("right")?);
            }
            "class" | "module" | "singleton_class" => self.enter_class(node),
            "method" | "singleton_method" => self.enter_method(node),
            "lambda" => self.scopes.open_block(node.end_byte(), true),
            "block" | "do_block" if parent.kind() != "lambda" => {
                let method = self.field_bytes(parent, "method");
                let mut known_methods = METHODS_THAT_KEEP_SELF.split(' ');
                let keeps_self = known_methods.any(|known| known.as_bytes() == method);
                self.scopes.open_block(node.end_byte(), keeps_self);
            }
            "block_parameters" | "lambda_parameters" | "method_parameters" => {
                for name in variables_in(node) {
                    self.scopes.declare(self.bytes(name), name.start_byte());
                    self.bind(name, Value::Expression);
                }
            }
            "exception_variable" => self.bind_all(node),
            "for" | "in_clause" | "match_pattern" | "test_pattern" => {
                self.bind_all(field("pattern")?);
            }
            _ => {}
        }
        Some(())
    }

    fn link_call(&mut self, call: Node, method: Node) {
        let receiver = match call.child_by_field_name("receiver") {
            Some(receiver) => self.value_of(receiver, 0),
            None => self.scopes.receiver_of_call(self.bytes(method)),
        };
        if receiver == Value::OwnType
            && matches!(self.bytes(method), b"extend" | b"include" | b"prepend")
            && let Some(class) = self.scopes.class_of_body()
            && let Some(arguments) = call.child_by_field_name("arguments")
        {
            for argument in named_children(arguments) {
                if matches!(argument.kind(), "constant" | "scope_resolution") {
                    self.links.bases.push((class, self.value_of(argument, 0)));
                }
            }
        }
        self.link(method, Role::Call, receiver);
    }

    fn link_assignment(&mut self, target: Node, right: Node) {
        match target.kind() {
            "identifier" => {
                self.links.roles.push((target.start_byte(), Role::Write));
                let value = self.value_of(right, 0);
                self.bind(target, value);
            }
            "constant" | "scope_resolution" => {
                let name = target.child_by_field_name("name").unwrap_or(target);
                let value = self.value_of(right, 0);
                self.links.types.push((name.start_byte(), value));
            }
            "call" => {
                if let Some(method) = target.child_by_field_name("method") {
                    self.links.roles.push((method.start_byte(), Role::Write));
                }
            }
            _ => self.bind_all(target),
        }
    }

    /// In `cart.size += 1`, the name is a call of `size=` as well as of `size`.
    fn link_setter(&mut self, call: Node) -> Option<()> {
        let receiver = self.value_of(call.child_by_field_name("receiver")?, 0);
        self.links.extra_uses.push(ExtraUse {
            name: call.child_by_field_name("method")?.byte_range(),
            role: Role::Write,
            receiver,
        });
        Some(())
    }

    fn bind(&mut self, name: Node, value: Value) {
        let bytes = self.bytes(name);
        let binding = self.scopes.assign(bytes, name.byte_range(), value);
        self.links.bindings.push(binding);
    }

    fn bind_all(&mut self, target: Node) {
        for name in variables_in(target) {
            self.bind(name, Value::Expression);
        }
    }

    fn enter_class(&mut self, class: Node) {
        let name_offset = match class.child_by_field_name("name") {
            Some(path) => {
                let name = path.child_by_field_name("name").unwrap_or(path);
                Some(name.start_byte())
            }
            None if self.field_bytes(class, "value") == b"self" => self.scopes.class_of_body(),
            None => None,
        };
        if let Some(offset) = name_offset
            && let Some(superclass) = class.child_by_field_name("superclass")
            && let Some(base) = superclass.named_child(0)
        {
            self.links.bases.push((offset, self.value_of(base, 0)));
        }
        // What precedes the body, such as the superclass, belongs to the scope around the class.
        if let Some(body) = class.child_by_field_name("body") {
            self.scopes.open_class(body.byte_range(), name_offset);
        }
    }

    fn enter_method(&mut self, method: Node) {
        let object = self.field_bytes(method, "object");
        let is_of_own_type = object.is_empty() || object == b"self";
        if let Some(name) = method.child_by_field_name("name") {
            let range = name.start_byte()..method.end_byte();
            self.scopes.open_method(range, is_of_own_type);
        }
    }

    /// A literal is not `External`, since a project can add methods to the core classes.
    fn value_of(&self, expression: Node, depth: usize) -> Value {
        let inner = match expression.kind() {
            "identifier" | "constant" => return Value::Of(expression.start_byte()),
            "self" if self.scopes.implicit_receiver() == Value::OwnType => return Value::OwnType,
            "scope_resolution" => expression.child_by_field_name("name"),
            "parenthesized_statements" if expression.named_child_count() == 1 => {
                expression.named_child(0)
            }
            "call" => self.source_of_result(expression),
            _ => None,
        };
        match inner {
            Some(inner) if depth < MAX_DEPTH => self.value_of(inner, depth + 1),
            _ => Value::Expression,
        }
    }

    /// Returns the part of a call whose type its result has, as `Cart` is of `Cart.new`.
    fn source_of_result<'tree>(&self, call: Node<'tree>) -> Option<Node<'tree>> {
        // These make a new class, whose methods are not those of the receiver.
        if matches!(
            self.field_bytes(call, "receiver"),
            b"Class" | b"Module" | b"Object" | b"Struct"
        ) {
            return None;
        }
        match self.field_bytes(call, "method") {
            b"class" | b"clone" | b"dup" | b"freeze" | b"new" => {
                call.child_by_field_name("receiver")
            }
            _ => None,
        }
    }
}

/// Returns the variables in a list of parameters, the target of an assignment, or a pattern.
fn variables_in(target: Node) -> Vec<Node> {
    let mut names = Vec::new();
    let mut pending = vec![target];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" => names.push(node),
            "keyword_parameter" | "optional_parameter" => {
                names.extend(node.child_by_field_name("name"));
            }
            // The key in the pattern `{ size: }` is a variable too.
            "keyword_pattern" => match node.child_by_field_name("value") {
                Some(value) => pending.push(value),
                None => names.extend(node.child_by_field_name("key")),
            },
            "expression_reference_pattern" | "variable_reference_pattern" => {}
            kind if is_list_of_targets(kind) => pending.extend(named_children(node)),
            _ => {}
        }
    }
    names
}

fn is_list_of_targets(kind: &str) -> bool {
    kind.ends_with("_parameter")
        || kind.ends_with("_parameters")
        || kind.ends_with("_pattern")
        || matches!(
            kind,
            "destructured_left_assignment"
                | "exception_variable"
                | "left_assignment_list"
                | "rest_assignment"
        )
}
