//! Finds the parameters and variables that are no symbols, and records them as bindings.

use std::collections::HashSet;

use language_kit::text::leading_identifier;
use language_kit::{Binding, Node, SymbolKind, TreeWalker, Value, VisitedNode, named_children};

use super::imports::local_name;
use super::values::{
    argument, assigned_value, callee_name, element_of, second_element_of, type_of_annotation,
    value_of,
};

/// Binds the `T` of `def f[T]()`, `class A[T]` or `type A[T] = …`.
pub fn bind_type_parameters(walker: &mut TreeWalker, parameters: Option<Node>, owner: Node) {
    for parameter in parameters.map(named_children).unwrap_or_default() {
        let text = walker.node_bytes(parameter);
        let star_count = text.iter().take_while(|&&byte| byte == b'*').count();
        if let Some(name) = leading_identifier(&text[star_count..]) {
            let start = parameter.start_byte() + star_count;
            walker.facts.links.bindings.push(Binding {
                name: start..start + name.len(),
                scope: owner.byte_range(),
                value: Value::Expression,
            });
        }
    }
}

/// Binds the variables of a comprehension's `for`. Its iterable does not see them.
pub fn bind_comprehension_variables(walker: &mut TreeWalker, clause: VisitedNode) {
    let (Some(comprehension), Some(iterable)) = (clause.parent(), clause.field("right")) else {
        return;
    };
    let mut locals = Locals::default();
    locals.add_loop_variables(walker, clause.node);
    for (name, value) in locals.assigned {
        for scope in [
            comprehension.start_byte()..iterable.start_byte(),
            iterable.end_byte()..comprehension.end_byte(),
        ] {
            walker.facts.links.bindings.push(Binding {
                name: name.byte_range(),
                scope,
                value: value.clone(),
            });
        }
    }
}

/// Binds the names of a function, a lambda or a module. A name that is assigned anywhere in the body
/// is local to all of it.
pub fn bind_locals(walker: &mut TreeWalker, owner: Node) {
    let body = owner.child_by_field_name("body").unwrap_or(owner);
    let mut locals = Locals {
        is_module: owner.kind() == "module",
        ..Locals::default()
    };
    if let Some(parameters) = owner.child_by_field_name("parameters") {
        locals.add_parameters(walker, parameters);
    }
    let mut pending = vec![body];
    while let Some(node) = pending.pop() {
        locals.add_names_of(walker, node);
        let has_own_scope = matches!(
            node.kind(),
            "class_definition" | "function_definition" | "lambda"
        );
        if !has_own_scope {
            pending.extend(node.named_children(&mut node.walk()));
        }
    }

    for (name, value) in locals.into_bindings(walker) {
        walker.facts.links.bindings.push(Binding {
            name: name.byte_range(),
            scope: body.byte_range(),
            value,
        });
    }
}

