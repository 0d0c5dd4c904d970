//! Records the types and bases of symbols, and the parameters and local variables.

use std::collections::HashSet;

use language_kit::{Binding, Node, Value, named_children};

use super::values::{innermost_type, last_name};
use super::{Context, Linker, child_after, child_of_kind, children_in_field, children_of_kind};
use super::{is_listed, last_child};
use crate::rules::last_identifier;

/// The standard methods that pass each element of their receiver to a lambda.
const PASSING_ELEMENTS: &str = "All Any Count Exists Find FindAll First FirstOrDefault ForEach \
    GroupBy Last LastOrDefault Max Min OrderBy OrderByDescending RemoveAll Select Single \
    SingleOrDefault Sum ThenBy ToDictionary Where";

impl<'a> Linker<'a> {
    /// Returns `None` if the node lacks a part, as it may after a syntax error.
    pub(super) fn link_declaration(&mut self, node: Node, context: &Context) -> Option<()> {
        let name = || node.child_by_field_name("name");
        match node.kind() {
            "using_directive" => self.link_using(node, context)?,
            "class_declaration"
            | "interface_declaration"
            | "record_declaration"
            | "struct_declaration" => self.link_type_declaration(node, name()?),
            "event_declaration"
            | "local_function_statement"
            | "method_declaration"
            | "property_declaration" => {
                self.note_if_named_like_type(node, name()?);
                self.set_type(name()?, self.declared_type(node)?);
            }
            "variable_declaration" => self.link_variables(node, context),
            "parameter_list" | "bracketed_parameter_list" => self.link_parameters(node, context),
            "invocation_expression" => self.bind_element_parameters(node)?,
            "implicit_parameter" if !self.bound_lambda_parameters.contains(&node.start_byte()) => {
                self.bind(node, context.scope, Value::Expression);
            }
            "foreach_statement" => self.bind_loop_variable(node)?,
            "from_clause" | "join_clause" => {
                let element = self.value_of(child_after(node, "in")?).element();
                let value = self.declared_type(node).unwrap_or(element);
                self.bind(name()?, context.scope, value);
            }
            "catch_declaration"
            | "declaration_expression"
            | "declaration_pattern"
            | "join_into_clause"
            | "let_clause"
            | "list_pattern"
            | "parenthesized_variable_designation"
            | "query_expression"
            | "receiver_parameter"
            | "recursive_pattern"
            | "tuple_pattern"
            | "type_parameter"
            | "var_pattern" => {
                for name in children_in_field(node, "name") {
                    let value = self.declared_type(node).unwrap_or(Value::Expression);
                    self.bind(name, context.scope, value);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn set_type(&mut self, name: Node, value: Value) {
        self.links.types.push((name.start_byte(), value));
    }

    fn bind(&mut self, name: Node, scope_node: Node, value: Value) {
        let mut scope = scope_node.byte_range();
        // The types below a program's statements do not see its variables.
        if scope_node.kind() == "compilation_unit" {
            scope.end = self.end_of_statements.max(name.end_byte());
        }
        self.links.bindings.push(Binding {
            name: name.byte_range(),
            scope,
            value,
        });
    }

    fn note_if_named_like_type(&mut self, declaration: Node, name: Node) {
        if let Some(type_node) = declaration.child_by_field_name("type")
            && let Some(type_name) = last_identifier(innermost_type(type_node))
            && self.text_of(type_name) == self.text_of(name)
        {
            self.named_like_type.insert(self.text_of(name));
        }
    }

    fn link_type_declaration(&mut self, declaration: Node, name: Node) {
        if declaration.kind() == "class_declaration" {
            self.add_short_attribute_name(name);
        }
        let Some(bases) = child_of_kind(declaration, "base_list") else {
            return;
        };
        for base in named_children(bases) {
            if let Some(base_name) = last_identifier(innermost_type(base)) {
                let value = Value::Of(base_name.start_byte());
                self.links.bases.push((name.start_byte(), value));
            }
        }
    }

    fn link_variables(&mut self, declaration: Node, context: &Context) {
        let declared_type = self.declared_type(declaration);
        for declarator in children_of_kind(declaration, "variable_declarator") {
            let Some(name) = declarator.child_by_field_name("name") else {
                continue;
            };
            self.note_if_named_like_type(declaration, name);
            let initializer = child_after(declarator, "=");
            let value = declared_type
                .clone()
                .or_else(|| Some(self.value_of(initializer?)))
                .unwrap_or(Value::Expression);
            if let Some(creation) = initializer
                && creation.kind() == "implicit_object_creation_expression"
            {
                self.link_creation(creation, value.clone());
            }
            if context.parent.kind().ends_with("field_declaration") {
                self.set_type(name, value);
            } else {
                self.bind(name, context.block, value);
            }
        }
    }

    fn link_parameters(&mut self, list: Node, context: &Context) {
        let owner = context.parent;
        let member_names = self.member_names(owner);
        for parameter in children_of_kind(list, "parameter") {
            let Some(name) = parameter.child_by_field_name("name") else {
                continue;
            };
            self.note_if_named_like_type(parameter, name);
            let value = self.declared_type(parameter).unwrap_or(Value::Expression);
            if owner.kind() == "record_declaration" {
                self.set_type(name, value);
            } else if member_names.contains(self.text_of(name)) {
                // In the body of a class, a member hides a parameter of the primary constructor.
                let scope = child_of_kind(owner, "base_list").unwrap_or(list);
                self.bind(name, scope, value);
            } else {
                self.bind(name, context.scope, value);
            }
        }
        // The grammar has no node for a parameter with `params`.
        for name in children_in_field(list, "name") {
            let value = self.declared_type(list).unwrap_or(Value::Expression);
            self.bind(name, context.scope, value);
        }
    }

    /// Returns the names of the fields and properties of a type, and nothing for any other node.
    fn member_names(&self, declaration: Node) -> HashSet<&'a [u8]> {
        let mut names = HashSet::new();
        let Some(body) = child_of_kind(declaration, "declaration_list") else {
            return names;
        };
        for member in named_children(body) {
            let definitions = match child_of_kind(member, "variable_declaration") {
                Some(fields) => children_of_kind(fields, "variable_declarator"),
                None => vec![member],
            };
            for definition in definitions {
                let name = definition.child_by_field_name("name");
                names.extend(name.map(|name| self.text_of(name)));
            }
        }
        names
    }

    fn bind_loop_variable(&mut self, statement: Node) -> Option<()> {
        let name = statement.child_by_field_name("left")?;
        if name.kind() == "identifier" {
            let element = self
                .value_of(statement.child_by_field_name("right")?)
                .element();
            let value = self.declared_type(statement).unwrap_or(element);
            self.bind(name, statement.child_by_field_name("body")?, value);
        }
        Some(())
    }

    /// Binds the `item` in a call such as `items.Where(item => …)`.
    fn bind_element_parameters(&mut self, call: Node) -> Option<()> {
        let callee = call.child_by_field_name("function")?;
        if !is_listed(PASSING_ELEMENTS, self.text_of(last_name(callee)?)) {
            return None;
        }
        let element = self
            .value_of(callee.child_by_field_name("expression")?)
            .element();
        let first_argument = child_of_kind(call.child_by_field_name("arguments")?, "argument")?;
        let lambda = last_child(first_argument)?;
        let parameter = child_of_kind(lambda, "implicit_parameter")?;
        self.bound_lambda_parameters.insert(parameter.start_byte());
        self.bind(parameter, lambda, element);
        Some(())
    }
}
