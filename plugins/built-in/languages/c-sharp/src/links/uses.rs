//! Records the role and the receiver of each use.

use language_kit::{Binding, Node, Role, Value, named_children};

use super::values::{MAX_DEPTH, innermost_type, last_name};
use super::{Context, Linker, child_of_kind, children_of_kind, first_child, last_child};
use crate::rules::last_identifier;

impl<'a> Linker<'a> {
    /// Returns `None` if the node lacks a part, as it may after a syntax error.
    pub(super) fn link_uses(&mut self, node: Node<'a>, context: &Context) -> Option<()> {
        let field = |name: &str| node.child_by_field_name(name);
        match node.kind() {
            "identifier" => self.link_bare_name(node, context),
            "member_access_expression" => self.link_member(field("expression")?, field("name")?),
            "qualified_name" => {
                self.set_type_role(field("qualifier")?);
                self.link_member(field("qualifier")?, field("name")?);
            }
            "alias_qualified_name" => {
                self.set_receiver(field("alias")?, Value::External);
                self.set_receiver(last_name(node)?, Value::Unknown);
            }
            "conditional_access_expression" => self.link_conditional_access(node)?,
            "member_binding_expression" => self.set_receiver(last_name(node)?, Value::Expression),
            "invocation_expression" => self.set_role(last_name(field("function")?)?, Role::Call),
            "assignment_expression" => self.set_role(last_name(field("left")?)?, Role::Write),
            "object_creation_expression" => {
                let class = field("type")?;
                self.link_creation(node, self.value_of_type(class));
                self.set_role(last_identifier(class)?, Role::Construct);
            }
            "implicit_object_creation_expression" => self.link_creation(node, Value::Expression),
            "anonymous_object_creation_expression" => self.link_anonymous_keys(node),
            "with_expression" => {
                let record = self.value_of(node);
                for initializer in children_of_kind(node, "with_initializer") {
                    self.link_key(first_child(initializer)?, record.clone());
                }
            }
            "recursive_pattern" => self.link_subpatterns(node),
            "attribute" => self.link_attribute(node)?,
            "base_list" | "explicit_interface_specifier" | "type_argument_list" => {
                for type_node in named_children(node) {
                    self.set_type_role(type_node);
                }
            }
            "as_expression" => self.set_type_role(field("right")?),
            // The grammar also takes a constant for a type here.
            "type_pattern" => {}
            "argument" => self.set_receiver(field("name")?, Value::External),
            // A tuple's element is no symbol, and a label is none either.
            "tuple_element" => {
                self.set_type_role(field("type")?);
                self.set_receiver(field("name")?, Value::External);
            }
            "labeled_statement" => self.set_receiver(first_child(node)?, Value::External),
            "goto_statement" if child_of_kind(node, "case").is_none() => {
                self.set_receiver(first_child(node)?, Value::External);
            }
            _ => self.set_type_role(field("type").or_else(|| field("returns"))?),
        }
        Some(())
    }

    fn set_type_role(&mut self, type_node: Node) {
        if let Some(name) = last_identifier(innermost_type(type_node)) {
            self.set_role(name, Role::Type);
        }
    }

    fn link_bare_name(&mut self, name: Node, context: &Context) {
        if context.is_in_setter && self.text_of(name) == b"value" {
            // The implicit parameter has no declaration, so each use stands in for one.
            self.links.bindings.push(Binding {
                name: name.byte_range(),
                scope: name.byte_range(),
                value: Value::Expression,
            });
        }
        if !context.parent.is_error() {
            self.set_receiver(name, Value::Nothing);
            self.set_role(name, Role::Read);
        }
    }

    fn link_member(&mut self, receiver: Node<'a>, member: Node) {
        if receiver.kind() == "identifier" {
            self.qualifiers.push(receiver);
        }
        if let Some(name) = last_identifier(member) {
            self.set_receiver(name, self.value_of(receiver));
        }
    }

    /// In `a?.b.c()`, the node of `.b` is the leftmost below the node of `.b.c()`.
    fn link_conditional_access(&mut self, access: Node) -> Option<()> {
        let receiver = self.value_of(access.child_by_field_name("condition")?);
        let mut part = last_child(access)?;
        for _ in 0..MAX_DEPTH {
            if part.kind() == "member_binding_expression" {
                self.set_receiver(last_name(part)?, receiver);
                break;
            }
            part = first_child(part)?;
        }
        Some(())
    }

    fn link_key(&mut self, key: Node, owner: Value) {
        self.set_receiver(key, owner);
        self.set_role(key, Role::Write);
    }

    /// Links the keys in `new(A: 1) { B = 2, C = { D = 3 } }`. `A` may be a property of a record.
    pub(super) fn link_creation(&mut self, creation: Node, class: Value) {
        if let Some(arguments) = child_of_kind(creation, "argument_list") {
            for argument in named_children(arguments) {
                if let Some(name) = argument.child_by_field_name("name") {
                    self.link_key(name, class.clone());
                }
            }
        }

        let outermost = child_of_kind(creation, "initializer_expression");
        let mut initializers = Vec::from_iter(outermost.map(|list| (list, class)));
        while let Some((initializer, owner)) = initializers.pop() {
            for assignment in children_of_kind(initializer, "assignment_expression") {
                let mut assigned = Value::Expression;
                if let Some(key) = assignment.child_by_field_name("left")
                    && key.kind() == "identifier"
                {
                    self.link_key(key, owner.clone());
                    assigned = Value::Of(key.start_byte());
                }
                if let Some(nested) = child_of_kind(assignment, "initializer_expression") {
                    initializers.push((nested, assigned));
                }
            }
        }
    }

    fn link_anonymous_keys(&mut self, creation: Node) {
        let mut latest_name = None;
        for child in creation.children(&mut creation.walk()) {
            match (child.kind(), latest_name) {
                ("identifier", _) => latest_name = Some(child),
                ("=", Some(key)) => self.link_key(key, Value::External),
                _ => {}
            }
        }
    }

    /// Links the `A` in a pattern such as `T { A.B: 1 }`.
    fn link_subpatterns(&mut self, pattern: Node) {
        if let Some(type_node) = pattern.child_by_field_name("type") {
            self.set_type_role(type_node);
        }
        let owner = self.declared_type(pattern).unwrap_or(Value::Expression);
        for clause in named_children(pattern) {
            for subpattern in children_of_kind(clause, "subpattern") {
                if child_of_kind(subpattern, ":").is_some()
                    && let Some(mut key) = first_child(subpattern)
                {
                    while let Some(receiver) = key.child_by_field_name("expression") {
                        key = receiver;
                    }
                    self.set_receiver(key, owner.clone());
                }
            }
        }
    }

    fn link_attribute(&mut self, attribute: Node) -> Option<()> {
        let class = last_identifier(attribute.child_by_field_name("name")?)?;
        self.set_role(class, Role::Construct);
        for argument in named_children(child_of_kind(attribute, "attribute_argument_list")?) {
            // The grammar may read `A = 1` as an assignment.
            let assignment = child_of_kind(argument, "assignment_expression");
            let key = match assignment {
                Some(assignment) => assignment.child_by_field_name("left"),
                None => argument.child_by_field_name("name"),
            };
            // The class may have either of two names, so its members match by name.
            if let Some(key) = key {
                self.link_key(key, Value::Expression);
            }
        }
        Some(())
    }
}