/// The names of one scope, each with a value that it may have.
#[derive(Default)]
struct Locals<'tree> {
    is_module: bool,
    annotated: Vec<(Node<'tree>, Value)>,
    assigned: Vec<(Node<'tree>, Value)>,
    /// The targets of `name = None`, which says nothing about the members that `name` has later.
    cleared: Vec<Node<'tree>>,
    /// The names that a check such as `isinstance` gives another type in a part of the scope.
    narrowed: Vec<(Node<'tree>, Value)>,
    /// The names that a binding must not hide: symbols, imports, `global` and `nonlocal`.
    defined_otherwise: Vec<Node<'tree>>,
}

impl<'tree> Locals<'tree> {
    fn add_parameters(&mut self, walker: &TreeWalker, parameters: Node<'tree>) {
        let is_method =
            walker.has_container_of_kind(SymbolKind::Class) && !walker.is_in_local_scope();
        for parameter in named_children(parameters) {
            let target = match parameter.kind() {
                "default_parameter" | "typed_default_parameter" | "typed_parameter" => {
                    parameter.named_child(0).unwrap_or(parameter)
                }
                _ => parameter,
            };
            let is_first = self.annotated.is_empty() && self.assigned.is_empty();
            if is_method && is_first && matches!(walker.node_bytes(target), b"self" | b"cls") {
                self.annotated.push((target, Value::OwnType));
            } else if target.kind() == "identifier"
                && let Some(annotation) = parameter.child_by_field_name("type")
            {
                let value = type_of_annotation(walker, annotation);
                self.annotated.push((target, value));
            } else if target.kind().ends_with("splat_pattern")
                && let Some(name) = target.named_child(0)
            {
                // `*args` is a tuple, and `**options` is a dict.
                self.assigned.push((name, Value::External));
            } else {
                self.add_target(target, Value::Expression);
            }
        }
    }

    /// Adds the names that the node itself gives a meaning to, and not those of its descendants.
    fn add_names_of(&mut self, walker: &TreeWalker, node: Node<'tree>) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "assignment" => self.add_assignment(walker, node, field("left")?),
            "named_expression" => self.add_target(field("name")?, value_of(walker, node)),
            "for_statement" => self.add_loop_variables(walker, node),
            // This is the `as` of `with`, `except` or `case`.
            "as_pattern" => {
                let target = match field("alias") {
                    Some(alias) => alias.named_child(0).unwrap_or(alias),
                    None => named_children(node).pop()?,
                };
                let source = node.named_child(0)?;
                let value = match walker.node_bytes(source) {
                    b"BaseException" | b"Exception" => Value::Expression,
                    _ => value_of(walker, source),
                };
                self.add_target(target, value);
            }
            // The name after `as` gets what `__enter__` returns, and a library may define that method.
            "with_item" => {
                let alias = field("value")?.child_by_field_name("alias")?;
                self.add_target(alias.named_child(0).unwrap_or(alias), Value::Expression);
            }
            "case_pattern" | "keyword_pattern" | "union_pattern" => {
                for child in named_children(node) {
                    if child.kind() == "dotted_name" && child.named_child_count() == 1 {
                        self.add_target(child.named_child(0)?, Value::Expression);
                    }
                }
            }
            "splat_pattern" => self.add_target(node.named_child(0)?, Value::External),
            "match_statement" => self.narrowed.push((field("subject")?, Value::Expression)),
            "call" => {
                let value = match callee_name(walker, node) {
                    b"isinstance" | b"issubclass" => value_of(walker, argument(node, 1)?),
                    b"hasattr" => Value::Expression,
                    _ => return None,
                };
                let checked = argument(node, 0)?;
                if checked.kind() == "identifier" {
                    self.narrowed.push((checked, value));
                }
            }
            "class_definition" | "function_definition" => {
                self.defined_otherwise.push(field("name")?);
            }
            "global_statement" | "nonlocal_statement" => {
                self.defined_otherwise.extend(named_children(node));
            }
            "import_statement" | "import_from_statement" => {
                for imported in node.children_by_field_name("name", &mut node.walk()) {
                    self.defined_otherwise.extend(local_name(imported));
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_assignment(&mut self, walker: &TreeWalker, assignment: Node, target: Node<'tree>) {
        let right_kind = assignment
            .child_by_field_name("right")
            .map(|right| right.kind());
        if self.is_module || right_kind == Some("lambda") {
            self.defined_otherwise.extend(names_in_target(target));
        } else if target.kind() != "identifier" {
            self.add_target(target, Value::Expression);
        } else if assignment.child_by_field_name("type").is_some() {
            let value = assigned_value(walker, assignment);
            self.annotated.push((target, value));
        } else if right_kind == Some("none") {
            self.cleared.push(target);
        } else {
            self.add_target(target, assigned_value(walker, assignment));
        }
    }

    fn add_loop_variables(&mut self, walker: &TreeWalker, for_node: Node<'tree>) {
        let Some(target) = for_node.child_by_field_name("left") else {
            return;
        };
        let Some(iterable) = for_node.child_by_field_name("right") else {
            return;
        };
        if target.kind() == "pattern_list"
            && let [first, second] = named_children(target)[..]
            && let Some(value) = second_element_of(walker, iterable)
        {
            self.add_target(first, Value::Expression);
            self.add_target(second, value);
        } else {
            self.add_target(target, element_of(walker, iterable));
        }
    }

    /// Adds the names in a target such as `a` or `a, (b, *c)`. Only a lone name gets `value`.
    fn add_target(&mut self, target: Node<'tree>, value: Value) {
        if target.kind() == "identifier" {
            self.assigned.push((target, value));
            return;
        }
        for name in names_in_target(target) {
            self.assigned.push((name, Value::Expression));
        }
    }

    /// Returns the entries that count. An annotation wins over the assignments to its name.
    fn into_bindings(self, walker: &TreeWalker) -> Vec<(Node<'tree>, Value)> {
        let mut bindings = self.annotated;
        let annotated_names = names_of(walker, &bindings);
        for (name, value) in self.assigned {
            if !annotated_names.contains(walker.node_bytes(name)) {
                bindings.push((name, value));
            }
        }

        let mut bound_names = names_of(walker, &bindings);
        for name in self.cleared {
            if bound_names.insert(walker.node_bytes(name)) {
                bindings.push((name, Value::Expression));
            }
        }
        for (name, value) in self.narrowed {
            if bound_names.contains(walker.node_bytes(name)) {
                bindings.push((name, value));
            }
        }

        for name in self.defined_otherwise {
            bound_names.remove(walker.node_bytes(name));
        }
        bindings.retain(|(name, _)| bound_names.contains(walker.node_bytes(*name)));
        bindings
    }
}

fn names_of<'a>(walker: &TreeWalker<'a>, entries: &[(Node, Value)]) -> HashSet<&'a [u8]> {
    entries
        .iter()
        .map(|(name, _)| walker.node_bytes(*name))
        .collect()
}

fn names_in_target(target: Node) -> Vec<Node> {
    let mut names = Vec::new();
    let mut pending = vec![target];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" => names.push(node),
            "list"
            | "list_pattern"
            | "list_splat"
            | "list_splat_pattern"
            | "parenthesized_expression"
            | "pattern_list"
            | "tuple"
            | "tuple_pattern" => {
                pending.extend(named_children(node));
            }
            _ => {}
        }
    }
    names
}
