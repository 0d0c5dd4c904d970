//! Records the facts by which names are resolved. This is a walk of its own, since the meaning of a
//! name depends on a `Context` that the nodes around it hand down.

mod declarations;
mod usings;
mod uses;
mod values;

use std::collections::HashSet;

use language_kit::{
    ExtraUse, Links, NameRules, Node, Role, Tree, Value, first_child, last_child, named_children,
};

/// The nodes that end the scope of the variables that are declared in them.
const SCOPE_KINDS: &[&str] = &[
    "accessor_declaration",
    "anonymous_method_expression",
    "arrow_expression_clause",
    "block",
    "catch_clause",
    "class_declaration",
    "constructor_declaration",
    "conversion_operator_declaration",
    "delegate_declaration",
    "do_statement",
    "extension_declaration",
    "field_declaration",
    "fixed_statement",
    "for_statement",
    "foreach_statement",
    "indexer_declaration",
    "interface_declaration",
    "lambda_expression",
    "local_function_statement",
    "method_declaration",
    "operator_declaration",
    "property_declaration",
    "query_expression",
    "record_declaration",
    "struct_declaration",
    "switch_body",
    "switch_expression_arm",
    "switch_section",
    "union_declaration",
    "using_statement",
    "while_statement",
];
/// The nodes that hold `using` directives and types, which are all that an index needs.
const NAMESPACE_KINDS: &[&str] = &[
    "compilation_unit",
    "declaration_list",
    "file_scoped_namespace_declaration",
    "namespace_declaration",
    "preproc_if",
];

#[derive(Clone, Copy)]
struct Context<'tree> {
    parent: Node<'tree>,
    /// The innermost node of `SCOPE_KINDS`, or else the root.
    scope: Node<'tree>,
    /// The same, but without sections of a `switch`, which share their local variables.
    block: Node<'tree>,
    /// The innermost namespace, or else the root.
    namespace: Node<'tree>,
    /// Whether this is an accessor with an implicit `value`.
    is_in_setter: bool,
}

struct Linker<'a> {
    text: &'a [u8],
    links: Links,
    /// Where the statements outside any type end.
    end_of_statements: usize,
    /// The names of the variables and members that are named like their types, as in `Color Color`.
    named_like_type: HashSet<&'a [u8]>,
    /// The names without a receiver that stand before a dot.
    qualifiers: Vec<Node<'a>>,
    /// The offsets of the parameters that were bound together with the call around their lambda.
    bound_lambda_parameters: HashSet<usize>,
}

pub fn collect<'a>(tree: &'a Tree, text: &'a [u8], wants_links: bool) -> Links {
    let root = tree.root_node();
    let last_statement = children_of_kind(root, "global_statement").pop();
    let mut linker = Linker {
        text,
        links: Links::default(),
        end_of_statements: last_statement.map_or(0, |statement| statement.end_byte()),
        named_like_type: HashSet::new(),
        qualifiers: Vec::new(),
        bound_lambda_parameters: HashSet::new(),
    };
    linker.links.rules = Some(NameRules {
        family: "c-sharp".into(),
        sees_package: true,
        has_implicit_this: true,
        separates_fields_and_methods: false,
        has_structural_interfaces: false,
        has_generic_results: true,
    });

    let mut pending = vec![(root, Context::for_file(root))];
    while let Some((node, outer_context)) = pending.pop() {
        let context = outer_context.enter(node);
        linker.link_declaration(node, &context);
        linker.link_uses(node, &context);
        if wants_links || NAMESPACE_KINDS.contains(&node.kind()) {
            let child_context = Context {
                parent: node,
                ..context
            };
            for child in named_children(node).into_iter().rev() {
                pending.push((child, child_context));
            }
        }
    }
    linker.add_uses_of_hidden_types();
    linker.links
}

impl<'tree> Context<'tree> {
    fn for_file(root: Node<'tree>) -> Self {
        Self {
            parent: root,
            scope: root,
            block: root,
            namespace: root,
            is_in_setter: false,
        }
    }

    /// Turns the context around a node into the context inside it.
    fn enter(mut self, node: Node<'tree>) -> Self {
        let kind = node.kind();
        if kind == "accessor_declaration" && child_of_kind(node, "get").is_none() {
            self.is_in_setter = true;
        }
        if kind.ends_with("namespace_declaration") {
            self.namespace = node;
        }
        if SCOPE_KINDS.contains(&kind) {
            self.scope = node;
            if kind != "switch_section" {
                self.block = node;
            }
        }
        self
    }
}

impl<'a> Linker<'a> {
    fn text_of(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    fn set_role(&mut self, name: Node, role: Role) {
        self.links.roles.push((name.start_byte(), role));
    }

    fn set_receiver(&mut self, name: Node, receiver: Value) {
        self.links.receivers.push((name.start_byte(), receiver));
    }

    /// With a member `Color Color`, the `Color` in `Color.Red` may mean the member or the type.
    fn add_uses_of_hidden_types(&mut self) {
        for &name in &self.qualifiers {
            if self.named_like_type.contains(self.text_of(name)) {
                self.links.extra_uses.push(ExtraUse {
                    name: name.byte_range(),
                    role: Role::Type,
                    receiver: Value::Nothing,
                });
            }
        }
    }
}

fn child_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

fn children_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Vec<Node<'tree>> {
    let mut children = named_children(node);
    children.retain(|child| child.kind() == kind);
    children
}

fn children_in_field<'tree>(node: Node<'tree>, field: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(field, &mut node.walk())
        .collect()
}

/// Returns the first expression or type after a token, such as the value after a `=`.
fn child_after<'tree>(node: Node<'tree>, token: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .skip_while(|child| child.kind() != token)
        .find(|child| child.kind() == "this" || (child.is_named() && !child.is_extra()))
}

fn is_listed(names: &str, name: &[u8]) -> bool {
    names.split(' ').any(|listed| listed.as_bytes() == name)
}
